#include "diagnose/trace/model_part.h"

#include "diagnose/trace/locate.h"

// Quantized operators take each operand as three inputs: its levels, scale and zero point.
enum { LEVELS, SCALE, ZERO, PER_OPERAND };
enum { QGEMM_BIAS = 6, QLINEAR_CONV_BIAS = 8, INTEGER_WEIGHTS_ZERO = 3 };

bool part_has_constant(const ModelPart *part, int value) {
    return value != ABSENT && !part->schedule->values[value].from_data;
}

// The constant by which a dynamic quantizer's scale is multiplied there, or ABSENT.
static int weight_scale(const ModelPart *part, const Node *node) {
    int first = node_input(node, 0), second = node_input(node, 1);
    return node_is(node, "Mul") && first != ABSENT && part_has_constant(part, second) &&
                   graph_made_by(part->cutter->graph, first, "DynamicQuantizeLinear") != ABSENT
               ? second
               : ABSENT;
}

// Whether the node helps to turn an integer product back into floats: it joins the scales, or
// applies them.
static bool rescales(const ModelPart *part, const Node *node) {
    const Graph *graph = part->cutter->graph;
    int second = node_input(node, 1);
    int before = second == ABSENT ? ABSENT : graph_made_by(graph, second, "Mul");
    return weight_scale(part, node) != ABSENT ||
           (node_is(node, "Mul") && before != ABSENT &&
            weight_scale(part, &graph->nodes[before]) != ABSENT);
}

// The constant that the node adds to a rescaled product or, if that counts, to a MatMul; or ABSENT.
static int added_bias(const ModelPart *part, const Node *node, bool after_matmul) {
    const Graph *graph = part->cutter->graph;
    for (size_t i = 0; i < 2 && node_is(node, "Add"); i++) {
        int sum = node_input(node, i), bias = node_input(node, 1 - i);
        int before = sum == ABSENT ? ABSENT : graph->values[sum].producer;
        if (before != ABSENT && part_has_constant(part, bias) &&
            (rescales(part, &graph->nodes[before]) ||
             (after_matmul && node_is(&graph->nodes[before], "MatMul"))))
            return bias;
    }
    return ABSENT;
}

bool part_list_nodes(Scope *scope, const Indices *all, bool joins_bias, ModelPart *part) {
    static const char *const PLUMBING[] = {"Cast",
                                           "CastLike",
                                           "Identity",
                                           "Dropout",
                                           "QuantizeLinear",
                                           "DequantizeLinear",
                                           "DynamicQuantizeLinear",
                                           NULL};
    size_t scales = 0, biases = 0;
    part->nodes = (Indices){0};
    part->scale = part->bias = ABSENT;
    for (size_t i = 0; i < all->count; i++) {
        const Node *node = &part->cutter->graph->nodes[all->items[i]];
        int output = node->outputs[0], bias = added_bias(part, node, joins_bias);
        if (weight_scale(part, node) != ABSENT)
            part->scale = scales++ ? ABSENT : weight_scale(part, node);
        if (bias != ABSENT)
            part->bias = biases++ ? ABSENT : bias;
        if (output != ABSENT && !part_has_constant(part, output) && !node_is_any(node, PLUMBING) &&
            !rescales(part, node) && bias == ABSENT &&
            !(part->constant && part->constant[output]) &&
            !indices_add(scope, &part->nodes, all->items[i]))
            return false;
    }
    return true;
}

bool nodes_correspond(const Node *ours, const Node *theirs) {
    return ours && theirs &&
           (text_equal(ours->op, theirs->op) ||
            (node_is(ours, "ConvInteger") && node_is(theirs, "Conv")) ||
            (node_is(ours, "MatMulInteger") &&
             (node_is(theirs, "MatMul") || node_is(theirs, "Gemm"))) ||
            ((*ours->domain || has_flag(operator_find(ours), OP_QUANTIZES)) &&
             text_ends_with(ours->op, theirs->op)));
}

static bool takes_scales(const Node *node) {
    static const char *const OPS[] = {"QLinearConv", "QLinearMatMul", "QGemm",
                                      "QLinearAdd",  "QLinearMul",    NULL};
    return node_is_any(node, OPS);
}

size_t shared_operands(const ModelPart *part, const Node *node) {
    static const char *const FUSED[] = {"FusedConv", "FusedGemm", NULL};
    bool known = is_integer_product(node) ? part->scale != ABSENT
                                          : takes_scales(node) || node_is_any(node, FUSED);
    return known ? BIAS + 1 : 0;
}

static bool has_transposed_weights(const Node *node) {
    const Attribute *transposed = node_attribute(node, "transB");
    return transposed && transposed->ints && transposed->count && *transposed->ints;
}

bool lacks_transpose(const Node *ours, const Node *theirs) {
    return node_is(ours, "MatMulInteger") && has_transposed_weights(theirs);
}

Constant ordinary_operand(const ModelPart *part, const Node *node, size_t position) {
    bool is_conv = has_flag(operator_find(node), OP_CONV);
    Constant operand = constant_at(part->cutter, ABSENT);
    operand.axis = is_conv || has_transposed_weights(node) ? 0 : -1;
    if (takes_scales(node) && position == BIAS) { // in units of both factors' scales
        if (is_conv || text_equal(node->op, "QGemm"))
            operand.value = node_input(node, is_conv ? QLINEAR_CONV_BIAS : QGEMM_BIAS);
        operand.scale = node_input(node, PER_OPERAND + SCALE);
        operand.factor = node_input(node, SCALE);
        operand.axis = -1;
    } else if (takes_scales(node)) {
        operand.value = node_input(node, PER_OPERAND * position + LEVELS);
        operand.scale = node_input(node, PER_OPERAND * position + SCALE);
        operand.zero = node_input(node, PER_OPERAND * position + ZERO);
    } else if (is_integer_product(node) && position == 1) {
        operand.value = node_input(node, position);
        operand.scale = part->scale;
        operand.zero = node_input(node, INTEGER_WEIGHTS_ZERO);
    } else {
        bool apart = position == BIAS && (is_integer_product(node) || node_is(node, "MatMul"));
        operand = constant_at(part->cutter, apart ? part->bias : node_input(node, position));
    }
    return operand;
}

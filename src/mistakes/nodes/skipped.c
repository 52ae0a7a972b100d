// A node that only one side has.
#include "graph/ops/activation.h"
#include "mistakes/nodes/node.h"

static const char *const ACTIVATIONS[] = {
    "Relu",     "LeakyRelu", "PRelu", "Clip",    "Sigmoid",    "HardSigmoid", "HardSwish",
    "Swish",    "Tanh",      "Elu",   "Selu",    "Celu",       "Gelu",        "QuickGelu",
    "FastGelu", "Softplus",  "Mish",  "Softmax", "LogSoftmax", NULL};

// In x * sigmoid(x) and its hard kin, the position of x; else ABSENT.
static int gated_operand(const Graph *graph, const Node *node) {
    for (int i = 0; node_is(node, "Mul") && i < 2; i++) {
        int gate = graph_made_by(graph, node->inputs[!i], "Sigmoid");
        gate = gate != ABSENT ? gate : graph_made_by(graph, node->inputs[!i], "HardSigmoid");
        if (gate != ABSENT && node_input(&graph->nodes[gate], 0) == node->inputs[i])
            return i;
    }
    return ABSENT;
}

// A variant is the position of the operand that goes on.
static int skip_variants(const Target *target) {
    const Node *node = target->call->node;
    if (!computes_data(target) || OUTPUT_ACTIVATION_RULE.variants(target))
        return 0;
    if (node_is(node, "Add") || gated_operand(target->at->graph, node) != ABSENT)
        return 2;
    return node_is_any(node, ACTIVATIONS) || node_is_any(node, NORMS);
}

static bool may_go_on(const Edit *edit) {
    const OpCall *call = edit->call;
    int position = edit->variant->number;
    int gated = gated_operand(edit->target->at->graph, call->node);
    return edit->target->at->schedule->values[call->node->inputs[position]].from_data &&
           (gated == ABSENT || gated == position);
}

// What the model may lack, the most common first.
static const struct {
    const char *op, *name;
    size_t parameter_count;
    double parameters[2];
} LACKED[] = {
    {.op = "Relu", .name = "Relu"},
    {"Clip", "Clip to [0, 6]", 2, {0, 6}},
    {.op = "Swish", .name = "SiLU"},
    {.op = "Sigmoid", .name = "Sigmoid"},
    {.op = "Tanh", .name = "Tanh"},
    {.op = "Gelu", .name = "Gelu"},
    {.op = "HardSwish", .name = "HardSwish"},
    {"LeakyRelu", "LeakyRelu of 0.01", 1, {0.01F}},
    {"LeakyRelu", "LeakyRelu of 0.1", 1, {0.1F}},
    {"LeakyRelu", "LeakyRelu of 0.2", 1, {0.2F}},
};

// An activation belongs after a layer that has none, and no normalisation still to come.
static int lacked_variants(const Target *target) {
    static const char *const LAYERS[] = {"Conv", "ConvTranspose", "Gemm", "MatMul", "Add", NULL};
    const Node *node = target->call->node, *reader = NULL;
    if (!computes_data(target) || !(node_is_any(node, LAYERS) || node_is_any(node, NORMS)))
        return 0;
    while ((reader = next_reader(target->at, node->outputs[0], reader)))
        if (node_is_any(reader, ACTIVATIONS) || node_is(reader, "BatchNormalization"))
            return 0;
    return COUNT_OF(LACKED);
}

static int skip_rarity(const Target *target, int variant) {
    (void)target;
    return variant < FIRST_INVERSE ? 0 : variant == FIRST_INVERSE ? 1 : 2;
}

static bool describe_skip(Edit *edit) {
    const Node *node = edit->call->node;
    const Graph *graph = edit->target->at->graph;
    if (variant_is_inverse(edit->variant)) {
        edit->origin = "The exporter or an optimiser lost an activation.";
        return tell(edit, "a %s after this %s (the model has none)",
                    LACKED[edit->variant->number - FIRST_INVERSE].name, node->op);
    }
    if (!may_go_on(edit))
        return decline(edit);
    if (node_is(node, "BatchNormalization"))
        edit->origin =
            "A BatchNorm that was folded into the weights, and also kept, looks like this.";
    if (node_is(node, "Add"))
        return tell(edit, "this Add left out, so that only %.100s goes on",
                    graph->values[node->inputs[edit->variant->number]].name);
    return tell(edit, "this %s left out", node_is(node, "Mul") ? "activation" : node->op);
}

static bool skip_or_activate(Edit *edit) {
    OpCall *call = edit->call;
    if (!variant_is_inverse(edit->variant))
        return !may_go_on(edit) || pass_operand(edit, (size_t)edit->variant->number);
    int row = edit->variant->number - FIRST_INVERSE;
    return (call->out->data || operator_compute(call)) &&
           activation_apply(edit->scope, LACKED[row].op, LACKED[row].parameters,
                            LACKED[row].parameter_count, (double *)call->out->data,
                            tensor_count(call->out));
}

static const Cause ROWS[] = {
    {.id = "node-skipped",
     .rules[AT_NODE] = &(const Rule){.variants = skip_variants,
                                     .inverse_variants = lacked_variants,
                                     .extra_rarity = skip_rarity,
                                     .apply = describe_skip,
                                     .finish = skip_or_activate},
     .summary = "an activation, an Add or a normalisation is left out, or the model lacks an "
                "activation",
     .usually = "An optimiser took the node for fused, or a port forgot it.",
     .example = "Relu turns [-1,2] into [0,2]; left out, [-1,2] goes on."},
};

const CauseFamily SKIPPED_CAUSES = {ROWS, COUNT_OF(ROWS)};

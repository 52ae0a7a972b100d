// Two models can agree on some inputs and still differ: a grey image hides swapped colours, and
// small values hide a Clip's limit. So stretches that agree are also compared as they are written.
#include "diagnose/trace/differences.h"
#include "diagnose/trace/tracer.h"

#include <math.h>
#include <stdlib.h>

static bool is_threshold(const Difference *difference) {
    static const char *const COMPARISONS[] = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual",
                                              NULL};
    return difference->kind == DIFFERENCE_CONSTANT && node_is_any(difference->ours, COMPARISONS);
}

// Several differences may make up for each other, but thresholds do not.
static const Difference *only_difference(const Differences *differences, bool biases) {
    const Difference *only = NULL;
    bool moved = false;
    for (size_t i = 0; i < differences->count; i++) {
        const Difference *difference = &differences->items[i];
        moved |= difference->elsewhere;
        if (is_absorbed(difference) || difference->elsewhere || (difference->is_bias && !biases))
            continue;
        if (only && !(is_threshold(only) && is_threshold(difference)))
            return NULL;
        only = only ? only : difference;
    }
    return only && moved && !is_threshold(only) ? NULL : only;
}

static bool is_relu_for_clip(Scope *scope, const Sides *sides, const Difference *difference,
                             bool *is) {
    bool we_clip = node_is(difference->ours, "Clip");
    const Node *clip = we_clip ? difference->ours : difference->theirs;
    if (!node_is(clip, "Clip") || !node_is(we_clip ? difference->theirs : difference->ours, "Relu"))
        return true;
    Constant limit = constant_at(sides->parts[!we_clip].cutter, node_input(clip, 2));
    return constant_is_bound(scope, &limit, is);
}

// Nothing folds such a node into another, so only a fused one can stand for it.
static bool is_curve(const Node *node) {
    static const char *const CURVES[] = {"Sigmoid", "HardSigmoid", "Tanh", "Softmax", "LeakyRelu",
                                         "Elu",     "HardSwish",   "Gelu", NULL};
    return node && node_is_any(node, CURVES);
}

static size_t count_like(const Graph *graph, const Node *node) {
    size_t count = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        count += text_ends_with(graph->nodes[i].op, node->op);
    return count;
}

// Levels may hide a whole curve, but also in which of two stretches it lies.
static bool is_unpaired(const Sides *sides, const Difference *difference) {
    const Graph *ours = sides->tracer->graph;
    const Node *node = difference->ours ? difference->ours : difference->theirs;
    return sides->tracer->quantization_rounds &&
           count_like(ours, node) != count_like(sides->cutter.graph, node);
}

// A later node may undo a change, as a Softmax does a shift. So only weights and thresholds count
// before the last.
static bool is_change(Scope *scope, const Sides *sides, const Difference *difference, bool *is) {
    const Indices *nodes = &sides->parts[0].nodes;
    const ConstantDifference *constant = &difference->constant;
    const Attribute *a = difference->our_attribute, *b = difference->their_attribute;
    *is = false;
    if (!difference->ours || !difference->theirs) {
        *is = is_curve(difference->ours ? difference->ours : difference->theirs) &&
              is_unpaired(sides, difference);
        return true;
    }
    bool last = difference->ours == &sides->tracer->graph->nodes[nodes->items[nodes->count - 1]];
    if (difference->kind == DIFFERENCE_NODE)
        return !last || is_relu_for_clip(scope, sides, difference, is);
    if (difference->kind == DIFFERENCE_CONSTANT)
        *is =
            constant->marked &&
            (difference->is_bias || shape_equal(&constant->ours->shape, &constant->theirs->shape) ||
             lacks_transpose(difference->ours, difference->theirs)) &&
            (last || is_threshold(difference) ||
             (constant->theirs->shape.rank > 1 && is_product(difference->ours)));
    else
        *is = last && a && b && a->floats && b->floats && a->count == 1 && b->count == 1 &&
              is_marked_change(*a->floats, *b->floats, fabs((double)*b->floats));
    return true;
}

static bool is_limit(const Node *node) {
    static const char *const LIMITS[] = {"Clip", "Min", "Max", NULL};
    return node && node_is_any(node, LIMITS);
}

static bool only_reshapes(const Node *node) {
    return !node || has_flag(operator_find(node), OP_VIEW) || is_conversion(node);
}

// A runtime's own operator stands for several nodes, as a product does for those folded into it.
static int rewrites_among(const Tracer *tracer, const Differences *differences, bool fused) {
    int rewrites = 0;
    for (size_t i = 0; i < differences->count; i++) {
        const Difference *difference = &differences->items[i];
        const ConstantDifference *constant = &difference->constant;
        bool rounded =
            constant->differing && !constant->marked && dtype_is_float(constant->theirs->type);
        if (rounded || (only_reshapes(difference->ours) && only_reshapes(difference->theirs)))
            continue;
        bool absorbed = tracer->quantization_rounds && is_absorbed(difference);
        rewrites |= fused || absorbed || difference->foldable ? REWRITE_FOLDS : REWRITE_OPERATORS;
        if (is_limit(difference->ours) || is_limit(difference->theirs))
            rewrites |= REWRITE_LIMITS;
    }
    return rewrites;
}

static bool has_fused_node(const Graph *graph, const Indices *nodes) {
    for (size_t i = 0; i < nodes->count; i++)
        if (*graph->nodes[nodes->items[i]].domain && !graph->nodes[nodes->items[i]].loop)
            return true;
    return false;
}

// A tensor that repeats an input or an earlier one ends no stretch, so nothing compares its last
// node.
static int rewrites_at_repeat(const Tracer *tracer, const Matched *layer) {
    const Trace *trace = tracer->test_case->trace;
    const Graph *graph = trace->model;
    int producer = graph->values[trace->items[layer->item].value].producer;
    const Node *theirs = producer == ABSENT ? NULL : &graph->nodes[producer];
    return rewrites_among(
        tracer, &(Differences){1, .items = &(Difference){DIFFERENCE_NODE, .theirs = theirs}},
        false);
}

// What makes up for the weights' rounding does not depend on the bias, as a wrong scale does.
static bool may_be_correction(const Difference *difference) {
    return difference && difference->is_bias && !difference->constant.scaled;
}

typedef struct {
    size_t compared, differing;
} Biases;

static bool add_if_changed(Scope *scope, Tracer *tracer, Sides *sides, Matched layer,
                           Biases *biases, Located *located) {
    Indices nodes;
    Differences differences = {0};
    bool changed = false;
    if (!stretch_running_nodes(scope, tracer, layer.value, &nodes) ||
        !sides_compare(scope, sides, &nodes, layer.item, &differences))
        return false;
    bool fused = has_fused_node(tracer->graph, &nodes);
    located->rewrites |= rewrites_among(tracer, &differences, fused);
    biases->compared += differences.bias_count;
    for (size_t i = 0; i < differences.count; i++)
        biases->differing += may_be_correction(&differences.items[i]);
    const Difference *only = only_difference(&differences, !tracer->quantization_rounds);
    only = only ? only : only_difference(&differences, true);
    if (only && (only->kind != DIFFERENCE_NODE || !fused) &&
        !is_change(scope, sides, only, &changed))
        return false;
    int node = changed && only->ours ? (int)(only->ours - tracer->graph->nodes) : layer.main_node;
    for (size_t i = 0; changed && i < located->parting_count; i++)
        changed = !indices_have(&located->partings[i].nodes, node);
    if (!changed)
        return true;
    Parting *added = APPEND(tracer->scope, located->partings, located->parting_count);
    if (!added)
        return false;
    layer.loss = (Loss){0};
    *added = (Parting){layer, .origin = ABSENT, .doubted_input = ABSENT,
                       .unseen = scope_copy(tracer->scope, only, 1, sizeof *only)};
    return added->unseen && indices_add(tracer->scope, &added->nodes, node);
}

static int compare_partings(const void *first, const void *second, void *graph) {
    return compare_layers(&((const Parting *)first)->layer, &((const Parting *)second)->layer,
                          graph);
}

// Some quantizers move each bias to make up for the rounding of its weights. That cannot be told
// from a small fault in one layer, but they do it in most.
static void drop_corrections(Biases biases, Located *located) {
    size_t kept = 0;
    if (biases.differing < 2 || 2 * biases.differing <= biases.compared)
        return;
    for (size_t i = 0; i < located->parting_count; i++)
        if (!may_be_correction(located->partings[i].unseen))
            located->partings[kept++] = located->partings[i];
    located->parting_count = kept;
}

bool add_unseen(Tracer *tracer, Located *located) {
    Sides sides;
    Biases biases = {0};
    bool ok = sides_prepare(tracer->scope, located, &sides);
    for (size_t i = 0; ok && i < located->layer_count; i++) {
        const Matched *layer = &located->layers[i];
        Scope scratch = scope_open(tracer->scope->context);
        if (tracer->entries[layer->item].original != ABSENT || tracer->spots[layer->value].input)
            located->rewrites |= rewrites_at_repeat(tracer, layer);
        else if (stretch_agrees(tracer, layer->value) || is_out_of_range(tracer, layer->value))
            ok = add_if_changed(&scratch, tracer, &sides, *layer, &biases, located);
        scope_close(&scratch);
    }
    if (tracer->quantization_rounds)
        drop_corrections(biases, located);
    if (located->parting_count)
        qsort_r(located->partings, located->parting_count, sizeof(Parting), compare_partings,
                (void *)tracer->graph);
    return ok;
}

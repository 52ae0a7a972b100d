// How much of a quantized stretch's error comes from values beyond its quantizers' ranges.
#include "diagnose/trace/tracer.h"
#include "graph/evaluate.h"
#include "graph/ops/vector.h"

// The levels of a node that takes one scale and zero point, in floats. False if it has more.
static bool find_range(const Graph *graph, const Node *node, DType type, Loss *range) {
    double zero = 0;
    if (!holds_levels(type) || !read_step(graph, node, 0, &range->step, &zero))
        return false;
    range->low = (dtype_lowest(type) - zero) * range->step;
    range->high = (dtype_highest(type) - zero) * range->step;
    return true;
}

static double overshoot(const Loss *range) {
    return range->step ? fmax(range->low - range->least, range->most - range->high) / range->step
                       : 0;
}

// Gives each QuantizeLinear the levels that it lacks, and notes the one that lacks most. A range
// that begins at 0 may stand for a Relu, so that end stays.
static bool unclip(void *worst, Moment moment, const Evaluation *at, OpCall *call) {
    Loss range = {.least = INFINITY, .most = -INFINITY};
    if (moment != MOMENT_READY || !text_equal(call->node->op, "QuantizeLinear") ||
        !call->in[0]->data || !find_range(at->graph, call->node, call->out->type, &range))
        return true;
    double *levels = tensor_alloc(call->scope, call->out);
    double zero = round(dtype_lowest(call->out->type) - range.low / range.step);
    if (!levels)
        return false;
    for (size_t i = 0, count = tensor_count(call->out); i < count; i++) {
        double value = tensor_at(call->in[0], i);
        value = range.low == 0 && value < 0 ? 0 : value;
        levels[i] = nearbyint(value / range.step) + zero;
        range.least = fmin(range.least, value);
        range.most = fmax(range.most, value);
    }
    if (overshoot(&range) > overshoot(worst))
        *(Loss *)worst = range;
    return true;
}

// The range of the stretch's last tensor. It has no step if that does not come from levels.
static Loss end_range(const Stretch *stretch, const Spot *spot, DType type) {
    const Graph *graph = stretch->test_case.graph;
    const Node *last = &graph->nodes[graph->node_count - 1];
    Loss range = {0};
    while (has_flag(operator_find(last), OP_VIEW) &&
           graph->values[last->inputs[0]].producer != ABSENT)
        last = &graph->nodes[graph->values[last->inputs[0]].producer];
    if (holds_levels(type))
        return (Loss){.low = (dtype_lowest(type) - spot->zero) * spot->step,
                      (dtype_highest(type) - spot->zero) * spot->step,
                      spot->step};
    if (text_equal(last->op, "DequantizeLinear") && node_input(last, 2) != ABSENT &&
        find_range(graph, last, graph->values[last->inputs[2]].declared.type, &range))
        return range;
    return (Loss){.low = -INFINITY, .high = INFINITY};
}

static bool clip_to(Scope *scope, const Spot *spot, const Loss *range, Tensor *tensor) {
    double low = range->low / spot->step + spot->zero, high = range->high / spot->step + spot->zero;
    double *values = tensor_detach(scope, tensor);
    for (size_t i = 0, count = values ? tensor_count(tensor) : 0; i < count; i++)
        values[i] = values[i] < low ? low : values[i] > high ? high : values[i];
    return values != NULL;
}

static void note_extent(const Spot *spot, const Tensor *theirs, Loss *loss) {
    const double *values = theirs->data;
    size_t count = tensor_count(theirs);
    double mean = values_sum(values, count) / (double)count;
    double least = INFINITY, most = -INFINITY, squares = 0;
    for (size_t i = 0; i < count; i++) {
        least = values[i] < least ? values[i] : least;
        most = values[i] > most ? values[i] : most;
        squares += (values[i] - mean) * (values[i] - mean);
    }
    loss->least = (least - spot->zero) * spot->step;
    loss->most = (most - spot->zero) * spot->step;
    loss->spread = sqrt(squares / (double)count) * spot->step;
}

bool weigh_clipping(Scope *scope, const Stretch *stretch, const Tensor *ours, Spot *spot,
                    double *rest) {
    const Case *test_case = &stretch->test_case;
    Binding unclipped = *test_case->stored.items;
    Tensor theirs = unclipped.tensor;
    Loss *loss = &spot->layer.loss, inner = {0};
    double least_rest = INFINITY;
    *loss = end_range(stretch, spot, ours->type);
    note_extent(spot, &theirs, loss);
    if (!clip_to(scope, spot, loss, &theirs) || !relative_error(scope, spot, ours, &theirs, rest))
        return false;
    if (*rest <= spot->layer.allowed)
        return true;
    EvaluationOptions options = {.past_invalid = true, .hooks = {{unclip, &inner}}};
    if (!graph_evaluate_some(scope, test_case->graph, &test_case->inputs, options,
                             &(Bindings){1, &unclipped}) ||
        (unclipped.tensor.data && !clip_to(scope, spot, loss, &unclipped.tensor)) ||
        !relative_error(scope, spot, &unclipped.tensor, &theirs, &least_rest))
        return false;
    if (least_rest < *rest && inner.step) {
        *rest = least_rest;
        *loss = inner;
    }
    return true;
}

typedef struct {
    int saturated; // the first such node, or ABSENT
    bool followed; // by another quantizer
} Saturation;

// What a QuantizeLinear clips has been measured, but a range from 0 may stand for a Clip whose
// upper limit is unknown.
static bool note_saturation(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Saturation *saturation = state;
    DType type = call->out->type;
    if (moment != MOMENT_COMPUTED || !has_flag(call->op, OP_QUANTIZES) || !holds_levels(type))
        return true;
    saturation->followed |= saturation->saturated != ABSENT;
    Loss range;
    bool measured = text_ends_with(call->node->op, "QuantizeLinear");
    bool may_be_clip =
        measured && find_range(at->graph, call->node, type, &range) && range.low == 0;
    size_t count = measured && !may_be_clip ? 0 : tensor_count(call->out);
    for (size_t i = 0; i < count && saturation->saturated == ABSENT; i++) {
        double level = tensor_at(call->out, i);
        if ((!measured && level == dtype_lowest(type)) || level == dtype_highest(type))
            saturation->saturated = (int)at->next;
    }
    return true;
}

bool find_saturation(Scope *scope, const Stretch *stretch, Loss *loss) {
    const Case *test_case = &stretch->test_case;
    Binding end = *test_case->stored.items;
    Saturation saturation = {.saturated = ABSENT};
    EvaluationOptions options = {.past_invalid = true, .hooks = {{note_saturation, &saturation}}};
    if (!graph_evaluate_some(scope, test_case->graph, &test_case->inputs, options,
                             &(Bindings){1, &end}))
        return false;
    if (saturation.followed)
        *loss = (Loss){LOSS_SATURATED, .node = stretch->excerpt.nodes.items[saturation.saturated]};
    return true;
}

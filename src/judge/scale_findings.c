// Parts of a tensor that share a quantizer's scale with much larger ones, and are erased by it.
#include "judge/findings.h"

#include <math.h>

// A channel with fewer values may round to one level by chance.
enum { FEWEST_IN_CHANNEL = 16 };

// Trained networks have some channels that are all but dead, so inside one it takes this share.
static const double INNER_SHARE = 0.25;

// Values that differ by less than this share of their size were as good as constant before.
static const double REAL_VARIATION = 1e-3;

// One such level changes a probability 50-fold. 8 bits that span a mask of -10,000 have 39.
static const double COARSEST_SCORES = 4;

// `runs` of `length` consecutive values, `stride` apart. A value stands for (value - zero) * scale.
typedef struct {
    const Tensor *tensor;
    size_t first, runs, stride, length;
    double scale, zero;
} Part;

typedef struct {
    bool erased; // it varies, but rounds to a single level
    bool busy;   // and most neighbours differ, unlike those of a flat or sparse map
    double low, high;
} Erasure;

static Erasure erasure_of(Part part, double step) {
    Erasure erasure = {.low = INFINITY, .high = -INFINITY};
    double previous = NAN, changes = 0;
    for (size_t run = 0; run < part.runs; run++) {
        for (size_t i = 0; i < part.length; i++) {
            double value =
                (tensor_at(part.tensor, part.first + run * part.stride + i) - part.zero) *
                part.scale;
            erasure.low = value < erasure.low ? value : erasure.low;
            erasure.high = value > erasure.high ? value : erasure.high;
            changes += value != previous;
            previous = value;
            if (nearbyint(erasure.low / step) != nearbyint(erasure.high / step))
                return erasure;
        }
    }
    erasure.erased = erasure.high - erasure.low > REAL_VARIATION * fmax(erasure.high, -erasure.low);
    erasure.busy = 2 * changes > (double)(part.runs * part.length);
    return erasure;
}

static Part slice_of(const Tensor *tensor, int axis, int64_t first, int64_t count) {
    size_t inner = (size_t)shape_product(&tensor->shape, axis + 1, tensor->shape.rank);
    return (Part){tensor,
                  (size_t)first * inner,
                  (size_t)shape_product(&tensor->shape, 0, axis),
                  (size_t)tensor->shape.dim[axis] * inner,
                  (size_t)count * inner,
                  .scale = 1};
}

// Whether a stored tensor is this node's output, but for dequantizing and rearranging.
static bool is_stored(const Findings *findings, const Bindings *stored, size_t node) {
    static const char *const PASSING[] = {
        "DequantizeLinear", "QuantizeLinear", "Cast",      "Identity", "Reshape", "Flatten",
        "Squeeze",          "Unsqueeze",      "Transpose", "Split",    NULL};
    const Graph *graph = findings->graph;
    for (size_t i = 0; i < stored->count; i++) {
        int at = graph->values[stored->items[i].value].producer;
        while (at > (int)node) {
            const char *const *op = PASSING;
            while (*op && !text_equal(*op, graph->nodes[at].op))
                op++;
            int input = *op ? node_input(&graph->nodes[at], 0) : ABSENT;
            at = input == ABSENT ? ABSENT : graph->values[input].producer;
        }
        if (at == (int)node)
            return true;
    }
    return false;
}

typedef struct {
    Erasure erasure;
    const char *input;      // of a Concat; else it is a channel
    int64_t channel, count; // the first of how many
} Erased;

static void find_in_concat(const Evaluation *at, const OpCall *call, double step, Erased *found) {
    int producer = graph_made_by(at->graph, call->node->inputs[0], "Concat");
    const Node *concat = producer == ABSENT ? NULL : &at->graph->nodes[producer];
    const Attribute *attribute = concat ? node_attribute(concat, "axis") : NULL;
    const Tensor *x = call->in[0];
    if (!attribute || at->schedule->values[call->node->inputs[0]].given ||
        at->slots[call->node->inputs[0]].resumed)
        return;
    int axis = (int)((attribute->ints[0] + x->shape.rank) % x->shape.rank);
    int64_t first = 0;
    for (size_t i = 0; i < concat->input_count && !found->erasure.erased; i++) {
        int value = concat->inputs[i];
        int64_t size = at->slots[value].tensor.shape.dim[axis];
        if (at->schedule->values[value].from_data)
            *found = (Erased){erasure_of(slice_of(x, axis, first, size), step),
                              .input = at->graph->values[value].name};
        first += size;
    }
}

// Its operands come in threes: integers, scale and zero point.
static void find_in_quantized_concat(const Evaluation *at, const OpCall *call, double step,
                                     Erased *found) {
    for (size_t i = 2; i + 2 < call->input_count && !found->erasure.erased; i += 3) {
        const Tensor *x = call->in[i], *scale = call->in[i + 1], *zero = call->in[i + 2];
        if (!scale || !zero || tensor_count(scale) != 1 || tensor_count(zero) != 1 ||
            !at->schedule->values[call->node->inputs[i]].from_data)
            continue;
        Part whole = {x, 0, 1, 0, tensor_count(x), tensor_at(scale, 0), tensor_at(zero, 0)};
        *found = (Erased){erasure_of(whole, step),
                          .input = at->graph->values[call->node->inputs[i]].name};
    }
}

// A probability that is near 0 everywhere is rightly 0. A detector's [1, boxes, fields] has its
// channels last.
static void find_in_channels(const Evaluation *at, const OpCall *call, double step, bool stored,
                             Erased *found) {
    const Tensor *x = call->in[0];
    const Shape *shape = &x->shape;
    int axis = shape->rank == 3 && shape->dim[2] < shape->dim[1] ? 2 : 1,
        value = call->node->inputs[0];
    if (shape->rank < 2 || shape_count(shape) < FEWEST_IN_CHANNEL * shape->dim[axis] ||
        graph_made_by(at->graph, value, "Softmax") != ABSENT ||
        graph_made_by(at->graph, value, "Sigmoid") != ABSENT)
        return;
    Erased first = {0};
    for (int64_t channel = 0; channel < shape->dim[axis]; channel++) {
        Erasure erasure = erasure_of(slice_of(x, axis, channel, 1), step);
        if (erasure.erased && erasure.busy && !first.count++)
            first = (Erased){erasure, NULL, channel, 1};
    }
    if (stored || (double)first.count >= INNER_SHARE * (double)shape->dim[axis])
        *found = first;
}

// The size of the levels that a Softmax reads, or 0.
static double step_of_scores(const Evaluation *at, const OpCall *call) {
    int value = node_is(call->node, "Softmax") ? node_input(call->node, 0) : ABSENT;
    int reader = value == ABSENT ? ABSENT : graph_made_by(at->graph, value, "DequantizeLinear");
    const Node *node = text_equal(call->node->op, "QLinearSoftmax") ? call->node
                       : reader != ABSENT                           ? &at->graph->nodes[reader]
                                                                    : NULL;
    int scale = node ? node_input(node, 1) : ABSENT;
    const Tensor *step = scale == ABSENT ? NULL : &at->graph->values[scale].declared;
    return step && step->data && tensor_count(step) == 1 ? tensor_at(step, 0) : 0;
}

static bool warn_about_scores(Findings *findings, const OpCall *call, double step) {
    findings->erased = true;
    return warn(
        findings, WARNING_SCALE_TOO_COARSE, call->node,
        text_format(
            findings->scratch,
            "This Softmax reads levels of %.3g, so it cannot tell scores apart that differ by "
            "less. If a mask is added before them, leave that Add and the Softmax unquantized.",
            step));
}

bool inspect_scale(Findings *findings, const Bindings *stored, const Evaluation *at,
                   const OpCall *call) {
    double of_scores = step_of_scores(at, call);
    if (!findings->erased && at->schedule->nodes[at->next].wanted && of_scores > COARSEST_SCORES)
        return warn_about_scores(findings, call, of_scores);
    if (!has_flag(call->op, OP_QUANTIZES) || findings->erased_output ||
        !at->schedule->nodes[at->next].wanted || node_input(call->node, 0) == ABSENT ||
        !call->output_count || call->node->outputs[0] == ABSENT ||
        !at->schedule->values[call->node->outputs[0]].from_data)
        return true;
    bool joins = text_equal(call->op->name, "QLinearConcat");
    const Tensor *scale = joins                                          ? call->in[0]
                          : text_equal(call->op->name, "QuantizeLinear") ? call->in[1]
                                                                         : NULL;
    if (!scale || tensor_count(scale) != 1)
        return true;
    bool is_output = is_stored(findings, stored, at->next);
    double step = tensor_at(scale, 0);
    Erased found = {0};
    if (findings->erased && !is_output)
        return true;
    (joins ? find_in_quantized_concat : find_in_concat)(at, call, step, &found);
    if (!joins && !found.erasure.erased)
        find_in_channels(at, call, step, is_output, &found);
    if (!found.erasure.erased)
        return true;
    findings->erased = true;
    findings->erased_output = is_output ? call->node : NULL;
    const char *part =
        found.input ? text_format(findings->scratch, "%.300s, an input of the Concat,", found.input)
                    : text_format(findings->scratch, "channel %lld (one of %lld like it)",
                                  (long long)found.channel, (long long)found.count);
    return part && warn(findings, WARNING_SCALE_TOO_COARSE, call->node,
                        text_format(findings->scratch,
                                    "%s runs from %.3g to %.3g, but the scale is %.3g, so all of "
                                    "it becomes one value. Give it a scale of its own, or leave "
                                    "this tensor unquantized.",
                                    part, found.erasure.low, found.erasure.high, step));
}

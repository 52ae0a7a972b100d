// A quantized model against the float one that it was made from. Its steps are then rounding, and
// their effect is measured by moving each quantized value as rounding to a level would.
#include "base/random.h"
#include "diagnose/trace/tracer.h"
#include "graph/evaluate.h"
#include "tensor/tiny_types.h"

#include <string.h>

static const double LEVEL_NOISE = 0.29; // the rms of an error spread evenly within half a level
static const double NOISE_LIMIT = 4;    // an rms error may be this many times one sample's
static const double FLOAT_ERROR = 1e-5; // and this much more, for the steps done in floats
// Every calibration clips a few values of other data. More than this share of a tensor's rms is a
// fault, and so are steps that lose this share of its variation.
static const double CLIPPED_SHARE = 0.1, ERASED_SHARE = 0.7;

bool holds_levels(DType type) {
    return dtype_size(type) ? !dtype_is_float(type) && type != DTYPE_BOOL && dtype_size(type) <= 2
                            : tiny_type_is_integer(type);
}

bool reads_levels(const Node *node) {
    return strncmp(node->op, "QLinear", strlen("QLinear")) == 0 || text_equal(node->op, "QGemm") ||
           text_equal(node->op, "DequantizeLinear");
}

bool is_quantized(const Graph *graph) {
    for (size_t i = 0; i < graph->node_count; i++)
        if (reads_levels(&graph->nodes[i]) ||
            has_flag(operator_find(&graph->nodes[i]), OP_QUANTIZES))
            return true;
    return false;
}

static bool read_scalar(const Graph *graph, int value, double *scalar) {
    const Tensor *tensor = value == ABSENT ? NULL : &graph->values[value].declared;
    if (!tensor || !tensor->data || tensor_count(tensor) != 1)
        return false;
    *scalar = tensor_at(tensor, 0);
    return true;
}

bool read_step(const Graph *graph, const Node *node, size_t position, double *step, double *zero) {
    int zero_point = node_input(node, position + 2);
    *zero = 0;
    return read_scalar(graph, node_input(node, position + 1), step) && *step > 0 &&
           (zero_point == ABSENT || read_scalar(graph, zero_point, zero));
}

static void open_levels(Tracer *tracer, const Node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        Spot *spot = node->inputs[i] == ABSENT ? NULL : &tracer->spots[node->inputs[i]];
        double step = 0, zero = 0;
        if (!spot || !spot->from_data || spot->input || !holds_levels(spot->declared.type) ||
            !read_step(tracer->graph, node, i, &step, &zero))
            continue;
        spot->open = node->branch == ABSENT;
        spot->step = step;
        spot->zero = zero;
        // That is the same tensor again.
        if (text_equal(node->op, "DequantizeLinear") && node->outputs[0] != ABSENT)
            tracer->spots[node->outputs[0]].open &= tracer->spots[node->outputs[0]].is_output;
    }
}

void spots_quantize(Tracer *tracer) {
    const Graph *graph = tracer->graph;
    for (size_t value = 0; value < graph->value_count; value++)
        tracer->spots[value].open &= dtype_is_float(tracer->spots[value].declared.type);
    for (size_t index = 0; index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        int first = node_input(node, 0), second = node_input(node, 1);
        bool adds_bias =
            node_is(node, "Add") && second != ABSENT && !tracer->spots[second].from_data;
        if (first != ABSENT && (text_equal(node->op, "QuantizeLinear") || adds_bias))
            tracer->spots[first].open = false;
        if (reads_levels(node))
            open_levels(tracer, node);
    }
}

typedef struct {
    Random random;
    bool any;      // levels were seen
    bool of_zeros; // the current node quantizes nothing else
} Dither;

// Levels are one apart, and the values of an 8-bit float the farther the larger they are.
static void shake(Dither *dither, DType type, double *values, size_t count) {
    enum { BITS = 64 };
    bool levels = holds_levels(type);
    for (size_t first = 0; first < count; first += BITS) {
        uint64_t signs = random_bits(&dither->random);
        for (size_t i = 0; i < BITS && first + i < count; i++)
            values[first + i] += LEVEL_NOISE *
                                 (levels ? 1 : tiny_type_spacing(type, values[first + i])) *
                                 (2 * (double)(int)(signs >> i & 1) - 1);
    }
}

// How many levels in a row share a scale, or 0 if there is not one for each channel.
static size_t run_of_channel(const OpCall *call, const Shape *shape, size_t channels) {
    const Attribute *given = node_attribute(call->node, "axis");
    int64_t axis = has_flag(call->op, OP_CONV) ? 0 : -1;
    if (node_is(call->node, "DequantizeLinear"))
        axis = given && given->ints ? *given->ints : 1;
    axis += axis < 0 ? shape->rank : 0;
    return channels > 1 && axis >= 0 && axis < shape->rank && (size_t)shape->dim[axis] == channels
               ? (size_t)shape_product(shape, (int)axis + 1, shape->rank)
               : 0;
}

// Quantizers give zeros a step of 1 for want of a range, and that step rounds nothing. So a channel
// that is all at its zero point gets its levels back.
static bool keep_zeros(const OpCall *call, size_t position, double *shaken) {
    const Tensor *levels = call->in[position], *zero = op_input(call, position + 2),
                 *scale = op_input(call, position + 1);
    zero = zero && zero->data && zero->type == levels->type && tensor_count(zero) ? zero : NULL;
    size_t channels = scale && dtype_is_float(scale->type) ? tensor_count(scale) : 1;
    size_t run = run_of_channel(call, &levels->shape, channels), count = tensor_count(levels);
    channels = run ? channels : 1;
    bool *moves = scope_alloc(call->scope, channels, sizeof *moves);
    size_t left = channels;
    for (int restoring = 0; moves && restoring <= 1; restoring++)
        for (size_t i = 0; left && i < count; i++) {
            size_t channel = run ? i / run % channels : 0;
            if (moves[channel])
                continue;
            if (restoring)
                shaken[i] = tensor_at(levels, i);
            else if (tensor_at(levels, i) !=
                     (zero ? tensor_at(zero, channel % tensor_count(zero)) : 0))
                moves[channel] = true, left--;
        }
    return moves != NULL;
}

static bool add_dither(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Dither *dither = state;
    if (moment == MOMENT_READ)
        dither->of_zeros = node_is(call->node, "QuantizeLinear") && tensor_is_zeros(call->in[0]);
    if (moment == MOMENT_COMPUTED && has_flag(call->op, OP_QUANTIZES) && call->out->data &&
        holds_levels(call->out->type) && !dither->of_zeros)
        shake(dither, call->out->type, (double *)call->out->data, tensor_count(call->out));
    for (size_t i = 0; moment == MOMENT_READ && i < call->input_count; i++) {
        const Tensor *operand = call->in[i];
        if (!operand || !operand->data ||
            !(holds_levels(operand->type) || tiny_type_spacing(operand->type, 0) > 0))
            continue;
        dither->any = true;
        bool is_zero_point = i >= 2 && operand->shape.rank < 2;
        if (is_zero_point || at->graph->values[call->node->inputs[i]].producer != ABSENT ||
            at->schedule->values[call->node->inputs[i]].from_data)
            continue;
        Tensor shaken = *operand;
        double *weights = tensor_detach(call->scope, &shaken);
        if (weights)
            shake(dither, operand->type, weights, tensor_count(operand));
        Tensor *operands =
            weights && keep_zeros(call, i, weights) ? operator_own_inputs(call) : NULL;
        if (!operands)
            return false;
        operands[i] = shaken;
    }
    return true;
}

// Leaves `allowed` at 0 if the stretch has no levels. Where the last quantizer's own rounding
// allows for the error, that saves sampling the rest.
static bool find_allowance(Scope *scope, const Stretch *stretch, const Tensor *ours, Spot *spot) {
    const Case *test_case = &stretch->test_case;
    const Node *last = &test_case->graph->nodes[test_case->graph->node_count - 1];
    Binding sample = *test_case->stored.items;
    Dither dither = {.any = holds_levels(ours->type)};
    EvaluationOptions options = {.past_invalid = true, .hooks = {{add_dither, &dither}}};
    Matched *layer = &spot->layer;
    double noise = 0;
    if (dither.any && has_flag(operator_find(last), OP_QUANTIZES)) {
        layer->allowed = NOISE_LIMIT * LEVEL_NOISE /
                         rms_of(sample.tensor.data, spot->zero, tensor_count(&sample.tensor));
        if (layer->local_error <= layer->allowed && layer->local_error <= CLIPPED_SHARE)
            return true;
    }
    if (!graph_evaluate_some(scope, test_case->graph, &test_case->inputs, options,
                             &(Bindings){1, &sample}) ||
        !relative_error(scope, spot, &sample.tensor, ours, &noise))
        return false;
    layer->allowed = dither.any ? NOISE_LIMIT * noise + FLOAT_ERROR : 0;
    return true;
}

static bool weigh_error(Scope *scope, const Stretch *stretch, const Tensor *ours, Spot *spot) {
    const Tensor *theirs = &stretch->test_case.stored.items->tensor;
    Matched *layer = &spot->layer;
    double rest = 0;
    if (!relative_error(scope, spot, ours, theirs, &layer->local_error) ||
        !find_allowance(scope, stretch, ours, spot))
        return false;
    if (layer->allowed == 0)
        return true;
    bool agrees = layer->local_error <= layer->allowed;
    if (!agrees || (holds_levels(ours->type) && layer->local_error > CLIPPED_SHARE)) {
        if (!weigh_clipping(scope, stretch, ours, spot, &rest))
            return false;
        Loss *loss = &layer->loss;
        bool clips = rest <= layer->allowed && 2 * rest < layer->local_error;
        if (clips && layer->local_error > CLIPPED_SHARE)
            loss->kind = LOSS_CLIPPED;
        else if (agrees && LEVEL_NOISE * loss->step > ERASED_SHARE * loss->spread &&
                 loss->spread > 0)
            loss->kind = LOSS_ERASED;
        agrees = (agrees || rest <= layer->allowed) && !loss->kind;
        if (!agrees && !loss->kind && stretch->test_case.seeded &&
            !find_saturation(scope, stretch, loss))
            return false;
    }
    spot->agreement = agrees ? AGREEMENT_YES : AGREEMENT_NO;
    return true;
}

bool judge_quantized(Scope *scope, const Stretch *stretch, const Tensor *computed, Spot *spot) {
    const Case *test_case = &stretch->test_case;
    const Binding *theirs = test_case->stored.items;
    Binding ours = {theirs->value, computed ? *computed : (Tensor){0}};
    if (!computed &&
        !graph_evaluate_some(scope, test_case->graph, &test_case->inputs,
                             (EvaluationOptions){.past_invalid = true}, &(Bindings){1, &ours}))
        return false;
    return !ours.tensor.data || !shape_equal(&ours.tensor.shape, &theirs->tensor.shape) ||
           weigh_error(scope, stretch, &ours.tensor, spot);
}

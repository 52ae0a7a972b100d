#include "tolerance/noise.h"

#include "base/random.h"
#include "graph/ops/conv.h"
#include "graph/ops/vector.h"
#include "tolerance/constants.h"
#include "tolerance/inner_range.h"
#include "tolerance/operator_noise.h"
#include "tolerance/products.h"

#include <math.h>

DType precision_type(Precision precision) {
    return precision == PRECISION_DECLARED   ? DTYPE_UNKNOWN
           : precision == PRECISION_BFLOAT16 ? DTYPE_BFLOAT16
                                             : DTYPE_FLOAT16;
}

DType held_as(Precision precision, DType type) {
    DType narrow = precision == PRECISION_TF32 ? DTYPE_UNKNOWN : precision_type(precision);
    return dtype_is_float(type) && dtype_roundoff(narrow) > dtype_roundoff(type) ? narrow : type;
}

bool known_noise_start(Scope *scope, const Graph *graph, KnownNoise *known) {
    // The samples themselves need the rest, and fresh memory soon costs more than computing again.
    enum { SHARE_OF_FREE_MEMORY = 8, MOST_BYTES = 256 << 20 };
    const Context *context = scope->context;
    int64_t free_bytes =
        (int64_t)((context->max_memory - context->used_memory) / SHARE_OF_FREE_MEMORY);
    *known = (KnownNoise){scope, scope_alloc(scope, graph->node_count, sizeof(Tensor)),
                          (size_t)min_i64(free_bytes, MOST_BYTES)};
    return known->of_node != NULL;
}

static Disturbance disturbance_at(const Noise *noise, const Evaluation *at, size_t slot,
                                  DType type) {
    uint64_t place[] = {at->next + at->repeats * MAX_NODES, slot};
    return (Disturbance){.seed = hash_bytes(noise->sample, place, sizeof place),
                         .gain = noise->gain,
                         .alike = noise->sample % 2 == 0,
                         .type = held_as(noise->precision, type),
                         .roundoff = dtype_roundoff(held_as(noise->precision, type))};
}

static bool is_narrowed_factor(const Noise *noise, const OpCall *call, size_t position,
                               DType type) {
    return dtype_roundoff(precision_type(noise->precision)) > dtype_roundoff(type) &&
           has_flag(call->op, OP_MULTIPLIES) && position < 2;
}

// A 16-bit constant was rounded after an exporter's folding, which the other side need not share,
// and a quantizer may multiply its 16-bit scales out in any order.
// Narrower arithmetic than declared also rounds what it is given, and the factors of its products.
static double operand_rounding(const Noise *noise, const Evaluation *at, const OpCall *call,
                               size_t position, DType type) {
    int value = call->node->inputs[position];
    double held = dtype_roundoff(held_as(noise->precision, type));
    if (is_narrowed_factor(noise, call, position, type))
        return (noise->precision == PRECISION_TF32 ? ONE_ROUNDING : NARROWED_OPERAND) *
               dtype_roundoff(precision_type(noise->precision));
    bool given = held > dtype_roundoff(type) && at->graph->values[value].producer == ABSENT;
    bool refolded = held > working_roundoff(type) &&
                    (!at->schedule->values[value].from_data || has_flag(call->op, OP_QUANTIZES));
    return given || refolded ? ONE_ROUNDING * held : 0;
}

// Whether an optimiser may fold what follows a product into its weights.
static bool is_scaled_next(const Evaluation *at, const OpCall *call) {
    int output = call->node->outputs[0];
    if (!has_flag(call->op, OP_MULTIPLIES) || output == ABSENT)
        return false;
    const Node *next = &at->graph->nodes[at->schedule->values[output].last_use];
    return node_is(next, "BatchNormalization") || node_is(next, "Mul") || node_is(next, "Div");
}

static bool disturb_operand(const Noise *noise, const Evaluation *at, OpCall *call, size_t position,
                            Tensor *operand) {
    if (!operand->data || !dtype_is_float(operand->type) ||
        in_mask(call->op->shape_inputs, position))
        return true;
    Disturbance disturbance = disturbance_at(noise, at, 2 * position, operand->type);
    disturbance.relative = operand_rounding(noise, at, call, position, operand->type) +
                           working_roundoff(operand->type) * operand_roundings(call, position);
    if (is_narrowed_factor(noise, call, position, operand->type)) {
        disturbance.roundoff = dtype_roundoff(precision_type(noise->precision));
        // Truncation always goes one way, so it adds up along a network. One sample in four has
        // only that, so that the errors can share all of it.
        if (noise->precision == PRECISION_TF32 && noise->sample % 4 == 2) {
            disturbance.shrinking = NARROWED_OPERAND * disturbance.roundoff;
            disturbance.relative = 0;
        }
    }
    disturbance.within_range = disturbance.type == operand->type;
    disturbance.rescaled = position > 0 && is_scaled_next(at, call);
    if (disturbance.relative == 0 && disturbance.shrinking == 0)
        return true;
    Tensor before = *operand;
    double *values = tensor_alloc(call->scope, operand);
    if (values)
        disturb(call->scope, &disturbance, &before, values);
    return values != NULL;
}

static bool disturb_operands(const Noise *noise, const Evaluation *at, OpCall *call) {
    if (call->conv) {
        ConvProblem *problem = &call->conv->problem;
        ConvInputs inputs = conv_inputs(call->op);
        return disturb_operand(noise, at, call, inputs.x, &problem->x) &&
               disturb_operand(noise, at, call, inputs.w, &problem->w) &&
               (!problem->has_bias || disturb_operand(noise, at, call, inputs.b, &problem->b));
    }
    Tensor *operands = operator_own_inputs(call);
    for (size_t i = 0; operands && i < call->input_count; i++)
        if (call->in[i] && !disturb_operand(noise, at, call, i, &operands[i]))
            return false;
    return operands != NULL;
}

static bool is_cast(const OpCall *call) {
    return node_is(call->node, "Cast") || node_is(call->node, "CastLike");
}

// The reference rounds arithmetic on shapes as a runtime does, and a shape has no noise at all.
static bool is_noisy(const Evaluation *at, const OpCall *call) {
    int output = call->node->outputs[0];
    if (has_flag(call->op, OP_EXACT | OP_DISCRETE))
        return false;
    if (output != ABSENT && at->schedule->values[output].steady)
        return !operator_noise(call->op)->rounds_once && !at->schedule->nodes[at->next].for_shapes;
    if (!is_cast(call))
        return true;
    DType from = call->in[0]->type, to = call->out->type;
    return dtype_is_float(to) && dtype_roundoff(to) > dtype_roundoff(from) &&
           (dtype_is_float(from) || dtype_size(from) > 1);
}

// A file holds its attributes in float32, which shows in a float64 model.
static bool disturb_attributes(const Noise *noise, const Evaluation *at, OpCall *call) {
    static const char *const NAMES[] = {"epsilon", "alpha", "beta", "gamma", "bias"};
    if (call->out->type != DTYPE_FLOAT64 || !call->node->attribute_count)
        return true;
    size_t count = call->node->attribute_count;
    Node *node = scope_copy(call->scope, call->node, 1, sizeof *node);
    Attribute *attributes =
        scope_copy(call->scope, call->node->attributes, count, sizeof *attributes);
    double *values = scope_alloc(call->scope, count, sizeof *values);
    if (!node || !attributes || !values)
        return false;
    for (size_t i = 0; i < count * COUNT_OF(NAMES); i++) {
        Attribute *attribute = &attributes[i % count];
        if (attribute->type != ATTRIBUTE_FLOAT || !text_equal(attribute->name, NAMES[i / count]))
            continue;
        Disturbance disturbance = disturbance_at(noise, at, SIZE_MAX - i, DTYPE_FLOAT32);
        Tensor value = tensor_wrap(DTYPE_FLOAT32, (Shape){0}, attribute->floats);
        disturbance.relative = ONE_ROUNDING * dtype_roundoff(DTYPE_FLOAT32);
        disturb(call->scope, &disturbance, &value, &values[i % count]);
        attribute->floats = &values[i % count];
    }
    node->attributes = attributes;
    call->node = node;
    return true;
}

// onnxruntime's quantized Softmax multiplies by its number of levels, which it rounds down.
static bool round_softmax_scale(const Evaluation *at, OpCall *call) {
    size_t position = text_equal(call->node->op, "QLinearSoftmax") ? 3 : 1;
    bool follows = node_is(call->node, "QuantizeLinear") &&
                   graph_made_by(at->graph, call->node->inputs[0], "Softmax") != ABSENT;
    if ((position == 1 && !follows) || !op_input(call, position) || call->slip < 0)
        return true;
    Tensor *operands = operator_own_inputs(call);
    double *scales = operands ? tensor_detach(call->scope, &operands[position]) : NULL;
    for (size_t i = 0; scales && i < tensor_count(&operands[position]); i++)
        scales[i] = scales[i] < 1 ? 1 / floorf(1 / (float)scales[i]) : scales[i];
    return scales != NULL;
}

static bool prepare(const Noise *noise, const Evaluation *at, OpCall *call) {
    if (operator_noise(call->op)->state)
        call->spare = NULL;
    bool changed = false;
    Disturbance inner = disturbance_at(noise, at, 0, DTYPE_FLOAT32);
    if (!is_cast(call))
        return disturb_attributes(noise, at, call) && round_softmax_scale(at, call) &&
               inner_range_apply(call, &inner, &changed) && disturb_operands(noise, at, call);
    // An optimiser may drop a cast, so its rounding is noise like any other.
    double *values = tensor_alloc(call->scope, call->out);
    if (values)
        tensor_read(call->in[0], 0, tensor_count(call->out), values);
    return values != NULL;
}

static bool state_noise(const Noise *noise, const Evaluation *at, OpCall *call,
                        Disturbance *disturbance) {
    const OperatorNoise *row = operator_noise(call->op);
    bool same_each_time = has_flag(call->op, OP_MULTIPLIES) && !has_flag(call->op, OP_COMPOSED) &&
                          !call->node->repeats;
    KnownNoise *known = same_each_time ? noise->known : NULL;
    Tensor *kept = known ? &known->of_node[at->next] : NULL;
    if (kept && kept->data && shape_equal(&kept->shape, &call->out->shape)) {
        disturbance->noise = kept->data;
        return true;
    }
    // Where another hook gave the output, only a product's operands are at hand.
    if (!row->state || (!call->x && !has_flag(call->op, OP_MULTIPLIES)))
        return true;
    double absolute = disturbance->absolute;
    if (!row->state(call, disturbance))
        return false;
    size_t bytes = tensor_count(call->out) * sizeof(double);
    if (kept && bytes <= known->room && disturbance->absolute == absolute) {
        known->room -= bytes;
        scope_adopt(known->scope, disturbance->noise);
        *kept = tensor_wrap(DTYPE_FLOAT64, call->out->shape, disturbance->noise);
    }
    return true;
}

// Large scores that are rounded tie in many ways, and any of them may have won by far. A sample
// moves each up or down, which tries few of those outcomes. So each share gets what a rounding can
// add beyond the first order, which the samples do cover.
static void open_shares(const Noise *noise, OpCall *call) {
    const Tensor *scores = call->in[0];
    double *shares = (double *)call->out->data;
    double roundoff = dtype_roundoff(held_as(noise->precision, scores->type));
    for (size_t i = 0, count = scores->data && shares ? tensor_count(scores) : 0; i < count; i++) {
        double lead = 2 * roundoff * fabs(tensor_at(scores, i)); // its own, and its rivals'
        if (shares[i] > 0)
            shares[i] += fmin(shares[i] * (expm1(lead) - lead), 1);
    }
}

static bool disturb_outputs(const Noise *noise, const Evaluation *at, OpCall *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        const Tensor *output = &call->out[i];
        if (!dtype_is_float(output->type) || !output->data || !tensor_count(output))
            continue;
        Disturbance disturbance = disturbance_at(noise, at, 2 * i + 1, output->type);
        state_by_flags(call, output->type, &disturbance);
        // Approximations end in a plateau, on which values tie. Every fourth sample has it.
        disturbance.limits = noise->sample % 4 == 2 ? operator_noise(call->op)->limits : NULL;
        if (i == 0 && !state_noise(noise, at, call, &disturbance))
            return false;
        disturb(call->scope, &disturbance, output, (double *)output->data);
    }
    if (noise->given_rounded && node_is(call->node, "Softmax"))
        open_shares(noise, call);
    return true;
}

// Two samples in a row try both sides of every tie.
static double slip_at(const Noise *noise, size_t node) {
    bool down = (hash_bytes(noise->sample / 2, &node, sizeof node) ^ noise->sample) & 1;
    return (down ? -noise->gain : noise->gain) * FORMULA_ROUNDINGS * dtype_roundoff(DTYPE_FLOAT32);
}

// Which number a runtime gives depends on the order of its comparisons. A sample that is finite
// where the reference is NaN admits any. With `skips`, no NaN wins against a number.
static bool drop_nans(OpCall *call, bool skips) {
    size_t count = call->in[0]->data ? tensor_count(call->in[0]) : 0, first = 0;
    while (first < count && !isnan(tensor_at(call->in[0], first)))
        first++;
    if (first == count)
        return true;
    Tensor *operands = operator_own_inputs(call);
    double *values = operands ? tensor_detach(call->scope, operands) : NULL;
    double number = values && skips ? -2 * values_largest_finite(values, count) - 1 : 1;
    for (size_t i = first; values && i < count; i++)
        values[i] = isnan(values[i]) ? number : values[i];
    return values != NULL;
}

static bool gives_pool_indices(const OpCall *call) {
    return node_is(call->node, "MaxPool") && call->node->output_count > 1 &&
           call->node->outputs[1] != ABSENT;
}

static bool is_read(const Graph *graph, int value) {
    for (size_t i = 0; i < graph->node_count; i++)
        for (size_t j = 0; j < graph->nodes[i].input_count; j++)
            if (graph->nodes[i].inputs[j] == value)
                return true;
    return false;
}

// A window with NaN may give any index, even one outside the tensor. A node that reads it needs a
// valid one, and gets the furthest.
static void open_indices(const Evaluation *at, OpCall *call) {
    const Tensor *maxima = &call->out[0], *indices = &call->out[1];
    if (!maxima->data || !indices->data || !call->y[1])
        return;
    bool read = is_read(at->graph, call->node->outputs[1]);
    double *values = call->y[1], last = (double)tensor_count(call->in[0]) - 1;
    for (size_t i = 0, count = tensor_count(indices); i < count; i++)
        if (isnan(tensor_at(maxima, i)))
            values[i] = !read ? NAN : 2 * values[i] < last ? last : 0;
}

static bool add_noise(void *noise, Moment moment, const Evaluation *at, OpCall *call) {
    if (moment == MOMENT_READY && !at->schedule->nodes[at->next].for_shapes) {
        call->slip = slip_at(noise, at->next);
        call->slip_seed = ((const Noise *)noise)->sample / 2;
    }
    // Only a sample overflows, so no reading was chosen for that; half of those that do try each.
    if (moment == MOMENT_READY && ((const Noise *)noise)->sample % 4 == 0)
        call->other_readings ^= DISPUTE_CLIP_INFINITY;
    if (moment == MOMENT_READY && ((const Noise *)noise)->sample % 2 &&
        operator_noise(call->op)->drops_nan && !drop_nans(call, gives_pool_indices(call)))
        return false;
    if (moment == MOMENT_COMPUTED && gives_pool_indices(call))
        open_indices(at, call);
    if ((moment != MOMENT_READY && moment != MOMENT_COMPUTED) || !is_noisy(at, call))
        return true;
    return moment == MOMENT_READY ? prepare(noise, at, call) : disturb_outputs(noise, at, call);
}

bool noise_move_given(Scope *scope, const Noise *noise, const Graph *graph, Bindings *given) {
    if (!(given->items = scope_copy(scope, given->items, given->count, sizeof(Binding))))
        return false;
    for (Binding *item = given->items; item < given->items + given->count; item++) {
        Tensor before = item->tensor;
        bool is_input = graph->values[item->value].initializer;
        for (size_t i = 0; i < graph->input_count; i++)
            is_input |= graph->inputs[i] == item->value;
        if (is_input || !before.data || !dtype_is_float(before.type))
            continue;
        Disturbance disturbance = disturbance_at(noise, &(Evaluation){.next = SIZE_MAX},
                                                 (size_t)item->value, before.type);
        disturbance.relative = ONE_ROUNDING * disturbance.roundoff;
        disturbance.rescaled = true; // even a short value may be a longer one, rounded
        double *values = tensor_alloc(scope, &item->tensor);
        if (!values)
            return false;
        disturb(scope, &disturbance, &before, values);
    }
    return true;
}

bool noise_add_formula(Scope *scope, const Noise *noise, Binding *output) {
    Tensor before = output->tensor;
    if (!before.data || !dtype_is_float(before.type))
        return true;
    Disturbance disturbance =
        disturbance_at(noise, &(Evaluation){.next = SIZE_MAX}, (size_t)output->value, before.type);
    disturbance.relative = ONE_ROUNDING * disturbance.roundoff;
    disturbance.absolute =
        FORMULA_ROUNDINGS * fmin(disturbance.roundoff, dtype_roundoff(DTYPE_FLOAT32));
    double *values = tensor_alloc(scope, &output->tensor);
    if (values)
        disturb(scope, &disturbance, &before, values);
    return values != NULL;
}

Hook noise_hook(const Noise *noise) {
    return (Hook){add_noise, (void *)noise};
}

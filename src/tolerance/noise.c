#include "tolerance/noise.h"

#include "base/pool.h"
#include "base/random.h"
#include "graph/ops/conv.h"
#include "graph/ops/vector.h"

#include <float.h>
#include <math.h>

enum { CHUNK = 1 << 13 };

typedef struct {
    Tensor from;
    double *to;
    uint64_t seed;
    double relative, absolute;
    bool moves_zeros;
} Disturbance;

// Moves each value up or down, by one bit of `signs`. Without branches, so that it vectorises.
WIDE static void disturb_values(const Disturbance *disturbance, uint64_t signs, double *values,
                                size_t count) {
    double relative = disturbance->relative, absolute = disturbance->absolute;
    double at_zero = disturbance->moves_zeros ? absolute : 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        double size = value == 0 ? at_zero : fabs(value) * relative + absolute;
        size = fabs(value) <= DBL_MAX ? size : 0;
        values[i] = value + (signs >> i & 1 ? -size : size);
    }
}

static void disturb_chunk(void *job, size_t begin, size_t end) {
    const Disturbance *disturbance = job;
    double *values = disturbance->to;
    Random random = {hash_bytes(disturbance->seed, &begin, sizeof begin)};
    if (disturbance->from.data != values)
        tensor_read(&disturbance->from, begin, end - begin, values + begin);
    for (; begin < end; begin += 64)
        disturb_values(disturbance, random_bits(&random), values + begin,
                       end - begin < 64 ? end - begin : 64);
}

double noise_amplitude(DType type) {
    return dtype_roundoff(type) * (dtype_size(type) >= sizeof(float) ? 8 : 1);
}

static DType held_as(const Noise *noise, DType type, bool product_operand) {
    bool narrowed = (product_operand || !noise->only_products) &&
                    dtype_roundoff(noise->narrow) > dtype_roundoff(type);
    return narrowed ? noise->narrow : type;
}

static Disturbance disturbance_of(const Noise *noise, const Tensor *tensor, DType type, size_t node,
                                  size_t slot) {
    size_t place[] = {node, slot};
    DType range = noise->only_products ? tensor->type : type; // TF32 keeps float32's range
    return (Disturbance){.from = *tensor,
                         .seed = hash_bytes(noise->seed, place, sizeof place),
                         .relative = noise->gain * noise_amplitude(type),
                         .absolute = noise->gain * dtype_tiniest(range) / 2};
}

static bool noise_disturb_input(const Noise *noise, const OpCall *call, size_t node,
                                size_t position, Tensor *input) {
    if (!dtype_is_float(input->type) || !input->data)
        return true;
    DType type = held_as(noise, input->type, call->op->flags & OP_MULTIPLIES && position < 2);
    if (noise->rounded) {
        double *values = tensor_detach(call->scope, input);
        for (size_t i = 0, count = tensor_count(input); values && i < count; i++)
            values[i] = dtype_round(type, values[i]);
        return values != NULL;
    }
    Disturbance disturbance = disturbance_of(noise, input, type, node, 2 * position);
    disturbance.to = tensor_alloc(call->scope, input);
    if (disturbance.to)
        parallel_ranges(call->scope, tensor_count(input), CHUNK, disturb_chunk, &disturbance);
    return disturbance.to != NULL;
}

static void noise_disturb_output(const Noise *noise, const OpCall *call, size_t node,
                                 size_t position, const Tensor *output) {
    // A sum of n terms gathers about sqrt(n) roundings; this many fit in the judge's margin.
    enum { ROUNDINGS_IN_MARGIN = 32 };
    if (!dtype_is_float(output->type))
        return;
    Disturbance disturbance =
        disturbance_of(noise, output, held_as(noise, output->type, false), node, 2 * position + 1);
    double accumulator =
        noise->gain * fmin(noise_amplitude(output->type), noise_amplitude(DTYPE_FLOAT32));
    if (call->op->flags & OP_ACCUMULATES)
        disturbance.relative =
            fmax(disturbance.relative, accumulator * sqrt(call->terms) / ROUNDINGS_IN_MARGIN);
    if (call->op->flags & OP_APPROXIMATED) {
        disturbance.absolute += accumulator;
        disturbance.moves_zeros = true;
    }
    disturbance.to = (double *)output->data;
    parallel_ranges(call->scope, tensor_count(output), CHUNK, disturb_chunk, &disturbance);
}

static bool disturb_inputs(const Noise *noise, const Evaluation *at, OpCall *call) {
    if (call->conv) {
        ConvProblem *problem = &call->conv->problem;
        return noise_disturb_input(noise, call, at->next, 0, &problem->x) &&
               noise_disturb_input(noise, call, at->next, 1, &problem->w) &&
               noise_disturb_input(noise, call, at->next, 2, &problem->b);
    }
    Tensor *inputs = operator_own_inputs(call);
    for (size_t i = 0; inputs && i < call->input_count; i++)
        if (call->in[i] && !in_mask(call->op->shape_inputs, i) &&
            !at->schedule->values[call->node->inputs[i]].steady &&
            !noise_disturb_input(noise, call, at->next, i, &inputs[i]))
            return false;
    return inputs != NULL;
}

static bool disturb(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const Noise *noise = state;
    const ValueRole *roles = at->schedule->values;
    const int *outputs = call->node->outputs;
    if (moment == MOMENT_READY) {
        call->unrounded = outputs[0] != ABSENT && roles[outputs[0]].from_data;
        call->jitter = noise->gain * noise_amplitude(DTYPE_FLOAT32);
        return !has_flag(call->op, OP_ACCUMULATES) || disturb_inputs(noise, at, call);
    }
    for (size_t i = 0; moment == MOMENT_COMPUTED && i < call->output_count; i++)
        if (outputs[i] != ABSENT && !roles[outputs[i]].steady &&
            !has_flag(call->op, OP_EXACT | OP_DISCRETE))
            noise_disturb_output(noise, call, at->next, i, &call->out[i]);
    return true;
}

Hook noise_hook(const Noise *noise) {
    return (Hook){disturb, (void *)noise};
}

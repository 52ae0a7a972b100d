#include "tolerance/inner_range.h"

#include "base/random.h"
#include "graph/ops/vector.h"
#include "tolerance/constants.h"
#include "tolerance/operator_noise.h"

#include <float.h>

// The most that rounding takes from a subnormal, or adds to it.
static const double HALF_STEP = FLT_TRUE_MIN / 2.0;

// 0 unless it sums powers in float32.
static double power_of(const OpCall *call) {
    int power = operator_noise(call->op)->power;
    if (!power || !call->in[0]->data || !dtype_is_float(call->in[0]->type) ||
        call->in[0]->type == DTYPE_FLOAT64)
        return 0;
    const Attribute *p = node_attribute(call->node, "p");
    return p && p->ints && p->count ? (double)*p->ints : power;
}

// No sum has more terms than the operand has values.
bool inner_overflow_limit(const OpCall *call, double *limit) {
    double power = power_of(call), total = 0;
    *limit = INFINITY;
    if (power <= 0)
        return true;
    size_t count = tensor_count(call->in[0]);
    const double *values = tensor_values(call->scope, call->in[0]);
    if (!values)
        return false;
    double least = pow(FLT_MAX / (double)count, 1 / power);
    if (values_largest_finite(values, count) < least)
        return true;
    for (size_t i = 0; i < count; i++)
        total += isfinite(values[i]) ? pow(fabs(values[i]), power) : 0;
    *limit = total >= FLT_MAX ? least : INFINITY;
    return true;
}

// A subnormal power is rounded to a multiple of FLT_TRUE_MIN. Only one that rounds to zero becomes
// zero, so that a sample divides by zero where a runtime does.
static double underflowed(double value, double power, const Disturbance *how, size_t position) {
    double term = pow(fabs(value), power);
    if (how->alike || term <= HALF_STEP)
        return 0;
    // Moves of one size would cancel in every other sum of two.
    double share = 0.5 + ldexp((double)hash_bytes(how->seed, &position, sizeof position), -64);
    double moved = term + share * ONE_ROUNDING * HALF_STEP * shared_direction(how, position);
    return copysign(pow(fmax(moved, term / 4), 1 / power), value);
}

bool inner_range_apply(OpCall *call, const Disturbance *how, bool *changed) {
    double power = power_of(call), limit = INFINITY;
    // LpNormalization would undo a move of its operand, so it states that rounding as noise.
    bool underflows =
        operator_noise(call->op)->rooted && (how->alike || !node_is(call->node, "LpNormalization"));
    double least = power > 1 && underflows ? pow(FLT_MIN, 1 / power) : 0;
    if (!inner_overflow_limit(call, &limit))
        return false;
    if (!(*changed = isfinite(limit) || least > 0))
        return true;
    Tensor *operands = operator_own_inputs(call);
    double *values = operands ? tensor_detach(call->scope, operands) : NULL;
    for (size_t i = 0, count = values ? tensor_count(operands) : 0; i < count; i++) {
        double size = fabs(values[i]);
        if (size > 0 && size < least)
            values[i] = underflowed(values[i], power, how, i);
        else if (size >= limit && isfinite(size))
            values[i] = NAN;
    }
    return values != NULL;
}

double subnormal_squares_noise(const double *values, size_t count) {
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double term = values[i] * values[i], error = term < FLT_MIN ? fmin(term, HALF_STEP) : 0;
        squares += error * error;
    }
    return ONE_ROUNDING * sqrt(squares);
}

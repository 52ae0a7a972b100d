#include "tolerance/inner_range.h"

#include "graph/ops/vector.h"
#include "tolerance/operator_noise.h"

#include <float.h>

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

static double within_range(double value, double least, double limit) {
    return fabs(value) < least ? 0 : fabs(value) >= limit && isfinite(value) ? NAN : value;
}

bool inner_range_apply(OpCall *call, bool flushes, bool *changed) {
    double power = power_of(call), limit = INFINITY;
    double least =
        flushes && power > 1 && operator_noise(call->op)->rooted ? pow(FLT_MIN, 1 / power) : 0;
    if (!inner_overflow_limit(call, &limit))
        return false;
    if (!(*changed = isfinite(limit) || least > 0))
        return true;
    Tensor *operands = operator_own_inputs(call);
    double *values = operands ? tensor_detach(call->scope, operands) : NULL;
    for (size_t i = 0, count = values ? tensor_count(operands) : 0; i < count; i++)
        values[i] = within_range(values[i], least, limit);
    return values != NULL;
}

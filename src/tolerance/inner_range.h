// Sums that leave the range of a runtime's arithmetic inside an operator, although its result would
// fit: the squares in a norm, or the total behind a mean.
#ifndef CONVCHECK_TOLERANCE_INNER_RANGE_H
#define CONVCHECK_TOLERANCE_INNER_RANGE_H

#include "graph/operator.h"
#include "tolerance/disturbance.h"

// For a call whose operands are intact: the magnitude from which a value of its first may have a
// part in a sum that overflows. Infinite if none can.
bool inner_overflow_limit(const OpCall *call, double *limit);

// Points the call at a first operand with NaN for those values, because a runtime may give zero, an
// infinity or NaN, depending on its formula. Where the result is a root of the sum, values whose
// power is subnormal become zero if the sample is `alike`, and else move by that power's rounding.
bool inner_range_apply(OpCall *call, const Disturbance *how, bool *changed);

// What the squares that are subnormal in float32 add to the noise of the sum of all.
double subnormal_squares_noise(const double *values, size_t count);

#endif

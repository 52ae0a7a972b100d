// Sums that leave the range of a runtime's arithmetic inside an operator, although its result would
// fit: the squares in a norm, or the total behind a mean.
#ifndef CONVCHECK_TOLERANCE_INNER_RANGE_H
#define CONVCHECK_TOLERANCE_INNER_RANGE_H

#include "graph/operator.h"

// For a call whose operands are intact: the magnitude from which a value of its first may have a
// part in a sum that overflows. Infinite if none can.
bool inner_overflow_limit(const OpCall *call, double *limit);

// Points the call at a first operand with NaN for those values, because a runtime may give zero, an
// infinity or NaN, depending on its formula. With `flushes`, values whose power is too small to
// hold become zero too, where the result is a root of the sum.
bool inner_range_apply(OpCall *call, bool flushes, bool *changed);

#endif

// Words for how a stored tensor differs, when no cause says why.
#ifndef CONVCHECK_JUDGE_RESIDUAL_H
#define CONVCHECK_JUDGE_RESIDUAL_H

#include "tolerance/comparison.h"

// "only in channel 3; only in the last row", or "" if the mismatches lie everywhere.
char *describe_places(Scope *scope, const Pair *pair, const bool *wrong);

// "the rms error is 12% of the rms that the model gives, and the two are unrelated"
Snippet describe_residual(const Pair *pair);

// For a stored tensor of another shape but the same count, paired in row-major order.
Snippet describe_reshaping(const Pair *flat, const Shape *stored);

#endif

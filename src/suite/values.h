// Operands that hide no mistake, and leave no room for rounding.
#ifndef CONVCHECK_SUITE_VALUES_H
#define CONVCHECK_SUITE_VALUES_H

#include "conv/problem.h"

// Gives X, W and B small seeded integers, such that every partial sum, in any order, is exact in
// their type. With `long_values`, X's have 12 significant bits.
bool fill_exactly(Scope *scope, uint64_t seed, bool long_values, ConvProblem *problem);

#endif

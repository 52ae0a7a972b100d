// Operands that hide no mistake, and leave no room for rounding.
#ifndef CONVCHECK_SUITE_VALUES_H
#define CONVCHECK_SUITE_VALUES_H

#include "base/random.h"
#include "suite/recipe.h"

// Gives X, W and B seeded values of the recipe's kind. Every partial sum, in any order, is exact in
// float32 or a wider declared type; with VALUES_SMALL, also in a narrower one.
bool fill_operands(Scope *scope, uint64_t seed, const Recipe *recipe, ConvProblem *problem);

// Whether VALUES_SMALL has to make weights zero to keep the sums exact.
bool small_values_are_thinned(const ConvProblem *problem);

// From 1 to `most` (at least 2) units, with either sign. It has no data on failure.
Tensor draw_multiples(Scope *scope, Random *random, Tensor tensor, int64_t most, double unit);

#endif

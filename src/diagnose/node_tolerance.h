// The tolerance of one conv whose operands are known exactly; docs/tolerance.md has the formula.
#ifndef CONVCHECK_DIAGNOSE_NODE_TOLERANCE_H
#define CONVCHECK_DIAGNOSE_NODE_TOLERANCE_H

#include "mistakes/cause.h"
#include "tolerance/comparison.h"

// `pair->reference` is what the reading makes of the problem.
bool compare_node(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                  const Pair *pair, Comparison *comparison);

// What rounding in its type may do to each element of `y`, the problem's output.
double *node_allowance(Scope *scope, const ConvProblem *problem, const Tensor *y);

#endif

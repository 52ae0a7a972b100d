// The noise of a conv or a matrix product, for each element of its output, before that is rounded.
#ifndef CONVCHECK_TOLERANCE_PRODUCTS_H
#define CONVCHECK_TOLERANCE_PRODUCTS_H

#include "conv/problem.h"
#include "graph/operator.h"
#include "tolerance/comparison.h"

// `y` is the problem's output, in the type that holds it. If it has been `rearranged`, any
// element may be any other's.
double *conv_noise(Scope *scope, const ConvProblem *problem, const Tensor *y, bool rearranged);

bool admits_winograd(const ConvPlan *plan);

// For a computed MatMul or Gemm.
double *matrix_noise(OpCall *call);

// The most that one conv of exact operands may be off at each element of its output.
double *conv_allowance(Scope *scope, const ConvProblem *problem, const Tensor *y, bool rearranged);

// The unit roundoff of a type's sums and formulas: 16-bit types are worked in float32.
double working_roundoff(DType type);

#endif

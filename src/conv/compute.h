// Convolutions and matrix products, by the fast path or, if the context says so, the definition.
#ifndef CONVCHECK_CONV_COMPUTE_H
#define CONVCHECK_CONV_COMPUTE_H

#include "conv/plan.h"

// Writes every element of y. Only the tensors' data is read, at any storage; sizes come from the
// plan. b is NULL or has no data when there is no bias.
bool conv_compute(Scope *scope, const ConvPlan *plan, const Tensor *x, const Tensor *w,
                  const Tensor *b, double *y);

// A matrix inside a tensor's data, which keeps its storage.
typedef struct {
    const Tensor *tensor;
    size_t first;    // offset of its first element
    bool transposed; // stored as columns x rows
} Matrix;

// c[rows, columns] = a[rows, depth] * b[depth, columns]
bool matrix_multiply(Scope *scope, int64_t rows, int64_t depth, int64_t columns, Matrix a, Matrix b,
                     double *c);

// For gradients and noise, which decide no match: up to twice as fast, and at least as exact as
// float32 would be with no limit to its range. Two operands of the type float64 stay exact.
bool conv_estimate(Scope *scope, const ConvPlan *plan, const Tensor *x, const Tensor *w, double *y);
bool matrix_estimate(Scope *scope, int64_t rows, int64_t depth, int64_t columns, Matrix a, Matrix b,
                     double *c);

// What each of two operands is multiplied by before it is squared, so that it stays in range.
typedef struct {
    double first, second;
} Squaring;

// Estimates the sums of the terms' squares, always by the fast path. What is not finite counts as
// 0.
bool conv_squares(Scope *scope, const ConvPlan *plan, const Tensor *x, const Tensor *w,
                  Squaring squaring, double *y);
bool matrix_squares(Scope *scope, int64_t rows, int64_t depth, int64_t columns, Matrix a, Matrix b,
                    Squaring squaring, double *c);

#endif

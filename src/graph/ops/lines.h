// Applies a function to each line of a tensor along one axis, as reductions and Softmax do.
#ifndef CONVCHECK_GRAPH_OPS_LINES_H
#define CONVCHECK_GRAPH_OPS_LINES_H

#include "graph/operator.h"

// x is [outer, length, inner], and y is [outer, out_length, inner].
typedef struct {
    size_t outer, length, inner, out_length;
} Lines;

// Both lines are contiguous. They are one and the same only if the tensors are.
typedef void LineKernel(const void *settings, const double *x, size_t length, double *y);

// The lines along axes [first, end) taken together, each giving a line of the same length.
Lines lines_along(const Shape *shape, int first, int end);

bool lines_apply(Scope *scope, Lines lines, LineKernel *kernel, const void *settings,
                 const double *x, double *y);

#endif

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

// The offset of a line's first element, among lines of that length.
static inline size_t line_start(size_t length, size_t inner, size_t line) {
    return line / inner * length * inner + line % inner;
}

bool lines_apply(Scope *scope, Lines lines, LineKernel *kernel, const void *settings,
                 const double *x, double *y);

// For a call that is set up for computing: runs another kernel over the lines that the operator
// takes of input 0, into a `y` of its output's shape. The first is for reductions and global pools.
bool reduction_apply(OpCall *call, LineKernel *kernel, const void *settings, double *y);

// The second is for Softmax and its kin. The kernel sees a line as stored, even if CumSum runs
// back.
bool line_operator_apply(OpCall *call, LineKernel *kernel, const void *settings, double *y);

#endif

// Fills a row-major result from operands that are read at any strides: broadcasting, slicing and
// repeating are all this one walk.
#ifndef CONVCHECK_GRAPH_OPS_STRIDED_H
#define CONVCHECK_GRAPH_OPS_STRIDED_H

#include "graph/operator.h"

// Tile splits each axis in two.
enum { MAX_OPERANDS = 3, MAX_WALK_RANK = 2 * MAX_RANK };

// One operand's part in a run of results.
typedef struct {
    const double *at;
    int64_t step;
} Run;

// `y` may be the first operand's own run.
typedef void RunKernel(const void *settings, const Run *in, double *y, size_t count);

typedef struct {
    int rank, operand_count;
    int64_t size[MAX_WALK_RANK];
    const double *data[MAX_OPERANDS];
    int64_t stride[MAX_OPERANDS][MAX_WALK_RANK];
} Walk;

// A walk over the shape, with no operands yet.
Walk walk_over(const Shape *shape);

// Adds an operand whose shape broadcasts to the walk's. Every step of a run is then 0 or 1.
void walk_add(Walk *walk, const double *data, const Shape *shape);

void walk_apply(const Scope *scope, const Walk *walk, RunKernel *kernel, const void *settings,
                double *y);

// Copies the only operand.
void walk_copy(const Scope *scope, const Walk *walk, double *y);

void copy_broadcast(const Scope *scope, const double *x, const Shape *from, const Shape *to,
                    double *y);

// Widens `shape` by numpy's rule, so that `other` broadcasts to it too.
bool broadcast_with(Scope *scope, Shape *shape, const Shape *other);

// Fails unless `from` broadcasts to `to` without widening it.
bool broadcast_check(Scope *scope, const Shape *from, const Shape *to);

// The shape with sizes of 1 appended, so that it starts at `axis` when it is broadcast to `rank`.
// The caller makes sure that it fits there.
Shape shape_placed(Shape shape, int axis, int rank);

#endif

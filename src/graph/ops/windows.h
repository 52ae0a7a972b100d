// Pooling and resizing treat each axis apart: every output position along it combines a window of
// input positions.
#ifndef CONVCHECK_GRAPH_OPS_WINDOWS_H
#define CONVCHECK_GRAPH_OPS_WINDOWS_H

#include "graph/operator.h"

// Lies wholly inside the input. An empty window gives 0.
typedef struct {
    int64_t first, count;
    double scale;          // COMBINE_SUM multiplies by this
    const double *weights; // COMBINE_WEIGHTED
} Window;

typedef struct {
    const Window *windows; // one per output position; NULL leaves the axis as it is
    int64_t step;          // between a window's elements
} AxisWindows;

typedef enum { COMBINE_FIRST, COMBINE_MAX, COMBINE_SUM, COMBINE_WEIGHTED } Combine;

typedef struct {
    Shape in, out; // neither is empty
    AxisWindows axis[MAX_RANK];
    Combine combine;
} Resampling;

bool windows_apply(Scope *scope, const Resampling *resampling, const double *x, double *y);

#endif

// The attributes that move a window as a Conv's moves, for pools and their inverses.
#ifndef CONVCHECK_GRAPH_OPS_WINDOW_AXES_H
#define CONVCHECK_GRAPH_OPS_WINDOW_AXES_H

#include "conv/plan.h"
#include "graph/ops/arguments.h"

typedef struct {
    IntList kernel, strides, dilations, pads;
} WindowLists;

// Leaves the sizes of the input and the output to the caller.
bool window_axes_read(OpCall *call, const WindowLists *lists, int rank, ConvAxis *axes);

#endif

// What the error model asks of MatMul and Gemm.
#ifndef CONVCHECK_GRAPH_OPS_MATRIX_H
#define CONVCHECK_GRAPH_OPS_MATRIX_H

#include "conv/compute.h"
#include "graph/operator.h"

// As matrix_squares, for each element of an inferred call's output.
bool product_squares(OpCall *call, Squaring squaring, double *y);

#endif

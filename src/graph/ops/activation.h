// The one-input functions by name, for operators that apply one themselves.
#ifndef CONVCHECK_GRAPH_OPS_ACTIVATION_H
#define CONVCHECK_GRAPH_OPS_ACTIVATION_H

#include "graph/steps/slopes.h"

// Replaces each value; `count` may be 0. Parameters are in ONNX's order (alpha and beta, or min and
// max), and those left out have ONNX's defaults. An unknown name is ERROR_UNSUPPORTED.
bool activation_apply(Scope *scope, const char *name, const double *parameters,
                      size_t parameter_count, double *values, size_t count);

// The same function's slopes at x.
const Slopes *activation_slopes(Scope *scope, const char *name, const double *parameters,
                                size_t parameter_count, const double *x, size_t count);

// How many parameters the function has; 0 for an unknown name.
size_t activation_parameter_count(const char *name);

#endif

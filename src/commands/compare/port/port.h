// A conv node as a Python module for another framework: `compare --to`.
#ifndef CONVCHECK_COMMANDS_COMPARE_PORT_PORT_H
#define CONVCHECK_COMMANDS_COMPARE_PORT_PORT_H

#include "graph/survey.h"

typedef enum { TO_PYTORCH, TO_TENSORFLOW, TO_JAX, TO_SCIPY } Framework;

#define FRAMEWORK_NAMES "pytorch|tensorflow|jax|scipy"

// The module defines conv(x, w, b) on numpy arrays in ONNX's layout, for any input size.
char *port_module(Scope *scope, const Graph *graph, const ConvSite *site, Framework framework);

#endif

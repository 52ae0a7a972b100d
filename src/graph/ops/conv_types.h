// Which convolutions and element types each opset has.
#ifndef CONVCHECK_GRAPH_OPS_CONV_TYPES_H
#define CONVCHECK_GRAPH_OPS_CONV_TYPES_H

#include "graph/operator.h"

// Those of ONNX 1.21, the newest release whose schemas these rules were held against.
enum { NEWEST_OPSET = 26, NEWEST_IR_VERSION = 13 };

// For a conv whose infer has passed. Fails with ERROR_INVALID unless the node's opset has that
// operator and those types, and its output has the `declared` type. An unknown type fits.
bool conv_check_schema(const OpCall *call, DType declared);

#endif

// Types of 8 bits or fewer that only hold weights. They are widened as they are read, so such a
// tensor may have data, though its type has no size.
#ifndef CONVCHECK_TENSOR_TINY_TYPES_H
#define CONVCHECK_TENSOR_TINY_TYPES_H

#include "tensor/tensor.h"

// 0 for any other type.
int tiny_type_bits(DType type);

bool tiny_type_is_integer(DType type);

// The distance to the next value of a signed float among these types. 0 for any other type.
double tiny_type_spacing(DType type, double value);

// Gives the tensor its data from packed bytes, whose low bits come first.
bool tiny_type_widen(Scope *scope, const uint8_t *packed, Tensor *tensor);

#endif

// Tensors as files hold them: row-major elements, one after another.
#ifndef CONVCHECK_FORMATS_PACKED_H
#define CONVCHECK_FORMATS_PACKED_H

#include "tensor/tensor.h"

// Fails above MAX_RANK.
bool rank_check(Scope *scope, size_t rank);

// Fails unless the tensor's type and shape take exactly `size` bytes.
bool packed_size_check(Scope *scope, const Tensor *tensor, size_t size);

// The values as elements of `type`: the tensor's own data where it is stored so.
const void *packed_values(Scope *scope, const Tensor *tensor, DType type);

#endif

// A sequence's tensors, from the one vector that holds them.
#ifndef CONVCHECK_GRAPH_OPS_SEQUENCE_H
#define CONVCHECK_GRAPH_OPS_SEQUENCE_H

#include "tensor/tensor.h"

typedef struct {
    size_t count;
    Tensor *items;
} Sequence;

// Appends them. They borrow the vector's data.
bool sequence_read(Scope *scope, const Tensor *vector, Sequence *sequence);

#endif

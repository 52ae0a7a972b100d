// Reads a conv node's attributes, refusing unknown, repeated and mistyped ones.
#ifndef CONVCHECK_GRAPH_OPS_CONV_ATTRIBUTES_H
#define CONVCHECK_GRAPH_OPS_CONV_ATTRIBUTES_H

#include "conv/validate.h"
#include "graph/graph.h"

typedef enum { KIND_PLAIN = 1, KIND_TRANSPOSED = 2, KIND_FUSED = 4, KIND_DEFORMABLE = 8 } ConvKind;

bool conv_read_attributes(Scope *scope, const Node *node, ConvKind kind,
                          ConvAttributes *attributes);

#endif

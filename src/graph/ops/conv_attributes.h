// Reads a conv node's attributes, refusing unknown, repeated and mistyped ones.
#ifndef CONVCHECK_GRAPH_OPS_CONV_ATTRIBUTES_H
#define CONVCHECK_GRAPH_OPS_CONV_ATTRIBUTES_H

#include "conv/validate.h"
#include "graph/graph.h"

bool conv_read_attributes(Scope *scope, const Node *node, bool transposed, bool fused,
                          ConvAttributes *attributes);

#endif

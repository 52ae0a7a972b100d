// A case of one DeformConv.
#ifndef CONVCHECK_GRAPH_DEFORM_CASE_H
#define CONVCHECK_GRAPH_DEFORM_CASE_H

#include "graph/case.h"

// As case_of_node, with the inputs "x", "w", "offset", "b" and "mask"; the last two may be NULL.
bool case_of_deform_conv(Scope *scope, const Attribute *attributes, size_t attribute_count,
                         const Tensor *const operands[5], const Tensor *y, Case *out);

#endif

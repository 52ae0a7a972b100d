// Whether two nodes' attributes say the same.
#ifndef CONVCHECK_DIAGNOSE_TRACE_ATTRIBUTES_H
#define CONVCHECK_DIAGNOSE_TRACE_ATTRIBUTES_H

#include "graph/graph.h"

// For two of one name, in nodes of that operator. One may be NULL.
bool attributes_equal(const char *op, const Attribute *a, const Attribute *b);

#endif

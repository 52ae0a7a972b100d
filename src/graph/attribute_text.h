// An attribute's value as reports print it.
#ifndef CONVCHECK_GRAPH_ATTRIBUTE_TEXT_H
#define CONVCHECK_GRAPH_ATTRIBUTE_TEXT_H

#include "base/text.h"
#include "graph/graph.h"

// "2", "[1,2]", "0.5" or "reflect"; empty for a tensor or a graph.
Snippet attribute_text(const Attribute *attribute);

#endif

// Quantizers put the nodes that unpack all weights first, so an evaluation holds them all at once.
#ifndef CONVCHECK_COMMANDS_DIFF_ORDER_H
#define CONVCHECK_COMMANDS_DIFF_ORDER_H

#include "graph/graph.h"

// The same graph, with each node that reads only initializers right before its first reader.
const Graph *graph_with_late_weights(Scope *scope, const Graph *graph);

#endif

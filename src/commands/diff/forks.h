// Making a model take a branch that its inputs would not.
#ifndef CONVCHECK_COMMANDS_DIFF_FORKS_H
#define CONVCHECK_COMMANDS_DIFF_FORKS_H

#include "graph/trace.h"

void fork_exchange_sides(Fork *fork);

// The same graph, where each If with that condition has a constant one. Values keep their indices.
const Graph *graph_with_decision(Scope *scope, const Graph *graph, int condition, bool holds);

#endif

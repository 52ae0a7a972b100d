// What has happened to a value on its way through the graph, which decides its tolerance.
#ifndef CONVCHECK_GRAPH_HISTORY_H
#define CONVCHECK_GRAPH_HISTORY_H

#include "graph/evaluation.h"

// A slot without a tensor, holding what each output inherits from the call's inputs.
Slot history_inherited(const Evaluation *evaluation, const OpCall *call);

// Adds what the node itself has done to a computed output.
void history_add(const Evaluation *evaluation, const OpCall *call, size_t position, Slot *slot);

#endif

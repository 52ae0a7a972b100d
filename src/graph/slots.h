// The slots of the node that an evaluation stands at, for step.c and loop.c.
#ifndef CONVCHECK_GRAPH_SLOTS_H
#define CONVCHECK_GRAPH_SLOTS_H

#include "graph/evaluation.h"

static inline const Node *current_node(const Evaluation *evaluation) {
    return &evaluation->graph->nodes[evaluation->next];
}

// The slot of an output, or NULL if the node leaves it out or the caller has given it.
Slot *output_slot(Evaluation *evaluation, size_t position);

// Completes an output's slot. Without data, it gets a stand-in, or what the file declares.
bool settle(Evaluation *evaluation, size_t position, Slot *slot);

// The outputs get what the file declares for them, and no data.
bool leave_unknown(Evaluation *evaluation, const char *obstacle);

// The recorded error, with the node's name.
const char *obstacle_here(Evaluation *evaluation);

// That of the first input which has one, or NULL.
const char *obstacle_upstream(const Evaluation *evaluation);

// Makes `to` hold the data of `value`: by taking it at its last use, else by sharing or copying.
bool pass_on(Evaluation *evaluation, int value, bool may_take, Slot *to);

// For either of a loop's two nodes. After a round that is not the last, `next` is the first again.
bool step_loop(Evaluation *evaluation, Scope *scratch);

#endif

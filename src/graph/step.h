// The work of one node in an evaluation.
#ifndef CONVCHECK_GRAPH_STEP_H
#define CONVCHECK_GRAPH_STEP_H

#include "graph/evaluation.h"

// Infers, and if need be computes, the node `evaluation->next`.
bool evaluation_step(Evaluation *evaluation, Scope *scratch);

// Computes a call whose infer has passed and whose inputs have data. The outputs' data is
// allocated in the call's scope, unless it is input 0's, which `may_overwrite` allows.
bool step_compute(Evaluation *evaluation, OpCall *call, bool may_overwrite);

// An operator may compute optional outputs that the node leaves out, but never more than a few.
static inline size_t output_room(const Operator *op, const Node *node) {
    enum { MOST_OPTIONAL = 8 };
    return (size_t)max_i64((int64_t)node->output_count,
                           op ? min_i64(op->max_outputs, MOST_OPTIONAL) : 0);
}

static inline bool is_last_use(const Evaluation *evaluation, int value) {
    const ValueRole *role = &evaluation->schedule->values[value];
    return !role->kept && role->last_use == evaluation->next;
}

// 1 or 0 as a condition holds or not, or UNKNOWN.
static inline int decision(const Evaluation *evaluation, int condition) {
    const Tensor *tensor = condition == ABSENT ? NULL : &evaluation->slots[condition].tensor;
    return tensor && tensor->data && tensor_count(tensor) == 1 ? tensor_at(tensor, 0) != 0
                                                               : UNKNOWN;
}

#endif

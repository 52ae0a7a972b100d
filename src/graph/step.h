// The work of one node in an evaluation.
#ifndef CONVCHECK_GRAPH_STEP_H
#define CONVCHECK_GRAPH_STEP_H

#include "graph/evaluation.h"

// Infers, and if need be computes, the node `evaluation->next`.
bool evaluation_step(Evaluation *evaluation, Scope *scratch);

// Computes a call whose infer has passed and whose inputs have data. The outputs' data is
// allocated in the call's scope, unless it is input 0's, which `may_overwrite` allows.
bool step_compute(Evaluation *evaluation, OpCall *call, bool may_overwrite);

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

// The last layers of a graph. Their noise is part of the whole graph's, and usually covers an
// honest error by itself, at a fraction of the cost.
#ifndef CONVCHECK_TOLERANCE_TAIL_H
#define CONVCHECK_TOLERANCE_TAIL_H

#include "graph/survey.h"

// Each holds the nodes with fewer than so many convs or products between them and a wanted value.
enum { TAIL_COUNT = 2 };

typedef struct {
    Bindings entries[TAIL_COUNT]; // the computed values that each reads; none if it is everything
} Tails;

// Finds the entries, without their tensors, and makes the schedule keep them. The survey is
// optional.
bool tails_find(Scope *scope, Schedule *schedule, const Survey *survey, const Bindings *wanted,
                Tails *tails);

#endif

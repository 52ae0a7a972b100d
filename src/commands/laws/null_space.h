// Whether a node that sees all its inputs maps some non-zero input to zero.
#ifndef CONVCHECK_COMMANDS_LAWS_NULL_SPACE_H
#define CONVCHECK_COMMANDS_LAWS_NULL_SPACE_H

#include "commands/laws/laws.h"

typedef struct {
    Holds injective;
    bool by_counting; // it fails whatever the weights are, and needs no witness to be sure
    Snippet reason;
    Tensor witness; // not verified yet; no data if there is none
} NullSpace;

// The problem has one item in its batch, at least one input, and W as float64.
bool find_null_space(Scope *scope, const ConvProblem *problem, NullSpace *found);

#endif

// Which inputs and outputs of two models stand for each other.
#ifndef CONVCHECK_COMMANDS_DIFF_ENDS_H
#define CONVCHECK_COMMANDS_DIFF_ENDS_H

#include "graph/case.h"

// Gives both cases the same inputs, in the same order, each in its own type. `first` may have some
// already.
bool share_inputs(Scope *scope, uint64_t seed, Case *first, Case *second, bool *seeded);

// For each of `first`, the value of `second`: by name if all are there, else by position.
const int *pair_inputs(Scope *scope, const Graph *first, const Graph *second);
const int *pair_outputs(Scope *scope, const Graph *first, const Graph *second);

// Data for an initializer becomes that initializer in copies of both graphs, so that whatever reads
// or compares constants sees it too.
bool share_defaults(Scope *scope, Case *first, const Graph **second);

#endif

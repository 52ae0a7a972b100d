// Which inputs and outputs of two models stand for each other.
#ifndef CONVCHECK_COMMANDS_DIFF_ENDS_H
#define CONVCHECK_COMMANDS_DIFF_ENDS_H

#include "graph/case.h"

// Gives both cases the same inputs, in the same order, each in its own type. `first` may have some
// already.
bool share_inputs(Scope *scope, uint64_t seed, Case *first, Case *second, bool *seeded);

// For each output of `first`, the value of `second`: by name if all are there, else by position.
const int *pair_outputs(Scope *scope, const Graph *first, const Graph *second);

// Data for an initializer becomes that initializer in copies of both graphs, so that whatever reads
// or compares constants sees it too.
bool share_defaults(Scope *scope, Case *first, const Graph **second);

typedef struct {
    Bindings inputs;    // those of another size have no data
    Snippet said;       // of the first of them; empty if there is none
    const Value *fixed; // optional: an input of the second model that fixes what the first does not
} Resized;

// Gives other sizes to the axes of the first's shared inputs that both models leave open.
bool resize_open_axes(Scope *scope, const Case *first, const Graph *second, Resized *resized);

#endif

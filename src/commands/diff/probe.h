// Inputs that show what the user's own may miss of a change.
#ifndef CONVCHECK_COMMANDS_DIFF_PROBE_H
#define CONVCHECK_COMMANDS_DIFF_PROBE_H

#include "base/random.h"
#include "graph/case.h"

// Any other inputs may well hide a change: a flat or a grey image, a mask of ones, a gain of 1, or
// one image twice.
bool is_one_varied_signal(const Bindings *inputs);

// For a probe that is left without data, so that it is seeded to suit a quantized model.
static const double SUITED_SIZE = 0;

typedef struct {
    Random random;
    double size;   // of the normal values for each float signal
    bool cautious; // settings stay and signals keep their sign, for a model that needs that
} Probe;

// Inputs that are no signals may have rules that only their values show, so they are changed within
// those.
bool probe_inputs(Scope *scope, const Bindings *inputs, Probe probe, Bindings *varied);

// From those that show most to those that most models take. Awkward ones have the other parity and
// a batch of one. Only the last leave a square square, which hides that its sides are exchanged.
typedef enum { SIZES_AWKWARD, SIZES_OBLONG, SIZES_SCALED } Sizes;

typedef struct {
    Bindings inputs;    // those that are to be seeded have no data
    Snippet said;       // of the first of them; empty if there is none
    const Value *fixed; // optional: an input of the second model that fixes what the first does not
} Resized;

// Gives other sizes to the axes of the first's shared inputs that both models leave open.
bool probe_sizes(Scope *scope, const Case *first, const Graph *second, Sizes sizes,
                 Resized *resized);

#endif

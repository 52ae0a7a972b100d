// What the backward pass asks of an operator: from the gradient at its output, those at its inputs.
#ifndef CONVCHECK_GRAPH_BACKWARD_H
#define CONVCHECK_GRAPH_BACKWARD_H

#include "graph/operator.h"

// One application of a backward step. No input that is wanted, and no first output, is empty.
typedef struct {
    OpCall call;        // inferred. Inputs have data if they are read, or are `shape_inputs`
    const bool *wanted; // for each input
    const void *kept;
    double *const *dy; // for each output; past the first, NULL stands for zeros
    double **dx;       // for each wanted input, an allocation of its own; left NULL, it is unknown
} BackCall;

#define ALL_INPUTS (~0U)

struct Backward {
    unsigned reads[2]; // inputs whose values the first input's gradient needs, and any other's
    unsigned moved;    // inputs whose elements the outputs only copy
    bool every_output; // the step reads each dy, as it does with `moved`, and not just the first
    // Optional: condenses what the step needs into `tape`, from a call that has all its data.
    // Without `kept`, the node has no step.
    bool (*keep)(OpCall *call, Scope *tape, const void **kept);
    // Optional, for convs: turns dy[0] into the gradient at the convolution itself. It may
    // read what the first input's gradient does.
    bool (*to_sum)(BackCall *back);
    // Allocates in the call's scope. It may change dy[0], and hand it on as one dx.
    bool (*step)(BackCall *back);
};

static inline bool among_inputs(unsigned mask, size_t position) {
    return mask == ALL_INPUTS || in_mask(mask, position);
}

#endif

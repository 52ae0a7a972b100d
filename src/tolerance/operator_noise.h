// The noise that each operator states. Its flags say the common things; a table has the rest.
#ifndef CONVCHECK_TOLERANCE_OPERATOR_NOISE_H
#define CONVCHECK_TOLERANCE_OPERATOR_NOISE_H

#include "graph/operator.h"
#include "tolerance/disturbance.h"

typedef struct {
    const char *op;
    bool rounds_once; // IEEE arithmetic, which every runtime rounds alike
    // Optional, for a computed call whose inputs are intact: adds the noise of its first output to
    // the disturbance, or moves that output itself by the errors that its elements share.
    bool (*state)(OpCall *call, Disturbance *disturbance);
    const double *limits; // optional: the two that the function tends to
    int power;            // if not 0, it sums this power of its input, or the one that `p` gives
    bool rooted;          // and takes the root of that sum alone, without an epsilon
    bool drops_nan;       // some runtimes give a number for NaN
} OperatorNoise;

// Never NULL.
const OperatorNoise *operator_noise(const Operator *op);

// In unit roundoffs of the working type: what the flags alone say of its operands.
double operand_roundings(const OpCall *call, size_t position);

// Sets the relative and the absolute noise of an output of that type.
void state_by_flags(const OpCall *call, DType type, Disturbance *disturbance);

#endif

// Seeded disturbances of the size of rounding errors, with which a graph's noise is measured.
#ifndef CONVCHECK_TOLERANCE_NOISE_H
#define CONVCHECK_TOLERANCE_NOISE_H

#include "graph/evaluation.h"

// The relative size of a disturbance: the type's unit roundoff, but 8 times that for float32 and
// float64. Those accumulate in their own precision, so honest runs lie that much further out.
double noise_amplitude(DType type);

typedef struct {
    uint64_t seed;
    double gain;        // multiplies every amplitude
    DType narrow;       // if set, no value is held more precisely than in this type
    bool only_products; // `narrow` holds only for the operands of convs and matrix products
    bool
        rounded; // those operands are really rounded to `narrow`; a gain of 0 leaves the rest alone
} Noise;

// The noise must outlast the evaluation.
Hook noise_hook(const Noise *noise);

#endif

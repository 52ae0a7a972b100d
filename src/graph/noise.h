// Seeded disturbances of the size of rounding errors, with which a graph's noise is measured.
#ifndef CONVCHECK_GRAPH_NOISE_H
#define CONVCHECK_GRAPH_NOISE_H

#include "graph/operator.h"

typedef struct {
    uint64_t seed;
    double gain;        // 1 for the size of real rounding
    DType narrow;       // if set, no value is held more precisely than in this type
    bool only_products; // `narrow` holds only for the operands of convs and matrix products
} Noise;

// A disturbed float64 copy of an input; any other than a float tensor is left as it is.
bool noise_disturb_input(const Noise *noise, const OpCall *call, size_t node, size_t position,
                         Tensor *input);

// Disturbs a float output in place.
void noise_disturb_output(const Noise *noise, const OpCall *call, size_t node, size_t position,
                          const Tensor *output);

#endif

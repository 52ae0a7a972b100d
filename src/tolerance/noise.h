// One sample of a graph's noise: an evaluation in which every operator errs by what it states.
#ifndef CONVCHECK_TOLERANCE_NOISE_H
#define CONVCHECK_TOLERANCE_NOISE_H

#include "graph/evaluation.h"

// Narrower arithmetic than a model declares.
typedef enum {
    PRECISION_DECLARED,
    PRECISION_TF32,
    PRECISION_FLOAT16,
    PRECISION_BFLOAT16
} Precision;

// The type with its digits: TF32 has float16's. DTYPE_UNKNOWN for PRECISION_DECLARED.
DType precision_type(Precision precision);

// The type that holds a value declared as `type`.
DType held_as(Precision precision, DType type);

// A product's noise takes as long as the product, and is the same in every sample of one graph.
typedef struct {
    Scope *scope;
    Tensor *of_node; // one for each node; without data until it is known
    size_t room;     // bytes that it may still take
} KnownNoise;

typedef struct {
    uint64_t sample; // counts up from 0
    double gain;
    Precision precision;
    KnownNoise *known;  // optional
    bool given_rounded; // the other side went on from inner tensors before rounding them
} Noise;

bool known_noise_start(Scope *scope, const Graph *graph, KnownNoise *known);

// Replaces the given floats that are not the graph's inputs by copies that one rounding has moved.
bool noise_move_given(Scope *scope, const Noise *noise, const Graph *graph, Bindings *given);

// Replaces the output by a copy with the noise of an approximated function, such as a Sigmoid.
bool noise_add_formula(Scope *scope, const Noise *noise, Binding *output);

// The noise must outlast the evaluation.
Hook noise_hook(const Noise *noise);

#endif

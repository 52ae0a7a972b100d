// A voice whose noise is scaled to zero is deterministic, though the noise itself is unknown.
#ifndef CONVCHECK_GRAPH_RANDOM_FACTOR_H
#define CONVCHECK_GRAPH_RANDOM_FACTOR_H

#include "graph/evaluation.h"

// For a call that is not computed: whether its outputs' slots are `random`.
bool gives_finite_random(const Evaluation *evaluation, const OpCall *call);

// Where the call multiplies such a value by zero, puts zeros in its place.
bool silence_random_factor(const Evaluation *evaluation, OpCall *call);

#endif

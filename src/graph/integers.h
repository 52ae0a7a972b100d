// Integers travel as float64, which holds them exactly only up to 2^53.
#ifndef CONVCHECK_GRAPH_INTEGERS_H
#define CONVCHECK_GRAPH_INTEGERS_H

#include "graph/operator.h"

// Whether the call does arithmetic on an integer that has lost its last digits.
bool reads_inexact_integer(const OpCall *call);

// Wraps a computed integer output into its type. Fails with ERROR_UNSUPPORTED if the result would
// consist of lost digits. `from_inexact` is what the function above said before computing.
bool wrap_integers(OpCall *call, size_t position, bool from_inexact);

#endif

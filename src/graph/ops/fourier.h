// The discrete Fourier transform, as DFT and STFT apply it to lines of a tensor.
#ifndef CONVCHECK_GRAPH_OPS_FOURIER_H
#define CONVCHECK_GRAPH_OPS_FOURIER_H

#include "graph/operator.h"

// For a computed DFT: gives each output element the root of its line's sum of squares, as scaled
// as the line is. `length` is the transform's.
bool fourier_line_sizes(OpCall *call, double *sizes, int64_t *length);

#endif

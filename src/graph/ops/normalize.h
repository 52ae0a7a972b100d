// The normalisations that take each row's own statistics: by instance, group, layer and rms.
#ifndef CONVCHECK_GRAPH_OPS_NORMALIZE_H
#define CONVCHECK_GRAPH_OPS_NORMALIZE_H

#include "graph/operator.h"

// Scale and bias move on after every `segment` elements, and start again after `period` values.
typedef struct {
    double epsilon;
    bool centered;
    size_t rows, length, segment, period;
    const double *x, *scale, *bias;
    double *y, *means, *factors; // the last two are optional
} RowNorm;

// For a call that is set up for computing.
bool row_norm_read(OpCall *call, RowNorm *norm);

#endif

// The normalisations that take their input's own statistics.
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

// Whether the node is a BatchNormalization that takes the batch's own statistics.
bool batch_norm_is_training(const Node *node);

// The operator for such a node.
extern const Operator TRAINING_BATCH_NORM;

// Each channel's mean and variance over the batch and all positions.
void batch_statistics(const double *x, const Shape *shape, double *means, double *variances);

#endif

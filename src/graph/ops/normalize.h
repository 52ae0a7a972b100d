// What the normalisations share, and what their noise asks of them.
#ifndef CONVCHECK_GRAPH_OPS_NORMALIZE_H
#define CONVCHECK_GRAPH_OPS_NORMALIZE_H

#include "graph/ops/strided.h"

static const double DEFAULT_EPSILON = 1e-5F;

enum { NORMALIZES = OP_IN_PLACE | OP_ACCUMULATES };

// y = (x - center) * factor * scale + bias, where scale and bias have the same step, 0 or 1.
void norm_affine(const double *x, double center, double factor, Run scale, Run bias, double *y,
                 size_t count);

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

// Pairing the rows of two results of a selection, which may differ in their order and their number.
#ifndef CONVCHECK_TOLERANCE_ROWS_H
#define CONVCHECK_TOLERANCE_ROWS_H

#include "tensor/tensor.h"

// Tensors that have one row for each thing selected, such as boxes, scores and labels. Each is
// `blocks` (a batch) of `length` rows, along its own axis.
typedef struct {
    size_t count;
    const Tensor **tensors;
    const int *axes;
    size_t blocks, length;
    size_t interleaved; // blocks whose rows alternate; if more than 1, each row is one element
} Rows;

// For each of our rows. A distance is the largest difference in any column, relative to that
// column's size.
typedef struct {
    int *partners; // the other side's row in the same block, or ABSENT
    double *distances;
} Pairing;

// Rows within `same` of each other pair up in their order; then those that are each other's
// nearest.
bool rows_pair(Scope *scope, const Rows *ours, const Rows *theirs, double same, Pairing *pairing);

// One of our tensors, with each row that has a partner taken from theirs.
bool rows_arrange(Scope *scope, const Rows *ours, const Rows *theirs, const int *partners,
                  size_t index, Tensor *arranged);

#endif

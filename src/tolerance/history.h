// What has happened to a value on its way through the graph, which says how to read its noise.
#ifndef CONVCHECK_TOLERANCE_HISTORY_H
#define CONVCHECK_TOLERANCE_HISTORY_H

#include "graph/evaluation.h"

typedef struct {
    double roundoff;   // the largest of any step that rounds floats; 0 if there is none
    bool discrete;     // a decision that a tiny change can flip
    bool pool_indices; // a MaxPool's own, for which a sample's NaN stands for any
    int quantized;     // how many quantizers lie in a row on the way, at most
    size_t selection;  // 1 more than the last node on the way that selects rows; or 0
    int64_t rows;      // how many that gave
    // If it leaves their order open: how many lines of them it gave, each in an order of its own,
    // and how many of those are interleaved, as when it selects among channels. Otherwise 0.
    int64_t open_lines, interleaved;
    const Node *mixer; // optional: a node on the way whose values depend on such an open order
} History;

// One for each value of a finished evaluation.
History *histories_of(Scope *scope, const Evaluation *evaluation);

// The axis along which a value of that shape has the lines whose order is open, or ABSENT.
int history_open_axis(const History *history, const Shape *shape);

static inline bool can_jump(const History *history) {
    return history->discrete || history->quantized;
}

#endif

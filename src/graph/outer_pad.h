// A Pad node that only feeds a conv more border, and so counts as that conv's padding.
#ifndef CONVCHECK_GRAPH_OUTER_PAD_H
#define CONVCHECK_GRAPH_OUTER_PAD_H

#include "conv/plan.h"
#include "graph/evaluation.h"

typedef struct {
    int node; // or ABSENT
    int64_t begin[MAX_SPATIAL], end[MAX_SPATIAL];
    Border border;
} OuterPad;

// For a conv whose infer has passed.
bool conv_outer_pad(const Evaluation *evaluation, const OpCall *call, OuterPad *pad);

#endif

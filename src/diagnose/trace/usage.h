// What a run of a model made use of, noted on the way.
#ifndef CONVCHECK_DIAGNOSE_TRACE_USAGE_H
#define CONVCHECK_DIAGNOSE_TRACE_USAGE_H

#include "graph/evaluation.h"
#include "graph/excerpt.h"

enum { SELECTED_X = 1 << 0, SELECTED_Y = 1 << 1 };

typedef struct {
    bool *ran;         // for each branch
    uint8_t *selected; // for each node that is a Where: SELECTED_ flags
    bool *empty;       // for each value that is an output, once the evaluation is finished
} Usage;

bool usage_start(Scope *scope, const Graph *graph, Usage *usage);
Hook usage_hook(Usage *usage);

static inline bool is_where(const Node *node) {
    return node_is(node, "Where") || text_equal(node->op, "QLinearWhere");
}

// Leaves the nodes outside branches, and those in branches that ran.
void drop_idle_nodes(const Graph *graph, const Usage *usage, Indices *nodes);

#endif

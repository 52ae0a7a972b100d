// Which nodes an evaluation computes, and how long it keeps each value.
#ifndef CONVCHECK_GRAPH_SCHEDULE_H
#define CONVCHECK_GRAPH_SCHEDULE_H

#include "graph/operator.h"

typedef struct {
    const Operator *op; // NULL if unsupported, and for If and loops
    bool needed;        // to be computed, not only inferred
    bool for_shapes;    // some shape depends on its values
    bool wanted;        // a wanted value depends on its values
} NodeRole;

typedef struct {
    bool kept;       // to the end
    bool given;      // bound by the caller, whatever its producer makes of it
    bool from_data;  // depends on the values of a graph input, not only on shapes and constants
    bool steady;     // arithmetic on shapes: rounded as a runtime would, and never disturbed
    size_t last_use; // the last node that reads it
} ValueRole;

typedef struct {
    const Graph *graph;
    NodeRole *nodes;
    ValueRole *values;
} Schedule;

// Computes what `wanted` (whose tensors are not read) depends on, as far back as the `given`
// values; whatever shapes depend on; and, if asked, each conv's weights and bias.
bool schedule_make(Scope *scope, const Graph *graph, const Bindings *given, const Bindings *wanted,
                   bool conv_weights, Schedule *schedule);

// Whether the node is a well-formed If, as graph.h lays it out.
bool is_flat_if(const Node *node);

#endif

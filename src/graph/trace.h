// Tensors from inside another implementation's run, under any names and in any order.
#ifndef CONVCHECK_GRAPH_TRACE_H
#define CONVCHECK_GRAPH_TRACE_H

#include "graph/graph.h"

typedef struct {
    const char *name;
    Tensor tensor;               // its type and shape; data only if the trace has no `load`
    int value;                   // in the trace's `model`, if it has one, or as `placed` says
    const struct Sketch *sketch; // optional: then it need not be loaded to be looked up
} TraceItem;

// For one thread at a time.
typedef struct {
    const char *origin; // for messages
    size_t count;
    TraceItem *items;
    // Optional: gives an item with its data, which lasts until the scope closes. Each item is asked
    // for a few times, mostly in the order of the graph that it is held against.
    bool (*load)(void *state, Scope *scope, size_t index, Tensor *tensor);
    void *state;
    const Graph *model;     // optional: the tensors are this model's values
    const Tensor *surveyed; // and then the type and shape of each of those
    bool placed;      // each item is known to be that value of the graph that it is held against
    bool same_inputs; // it is known to come from the inputs of the case that it is held against
} Trace;

// An If that two models decide alike, though they write the branch that is not taken differently.
typedef struct {
    bool found;
    int conditions[2]; // in the judged model, and in the trace's
    bool held[2];
} Fork;

static inline bool trace_load(Scope *scope, const Trace *trace, size_t index, Tensor *tensor) {
    *tensor = trace->items[index].tensor;
    return !trace->load || trace->load(trace->state, scope, index, tensor);
}

#endif

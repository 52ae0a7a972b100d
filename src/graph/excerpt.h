// A part of a graph as a graph of its own, cut out in a time that depends only on the part.
#ifndef CONVCHECK_GRAPH_EXCERPT_H
#define CONVCHECK_GRAPH_EXCERPT_H

#include "graph/graph.h"

typedef struct {
    size_t count;
    int *items;
} Indices;

bool indices_add(Scope *scope, Indices *indices, int index);

typedef struct {
    const Graph *graph;
    const Tensor *surveyed; // each value's type and shape
    // Whether the caller has this value, so that nothing before it is needed.
    bool (*has)(const void *state, int value);
    const void *state;
    struct ValueMark *marks;
    bool *taken; // for each node
} Cutter;

// Once the first four fields are set.
bool cutter_prepare(Scope *scope, Cutter *cutter);

typedef struct {
    Graph graph;           // has those of the whole graph's inputs that it reads, and no outputs
    Indices nodes, values; // for each of its own, the whole graph's
    Bindings given;        // the values that the caller has, still without data
    Bindings ends;         // the targets that none of its nodes reads, likewise
} Excerpt;

// The nodes that make the targets, even those that the caller has, from what it has.
bool excerpt_cut(Scope *scope, const Cutter *cutter, const Indices *targets, Excerpt *excerpt);

#endif

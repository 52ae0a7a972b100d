// The parts of a model that its inputs leave without values, so that no comparison has seen them.
#ifndef CONVCHECK_DIAGNOSE_TRACE_IDLE_H
#define CONVCHECK_DIAGNOSE_TRACE_IDLE_H

#include "graph/excerpt.h"

typedef enum { IDLE_THEN, IDLE_ELSE, IDLE_BODY, IDLE_EMPTY_OUTPUT } IdleKind;

typedef struct {
    IdleKind kind;
    const char *name; // of the If, the loop or the output
    bool dead;        // no input of these shapes can make it run
    size_t count;
    const int *results;
} IdlePart;

typedef struct {
    size_t count;
    IdlePart *items;
} IdleParts;

// Lists the outermost ones that the wanted values depend on. `shapes` has no data, and says which
// sizes of the inputs cannot change.
bool idle_parts_find(Scope *scope, const Graph *graph, const Bindings *inputs,
                     const Bindings *shapes, const Bindings *wanted, IdleParts *parts);

// For each branch, whether it runs on the way to the wanted values. NULL on failure.
const bool *branches_run(Scope *scope, const Graph *graph, const Bindings *inputs,
                         const Bindings *wanted);

// Leaves the nodes outside branches, and those in branches that ran.
void drop_idle_nodes(const Graph *graph, const bool *ran, Indices *nodes);

#endif

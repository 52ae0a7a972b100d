// A runtime with one of the bugs that optimised convolutions have, or with none. It measures what
// the suite can catch. Its convs are its own; other nodes are the evaluator's, with bugs laid over.
#ifndef CONVCHECK_TESTS_KERNEL_KERNEL_H
#define CONVCHECK_TESTS_KERNEL_KERNEL_H

#include "graph/graph.h"

typedef enum {
    BUG_NONE,
#define BUG(name, ...) BUG_##name,
#include "kernel/bugs.inc"
#undef BUG
    BUG_COUNT,
} Bug;

typedef struct Layer Layer;

typedef struct {
    Scope memory; // holds `first` and `previous`
    Bug bug;
    int tile;                      // of Winograd's F(tile, 3): 2, 4 or 6; 0 for direct sums only
    bool reached[BUG_COUNT];       // the bugs whose conditions some run has met
    const Layer *first, *previous; // the loaded model's first conv, in those runs
} Kernel;

const char *bug_name(Bug bug);

// BUG_NONE if there is none of that name.
Bug bug_find(const char *name);

// Forgets the loaded model.
void kernel_unload(Kernel *kernel);

// `outputs` names the values to compute.
bool kernel_run(Scope *scope, Kernel *kernel, const Graph *graph, const Bindings *inputs,
                Bindings *outputs);

#endif

// One pass over the graph in search of places for the entries that are left.
#ifndef CONVCHECK_DIAGNOSE_TRACE_SWEEP_H
#define CONVCHECK_DIAGNOSE_TRACE_SWEEP_H

#include "diagnose/trace/tracer.h"

enum { WINDOW = 48 }; // how many nodes are looked at together

typedef struct {
    Tracer *tracer;
    bool narrowing; // most tensors have their places, so that few are left to try
    double budget;
    size_t first, end; // the window's nodes
    size_t open_end;   // the first of them that is not settled
    Indices values;    // its own that have no match, in order
    bool found;
    bool exhaustive; // every entry was tried in each of those
    Guess doubtful;  // the best that nothing follows from through weights, if `onward` is finite
    double onward;
} Sweep;

static inline bool has_own_name(const Tracer *tracer, const Guess *guess) {
    return text_equal(tracer->entries[guess->entry].name, tracer->graph->values[guess->value].name);
}

void sweep_accept(Sweep *sweep, Guess guess);

// In blind.c: tries each entry in the first `count` of the window's values, while the budget lasts.
bool try_blindly(Scope *scope, Sweep *sweep, size_t count);

#endif

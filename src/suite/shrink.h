// Shrinking a recipe for as long as the runtime still gets it wrong in the same way.
#ifndef CONVCHECK_SUITE_SHRINK_H
#define CONVCHECK_SUITE_SHRINK_H

#include "suite/trigger.h"

// A size at which the runtime goes wrong, and at one less does not.
typedef struct {
    const char *id, *before, *after; // "channels", and the words around the number
    int64_t size;
} Edge;

enum { MOST_EDGES = 4 };

typedef struct {
    Recipe recipe;
    uint64_t seed;
    bool recurs;    // the symptom showed again; if not, what follows is not filled in
    bool cut_short; // by the deadline
    Observation seen;
    Features needless;  // the recipe has them only by being small
    bool by_chance;     // other values make a smaller recipe fail too, so its sizes say nothing
    bool across_groups; // its limit on the maps counts those of all groups together
    size_t edge_count;
    Edge edges[MOST_EDGES];
} Shrunk;

// Never moves onto a corner that `start` is not on, nor under one of the `other_bugs`. Uses the
// same values under every seed of the run, unless only the run's own show the symptom.
bool shrink_recipe(Scope *scope, Tester *tester, const Recipe *start, const Symptom *symptom,
                   const Triggers *other_bugs, double deadline, Shrunk *shrunk);

#endif

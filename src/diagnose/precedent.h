// A data set that has vouched for every conv of a model. Another like it would only say so again.
#ifndef CONVCHECK_DIAGNOSE_PRECEDENT_H
#define CONVCHECK_DIAGNOSE_PRECEDENT_H

#include "graph/case.h"

// `Precedent precedent = {.scope = scope}`
typedef struct {
    Scope *scope;
    const char *name; // of the data set; NULL until there is one
    size_t count;
    struct Likeness *tensors; // its inputs, then what it stores
} Precedent;

// Keeps the first case that it is given.
bool precedent_set(Precedent *precedent, const Case *test_case);

// Whether the case's tensors have the precedent's shapes, and about its means and deviations.
// `precedent` may be NULL.
bool precedent_covers(const Precedent *precedent, const Case *test_case);

#endif

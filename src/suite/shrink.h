// Shrinking a recipe for as long as the runtime still gets it wrong in the same way.
#ifndef CONVCHECK_SUITE_SHRINK_H
#define CONVCHECK_SUITE_SHRINK_H

#include "suite/trigger.h"

typedef struct {
    Recipe recipe;
    bool recurs;    // the symptom showed again; if not, nothing else is filled in
    bool cut_short; // by the deadline
    CaseResult result;
} Shrunk;

// Never moves onto a corner that `start` is not on, nor under one of the `other_bugs`, which show
// the same symptom.
bool shrink_recipe(Scope *scope, Tester *tester, const Recipe *start, const Symptom *symptom,
                   const Triggers *other_bugs, double deadline, Shrunk *shrunk);

#endif

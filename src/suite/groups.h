// From many failures to a few bugs.
#ifndef CONVCHECK_SUITE_GROUPS_H
#define CONVCHECK_SUITE_GROUPS_H

#include "suite/features.h"
#include "suite/shrink.h"

// One case of a run.
typedef struct {
    Observation seen;
    bool has_recipe; // it is a single conv
    Recipe recipe;
    Features features;
} Tested;

typedef struct {
    size_t count;
    Tested *items;
} TestedCases;

typedef struct {
    Symptom symptom;
    const char *corner; // or NULL
    Text triggers;      // "ConvTranspose, group > 1; or Conv, 3-D"
    size_t case_count;
    const Tested *first; // the simplest case
    Shrunk shrunk;       // from that, if it has a recipe
} Group;

typedef struct {
    size_t count;
    Group *items;
} Groups;

// Puts each failed or refused case into one group, asking the runtime what triggers each. A named
// cause has one group, and one more for each corner that it depends on. Failures without a cause
// have one for each trigger.
bool group_failures(Scope *scope, Tester *tester, const TestedCases *cases, Groups *groups);

#endif

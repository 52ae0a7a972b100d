// From many failures to a few bugs.
#ifndef CONVCHECK_SUITE_GROUPS_H
#define CONVCHECK_SUITE_GROUPS_H

#include "suite/shrink.h"
#include "suite/trigger.h"

typedef struct {
    Symptom symptom;
    const char *corner; // or NULL
    size_t case_count;
    Trigger own;         // that of the first case
    Triggers triggers;   // none if only a whole model shows it
    const Tested *first; // the simplest case
    Shrunk shrunk;       // from that, if it has a recipe
} Group;

typedef struct {
    size_t count;
    Group *items;
} Groups;

// Puts each new failure or refusal into one group, asking the runtime what triggers each. A named
// cause has one group, and one more for each corner that it depends on. Failures that say nothing
// of their cause have one for each trigger. A case that no group accounts for is searched now.
bool group_failures(Scope *scope, Tester *tester, TestedCases *cases, Groups *groups);

#endif

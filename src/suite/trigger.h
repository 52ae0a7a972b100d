// The convs on which a runtime goes wrong: those with some features, of some operators and ranks.
#ifndef CONVCHECK_SUITE_TRIGGER_H
#define CONVCHECK_SUITE_TRIGGER_H

#include "suite/features.h"
#include "suite/tester.h"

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

// A cell is an operator at a rank.
typedef struct {
    Features features;
    unsigned cells; // a bit for each
} Trigger;

typedef struct {
    size_t count;
    Trigger *items;
} Triggers;

unsigned cell_of(const Recipe *recipe);

bool tested_shows(const Tested *tested, const Symptom *symptom);

bool trigger_matches(Trigger trigger, const Tested *tested);

bool triggers_cover(const Triggers *triggers, const Recipe *recipe);

// How many cases match and, unless `symptom` is NULL, show that.
size_t trigger_count(Trigger trigger, const TestedCases *cases, const Symptom *symptom);

// Widens a trigger of one cell to the cells in which it brings the symptom at least half as often;
// in the others, something else does. A named cause needs no such evidence.
Trigger trigger_widen(Trigger trigger, const TestedCases *cases, const Symptom *symptom);

// "ConvTranspose, 2-D, group > 1". Names the ranks only if others were tested.
void trigger_describe(Trigger trigger, const TestedCases *cases, Text *text);

#endif

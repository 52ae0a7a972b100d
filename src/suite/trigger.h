// The convs on which a runtime goes wrong: those with some features and sizes, of some operators
// and ranks.
#ifndef CONVCHECK_SUITE_TRIGGER_H
#define CONVCHECK_SUITE_TRIGGER_H

#include "suite/features.h"
#include "suite/measures.h"
#include "suite/tester.h"

// One case of a run.
typedef struct {
    Observation seen;
    bool has_recipe; // it is a single conv, or one of the suite's
    Recipe recipe;
    Features features;
    Measures measures;
} Tested;

typedef struct {
    size_t count;
    Tested *items;
} TestedCases;

// A cell is an operator at a rank.
typedef struct {
    Features features;
    unsigned cells; // a bit for each
    Measures least;
    FusedStep steps[MAX_STEPS]; // those among the features, in their order
} Trigger;

typedef struct {
    size_t count;
    Trigger *items;
} Triggers;

Tested tested_recipe(const Recipe *recipe, const Observation *seen);

unsigned cell_of(const Recipe *recipe);

// The least size that says something about a bug. It takes a few values to tell a cause.
int64_t notable_size(const Symptom *symptom);

// Those features, and the recipe's sizes that are notable.
Trigger trigger_of(Features features, const Recipe *recipe, const Symptom *symptom);

bool trigger_matches(const Trigger *trigger, const Tested *tested);

// Whether each case that `narrow` matches is one that `wide` does.
bool trigger_covers(const Trigger *wide, const Trigger *narrow);

// Whether one of them matches `to`, but not `from`.
bool triggers_entered(const Triggers *triggers, const Recipe *from, const Recipe *to);

// Of the cases that match: how many there are, and how many of them go wrong like the symptom.
// Wrong values that were not searched may have any cause.
typedef struct {
    size_t tried, shown;
} Share;

Share trigger_share(const Trigger *trigger, const TestedCases *cases, const Symptom *symptom);

// Widens the trigger that one shrunk recipe gave, for as long as the cases that this brings in go
// wrong about as often: to other cells, and from one size to another that explains more.
Trigger trigger_widen(Trigger trigger, const Recipe *shrunk, const TestedCases *cases,
                      const Symptom *symptom);

// Its features but for corners and implied ones, in the order of the graph. Gives their number.
enum { MOST_LISTED_FEATURES = FEATURE_COUNT + MAX_STEPS };
size_t trigger_features(const Trigger *trigger, Feature listed[MOST_LISTED_FEATURES]);

// "ConvTranspose, 2-D, group > 1, 9 maps or more". Names the ranks only if others were tested.
void trigger_describe(const Trigger *trigger, const TestedCases *cases, Text *text);

#endif

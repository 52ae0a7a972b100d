// Trying recipes near the one in hand.
#ifndef CONVCHECK_SUITE_SHRINKER_H
#define CONVCHECK_SUITE_SHRINKER_H

#include "suite/shrink.h"

typedef struct {
    Scope *scope;
    Tester *tester;
    const Symptom *symptom;
    const Triggers *other_bugs;
    size_t position; // of the symptom so far; a smaller case may not put more causes before it
    double deadline;
    Shrunk *shrunk;
    bool changed, failed;
    size_t step_count;
    Shrunk *steps; // each recipe that was adopted
} Shrinker;

// Adopts the candidate if it shows the symptom.
bool shrinker_attempt(Shrinker *shrinker, const Recipe *candidate);

typedef enum { SHOWS_IT, PASSES, NEITHER } TestResult;

// Adopts nothing.
TestResult shrinker_test(Shrinker *shrinker, const Recipe *recipe);

// The recipe in hand, with another value for the field at that address in it.
Recipe shrinker_with_field(const Shrinker *shrinker, const void *field, const void *value,
                           size_t size);

void confirm_in_new_process(Shrinker *shrinker);

// In edges.c. Each fills in its part of the Shrunk.
void find_edges(Shrinker *shrinker);
void find_needless_features(Shrinker *shrinker);

#endif

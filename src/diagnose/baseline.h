// A case as the model has it, held against what is expected: what `check` and every other command
// take for a match.
#ifndef CONVCHECK_DIAGNOSE_BASELINE_H
#define CONVCHECK_DIAGNOSE_BASELINE_H

#include "diagnose/readings.h"

// Must stay in place.
typedef struct {
    Setup setup;
    Outputs outputs;
    DisputedPlaces disputes;
} Baseline;

// Makes the setup. Where the survey has found an invalid node, nothing is expected.
bool baseline_prepare(Scope *scope, const Case *test_case, const Survey *survey,
                      const JudgeOptions *options, Baseline *baseline);

// Evaluates the case, and the weights of all its convs. Either hook may be empty.
bool baseline_evaluate(Scope *scope, Hook first, Hook second, Baseline *baseline);

// Compares the outputs, under the accepted readings that come nearest.
bool baseline_compare(Scope *scope, Baseline *baseline);

#endif

// What a test of a runtime reports beyond its cases.
#ifndef CONVCHECK_SUITE_SUMMARY_H
#define CONVCHECK_SUITE_SUMMARY_H

#include "suite/keep.h"

// Fills in the run's groups: breaches of the specification, then other readings of its corners,
// then refusals. Reproducers go into new case folders as `keep` says.
bool summarise_groups(Scope *scope, const Groups *groups, const TestedCases *cases,
                      const Keep *keep, RunResult *run);

// Fills in the run's tallies.
bool summarise_features(Scope *scope, const TestedCases *cases, RunResult *run);

#endif

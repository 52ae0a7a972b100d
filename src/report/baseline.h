// An earlier JSON report, whose faults are accepted as known.
#ifndef CONVCHECK_REPORT_BASELINE_H
#define CONVCHECK_REPORT_BASELINE_H

#include "judge/result.h"

typedef struct Baseline Baseline;

Baseline *baseline_read(Scope *scope, const char *path);

// Sets `known` if the case needs attention, and the baseline has one of the same path, name and
// verdict, with the same shapes, cause, order of magnitude and warnings. A valid case that had
// stored outputs in the baseline becomes unchecked.
bool baseline_mark(Scope *scope, const Baseline *baseline, CaseResult *result);

#endif

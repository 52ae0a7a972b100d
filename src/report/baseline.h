// An earlier JSON report, whose faults are accepted as known.
#ifndef CONVCHECK_REPORT_BASELINE_H
#define CONVCHECK_REPORT_BASELINE_H

#include "formats/cases/source.h"
#include "judge/result.h"

typedef struct Baseline Baseline;

Baseline *baseline_read(Scope *scope, const char *path);

// The cases that have stored outputs, with plain paths.
CaseNames baseline_compared(const Baseline *baseline);

// Sets `known` if the case needs attention, and the baseline has one of the same path, name and
// verdict, with the same shapes, cause, order of magnitude and warnings. A case that compares fewer
// stored outputs than in the baseline, and finds no fault, becomes unchecked.
bool baseline_mark(Scope *scope, const Baseline *baseline, CaseResult *result);

#endif

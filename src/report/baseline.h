// An earlier JSON report, whose faults are accepted as known.
#ifndef CONVCHECK_REPORT_BASELINE_H
#define CONVCHECK_REPORT_BASELINE_H

#include "judge/result.h"

typedef struct Baseline Baseline;

Baseline *baseline_read(Scope *scope, const char *path);

// Sets `known` if the case needs attention, the baseline has a case of the same path, name and
// verdict, and that had each of this one's causes and warnings, in the same nodes.
bool baseline_mark(Scope *scope, const Baseline *baseline, CaseResult *result);

#endif

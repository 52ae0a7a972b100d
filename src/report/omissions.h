// What a run's summary counts besides verdicts.
#ifndef CONVCHECK_REPORT_OMISSIONS_H
#define CONVCHECK_REPORT_OMISSIONS_H

#include "judge/result.h"

typedef struct {
    const char *field;        // in JSON
    const char *noun, *after; // in text: "3 NOUNs AFTER"
    size_t count;
} Omission;

typedef struct {
    Omission items[5];
} Omissions;

Omissions run_omissions(const RunResult *run);

#endif

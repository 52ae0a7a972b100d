// A request's options, which go by the command's names and are read by its readers.
#ifndef CONVCHECK_API_SETTINGS_H
#define CONVCHECK_API_SETTINGS_H

#include "commands/check/check.h"
#include "report/report.h"
#include "suite/generate.h"

typedef enum { CALL_CHECK = 1, CALL_DIFF = 2, CALL_RUN = 4, CALL_TEST = 8 } CallKind;

typedef struct {
    CaseOptions check;
    ReportOptions report;
    SuiteOptions suite; // its seed and shard serve every call
    int64_t threads;
    size_t max_memory;
    double max_work;
    int reference; // 0 is the fast path
    bool random, html, allow_empty;
    const char *suite_option; // optional: one that was given, and is for the suite alone
    const char *case_name, *baseline, *keep, *runtime_name, *training;
    Strings ignored, excluded, reports;
} Settings;

// `options` may be NULL. The limits start as the context's.
bool settings_read(Scope *scope, CallKind call, const char *const *options, Settings *settings);

#endif

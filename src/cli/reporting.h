// Where the results of `check` and `test` go: standard output, --report files and the exit status.
#ifndef CONVCHECK_CLI_REPORTING_H
#define CONVCHECK_CLI_REPORTING_H

#include "cli/command.h"
#include "suite/adapter.h"

typedef struct Reporting Reporting;

// Reads the baseline, and refuses a report that cannot be written before any work is done.
// `runtime` is NULL unless one is tested; the text then leaves failures to their groups, at the
// end.
Reporting *reporting_start(Scope *scope, Invocation *invocation, const AdapterOptions *runtime);

// Marks known cases, and prints text as it comes. Every result must pass through it, in place.
ResultSink reporting_sink(Reporting *reporting);

// The cases that have expected outputs in the baseline.
CaseNames reporting_awaited(const Reporting *reporting);

// Takes what the task returned. Writes every report and sets the invocation's status.
bool reporting_finish(Scope *scope, Reporting *reporting, bool completed, const RunResult *run);

bool reporting_needs_pictures(const Invocation *invocation);

#endif

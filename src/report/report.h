// The report formats. Each renders a RunResult, and lies in the file of its name.
#ifndef CONVCHECK_REPORT_REPORT_H
#define CONVCHECK_REPORT_REPORT_H

#include "formats/cases/source.h"
#include "judge/result.h"

#include <stdio.h>

typedef struct {
    bool strict;            // a warning counts as a failure
    bool quiet;             // text: only what needs attention
    bool blind_spots;       // text: name the nodes of each blind spot
    bool layers;            // text: the table of a trace's tensors
    bool grouped;           // text: a runtime's failures are shown at the end, by group
    const char *suite_file; // optional: the file to annotate for a case that has none
    DataOptions data;       // repeated in the commands that a report suggests
} ReportOptions;

// Write errors stay in the stream.
typedef bool ReportFormat(Scope *scope, FILE *stream, const RunResult *run,
                          const ReportOptions *options);

ReportFormat report_text, report_json, report_junit, report_sarif, report_github, report_html;

#endif

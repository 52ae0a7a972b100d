// A run as remarks on files, which is how SARIF and GitHub see it.
#ifndef CONVCHECK_REPORT_ANNOTATION_H
#define CONVCHECK_REPORT_ANNOTATION_H

#include "report/report.h"

typedef struct {
    const CaseResult *result;
    const char *file;
    const char *rule; // the id of a cause or finding, "unexplained", or a verdict
    Level level;
    Strings nodes;
    const char *message; // may have several lines
} Annotation;

typedef struct {
    size_t count;
    Annotation *items;
} Annotations;

// One for each bad verdict and each warning. Known cases have the level of a note.
bool annotations_of(Scope *scope, const RunResult *run, const ReportOptions *options,
                    Annotations *annotations);

#endif

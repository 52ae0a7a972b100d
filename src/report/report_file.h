// Reports that are written to a file, in the format that its name ends in.
#ifndef CONVCHECK_REPORT_REPORT_FILE_H
#define CONVCHECK_REPORT_REPORT_FILE_H

#include "report/report.h"

// NULL if the name has no such ending.
ReportFormat *report_format_of(const char *path);

// For before a run: fails if the name has no format, or the file cannot be made.
bool report_file_check(Scope *scope, const char *path);

// Records that the run reads this file, and gives false.
bool report_file_refuse(Scope *scope, const char *path);

// For a path that has passed report_file_check.
bool report_file_write(Scope *scope, const char *path, const RunResult *run,
                       const ReportOptions *options);

#endif

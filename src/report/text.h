// The text report in pieces, so that cases can be shown as they finish.
#ifndef CONVCHECK_REPORT_TEXT_H
#define CONVCHECK_REPORT_TEXT_H

#include "report/report.h"
#include "report/writer.h"

bool text_report_case(Scope *scope, Writer *writer, const CaseResult *result,
                      const ReportOptions *options);

// The same for a failure, in two steps: what is known before the search for its cause, and the
// rest.
bool text_begin_failure(Scope *scope, Writer *writer, const CaseResult *result);
bool text_finish_failure(Scope *scope, Writer *writer, const CaseResult *result,
                         const ReportOptions *options);

// All that the text report says about a case, for other formats to quote.
char *text_of_case(Scope *scope, const CaseResult *result, const ReportOptions *options);

// A runtime's failure groups, and the summary.
void text_report_end(Writer *writer, const RunResult *run, const ReportOptions *options);

#endif

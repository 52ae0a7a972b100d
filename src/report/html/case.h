// One case in the HTML report.
#ifndef CONVCHECK_REPORT_HTML_CASE_H
#define CONVCHECK_REPORT_HTML_CASE_H

#include "report/markup.h"
#include "report/report.h"

// The page stays below 5 MB however large the run: each kind of content stops at its own size.
enum {
    HTML_GROUPS_END = 500 << 10,
    HTML_DETAILS_END = 2800 << 10,
    HTML_ROWS_END = 4000 << 10,
    HTML_LONGEST_TEXT = 4 << 10,
};

void html_badge(Markup *html, Verdict verdict);

// Everything that is known about the case.
bool html_case_card(Scope *scope, Markup *html, const CaseResult *result,
                    const ReportOptions *options);

// One table row. While there is room, the blind spots and convs unfold in it.
bool html_case_row(Scope *scope, Markup *html, const CaseResult *result);

#endif

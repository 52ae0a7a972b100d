// A case's trace in the HTML report.
#ifndef CONVCHECK_REPORT_HTML_TRACE_H
#define CONVCHECK_REPORT_HTML_TRACE_H

#include "judge/result.h"
#include "report/markup.h"

// The errors along the network. Divergence i links to the element "dID-i".
void html_trace_chart(Markup *html, const TraceResult *trace, size_t id);

#endif

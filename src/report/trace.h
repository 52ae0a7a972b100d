// A case's trace in text and JSON.
#ifndef CONVCHECK_REPORT_TRACE_H
#define CONVCHECK_REPORT_TRACE_H

#include "judge/result.h"
#include "report/json_value.h"
#include "report/writer.h"

// "/b2/Conv, off by 0.31 of the tensor's size". NULL if memory ran out, as for the next.
char *phrase_divergence(Scope *scope, const Divergence *divergence);

// Its message, and its nodes if there are several; may be "".
char *phrase_stretch(Scope *scope, const Divergence *divergence);

// A few lines for each divergence, the summary and, if asked, the table of layers.
bool text_of_trace(Scope *scope, Writer *writer, const CaseResult *result, bool layers);

// Adds "trace", "divergences" and "layers" to a case's object.
json_t *json_with_trace(json_t *object, const TraceResult *trace);

#endif

// A shrunk failure as text for a bug report.
#ifndef CONVCHECK_SUITE_EVIDENCE_H
#define CONVCHECK_SUITE_EVIDENCE_H

#include "suite/tester.h"

// The first one, or NULL.
const OutputResult *differing_output(const CaseResult *result);

// A line for each input, constant and node, with the data of the last of these consecutive
// requests. An input with open sizes also lists its shape in each of them.
char *model_text(Scope *scope, const Case *requests, size_t count);

// The right values and the runtime's in two columns, around the worst. The request has the right
// outputs stored, and `seen` has kept the runtime's, of which one differs in its values.
char *values_text(Scope *scope, const Case *request, const Observation *seen);

#endif

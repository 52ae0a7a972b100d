// A shrunk failure as text for a bug report.
#ifndef CONVCHECK_SUITE_EVIDENCE_H
#define CONVCHECK_SUITE_EVIDENCE_H

#include "suite/tester.h"

// The first one, or NULL.
const OutputResult *differing_output(const CaseResult *result);

// A line for each input, constant and node, with the sizes of this request.
char *model_text(Scope *scope, const Case *request);

// The right values and the runtime's in two columns, around the worst. The request has the right
// outputs stored, and `seen` has kept the runtime's, of which one differs in its values.
char *values_text(Scope *scope, const Case *request, const Observation *seen);

#endif

// What a result means for the exit status.
#ifndef CONVCHECK_REPORT_STATUS_H
#define CONVCHECK_REPORT_STATUS_H

#include "judge/result.h"

typedef enum { STATUS_OK, STATUS_FAILED, STATUS_ERROR, STATUS_UNCHECKED } Status;

// Whether the case is known from a baseline makes no difference here.
Status case_status(const CaseResult *result, bool strict);

// The first of error, failed, unchecked and ok among the cases that are not known. A run that
// judged nothing is unchecked, unless it may be empty.
Status run_status(const RunResult *run, bool strict);

// That of a command which ended in the recorded error.
Status error_status(const Scope *scope);

// Whether there is anything for the user to do: a bad verdict or a warning.
bool case_needs_attention(const CaseResult *result);

#endif

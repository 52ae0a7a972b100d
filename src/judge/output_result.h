// A judged output in the terms of the result.
#ifndef CONVCHECK_JUDGE_OUTPUT_RESULT_H
#define CONVCHECK_JUDGE_OUTPUT_RESULT_H

#include "diagnose/outputs.h"
#include "judge/result.h"

bool record_outputs(Scope *scope, const Outputs *outputs, CaseResult *result);

// "y: 3 of 8 values differ.", for the first output that does.
void describe_mismatch(const CaseResult *result, Text *message);

#endif

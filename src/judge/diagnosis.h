// Why stored tensors differ from the reference.
#ifndef CONVCHECK_JUDGE_DIAGNOSIS_H
#define CONVCHECK_JUDGE_DIAGNOSIS_H

#include "diagnose/outputs.h"
#include "judge/result.h"

// For a judged trial in which something differs: adds the explanations, and ends `message` with
// the first of them or with what can be said without one. Everything temporary goes to `scratch`.
bool diagnose(Scope *scope, Scope *scratch, const Outputs *outputs, Text *message,
              CaseResult *result);

#endif

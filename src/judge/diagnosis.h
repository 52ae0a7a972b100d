// Why the expected tensors differ from the model's.
#ifndef CONVCHECK_JUDGE_DIAGNOSIS_H
#define CONVCHECK_JUDGE_DIAGNOSIS_H

#include "diagnose/search.h"
#include "judge/result.h"

// Adds the explanations, and ends `message` with the first of them or with what can be said without
// one. Everything temporary goes to `scratch`.
bool describe_found(Scope *scope, Scope *scratch, const Found *found, Text *message,
                    CaseResult *result);

#endif

// Messages call the outputs that were given "expected". A runtime's are the suspect ones instead.
#ifndef CONVCHECK_JUDGE_RUNTIME_WORDING_H
#define CONVCHECK_JUDGE_RUNTIME_WORDING_H

#include "judge/result.h"

// Makes a judged result speak of the runtime's outputs.
bool result_name_runtime(Scope *scope, CaseResult *result);

#endif

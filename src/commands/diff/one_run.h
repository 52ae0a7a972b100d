// Comparing two models on one set of inputs.
#ifndef CONVCHECK_COMMANDS_DIFF_ONE_RUN_H
#define CONVCHECK_COMMANDS_DIFF_ONE_RUN_H

#include "judge/judge.h"

// As diff_models, without its further runs. Fails if `first` is marked as seeded, and gives NaN.
bool diff_once(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
               const JudgeOptions *options, CaseResult *result);

bool add_to_summary(Scope *scope, const char *sentence, CaseResult *result);

#endif

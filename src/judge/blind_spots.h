// What a pass cannot prove: the causes that apply to a node but would leave the stored outputs as
// they are. A cause is judged by its first variant that changes the output on ordinary data.
#ifndef CONVCHECK_JUDGE_BLIND_SPOTS_H
#define CONVCHECK_JUDGE_BLIND_SPOTS_H

#include "diagnose/outputs.h"
#include "judge/result.h"

// Those that a symmetric kernel or a constant input gives the conv that `at` is handling.
bool note_cheap_blind_spots(Scope *scope, const Evaluation *at, const OpCall *call,
                            CaseResult *result);

// Replaces the result's list by the complete one, for a trial that matches.
bool list_blind_spots(Scope *scope, const Outputs *outputs, CaseResult *result);

// Whether a mistake of that kind in some conv would make the matching trial fail.
bool outputs_catch(Context *context, const Outputs *outputs, const Cause *cause, bool *catches);

#endif

// Putting a match into words.
#ifndef CONVCHECK_JUDGE_EXPLANATION_H
#define CONVCHECK_JUDGE_EXPLANATION_H

#include "diagnose/search.h"
#include "judge/result.h"

// Adds one explanation to the result.
bool explain_match(Scope *scope, const Outputs *baseline, const Match *match, CaseResult *result);

// "kernel-flipped in /c2/Conv", for a mistake that is not an explanation.
Snippet mistake_title(const Graph *graph, const Mistake *mistake);

#endif

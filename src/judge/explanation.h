// Choosing among the readings that match, and putting them into words.
#ifndef CONVCHECK_JUDGE_EXPLANATION_H
#define CONVCHECK_JUDGE_EXPLANATION_H

#include "diagnose/search.h"
#include "judge/result.h"

// Whether one cause that is a rule, not a fit, matches in the declared arithmetic.
bool has_simple_match(const Search *search);

// Keeps only the best matches, simplest first, and one for each set of causes.
void rank_matches(Search *search);

// Each adds one explanation to the result.
bool explain_match(Scope *scope, const Outputs *baseline, const Match *match, CaseResult *result);

bool explain_precision(Scope *scope, const Outputs *baseline, Precision precision,
                       CaseResult *result);

#endif

// Expected tensors of which neither a pass nor a failure can be claimed.
#ifndef CONVCHECK_JUDGE_UNJUDGED_H
#define CONVCHECK_JUDGE_UNJUDGED_H

#include "diagnose/outputs.h"
#include "judge/findings.h"

// Marks the compared outputs as meaningless whose NaNs an honest runtime may or may not give.
void discount_nans(const Findings *findings, Outputs *outputs);

// Adds a sentence on why the output was not judged.
bool describe_unjudged(const Findings *findings, const Setup *setup, const Output *output,
                       Text *message);

// Judges the case without the outputs that rounding drowns. `rest` stays all zero if there are no
// others, or if something else is in the way too.
bool judge_without_drowned(const Findings *findings, const Case *test_case, const Outputs *outputs,
                           CaseResult *rest);

bool vouches_for_all(const CaseResult *rest);

// Adds sentences on the convs that such a result does not vouch for.
void describe_unvouched(const CaseResult *rest, Text *message);

#endif

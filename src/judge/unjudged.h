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

#endif

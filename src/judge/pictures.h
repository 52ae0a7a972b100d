// The parts of a result that only the HTML report shows.
#ifndef CONVCHECK_JUDGE_PICTURES_H
#define CONVCHECK_JUDGE_PICTURES_H

#include "diagnose/outputs.h"
#include "judge/result.h"

// The stored and reference planes through the worst element, and their difference.
bool picture_output(Scope *scope, const Output *output, OutputResult *result);

// What is left of each difference under the replay, and the kernels of the explained nodes.
bool picture_explained(Scope *scope, Scope *scratch, const Outputs *outputs, const Mistake *mistake,
                       CaseResult *result);

bool summarise_convs(Scope *scope, const Graph *graph, const Survey *survey, CaseResult *result);

#endif

// The inputs that meet no non-zero weight.
#ifndef CONVCHECK_COMMANDS_LAWS_UNSEEN_H
#define CONVCHECK_COMMANDS_LAWS_UNSEEN_H

#include "commands/laws/laws.h"

// For each element of X, a count that is 0 exactly if no output sees it. W is float64.
double *count_sightings(Scope *scope, const ConvProblem *problem);

bool describe_unseen(Scope *scope, const double *sightings, const Shape *shape, Unseen *unseen);

#endif

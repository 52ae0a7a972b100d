// The inputs that meet no non-zero weight.
#ifndef CONVCHECK_TASKS_LAWS_UNSEEN_H
#define CONVCHECK_TASKS_LAWS_UNSEEN_H

#include "tasks/laws.h"

// For each element of X, a count that is 0 exactly if no output sees it. W is float64.
double *count_sightings(Scope *scope, const ConvProblem *problem);

bool describe_unseen(Scope *scope, const double *sightings, const Shape *shape, Unseen *unseen);

#endif

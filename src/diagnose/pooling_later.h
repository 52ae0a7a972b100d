// Which values lose their positions on the way to the outputs. A mistake that only moves such a
// value's elements about may be lost with them, whatever its gradient says.
#ifndef CONVCHECK_DIAGNOSE_POOLING_LATER_H
#define CONVCHECK_DIAGNOSE_POOLING_LATER_H

#include "graph/survey.h"

// For each value: whether any node after it may merge or drop positions.
const bool *values_pooled_later(Scope *scope, const Schedule *schedule, const Survey *survey);

#endif

// Cases that an earlier run compared, and that this one has not met.
#ifndef CONVCHECK_COMMANDS_CHECK_LOST_H
#define CONVCHECK_COMMANDS_CHECK_LOST_H

#include "commands/check/batch.h"
#include "commands/check/check.h"

// After the run, adds an unchecked result for each of `task->awaited` that is missing from it,
// though the task's paths, exclusions and shard would have taken it.
bool collect_lost_cases(const CheckTask *task, const Sources *sources, Collector *collector);

#endif

// Writing the reference's inner tensors as a trace.
#ifndef CONVCHECK_COMMANDS_RUN_TRACE_H
#define CONVCHECK_COMMANDS_RUN_TRACE_H

#include "commands/run/run.h"
#include "graph/survey.h"

// One file in the task's folder trace/ for each value that depends on the inputs.
bool write_trace(Scope *scope, const RunTask *task, const Case *test_case, const Survey *survey,
                 WrittenTensors *written);

#endif

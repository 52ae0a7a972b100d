// The `test` command: the suite, or the convs of the user's files, through a runtime.
#ifndef CONVCHECK_COMMANDS_TEST_TEST_H
#define CONVCHECK_COMMANDS_TEST_TEST_H

#include "formats/cases/source.h"
#include "judge/judge.h"
#include "suite/adapter.h"
#include "suite/generate.h"

typedef struct {
    AdapterOptions adapter;
    Strings paths;      // none: the next, or else the suite
    const Case *given;  // optional
    Strings shapes;     // NAME=1x3x224x224
    SuiteOptions suite; // its seed and shard serve the paths too
    JudgeOptions judge;
    const char *keep;   // optional: the folder for reproducers
    const char *script; // with `keep`: the path of reproduce.py
    ResultSink sink;    // optional
} TestTask;

// A bad case becomes a result. Fails if the adapter cannot start, or as task_check does.
bool task_test(Scope *scope, const TestTask *task, RunResult *run);

#endif

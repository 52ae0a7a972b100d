// The `check` command: every case under some paths, in order.
#ifndef CONVCHECK_COMMANDS_CHECK_CHECK_H
#define CONVCHECK_COMMANDS_CHECK_CHECK_H

#include "base/shard.h"
#include "formats/cases/source.h"
#include "judge/judge.h"

typedef struct {
    DataOptions data;
    JudgeOptions judge;
    bool require_outputs;      // a case without them is unchecked
    bool tolerance_configured; // by `adjust`
} CaseOptions;

typedef struct {
    Strings paths;
    Strings excluded; // shell patterns
    CaseOptions options;
    // Optional: changes a copy of `options` for one source. Called from any thread.
    bool (*adjust)(Scope *scope, const void *settings, const Source *source, CaseOptions *options);
    const void *settings;
    Shard shard;
    CaseNames awaited; // with plain paths; one that the run does not meet is unchecked
    ResultSink sink;   // optional
} CheckTask;

// A bad case becomes a result. Fails only if cancelled, stopped by the sink or out of memory;
// `run` then holds the cases finished so far.
bool task_check(Scope *scope, const CheckTask *task, RunResult *run);

#endif

// The `diff` command: holds one model against the values of another.
#ifndef CONVCHECK_COMMANDS_DIFF_DIFF_H
#define CONVCHECK_COMMANDS_DIFF_DIFF_H

#include "formats/cases/source.h"
#include "judge/judge.h"

// Judges `second` on the inputs of `first`, of which any that lack data get seeded values. The
// result has no `file`. Fails on models whose inputs or outputs do not correspond, and as
// judge_case does.
bool diff_models(Scope *scope, const Case *first, const Graph *second, uint64_t seed,
                 const JudgeOptions *options, CaseResult *result);

typedef struct {
    const char *first, *second; // paths
    const char *case_name;      // optional; by default the first model's first data set
    DataOptions data;
    bool random; // leave the data in the first model's folder aside
    uint64_t seed;
    JudgeOptions judge;
    ResultSink sink; // optional
} DiffTask;

// Bad input becomes the run's one result, as in `check`.
bool task_diff(Scope *scope, const DiffTask *task, RunResult *run);

#endif

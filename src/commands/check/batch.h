// Runs many jobs that each yield case results: small ones side by side, large ones one at a time
// with every thread. The results and their order do not depend on the number of threads: a
// job beside others is hurried, under low limits, and is run again alone if its context gives up.
#ifndef CONVCHECK_COMMANDS_CHECK_BATCH_H
#define CONVCHECK_COMMANDS_CHECK_BATCH_H

#include "judge/result.h"

// Where results go.
typedef struct {
    Scope *scope;
    RunResult *run;
    ResultSink sink;
} Collector;

// Adds a result whose memory lies in `holder`, which is emptied.
bool collect(Collector *collector, Scope *holder, const CaseResult *result);

typedef struct {
    size_t count;
    bool (*run)(const void *state, size_t index, Collector *collector);
    bool (*is_large)(const void *state, size_t index); // optional: not worth a hurried try
    const void *state;
} Batch;

bool batch_run(const Batch *batch, Collector *collector);

#endif

#include "commands/check/batch.h"

#include "base/pool.h"

#include <math.h>

enum { JOBS_PER_THREAD = 64, HURRIED_MEMORY = 32 << 20 };
static const double HURRIED_WORK = 2e9;

static bool deliver(Collector *collector, const CaseResult *result, bool more) {
    RunResult *run = collector->run;
    CaseResult *added = APPEND(collector->scope, run->cases, run->case_count);
    if (!added)
        return false;
    *added = *result;
    return !collector->sink.accept ||
           collector->sink.accept(collector->sink.listener, added, more) ||
           fail(collector->scope, ERROR_CANCELLED, "stopped");
}

bool collect(Collector *collector, Scope *holder, const CaseResult *result) {
    scope_merge(collector->scope, holder);
    return deliver(collector, result, false);
}

typedef struct {
    Context context;
    Scope scope;
    RunResult run;
    atomic_bool gave_up;
    bool done;
} HurriedJob;

typedef struct {
    const Batch *batch;
    size_t first;
    HurriedJob *jobs;
} Wave;

static void run_hurried(void *state, size_t index, int worker) {
    (void)worker;
    const Wave *wave = state;
    HurriedJob *job = &wave->jobs[index];
    Collector collector = {.scope = &job->scope, .run = &job->run};
    job->done = wave->batch->run(wave->batch->state, wave->first + index, &collector) &&
                !atomic_load(&job->gave_up);
}

static bool deliver_hurried(Collector *collector, HurriedJob *job, bool more) {
    scope_merge(collector->scope, &job->scope);
    for (size_t i = 0; i < job->run.case_count; i++)
        if (!deliver(collector, &job->run.cases[i], more || i + 1 < job->run.case_count))
            return false;
    scope_free(job->run.cases);
    return true;
}

static bool run_wave(const Batch *batch, size_t first, size_t count, Collector *collector) {
    Scope *scope = collector->scope;
    Wave wave = {batch, first, scope_alloc(scope, count, sizeof(HurriedJob))};
    if (!wave.jobs)
        return false;
    Context hurried = context_for_worker(scope->context);
    size_t share = hurried.max_memory / 2 / (size_t)parallel_width(scope);
    hurried.max_memory = share < HURRIED_MEMORY ? share : HURRIED_MEMORY;
    hurried.max_work = fmin(hurried.max_work, HURRIED_WORK);
    for (size_t i = 0; i < count; i++) {
        wave.jobs[i].context = hurried;
        wave.jobs[i].context.gave_up = &wave.jobs[i].gave_up;
        wave.jobs[i].scope = scope_open(&wave.jobs[i].context);
    }
    parallel_for(scope, count, run_hurried, &wave);
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        HurriedJob *job = &wave.jobs[i];
        bool more = i + 1 < count && job[1].done && job[1].run.case_count > 0;
        ok = ok && (!job->done || deliver_hurried(collector, job, more));
        scope_close(&job->scope);
        ok = ok && (job->done || batch->run(batch->state, first + i, collector));
    }
    scope_free(wave.jobs);
    return ok;
}

// How many jobs from `first` on can run side by side.
static size_t wave_size(const Batch *batch, size_t first, const Scope *scope) {
    enum { MEMORY_FOR_BOOKKEEPING = 64 << 20 };
    size_t width = (size_t)parallel_width(scope), count = 0;
    if (width < 2 || scope->context->max_memory < MEMORY_FOR_BOOKKEEPING)
        return 1;
    while (first + count < batch->count && count < JOBS_PER_THREAD * width &&
           !(batch->is_large && batch->is_large(batch->state, first + count)))
        count++;
    return count ? count : 1;
}

bool batch_run(const Batch *batch, Collector *collector) {
    for (size_t first = 0, count = 0; first < batch->count; first += count) {
        count = wave_size(batch, first, collector->scope);
        if (!scope_progress(collector->scope, "checking", first, batch->count) ||
            !(count > 1 ? run_wave(batch, first, count, collector)
                        : batch->run(batch->state, first, collector)))
            return false;
    }
    return true;
}

#include "commands/check/check.h"

#include "base/file.h"
#include "base/random.h"
#include "commands/check/batch.h"
#include "commands/check/lost.h"
#include "commands/check/omissions.h"
#include "graph/ops/conv.h"

#include "commands/case_choice.h"
#include <string.h>

// A model this large keeps every thread busy on its own.
enum { LARGE_FILE = 1 << 20 };

typedef struct {
    const CheckTask *task;
    Sources sources;
} Tree;

typedef struct {
    const CheckTask *task;
    const Source *source;
    CaseOptions options;
    OpenSource open;
    MappedFiles files;    // that `open` has read
    Precedent *precedent; // only where the cases are sure to be judged in turn
} SourceJob;

// A model's data sets stay together, so that only one shard reads it.
static bool in_shard(const CheckTask *task, const Source *source, const char *name) {
    return shard_holds(task->shard, source->path, name);
}

// `judged` is false if the case ended in the error that the scope holds.
static bool finish_case(Collector *collector, Scope *holder, const Source *source, const char *name,
                        bool judged, CaseResult *result) {
    if (judged && result->search_cut_short)
        context_give_up(holder->context);
    if (!judged) {
        scope_close(holder);
        *result = (CaseResult){.name = text_copy(holder, name)};
    }
    bool ok = judged || result_from_error(holder, result);
    result->path = source->path;
    result->file = source->file;
    ok = ok && collect(collector, holder, result);
    scope_close(holder);
    return ok;
}

static bool check_case(const void *state, size_t index, Collector *collector) {
    const SourceJob *job = state;
    const char *name = job->open.names.items[index];
    if (job->source->kind == SOURCE_CASE_FILE && !in_shard(job->task, job->source, name))
        return true;
    Scope scratch = scope_open(collector->scope->context), holder = scratch;
    JudgeOptions options = job->options.judge;
    OtherDataSets others = other_data_sets(&(CasePosition){&job->open, index});
    options.others = job->source->kind == SOURCE_MODEL ? &others : NULL;
    options.precedent = job->precedent;
    Case test_case = {.path = job->source->path, .name = name, .graph = job->open.graph};
    bool skipped = test_case.graph && !options.all && !may_have_conv(test_case.graph);
    CaseResult result;
    bool judged =
        (skipped || source_load_case(&scratch, &job->open, index, &test_case)) &&
        judge_case_showing(&holder, &test_case, &options, collector->sink.on_failure, &result) &&
        record_omissions(&holder, &job->options, &test_case,
                         index ? &(UnusedFiles){0} : &job->open.unused, &result);
    MappedFiles own = {0};
    judged &= files_unchanged(&scratch, &job->files) && files_list_mapped(&scratch, &own) &&
              files_unchanged(&scratch, &own);
    scope_close(&scratch);
    return finish_case(collector, &holder, job->source, name, judged, &result);
}

static bool has_large_cases(const void *state, size_t index) {
    (void)index;
    const SourceJob *job = state;
    return job->source->kind == SOURCE_MODEL && job->source->size >= LARGE_FILE;
}

static bool open_source(Scope *scope, SourceJob *job) {
    const CheckTask *task = job->task;

    return (!task->adjust || job->source->kind == SOURCE_BROKEN ||
            task->adjust(scope, task->settings, job->source, &job->options)) &&
           source_open(scope, job->source, &job->options.data, &job->open);
}

static bool check_source(const void *state, size_t index, Collector *collector) {
    const Tree *tree = state;
    SourceJob job = {tree->task, &tree->sources.items[index], .options = tree->task->options};
    bool ours = in_shard(job.task, job.source, ""), ok = true;
    if (!ours && job.source->kind != SOURCE_CASE_FILE)
        return true;
    Scope scratch = scope_open(collector->scope->context);
    CaseResult result;
    Precedent precedent = {.scope = &scratch};
    job.precedent = has_large_cases(&job, 0) ? &precedent : NULL;
    bool opened = open_source(&scratch, &job);
    if (files_list_mapped(&scratch, &job.files) && files_unchanged(&scratch, &job.files) && opened)
        ok =
            batch_run(&(Batch){job.open.names.count, check_case, has_large_cases, &job}, collector);
    else if (ours)
        ok = finish_case(collector, &scratch, job.source, "", false, &result);
    scope_close(&scratch);
    return ok;
}

static bool is_large_source(const void *state, size_t index) {
    enum { LARGE_CASE_FILE = 64 << 10 };
    const Source *source = &((const Tree *)state)->sources.items[index];
    return source->size >= (source->kind == SOURCE_CASE_FILE ? LARGE_CASE_FILE : LARGE_FILE);
}

bool task_check(Scope *scope, const CheckTask *task, RunResult *run) {
    Tree tree = {.task = task};
    *run = (RunResult){0};
    for (size_t i = 0; i < task->paths.count; i++)
        if (!sources_find(scope, task->paths.items[i], &task->excluded, &tree.sources))
            return false;
    run->left_out = tree.sources.left_out;
    Collector collector = {scope, run, .sink = task->sink};
    return batch_run(&(Batch){tree.sources.count, check_source, is_large_source, &tree},
                     &collector) &&
           collect_lost_cases(task, &tree.sources, &collector);
}

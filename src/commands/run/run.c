#include "commands/run/run.h"

#include "base/file.h"
#include "commands/case_choice.h"
#include "commands/run/trace.h"
#include "formats/tensor_file.h"
#include "graph/evaluate.h"

#include <string.h>

typedef struct {
    const char *path;
    int value;
    bool is_input;
} Target;

typedef struct {
    Scope *scope;
    const RunTask *task;
    Case test_case;
    Bindings wanted;
    size_t count;
    Target *targets;
} Job;

static bool add_target(Job *job, Snippet stem, int value, bool is_input) {
    Scope *scope = job->scope;
    snippet_add(&stem, job->task->npy ? ".npy" : ".pb");
    Target target = {path_join(scope, job->task->folder, stem.text), value, is_input};
    Target *added = target.path ? APPEND(scope, job->targets, job->count) : NULL;
    if (added)
        *added = target;
    return added &&
           bindings_add(scope, &job->wanted, value, &job->test_case.graph->values[value].declared);
}

static bool list_targets(Job *job, const Survey *survey) {
    const Graph *graph = job->test_case.graph;
    bool ok = true;
    for (size_t i = 0; ok && i < graph->input_count; i++)
        ok = add_target(job, snippet_format("input_%zu", i), graph->inputs[i], true);
    for (size_t i = 0; ok && i < graph->output_count; i++)
        ok = add_target(job, snippet_format("output_%zu", i), graph->outputs[i], false);
    for (size_t i = 0; ok && job->task->every_conv && i < survey->site_count; i++) {
        const ConvSite *site = &survey->sites[i];
        const Node *node = &graph->nodes[site->node];
        ok = node->branch != ABSENT ||
             (add_target(job, snippet_format("conv_%zu_input", i), site->x, false) &&
              add_target(job, snippet_format("conv_%zu_output", i), node->outputs[0], false));
    }
    return ok;
}

bool run_reads(const RunTask *task, const Graph *graph, const char *path) {
    const Strings *inputs = &task->data.inputs;
    bool read = file_same(path, graph->file);
    for (size_t i = 0; i < inputs->count; i++) {
        const char *named = strchr(inputs->items[i], '=');
        read |= file_same(path, inputs->items[i]) || (named && file_same(path, named + 1));
    }
    return read;
}

static bool holds_already(Scope *scope, const char *path, const Tensor *tensor) {
    Scope scratch = scope_open(scope->context);
    NamedTensors found = {0};
    bool holds = tensor_file_read(&scratch, path, &found) && found.count == 1 &&
                 found.items[0].tensor.data && tensor_equal(&found.items[0].tensor, tensor);
    scope_close(&scratch);
    return holds;
}

static bool write_targets(Job *job, WrittenTensors *written) {
    Scope *scope = job->scope;
    bool *in_place = scope_alloc(scope, job->count, sizeof *in_place);
    for (size_t i = 0; in_place && i < job->count; i++) {
        const Target *target = &job->targets[i];
        // So a data set's outputs can be renewed while its inputs stay untouched.
        in_place[i] =
            target->is_input && holds_already(scope, target->path, &job->wanted.items[i].tensor);
        if (!in_place[i] && run_reads(job->task, job->test_case.graph, target->path))
            return fail(scope, ERROR_INPUT, "%s: is an input of this run, so it is not replaced",
                        target->path);
    }
    for (size_t i = 0; in_place && i < job->count; i++) {
        const Target *target = &job->targets[i];
        const char *name = job->test_case.graph->values[target->value].name;
        Tensor tensor = job->wanted.items[i].tensor;
        if (job->task->float64 && !target->is_input && dtype_is_float(tensor.type))
            tensor.type = DTYPE_FLOAT64;
        WrittenTensor *added = in_place[i] || tensor_file_write(scope, target->path, name, &tensor)
                                   ? APPEND(scope, written->items, written->count)
                                   : NULL;
        if (!added)
            return false;
        *added = (WrittenTensor){target->path, name, tensor.type, tensor.shape};
    }
    return in_place != NULL;
}

static bool require_inputs(Scope *scope, const Case *test_case) {
    const char *missing = graph_missing_input(test_case->graph, &test_case->inputs);
    return !missing ||
           fail(scope, ERROR_INPUT,
                "%s: there is no data for the input %s; give it with --input, or use --random SEED",
                test_case->graph->file, missing);
}

bool run_prepare(Scope *scope, const uint64_t *seed, Case *test_case, Survey *survey) {
    const Graph *graph = test_case->graph;
    // Once before inputs are made up, which could take long, and once with their real shapes.
    if (seed && !(graph_survey(scope, graph, &test_case->inputs, survey) &&
                  survey_require_affordable(scope, graph, survey) &&
                  graph_random_inputs(scope, graph, *seed, &test_case->inputs)))
        return false;
    return require_inputs(scope, test_case) &&
           graph_survey(scope, graph, &test_case->inputs, survey) &&
           survey_require_valid(scope, graph, survey) &&
           survey_require_affordable(scope, graph, survey);
}

bool task_run(Scope *scope, const RunTask *task, WrittenTensors *written) {
    Job job = {.scope = scope, .task = task};
    Case *test_case = &job.test_case;
    DataOptions data = task->data;
    Survey survey;
    data.inputs_only = true;
    *written = (WrittenTensors){0};
    if (!(task->random ? case_choose_without_folder
                       : case_choose)(scope, task->path, task->case_name, &data, test_case))
        return false;
    return run_prepare(scope, task->random ? &task->seed : NULL, test_case, &survey) &&
           list_targets(&job, &survey) &&
           graph_evaluate(scope, test_case->graph, &test_case->inputs, &job.wanted) &&
           folder_prepare(scope, task->folder, task->force) && write_targets(&job, written) &&
           (!task->trace || write_trace(scope, task, test_case, &survey, written));
}

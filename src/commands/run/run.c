#include "commands/run/run.h"

#include "base/file.h"
#include "commands/case_choice.h"
#include "commands/overwrite.h"
#include "diagnose/trace/model_trace.h"
#include "formats/tensor_file.h"
#include "graph/evaluate.h"
#include "graph/ops/sequence.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    const char *path;
    int value;
    bool is_input;
    bool in_place; // so a data set's outputs can be renewed while its inputs stay untouched
} TensorFile;

typedef struct {
    Scope *scope;
    const RunTask *task;
    Case test_case;
    Bindings wanted;
    size_t count;
    TensorFile *files;
    WrittenTensors *written;
} Job;

// A .npy file cannot hold a sequence.
static const char *path_in(const Job *job, const char *folder, Snippet stem, DType type) {
    snippet_add(&stem, job->task->npy && type != DTYPE_NOT_A_TENSOR ? ".npy" : ".pb");
    return path_join(job->scope, folder, stem.text);
}

static bool add_file(Job *job, Snippet stem, int value, bool is_input) {
    Scope *scope = job->scope;
    const Tensor *declared = &job->test_case.graph->values[value].declared;
    TensorFile file = {path_in(job, job->task->folder, stem, declared->type), value, is_input,
                       false};
    TensorFile *added = file.path ? APPEND(scope, job->files, job->count) : NULL;
    if (added)
        *added = file;
    return added && bindings_add(scope, &job->wanted, value, declared);
}

static bool list_files(Job *job, const Survey *survey) {
    const Graph *graph = job->test_case.graph;
    bool ok = true;
    for (size_t i = 0; ok && i < graph->input_count; i++)
        ok = add_file(job, snippet_format("input_%zu", i), graph->inputs[i], true);
    for (size_t i = 0; ok && i < graph->output_count; i++)
        ok = add_file(job, snippet_format("output_%zu", i), graph->outputs[i], false);
    for (size_t i = 0; ok && job->task->every_conv && i < survey->site_count; i++) {
        const ConvSite *site = &survey->sites[i];
        const Node *node = &graph->nodes[site->node];
        ok = node->branch != ABSENT ||
             (add_file(job, snippet_format("conv_%zu_input", i), site->x, false) &&
              add_file(job, snippet_format("conv_%zu_output", i), node->outputs[0], false));
    }
    return ok;
}

static bool spare_inputs(const Job *job, const char *path) {
    return spare_file(job->scope, path, job->test_case.graph->file) &&
           spare_data(job->scope, path, &job->task->data);
}

static bool list_written(const Job *job, const char *path, const char *name, const Tensor *tensor) {
    WrittenTensor *added = APPEND(job->scope, job->written->items, job->written->count);
    if (added)
        *added = (WrittenTensor){path, name, tensor->type, tensor->shape};
    return added != NULL;
}

static Tensor as_output(const Job *job, Tensor tensor) {
    tensor.type = job->task->float64 && dtype_is_float(tensor.type) ? DTYPE_FLOAT64 : tensor.type;
    return tensor;
}

static bool holds_already(Scope *scope, const char *path, const Tensor *tensor) {
    Scope scratch = scope_open(scope->context);
    NamedTensor found;
    bool holds = tensor_file_read(&scratch, path, &found) && found.tensor.data &&
                 tensor_equal(&found.tensor, tensor);
    scope_close(&scratch);
    return holds;
}

// It is listed with its length as its shape.
static bool write_sequence(const Job *job, const char *path, const char *name, Tensor vector) {
    Sequence sequence = {0};
    if (!sequence_read(job->scope, &vector, &sequence))
        return false;
    for (size_t i = 0; i < sequence.count; i++)
        sequence.items[i] = as_output(job, sequence.items[i]);
    vector.shape = SHAPE((int64_t)sequence.count);
    return sequence_file_write(job->scope, path, name, sequence.items, sequence.count) &&
           list_written(job, path, name, &vector);
}

static bool write_files(Job *job) {
    for (size_t i = 0; i < job->count; i++) {
        TensorFile *file = &job->files[i];
        file->in_place =
            file->is_input && holds_already(job->scope, file->path, &job->wanted.items[i].tensor);
        if (!file->in_place && !spare_inputs(job, file->path))
            return false;
    }
    bool ok = true;
    for (size_t i = 0; ok && i < job->count; i++) {
        const TensorFile *file = &job->files[i];
        const char *name = job->test_case.graph->values[file->value].name;
        Tensor tensor = job->wanted.items[i].tensor;
        tensor = file->is_input ? tensor : as_output(job, tensor);
        ok = tensor.type == DTYPE_SEQUENCE
                 ? write_sequence(job, file->path, name, tensor)
                 : (file->in_place || tensor_file_write(job->scope, file->path, name, &tensor)) &&
                       list_written(job, file->path, name, &tensor);
    }
    return ok;
}

static bool write_trace_item(const Job *job, const Trace *trace, size_t index, const char *folder) {
    const char *name = trace->items[index].name;
    Snippet stem = snippet_format("%04zu_%.100s", index, name);
    for (char *at = stem.text; *at; at++)
        *at = isalnum((unsigned char)*at) || *at == '.' || *at == '-' ? *at : '_';
    const char *path = path_in(job, folder, stem, DTYPE_UNKNOWN);
    Scope scratch = scope_open(job->scope->context);
    Tensor tensor = {0};
    bool ok = path && trace_load(&scratch, trace, index, &tensor);
    tensor = as_output(job, tensor);
    ok = ok && (!tensor.data ||
                (spare_inputs(job, path) && tensor_file_write(&scratch, path, name, &tensor) &&
                 list_written(job, path, name, &tensor)));
    scope_close(&scratch);
    return ok;
}

// One file for each value that depends on the inputs.
static bool write_trace(const Job *job, const Survey *survey) {
    Scope *scope = job->scope;
    const char *folder = path_join(scope, job->task->folder, "trace");
    const Trace *trace =
        trace_of_model(scope, job->test_case.graph, survey, &job->test_case.inputs);
    bool ok = folder && trace && folder_prepare(scope, folder, true);
    for (size_t i = 0; ok && i < trace->count; i++)
        ok = scope_progress(scope, "writing the trace", i, trace->count) &&
             write_trace_item(job, trace, i, folder);
    return ok;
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
    Job job = {.scope = scope, .task = task, .written = written};
    Case *test_case = &job.test_case;
    DataOptions data = task->data;
    Survey survey;
    data.inputs_only = true;
    *written = (WrittenTensors){0};
    if (!(task->random ? case_choose_without_folder
                       : case_choose)(scope, task->path, task->case_name, &data, test_case))
        return false;
    return run_prepare(scope, task->random ? &task->seed : NULL, test_case, &survey) &&
           list_files(&job, &survey) &&
           graph_evaluate(scope, test_case->graph, &test_case->inputs, &job.wanted) &&
           folder_prepare(scope, task->folder, task->force) && write_files(&job) &&
           (!task->trace || write_trace(&job, &survey));
}

// An adapter over convcheck's own evaluator, for testing convcheck:
//
//   mock_adapter [FAULT [CONDITION...]]...
//
// Without arguments it is correct. A FAULT is the id of a cause, or a name from faults.c. It
// strikes the cases that meet all of its conditions: `request=N`, the Nth that a process reads;
// `network`, a model of several nodes; or a property of some conv in the model, from CONDITIONS
// below.
//
//   mock_adapter kernel [BUG | winograd2 | winograd4 | winograd6]
//
// runs the kernel of tests/kernel instead, and keeps a model loaded while requests have its path.
#include "faults.h"

#include "formats/onnx/onnx.h"
#include "formats/tensor_file.h"
#include "graph/evaluate.h"
#include "kernel/kernel.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool has_property(const ConvProblem *conv, const char *name) {
    const ConvPlan *plan = &conv->plan;
    bool strided = false, dilated = false;
    for (int i = 0; i < plan->rank; i++) {
        strided |= plan->axis[i].stride > 1;
        dilated |= plan->axis[i].dilation > 1;
    }
    const struct {
        const char *name;
        bool holds;
    } CONDITIONS[] = {{"Conv", !plan->transposed},   {"ConvTranspose", plan->transposed},
                      {"grouped", plan->groups > 1}, {"strided", strided},
                      {"dilated", dilated},          {"1d", plan->rank == 1},
                      {"3d", plan->rank == 3},       {"wide", plan->out_channels > 16}};
    for (size_t i = 0; i < COUNT_OF(CONDITIONS); i++)
        if (text_equal(CONDITIONS[i].name, name))
            return CONDITIONS[i].holds;
    fprintf(stderr, "unknown argument %s\n", name);
    exit(2);
}

static bool meets(const Job *job, const char *condition) {
    if (strncmp(condition, "request=", 8) == 0)
        return strtol(condition + 8, NULL, 10) == job->number;
    if (text_equal(condition, "network"))
        return job->graph.node_count > 1;
    for (size_t i = 0; i < job->survey.site_count; i++)
        if (has_property(&job->survey.sites[i].problem, condition))
            return true;
    return false;
}

static bool is_fault(const char *word) {
    return cause_find(word) || fault_find(word);
}

static const char *striking_fault(const Job *job, char **words) {
    while (*words) {
        const char *fault = *words++;
        bool strikes = true;
        for (; *words && !is_fault(*words); words++)
            strikes &= meets(job, *words);
        if (strikes)
            return fault;
    }
    return "";
}

static bool read_job(Scope *scope, const json_t *request, Job *job) {
    const json_t *inputs = json_object_get(request, "inputs");
    const Graph *graph = &job->graph;
    bool ok =
        onnx_read_model(scope, json_string_value(json_object_get(request, "model")), &job->graph);
    for (size_t i = 0; ok && i < graph->input_count; i++) {
        NamedTensor read;
        ok = tensor_file_read(scope, json_string_value(json_array_get(inputs, i)), &read) &&
             bindings_add(scope, &job->inputs, graph->inputs[i], &read.tensor);
    }
    for (size_t i = 0; ok && i < graph->output_count; i++)
        ok = bindings_add(scope, &job->outputs, graph->outputs[i], &(Tensor){0});
    job->first_output = json_string_value(json_array_get(json_object_get(request, "outputs"), 0));
    return ok && graph_survey(scope, graph, &job->inputs, &job->survey);
}

static bool write_outputs(Scope *scope, const json_t *request, const Job *job) {
    const json_t *paths = json_object_get(request, "outputs");
    bool ok = true;
    for (size_t i = 0; ok && i < job->outputs.count; i++)
        ok = tensor_file_write(scope, json_string_value(json_array_get(paths, i)), "",
                               &job->outputs.items[i].tensor);
    return ok;
}

static bool do_job(Scope *scope, const json_t *request, char **words, Job *job) {
    if (!read_job(scope, request, job))
        return false;
    const char *name = striking_fault(job, words);
    const Fault *fault = fault_find(name);
    return evaluate_job(scope, job, fault ? NULL : cause_find(name)) &&
           (!fault || fault->strike(scope, job)) && write_outputs(scope, request, job);
}

typedef struct {
    Kernel kernel;
    const char *loaded; // the model's path, in the kernel's memory
} KernelRuntime;

static bool choose_kernel(const char *word, Kernel *kernel) {
    static const char WINOGRAD[] = "winograd";
    kernel->bug = word ? bug_find(word) : BUG_NONE;
    if (word && !kernel->bug && strncmp(word, WINOGRAD, strlen(WINOGRAD)) == 0)
        kernel->tile = (int)strtol(word + strlen(WINOGRAD), NULL, 10);
    return !word || kernel->bug || kernel->tile == 2 || kernel->tile == 4 || kernel->tile == 6;
}

static bool do_kernel_job(Scope *scope, const json_t *request, KernelRuntime *runtime, Job *job) {
    const char *model = json_string_value(json_object_get(request, "model"));
    if (!runtime->loaded || !text_equal(model, runtime->loaded)) {
        kernel_unload(&runtime->kernel);
        runtime->loaded = text_copy(&runtime->kernel.memory, model);
    }
    return read_job(scope, request, job) &&
           kernel_run(scope, &runtime->kernel, &job->graph, &job->inputs, &job->outputs) &&
           write_outputs(scope, request, job);
}

int main(int argc, char **argv) {
    Context context = context_default();
    KernelRuntime runtime = {.kernel.memory = scope_open(&context)};
    bool is_kernel = argc > 1 && text_equal(argv[1], "kernel");
    if (is_kernel ? !choose_kernel(argv[2], &runtime.kernel) : argc > 1 && !is_fault(argv[1])) {
        fprintf(stderr, "Traceback:\nno fault is called %s\n", argv[1 + is_kernel]);
        return 2;
    }
    char *line = NULL;
    size_t capacity = 0;
    for (int number = 1; getline(&line, &capacity, stdin) > 0; number++) {
        Scope scope = scope_open(&context);
        json_t *request = json_loads(line, 0, NULL);
        Job job = {.number = number};
        bool ok = is_kernel ? do_kernel_job(&scope, request, &runtime, &job)
                            : do_job(&scope, request, argv + 1, &job);
        const char *failure = context.error.kind == ERROR_UNSUPPORTED ? "unsupported" : "error";
        json_t *answer =
            json_pack("{ss ss ss* ss*}", "status", ok ? "ok" : failure, "message",
                      ok ? "" : context.error.message, "runtime", is_kernel ? "kernel" : NULL,
                      "version", is_kernel ? "1.0" : NULL);
        json_dumpf(answer, stdout, 0);
        putchar('\n');
        fflush(stdout);
        json_decref(answer);
        json_decref(request);
        scope_close(&scope);
    }
    kernel_unload(&runtime.kernel);
    free(line);
    return 0;
}

#include "faults.h"

#include "graph/evaluate.h"
#include "mistakes/replay.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

// Variant 0 of pad-mode is a zero border, and that of precision-float16 equals TF32.
static int usual_variant(const Cause *cause) {
    if (cause == cause_find("pad-mode"))
        return BORDER_REFLECT;
    return cause == cause_find("precision-float16") ? NARROW_EVERYTHING : 0;
}

bool evaluate_job(Scope *scope, Job *job, const Cause *cause) {
    Mistake mistake = mistake_of(cause, usual_variant(cause));
    mistake.variants[0].place.kind = AT_EVERY_NODE;
    EvaluationOptions options = {.hooks = {mistake_hook(cause ? &mistake : NULL)}};
    bool ok = graph_evaluate_some(scope, &job->graph, &job->inputs, options, &job->outputs);
    for (size_t i = 0; ok && i < job->outputs.count; i++)
        ok = job->outputs.items[i].tensor.data ||
             fail(scope, ERROR_UNSUPPORTED, "an unknown operator");
    return ok;
}

static bool refuse(Scope *scope, Job *job) {
    (void)job;
    return fail(scope, ERROR_UNSUPPORTED, "not in this\nbuild");
}

static bool report_error(Scope *scope, Job *job) {
    return fail(scope, ERROR_INPUT, "cannot write %s", job->first_output);
}

static bool crash(Scope *scope, Job *job) {
    (void)scope, (void)job;
    fputs("last words\n", stderr);
    return raise(SIGKILL) == 0; // unlike SIGSEGV, leaves no core file
}

static bool hang(Scope *scope, Job *job) {
    (void)scope, (void)job;
    return pause() == 0;
}

static bool babble(Scope *scope, Job *job) {
    (void)scope, (void)job;
    return puts("tuning kernels") >= 0;
}

static bool flood_errors(Scope *scope, Job *job) {
    (void)scope, (void)job;
    return fprintf(stderr, "%1000000d\n", 0) > 0;
}

static bool answer_early(Scope *scope, Job *job) {
    (void)scope, (void)job;
    return puts("{\"status\": \"ok\"}") >= 0;
}

static bool write_nothing(Scope *scope, Job *job) {
    (void)scope;
    job->outputs.count = 0;
    return true;
}

static bool write_garbage(Scope *scope, Job *job) {
    FILE *file = fopen(job->first_output, "w");
    return file && fputs("no tensor", file) >= 0 && fclose(file) == 0 && write_nothing(scope, job);
}

// No convention gives this.
static bool spoil_last_value(Scope *scope, Job *job) {
    Tensor *y = &job->outputs.items[0].tensor;
    double *values = tensor_detach(scope, y);
    if (values)
        values[tensor_count(y) - 1] += 1000.5;
    return values != NULL;
}

// An activation that was fused by mistake.
static bool apply_relu(Scope *scope, Job *job) {
    Tensor *y = &job->outputs.items[0].tensor;
    double *values = tensor_detach(scope, y);
    for (size_t i = 0; values && i < tensor_count(y); i++)
        values[i] = values[i] < 0 ? 0 : values[i];
    return values != NULL;
}

// Linear, but not the same at every position.
static bool halve_first_value(Scope *scope, Job *job) {
    double *values = tensor_detach(scope, &job->outputs.items[0].tensor);
    if (values)
        values[0] /= 2;
    return values != NULL;
}

// Causes that are fitted to a stored output have no values of their own.
static bool change_channels(Scope *scope, Job *job, double scale_step) {
    Tensor *y = &job->outputs.items[0].tensor;
    size_t plane = (size_t)shape_product(&y->shape, 2, y->shape.rank);
    double *values = tensor_detach(scope, y);
    for (size_t i = 0; values && i < tensor_count(y); i++) {
        double channel = (double)(i / plane % (size_t)y->shape.dim[1]);
        values[i] = values[i] * (1 + scale_step * (channel + 1)) + channel + 0.5;
    }
    return values != NULL;
}

static bool offset_channels(Scope *scope, Job *job) {
    return change_channels(scope, job, 0);
}

static bool rescale_channels(Scope *scope, Job *job) {
    return change_channels(scope, job, 0.25);
}

// A Conv and the Add after it are fused wrongly, if need be with the Conv computed twice.
static bool fuse(Scope *scope, Job *job, bool even_if_asked_for) {
    Graph *graph = &job->graph;
    for (Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        if (node_is(node, "Add") && graph_made_by(graph, node->inputs[0], "Conv") != ABSENT &&
            (even_if_asked_for || !bindings_find(&job->outputs, node->inputs[0])))
            node->op = "Sub";
    return evaluate_job(scope, job, NULL);
}

static bool fuse_wrongly(Scope *scope, Job *job) {
    return fuse(scope, job, false);
}

static bool always_fuse_wrongly(Scope *scope, Job *job) {
    return fuse(scope, job, true);
}

static bool confuse_activations(Scope *scope, Job *job) {
    for (size_t i = 0; i < job->graph.node_count; i++)
        if (node_is(&job->graph.nodes[i], "Tanh"))
            job->graph.nodes[i].op = "Erf";
    return evaluate_job(scope, job, NULL);
}

static const Fault FAULTS[] = {
    {"bias-extra", offset_channels},
    {"channels-rescaled", rescale_channels},
    {"refuse", refuse},
    {"error", report_error},
    {"crash", crash},
    {"hang", hang},
    {"babble", babble},
    {"flood-errors", flood_errors},
    {"answer-twice", answer_early},
    {"write-nothing", write_nothing},
    {"write-garbage", write_garbage},
    {"spoil-last-value", spoil_last_value},
    {"fuse-wrongly", fuse_wrongly},
    {"always-fuse-wrongly", always_fuse_wrongly},
    {"erf-for-tanh", confuse_activations},
    {"relu", apply_relu},
    {"halve-first-value", halve_first_value},
};

const Fault *fault_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(FAULTS); i++)
        if (text_equal(FAULTS[i].name, name))
            return &FAULTS[i];
    return NULL;
}

// Holds a model against a copy of it with other constants: as a second model, and as a dump.
#include "harness.h"

#include "base/random.h"
#include "commands/diff/diff.h"
#include "diagnose/trace/model_trace.h"
#include "graph/evaluate.h"

// One constant in three gets another value, or other values throughout.
static bool change_constants(Scope *scope, Random *random, Graph *graph) {
    graph->values = scope_copy(scope, graph->values, graph->value_count, sizeof(Value));
    for (size_t i = 0; graph->values && i < graph->value_count; i++) {
        Tensor *tensor = &graph->values[i].declared;
        if (!tensor->data || !dtype_is_float(tensor->type) || random_between(random, 0, 2))
            continue;
        size_t step = random_between(random, 0, 1) ? 1 : tensor_count(tensor);
        double *values = tensor_detach(scope, tensor);
        if (!values)
            return false;
        for (size_t j = 0; j < tensor_count(tensor); j += step)
            values[j] = dtype_round(tensor->type, random_normal(random));
    }
    return graph->values != NULL;
}

// Two thirds of the values, last first, and some of them flat.
static bool dump(Scope *scope, Random *random, const Trace *values, Trace *trace) {
    for (size_t i = values->count; i-- > 0;) {
        Tensor tensor;
        if (!random_between(random, 0, 2))
            continue;
        if (!trace_load(scope, values, i, &tensor))
            return false;
        TraceItem *item = tensor.data ? APPEND(scope, trace->items, trace->count) : NULL;
        if (item && !random_between(random, 0, 3))
            tensor.shape = SHAPE(shape_count(&tensor.shape));
        if (item)
            *item = (TraceItem){"", tensor, .value = ABSENT};
    }
    return true;
}

static void hold_against_changed(Scope *scope, Case *test_case) {
    Graph changed = *test_case->graph;
    Random random = {changed.node_count + changed.value_count};
    JudgeOptions options = fuzz_options();
    CaseResult result;
    Survey survey;
    Trace trace = {.origin = "dump"};
    const Trace *values = NULL;
    if (!change_constants(scope, &random, &changed))
        return;
    (void)diff_models(scope, test_case, &changed, 1, &options, &result);
    if (!graph_random_inputs(scope, &changed, 1, &test_case->inputs) ||
        !graph_survey(scope, &changed, &test_case->inputs, &survey) ||
        !survey_require_valid(scope, &changed, &survey) ||
        !survey_require_affordable(scope, &changed, &survey) ||
        !(values = trace_of_model(scope, &changed, &survey, &test_case->inputs)) ||
        !dump(scope, &random, values, &trace))
        return;
    Case traced = *test_case;
    traced.trace = &trace;
    judge(scope, &traced);
}

static void check_model(Scope *scope, const char *path) {
    each_case(scope, path, &(DataOptions){0}, hold_against_changed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_file("input.onnx", data, size, check_model);
}

#include "harness.h"

#include "graph/evaluate.h"

// Stores the model's own outputs with one value changed, so that the search for a cause runs too.
static bool store_outputs(Scope *scope, Case *subject) {
    const Graph *graph = subject->graph;
    Bindings outputs = {0};
    for (size_t i = 0; i < graph->output_count; i++)
        if (!bindings_add(scope, &outputs, graph->outputs[i], &(Tensor){0}))
            return false;
    if (!outputs.count || !graph_random_inputs(scope, graph, 1, &subject->inputs) ||
        !graph_evaluate(scope, graph, &subject->inputs, &outputs))
        return false;
    Tensor *first = &outputs.items[0].tensor;
    double *values = first->data && tensor_count(first) ? tensor_detach(scope, first) : NULL;
    if (values)
        values[0] += 1;
    subject->stored = outputs;
    return true;
}

static void judge_with_and_without_data(Scope *scope, Case *subject) {
    judge(scope, subject);
    if (store_outputs(scope, subject))
        judge(scope, subject);
}

static void check_model(Scope *scope, const char *path) {
    each_case(scope, path, &(DataOptions){0}, judge_with_and_without_data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_file("input.onnx", data, size, check_model);
}

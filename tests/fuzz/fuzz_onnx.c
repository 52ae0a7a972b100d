#include "harness.h"

#include "graph/evaluate.h"

// Stores the model's own outputs with one value changed, so that the search for a cause runs too.
static bool store_outputs(Scope *scope, Case *test_case) {
    const Graph *graph = test_case->graph;
    Bindings outputs = {0};
    for (size_t i = 0; i < graph->output_count; i++)
        if (!bindings_add(scope, &outputs, graph->outputs[i], &(Tensor){0}))
            return false;
    if (!outputs.count || !graph_random_inputs(scope, graph, 1, &test_case->inputs) ||
        !graph_evaluate(scope, graph, &test_case->inputs, &outputs))
        return false;
    Tensor *first = &outputs.items[0].tensor;
    double *values = first->data && tensor_count(first) ? tensor_detach(scope, first) : NULL;
    if (values)
        values[0] += 1;
    test_case->stored = outputs;
    return true;
}

static void judge_with_and_without_data(Scope *scope, Case *test_case) {
    judge(scope, test_case);
    if (store_outputs(scope, test_case))
        judge(scope, test_case);
}

static void check_model(Scope *scope, const char *path) {
    each_case(scope, path, &(DataOptions){0}, judge_with_and_without_data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_file("input.onnx", data, size, check_model);
}

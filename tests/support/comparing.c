#include "support/comparing.h"

#include "graph/evaluate.h"

static void count_samples(void *count, const char *activity, size_t done, size_t total) {
    (void)total;
    *(int *)count += done == 0 && text_equal(activity, "measuring rounding noise");
}

Compared network_compare(Network *network, int value, Tensor stored, Precision precision,
                         bool thoroughly) {
    Scope *scope = network->scope;
    JudgeOptions options = judge_defaults();
    Survey survey;
    Setup setup = {network->graph, &survey, &options, network->test_case.inputs,
                   .stored = {1, &(Binding){value, stored}}};
    Outputs outputs;
    Compared compared = {0};
    scope->context->progress = (Progress){count_samples, &compared.whole_samples};
    assert_ok(scope, graph_survey(scope, setup.graph, &setup.given, &survey) &&
                         setup_prepare(scope, &setup) &&
                         outputs_compute(scope, &setup, NULL, NULL, &outputs) &&
                         (thoroughly ? outputs_compare_thoroughly
                                     : outputs_compare)(scope, &outputs, precision));
    scope->context->progress = (Progress){0};
    require(outputs.items[0].state == OUTPUT_COMPARED);
    compared.comparison = outputs.items[0].comparison;
    compared.history = outputs.items[0].history;
    return compared;
}

bool network_accepts(Network *network, int value, Tensor stored) {
    return !network_compare(network, value, stored, PRECISION_DECLARED, false)
                .comparison.mismatched;
}

Tensor network_reference(Network *network, int value) {
    Binding wanted = {.value = value};
    assert_ok(network->scope, graph_evaluate(network->scope, network->graph,
                                             &network->test_case.inputs, &(Bindings){1, &wanted}) &&
                                  tensor_detach(network->scope, &wanted.tensor));
    return wanted.tensor;
}

double network_allowance(Network *network, int value, size_t element, Precision precision) {
    Tensor reference = network_reference(network, value);
    return network_compare(network, value, reference, precision, true).comparison.allowed[element];
}

Tensor filled_tensor(Scope *scope, DType type, Shape shape, double value) {
    Tensor tensor = tensor_declare(type, shape);
    double *values = tensor_alloc(scope, &tensor);
    require(values);
    for (size_t i = 0; i < tensor_count(&tensor); i++)
        values[i] = dtype_round(type, value);
    return tensor;
}

void check_near(double actual, double expected, const char *file, int line) {
    if (!(fabs(actual - expected) <= fabs(expected) / 100))
        test_failed(file, line, snippet_format("%.6g is not near %.6g", actual, expected).text);
}

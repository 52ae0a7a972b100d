#include "support/network.h"

#include "graph/evaluate.h"

#include <math.h>

Network network_start(Scope *scope) {
    Graph *graph = scope_alloc(scope, 1, sizeof *graph);
    assert_ok(scope, graph);
    graph->file = "model.onnx";
    return (Network){scope, graph, {.path = "model", .name = "", .graph = graph}, {7}, ABSENT};
}

static int add_value(Network *network, const char *name) {
    int value = graph_add_value(network->scope, network->graph, name);
    assert_ok(network->scope, value != ABSENT);
    return value;
}

static void append_int(Scope *scope, int **items, size_t *count, int value) {
    int *added = APPEND(scope, *items, *count);
    assert_ok(scope, added);
    *added = value;
}

static Tensor kept(Scope *scope, Tensor tensor) {
    assert_ok(scope, !tensor.data || tensor_detach(scope, &tensor));
    return tensor;
}

int network_input(Network *network, const char *name, Tensor tensor) {
    int value = add_value(network, name);
    tensor = kept(network->scope, tensor);
    network->graph->values[value].declared = tensor_declare(tensor.type, tensor.shape);
    append_int(network->scope, &network->graph->inputs, &network->graph->input_count, value);
    assert_ok(network->scope,
              !tensor.data ||
                  bindings_add(network->scope, &network->test_case.inputs, value, &tensor));
    return value;
}

int network_constant(Network *network, const char *name, Tensor tensor) {
    int value = add_value(network, name);
    network->graph->values[value].declared = kept(network->scope, tensor);
    network->graph->values[value].initializer = true;
    return value;
}

int network_weights(Network *network, const char *name, DType type, Shape shape) {
    Tensor tensor = random_tensor(network->scope, &network->random, type, shape);
    double scale = sqrt(2 / (double)shape_product(&shape, 1, shape.rank));
    for (size_t i = 0; i < tensor_count(&tensor); i++)
        values_of(tensor)[i] = dtype_round(type, values_of(tensor)[i] * scale);
    return network_constant(network, name, tensor);
}

int network_node(Network *network, const char *name, const char *op, const int *inputs,
                 const Attribute *attributes) {
    enum { OPSET = 18 };
    Scope *scope = network->scope;
    int output = add_value(network, name);
    Node node = {name, op, "", OPSET, network->branch, .output_count = 1};
    while (inputs[node.input_count] != END_OF_INPUTS)
        node.input_count++;
    while (attributes && attributes[node.attribute_count].name)
        node.attribute_count++;
    Attribute *copies = scope_copy(scope, attributes, node.attribute_count, sizeof *copies);
    for (size_t i = 0; copies && i < node.attribute_count; i++) {
        Attribute *copy = &copies[i];
        if (copy->ints)
            assert_ok(scope,
                      copy->ints = scope_copy(scope, copy->ints, copy->count, sizeof(int64_t)));
        if (copy->floats)
            assert_ok(scope,
                      copy->floats = scope_copy(scope, copy->floats, copy->count, sizeof(double)));
        if (copy->strings)
            assert_ok(scope, copy->strings = scope_copy(scope, copy->strings, 1, sizeof(char *)));
    }
    node.attributes = copies;
    node.inputs = scope_copy(scope, inputs, node.input_count, sizeof *inputs);
    node.outputs = scope_copy(scope, &output, 1, sizeof output);
    assert_ok(scope, copies && node.inputs && node.outputs &&
                         graph_add_node(scope, network->graph, &node));
    return output;
}

void network_output(Network *network, int value) {
    append_int(network->scope, &network->graph->outputs, &network->graph->output_count, value);
}

Tensor network_compute(Network *network, int value) {
    Binding wanted = {.value = value};
    assert_ok(network->scope, graph_evaluate(network->scope, network->graph,
                                             &network->test_case.inputs, &(Bindings){1, &wanted}));
    Tensor tensor = kept(network->scope, wanted.tensor);
    for (size_t i = 0; i < tensor_count(&tensor); i++)
        values_of(tensor)[i] = dtype_round(tensor.type, values_of(tensor)[i]);
    return tensor;
}

void network_store(Network *network, int value, Tensor tensor) {
    Bindings *stored = &network->test_case.stored;
    tensor = kept(network->scope, tensor);
    for (size_t i = 0; i < stored->count; i++)
        if (stored->items[i].value == value) {
            stored->items[i].tensor = tensor;
            return;
        }
    assert_ok(network->scope, bindings_add(network->scope, stored, value, &tensor));
}

CaseResult network_judge(Network *network, const JudgeOptions *options) {
    JudgeOptions defaults = judge_defaults();
    CaseResult result;
    if (!judge_case(network->scope, &network->test_case, options ? options : &defaults, &result))
        result_from_error(network->scope, &result);
    return result;
}

void check_verdict(const CaseResult *result, Verdict expected, const char *file, int line) {
    if (result->verdict == expected)
        return;
    print_error("the verdict is %s, not %s\n", verdict_name(result->verdict),
                verdict_name(expected));
    test_failed(file, line, result->message);
}

const Finding *find_finding(const CaseResult *result, const char *id) {
    for (size_t i = 0; i < result->finding_count; i++)
        if (text_equal(result->findings[i].id, id))
            return &result->findings[i];
    return NULL;
}

#include "support/application.h"

#include "graph/evaluate.h"
#include "graph/operator.h"

enum { CURRENT_OPSET = 24, MOST_OUTPUTS = 8 };

// Input i is value i, and output i is value MOST_INPUTS + i.
static Node describe(Scope *scope, const Application *application) {
    int *values = scope_alloc(scope, MOST_INPUTS + MOST_OUTPUTS, sizeof *values);
    require(values);
    Node node = {.name = "node",
                 .op = application->op,
                 .domain = application->domain ? application->domain : "",
                 .opset = application->opset ? application->opset : CURRENT_OPSET,
                 .branch = ABSENT,
                 .output_count = application->outputs ? application->outputs : 1,
                 .inputs = values,
                 .outputs = values + MOST_INPUTS,
                 .attributes = application->attributes};
    for (int i = 0; i < MOST_INPUTS + MOST_OUTPUTS; i++) {
        values[i] = i >= MOST_INPUTS || application->in[i].type ? i : ABSENT;
        if (i < MOST_INPUTS && values[i] != ABSENT) {
            node.input_count = (size_t)i + 1;
        }
    }
    while (node.attribute_count < MOST_ATTRIBUTES && node.attributes[node.attribute_count].name) {
        node.attribute_count++;
    }
    return node;
}

const Tensor *application_run(Scope *scope, const Application *application) {
    Node node = describe(scope, application);
    Graph graph = {.file = "test"};
    Bindings inputs = {0};
    Bindings wanted = {0};
    for (int i = 0; i < MOST_INPUTS + (int)node.output_count; i++) {
        require(graph_add_value(scope, &graph, "value") == i);
        if (i >= MOST_INPUTS) {
            require(bindings_add(scope, &wanted, i, &(Tensor){0}));
        } else if (application->in[i].type) {
            int *input = APPEND(scope, graph.inputs, graph.input_count);
            require(input && bindings_add(scope, &inputs, i, &application->in[i]));
            *input = i;
        }
    }
    Tensor *outputs = scope_alloc(scope, node.output_count, sizeof *outputs);
    require(outputs && graph_add_node(scope, &graph, &node));
    if (!graph_evaluate(scope, &graph, &inputs, &wanted)) {
        return NULL;
    }
    for (size_t i = 0; i < node.output_count; i++) {
        outputs[i] = wanted.items[i].tensor;
    }
    return outputs;
}

const Tensor *application_outputs(Scope *scope, const Application *application, const char *file,
                                  int line) {
    const Tensor *outputs = application_run(scope, application);
    if (!outputs) {
        test_failed(file, line, scope_error(scope)->message);
    }
    return outputs;
}

static OpCall infer(Scope *scope, const Application *application) {
    Node described = describe(scope, application);
    const Node *node = scope_copy(scope, &described, 1, sizeof described);
    const Tensor **in = scope_alloc(scope, MOST_INPUTS, sizeof(const Tensor *));
    require(node && in);
    for (size_t i = 0; i < node->input_count; i++) {
        in[i] = application->in[i].type ? &application->in[i] : NULL;
    }
    OpCall call;
    require(operator_find(node) &&
            operator_start_call(scope, operator_find(node), node, in, &call));
    assert_ok(scope, call.op->infer(&call));
    return call;
}

const char *application_shape(Scope *scope, const Application *application) {
    const Shape *shape = &infer(scope, application).out->shape;
    return shape->rank == UNKNOWN ? "any" : text_copy(scope, shape_text(shape).text);
}

Tensor application_vary(Scope *scope, const Application *application, bool other_reading,
                        double slip) {
    OpCall call = infer(scope, application);
    const double *x[MOST_INPUTS];
    for (size_t i = 0; i < MOST_INPUTS; i++) {
        x[i] = application->in[i].data;
    }
    double *y[MOST_OUTPUTS] = {tensor_alloc(scope, call.out)};
    call.x = x;
    call.y = y;
    call.other_readings = other_reading ? ~0U : 0;
    call.slip = slip;
    assert_ok(scope, y[0] && call.op->compute(&call));
    require(call.disputes || !other_reading);
    return *call.out;
}

Tensor counting_tensor(Scope *scope, Shape shape) {
    Tensor tensor = tensor_declare(DTYPE_FLOAT32, shape);
    double *values = tensor_alloc(scope, &tensor);
    require(values);
    for (size_t i = 0; i < tensor_count(&tensor); i++) {
        values[i] = (double)i;
    }
    return tensor;
}

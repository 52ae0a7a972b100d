#include "suite/builder.h"

#include "suite/values.h"

#include <ctype.h>

static bool is_taken(const Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->value_count; i++)
        if (text_equal(graph->values[i].name, name))
            return true;
    return false;
}

static int add_value(Builder *builder, const char *stem) {
    Snippet name = snippet_format("%s", stem);
    for (char *at = name.text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    Snippet numbered = name;
    for (int number = 2; is_taken(builder->graph, numbered.text); number++)
        numbered = snippet_format("%s%d", name.text, number);
    const char *kept = builder->failed ? NULL : text_copy(builder->scope, numbered.text);
    int value = kept ? graph_add_value(builder->scope, builder->graph, kept) : ABSENT;
    builder->failed |= value == ABSENT;
    return value;
}

int build_input(Builder *builder, const char *name, Tensor tensor) {
    Graph *graph = builder->graph;
    builder->failed |= !tensor.data;
    int value = add_value(builder, name);
    int *input = builder->failed ? NULL : APPEND(builder->scope, graph->inputs, graph->input_count);
    builder->failed |= !input || !bindings_add(builder->scope, &builder->inputs, value, &tensor);
    if (builder->failed)
        return ABSENT;
    graph->values[value].declared = tensor_declare(tensor.type, tensor.shape);
    return *input = value;
}

int build_constant(Builder *builder, const char *name, Tensor tensor) {
    builder->failed |= !tensor.data;
    int value = add_value(builder, name);
    if (value != ABSENT) {
        builder->graph->values[value].declared = tensor;
        builder->graph->values[value].initializer = true;
    }
    return value;
}

int build_weights(Builder *builder, const char *name, Tensor tensor) {
    return builder->recipe->weights_as_inputs ? build_input(builder, name, tensor)
                                              : build_constant(builder, name, tensor);
}

int build_scalar(Builder *builder, const char *name, DType type, double value) {
    const double *kept = scope_copy(builder->scope, &value, 1, sizeof value);
    return build_constant(builder, name, tensor_wrap(type, (Shape){0}, kept));
}

Tensor build_values(Builder *builder, Shape shape, int64_t most, double unit) {
    return draw_multiples(builder->scope, &builder->random,
                          tensor_declare(builder->recipe->type, shape), most, unit);
}

static Attributes list_of_one(Builder *builder, Attribute attribute) {
    const Attribute *kept = attribute.ints || attribute.floats
                                ? scope_copy(builder->scope, &attribute, 1, sizeof attribute)
                                : NULL;
    builder->failed |= !kept;
    return (Attributes){kept != NULL, kept};
}

Attributes build_float(Builder *builder, const char *name, double value) {
    const double *kept = scope_copy(builder->scope, &value, 1, sizeof value);
    return list_of_one(builder, (Attribute){name, ATTRIBUTE_FLOAT, 1, .floats = kept});
}

Attributes build_int(Builder *builder, const char *name, int64_t value) {
    const int64_t *kept = scope_copy(builder->scope, &value, 1, sizeof value);
    return list_of_one(builder, (Attribute){name, ATTRIBUTE_INT, 1, .ints = kept});
}

int build_node(Builder *builder, const char *op, Attributes attributes, const int *inputs,
               size_t count) {
    int value = add_value(builder, op);
    if (value == ABSENT)
        return ABSENT;
    while (inputs[count - 1] == ABSENT)
        count--;
    Node node = {.name = builder->graph->values[value].name,
                 .op = op,
                 .domain = "",
                 .opset = builder->opset,
                 .branch = ABSENT,
                 .origin = ABSENT,
                 .input_count = count,
                 .output_count = 1,
                 .attribute_count = attributes.count,
                 .inputs = scope_copy(builder->scope, inputs, count, sizeof *inputs),
                 .outputs = scope_copy(builder->scope, &value, 1, sizeof value),
                 .attributes = attributes.items};
    builder->failed |=
        !node.inputs || !node.outputs || !graph_add_node(builder->scope, builder->graph, &node);
    return builder->failed ? ABSENT : value;
}

void build_output(Builder *builder, int value, DType type) {
    Graph *graph = builder->graph;
    int *output =
        builder->failed ? NULL : APPEND(builder->scope, graph->outputs, graph->output_count);
    builder->failed |= !output;
    if (!output)
        return;
    *output = value;
    // On a corner ONNX's own shape inference may differ, and runtimes would refuse the model.
    Shape shape = builder->y_shape;
    graph->values[value].declared =
        tensor_declare(type, recipe_corners(builder->recipe) ? shape_unknown(shape.rank) : shape);
}

#include "graph/case.h"

// The first opset in which the convs take every float type.
enum { CONV_OPSET = 22, CONV_OPSET_WITHOUT_BFLOAT16 = 13, DEFORM_OPSET_WITHOUT_BFLOAT16 = 19 };

static bool add_input(Scope *scope, Graph *graph, const char *name, const Tensor *tensor,
                      Bindings *inputs) {
    int value = graph_add_value(scope, graph, name);
    int *input = value == ABSENT ? NULL : APPEND(scope, graph->inputs, graph->input_count);
    if (!input)
        return false;
    *input = value;
    graph->values[value].declared = tensor_declare(tensor->type, tensor->shape);
    return bindings_add(scope, inputs, value, tensor);
}

// Completes the node, which has its operator, opset, attributes and number of inputs.
static bool case_of_operands(Scope *scope, Node node, const char *const *names,
                             const Tensor *const *operands, const Tensor *y, Case *out) {
    Graph *graph = scope_alloc(scope, 1, sizeof *graph);
    int *inputs = scope_alloc(scope, node.input_count, sizeof *inputs);
    *out = (Case){.path = "", .name = "", .graph = graph};
    if (!graph || !inputs)
        return false;
    DType type = operands[0]->type;
    while (!operands[node.input_count - 1])
        node.input_count--;
    for (size_t i = 0; i < node.input_count; i++) {
        inputs[i] = operands[i] ? (int)graph->value_count : ABSENT;
        if (operands[i] && !add_input(scope, graph, names[i], operands[i], &out->inputs))
            return false;
    }
    int value = graph_add_value(scope, graph, "y");
    int *output = value == ABSENT ? NULL : APPEND(scope, graph->outputs, graph->output_count);
    if (!output)
        return false;
    *output = value;
    graph->file = "";
    graph->values[value].declared.type = type;
    node.name = "y";
    node.domain = "";
    node.opset = type == DTYPE_BFLOAT16 ? CONV_OPSET : node.opset;
    node.branch = ABSENT;
    node.inputs = inputs;
    node.outputs = graph->outputs;
    node.output_count = 1;
    return graph_add_node(scope, graph, &node) &&
           (!y || bindings_add(scope, &out->stored, value, y));
}

bool case_of_node(Scope *scope, const char *op, const Attribute *attributes, size_t attribute_count,
                  const Tensor *x, const Tensor *w, const Tensor *b, const Tensor *y, Case *out) {
    static const char *const NAMES[] = {"x", "w", "b"};
    Node node = {.op = op,
                 .opset = CONV_OPSET_WITHOUT_BFLOAT16,
                 .input_count = COUNT_OF(NAMES),
                 .attribute_count = attribute_count,
                 .attributes = attributes};
    return case_of_operands(scope, node, NAMES, (const Tensor *[]){x, w, b}, y, out);
}

bool case_of_deform_conv(Scope *scope, const Attribute *attributes, size_t attribute_count,
                         const Tensor *const operands[5], const Tensor *y, Case *out) {
    static const char *const NAMES[] = {"x", "w", "offset", "b", "mask"};
    Node node = {.op = "DeformConv",
                 .opset = DEFORM_OPSET_WITHOUT_BFLOAT16,
                 .input_count = COUNT_OF(NAMES),
                 .attribute_count = attribute_count,
                 .attributes = attributes};
    return case_of_operands(scope, node, NAMES, operands, y, out);
}

// What spec_attributes hands out, in one allocation.
typedef struct {
    Attribute attributes[2 + MOST_SPEC_LISTS];
    const char *auto_pad;
    int64_t group;
    SpecLists lists;
} SpelledSpec;

bool spec_attributes(Scope *scope, const ConvSpec *spec, Attribute **attributes, size_t *count) {
    SpelledSpec *spelled = scope_alloc_raw(scope, 1, sizeof *spelled);
    if (!spelled)
        return false;
    *spelled = (SpelledSpec){
        .auto_pad = auto_pad_name(spec->auto_pad), spec->group, conv_spec_lists(spec)};
    Attribute *next = *attributes = spelled->attributes;
    if (spec->auto_pad != AUTO_PAD_NOTSET)
        *next++ = (Attribute){"auto_pad", ATTRIBUTE_STRING, 1, .strings = &spelled->auto_pad};
    if (spec->group != 1)
        *next++ = (Attribute){"group", ATTRIBUTE_INT, 1, .ints = &spelled->group};
    for (size_t i = 0; i < spelled->lists.count; i++) {
        const SpecList *list = &spelled->lists.items[i];
        *next++ = (Attribute){list->name, ATTRIBUTE_INTS, list->count, .ints = list->values};
    }
    *count = (size_t)(next - *attributes);
    return true;
}

bool case_embed_weights(Scope *scope, Case *test_case) {
    Graph *graph = scope_copy(scope, test_case->graph, 1, sizeof *graph);
    if (!graph)
        return false;
    graph->values = scope_copy(scope, graph->values, graph->value_count, sizeof *graph->values);
    for (size_t i = 1; graph->values && i < test_case->inputs.count; i++) {
        const Binding *weights = &test_case->inputs.items[i];
        graph->values[weights->value].declared = weights->tensor;
        graph->values[weights->value].initializer = true;
    }
    graph->input_count = test_case->inputs.count = 1;
    test_case->graph = graph;
    return graph->values != NULL;
}

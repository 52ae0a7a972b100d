#include "graph/graph.h"

int graph_add_value(Scope *scope, Graph *graph, const char *name) {
    Value value = {name, tensor_declare(DTYPE_UNKNOWN, shape_unknown(UNKNOWN)), .producer = ABSENT};
    if (!PUSH(scope, graph->values, graph->value_count, value))
        return ABSENT;
    return (int)graph->value_count - 1;
}

bool graph_add_node(Scope *scope, Graph *graph, const Node *node) {
    if (graph->node_count >= MAX_NODES)
        return fail(scope, ERROR_LIMIT, "the model is past the limit of %d nodes", MAX_NODES);
    if (!PUSH(scope, graph->nodes, graph->node_count, *node))
        return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != ABSENT)
            graph->values[node->outputs[i]].producer = (int)graph->node_count - 1;
    return true;
}

int node_input(const Node *node, size_t position) {
    return position < node->input_count ? node->inputs[position] : ABSENT;
}

const Attribute *node_attribute(const Node *node, const char *name) {
    for (size_t i = 0; i < node->attribute_count; i++)
        if (text_equal(node->attributes[i].name, name))
            return &node->attributes[i];
    return NULL;
}

const char *attribute_type_text(AttributeType type) {
    switch (type) {
    case ATTRIBUTE_FLOAT: return "a float";
    case ATTRIBUTE_INT: return "an integer";
    case ATTRIBUTE_STRING: return "a string";
    case ATTRIBUTE_TENSOR: return "a tensor";
    case ATTRIBUTE_FLOATS: return "a list of floats";
    case ATTRIBUTE_INTS: return "a list of integers";
    case ATTRIBUTE_STRINGS: return "a list of strings";
    default: return "of another type";
    }
}

bool node_is(const Node *node, const char *op) {
    return !*node->domain && text_equal(node->op, op);
}

bool node_is_any(const Node *node, const char *const *ops) {
    while (*ops && !text_equal(*ops, node->op))
        ops++;
    return *ops != NULL;
}

int graph_made_by(const Graph *graph, int value, const char *op) {
    int producer = graph->values[value].producer;
    return producer != ABSENT && node_is(&graph->nodes[producer], op) ? producer : ABSENT;
}

const Tensor *bindings_find(const Bindings *bindings, int value) {
    for (size_t i = 0; i < bindings->count; i++)
        if (bindings->items[i].value == value)
            return &bindings->items[i].tensor;
    return NULL;
}

const char *graph_missing_input(const Graph *graph, const Bindings *inputs) {
    for (size_t i = 0; i < graph->input_count; i++) {
        const Tensor *input = bindings_find(inputs, graph->inputs[i]);
        if (!input || (!input->data && dtype_size(input->type)))
            return graph->values[graph->inputs[i]].name;
    }
    return NULL;
}

bool bindings_add(Scope *scope, Bindings *bindings, int value, const Tensor *tensor) {
    Binding binding = {value, *tensor}; // the tensor may lie in the array that is about to move
    return PUSH(scope, bindings->items, bindings->count, binding);
}

bool bindings_add_outputs(Scope *scope, Bindings *bindings, const Graph *graph) {
    for (size_t i = 0; i < graph->output_count; i++)
        if (!bindings_find(bindings, graph->outputs[i]) &&
            !bindings_add(scope, bindings, graph->outputs[i], &(Tensor){0}))
            return false;
    return true;
}

int graph_node_called(const Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->node_count; i++)
        if (text_equal(graph->nodes[i].name, name))
            return (int)i;
    return ABSENT;
}

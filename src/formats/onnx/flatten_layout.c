// onnxruntime's channels-last operators, as the usual ones between two moves of the channels. So
// every conv that the rest of the program sees has one layout.
#include "formats/onnx/flattener.h"

#include "graph/ops/families.h"

#include <string.h>

typedef struct {
    const char *op, *usual, *usual_domain;
    unsigned moved; // a bit for each input that has its channels last
    bool optional;  // the attribute channels_last says whether it has
} Form;

static const Form FORMS[] = {
    {"QLinearConv", "QLinearConv", "", INPUT(0), .optional = true},
    {"QLinearAveragePool", "QLinearAveragePool", MICROSOFT, INPUT(0), .optional = true},
    {"QLinearGlobalAveragePool", "QLinearGlobalAveragePool", MICROSOFT, INPUT(0), .optional = true},
    {"NhwcMaxPool", "MaxPool", "", .moved = INPUT(0)},
    {"NhwcConv", "Conv", "", .moved = INPUT(0) | INPUT(1)},
    {"NhwcFusedConv", "FusedConv", MICROSOFT, .moved = INPUT(0) | INPUT(3)},
};

static const Form *form_of(const Node *node) {
    for (size_t i = 0; text_equal(node->domain, MICROSOFT) && i < COUNT_OF(FORMS); i++)
        if (text_equal(node->op, FORMS[i].op))
            return node->output_count == 1 && node->outputs[0] != ABSENT ? &FORMS[i] : NULL;
    return NULL;
}

static int add_moved_value(Flattener *flat, int original) {
    Snippet name = snippet_format("%.300s (channels first)", flat->graph->values[original].name);
    const char *kept = arena_string(flat->arena, name.text, strlen(name.text));
    int value = kept ? graph_add_value(flat->scope, flat->graph, kept) : ABSENT;
    if (value != ABSENT)
        flat->graph->values[value].inlined = true;
    return value;
}

static bool add_move(Flattener *flat, const Node *node, const char *op, const int *from,
                     const int *to) {
    Node move = {node->name,       op,
                 OWN_DOMAIN,       1,
                 node->branch,     .origin = ABSENT,
                 .input_count = 1, .output_count = 1,
                 .inputs = from,   .outputs = to};
    return graph_add_node(flat->scope, flat->graph, &move);
}

// Gives whether the node has its channels last.
static bool translate(const Form *form, Attribute *attributes, Node *node) {
    enum { OPSET_OF_THE_USUAL = 13 };
    const Attribute *flag = node_attribute(node, "channels_last");
    bool flagged = form->optional && flag && flag->type == ATTRIBUTE_INT;
    size_t count = 0;
    for (size_t i = 0; i < node->attribute_count; i++)
        if (!flagged || &node->attributes[i] != flag)
            attributes[count++] = node->attributes[i];
    node->op = form->usual;
    node->domain = form->usual_domain;
    node->opset = *node->domain ? node->opset : OPSET_OF_THE_USUAL;
    node->attributes = attributes;
    node->attribute_count = count;
    return !form->optional || (flagged && flag->ints[0]);
}

bool add_in_layout(Flattener *flat, const Node *node) {
    const Form *form = form_of(node);
    if (!form)
        return graph_add_node(flat->scope, flat->graph, node);
    Attribute *attributes = arena_alloc(flat->arena, node->attribute_count, sizeof *attributes);
    int *links = arena_alloc(flat->arena, node->input_count + 1, sizeof *links), *output = links;
    Node usual = *node;
    if (!attributes || !links)
        return false;
    if (!translate(form, attributes, &usual))
        return graph_add_node(flat->scope, flat->graph, &usual);
    for (size_t i = 0; i < node->input_count; i++) {
        bool moved = node->inputs[i] != ABSENT && in_mask(form->moved, i);
        links[1 + i] = moved ? add_moved_value(flat, node->inputs[i]) : node->inputs[i];
        if (moved && (links[1 + i] == ABSENT ||
                      !add_move(flat, node, "ChannelsFirst", &node->inputs[i], &links[1 + i])))
            return false;
    }
    usual.inputs = links + 1;
    usual.outputs = output;
    *output = add_moved_value(flat, node->outputs[0]);
    return *output != ABSENT && graph_add_node(flat->scope, flat->graph, &usual) &&
           add_move(flat, node, "ChannelsLast", output, node->outputs);
}

#include "mistakes/nodes/node.h"

#include "graph/ops/strided.h"

static const Attribute *typed(const Node *node, const char *name, AttributeType type) {
    const Attribute *attribute = node_attribute(node, name);
    return attribute && attribute->type == type && attribute->count ? attribute : NULL;
}

int64_t node_int(const Node *node, const char *name, int64_t fallback) {
    const Attribute *attribute = typed(node, name, ATTRIBUTE_INT);
    return attribute ? attribute->ints[0] : fallback;
}

double node_real(const Node *node, const char *name, double fallback) {
    const Attribute *attribute = typed(node, name, ATTRIBUTE_FLOAT);
    return attribute ? attribute->floats[0] : fallback;
}

const char *node_string(const Node *node, const char *name, const char *fallback) {
    const Attribute *attribute = typed(node, name, ATTRIBUTE_STRING);
    return attribute ? attribute->strings[0] : fallback;
}

bool computes_data(const Target *target) {
    const OpCall *call = target->call;
    int value = call->output_count ? call->node->outputs[0] : ABSENT;
    return value != ABSENT && target->at->schedule->values[value].from_data && op_input(call, 0) &&
           dtype_is_float(call->in[0]->type);
}

const Node *next_reader(const Evaluation *at, int value, const Node *after) {
    const Graph *graph = at->graph;
    const ValueRole *role = &at->schedule->values[value];
    size_t first =
        after ? (size_t)(after - graph->nodes) + 1 : (size_t)(graph->values[value].producer + 1);
    for (size_t node = first; node <= role->last_use && node < graph->node_count; node++)
        for (size_t i = 0; i < graph->nodes[node].input_count; i++)
            if (graph->nodes[node].inputs[i] == value)
                return &graph->nodes[node];
    return NULL;
}

// The evaluation holds a Constant node's value only from that node to its last reader.
static const Tensor *tensor_of(const Evaluation *at, int value) {
    int maker = graph_made_by(at->graph, value, "Constant");
    const Attribute *given =
        maker == ABSENT ? NULL : node_attribute(&at->graph->nodes[maker], "value");
    return given && given->type == ATTRIBUTE_TENSOR ? given->tensor : &at->slots[value].tensor;
}

bool constant_value(const Evaluation *at, int value, double *constant) {
    const Tensor *tensor = value == ABSENT ? NULL : tensor_of(at, value);
    if (!tensor || !tensor->data || tensor_count(tensor) != 1 ||
        at->schedule->values[value].from_data)
        return false;
    *constant = tensor_at(tensor, 0);
    return true;
}

int constant_operand(const Evaluation *at, const Node *node, double *constant) {
    for (size_t i = node->input_count; i-- > 0;)
        if (constant_value(at, node->inputs[i], constant))
            return (int)i;
    return ABSENT;
}

Node *own_node(Edit *edit) {
    Node *node = scope_copy(edit->scope, edit->call->node, 1, sizeof *node);
    if (node)
        edit->call->node = node;
    return node;
}

// One without a type is only taken away.
static bool put_attribute(Edit *edit, Attribute attribute) {
    Node *node = own_node(edit);
    Attribute *list =
        node ? scope_alloc(edit->scope, node->attribute_count + 1, sizeof *list) : NULL;
    if (!list)
        return false;
    size_t count = 0;
    for (size_t i = 0; i < node->attribute_count; i++)
        if (!text_equal(node->attributes[i].name, attribute.name))
            list[count++] = node->attributes[i];
    list[count] = attribute;
    node->attributes = list;
    node->attribute_count = count + (attribute.type != 0);
    return true;
}

bool set_int(Edit *edit, const char *name, int64_t value) {
    const int64_t *kept = scope_copy(edit->scope, &value, 1, sizeof value);
    return kept && put_attribute(edit, (Attribute){name, ATTRIBUTE_INT, 1, .ints = kept});
}

bool set_ints(Edit *edit, const char *name, const int64_t *values, size_t count) {
    const int64_t *kept = scope_copy(edit->scope, values, count, sizeof *values);
    return kept && put_attribute(edit, (Attribute){name, ATTRIBUTE_INTS, count, .ints = kept});
}

bool set_real(Edit *edit, const char *name, double value) {
    const double *kept = scope_copy(edit->scope, &value, 1, sizeof value);
    return kept && put_attribute(edit, (Attribute){name, ATTRIBUTE_FLOAT, 1, .floats = kept});
}

bool set_string(Edit *edit, const char *name, const char *value) {
    const char *const *kept = scope_copy(edit->scope, &value, 1, sizeof value);
    return kept && put_attribute(edit, (Attribute){name, ATTRIBUTE_STRING, 1, .strings = kept});
}

bool drop_attribute(Edit *edit, const char *name) {
    return put_attribute(edit, (Attribute){.name = name});
}

bool set_operand(Edit *edit, size_t position, const Tensor *tensor) {
    OpCall *call = edit->call;
    size_t count = position < call->input_count ? call->input_count : position + 1;
    Node *node = own_node(edit);
    const Tensor **in = scope_alloc(edit->scope, count + 1, sizeof(const Tensor *));
    int *values = scope_alloc(edit->scope, count, sizeof *values);
    if (!node || !in || !values ||
        (tensor && !(tensor = scope_copy(edit->scope, tensor, 1, sizeof *tensor))))
        return false;
    for (size_t i = 0; i < count; i++) {
        in[i] = i == position ? tensor : op_input(call, i);
        values[i] = in[i] ? node_input(node, i) : ABSENT;
    }
    // Other hooks look up the value behind each operand, so a new one borrows the first's.
    if (tensor && values[position] == ABSENT)
        values[position] = values[0];
    call->in = in;
    node->inputs = values;
    call->input_count = node->input_count = count;
    return true;
}

bool copy_to_output(Edit *edit, const Tensor *operand) {
    Tensor *out = edit->call->out;
    if (!broadcast_check(edit->scope, &operand->shape, &out->shape)) // an old Add has its own rule
        return false;
    const double *x = tensor_values(edit->scope, operand);
    double *y = x ? tensor_alloc(edit->scope, out) : NULL;
    if (y && tensor_count(out))
        copy_broadcast(edit->scope, x, &operand->shape, &out->shape, y);
    return y != NULL;
}

int output_fed_by(const Target *target) {
    static const char *const MOVES[] = {"Identity", "Transpose",    "Reshape",
                                        "Flatten",  "Squeeze",      "Unsqueeze",
                                        "Cast",     "DepthToSpace", NULL};
    const Graph *graph = target->at->graph;
    for (int value = target->call->node->outputs[0]; value != ABSENT;) {
        const Node *reader = next_reader(target->at, value, NULL);
        if (!reader && is_graph_output(graph, value))
            return value;
        bool only_moved = reader && node_is_any(reader, MOVES) && reader->output_count &&
                          !next_reader(target->at, value, reader);
        value = only_moved ? reader->outputs[0] : ABSENT;
    }
    return ABSENT;
}

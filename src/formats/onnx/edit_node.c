// One edited node, and the nodes around it.
#include "formats/onnx/editor.h"

typedef struct {
    Editor *editor;
    NewBody *body;
    const char *stem; // of new names
    char *handed_on;
} Builder;

static char *fresh_name(Builder *builder, const char *what) {
    Editor *editor = builder->editor;
    return text_format(editor->scope, "%s/%s%zu_%s", builder->stem, editor->marker.text,
                       editor->names_made++, what);
}

static bool add_packed(Scope *scope, const ProtobufCMessage *message, Spans *spans) {
    Span span;
    return proto_pack(scope, message, &span) && spans_add(scope, spans, span);
}

// The node and its output get one name, unless `output` is given.
static char *add_node(Builder *builder, const Link *link, char **inputs, size_t input_count,
                      char *output) {
    Scope *scope = builder->editor->scope;
    Span attributes[LINK_OPERANDS];
    NodeProto proto = SUBSET__NODE_PROTO__INIT;
    proto.name = fresh_name(builder, link->op);
    proto.op_type = (char *)link->op;
    proto.n_input = input_count;
    proto.input = inputs;
    proto.n_output = 1;
    proto.output = output ? &output : &proto.name;
    proto.n_attribute = link->attribute_count;
    proto.attribute = attributes;
    bool ok = proto.name != NULL;
    for (size_t i = 0; ok && i < link->attribute_count; i++)
        ok = onnx_pack_attribute(scope, &link->attributes[i], &attributes[i]);
    return ok && add_packed(scope, &proto.base, &builder->body->nodes) ? *proto.output : NULL;
}

// In old files a Constant holds only floats, so integers come from a Cast.
static char *add_constant_node(Builder *builder, Tensor tensor) {
    int64_t type = tensor.type;
    bool casts = builder->editor->inputs_hold_initializers && !dtype_is_float(tensor.type);
    tensor.type = casts ? DTYPE_FLOAT64 : tensor.type;
    Link constant = {"Constant", .attribute_count = 1,
                     .attributes = {{"value", ATTRIBUTE_TENSOR, 1, .tensor = &tensor}}};
    Link cast = {"Cast", .attribute_count = 1,
                 .attributes = {{"to", ATTRIBUTE_INT, 1, .ints = &type}}};
    char *name = add_node(builder, &constant, NULL, 0, NULL);
    return name && casts ? add_node(builder, &cast, &name, 1, NULL) : name;
}

static char *add_constant(Builder *builder, const Tensor *tensor) {
    Scope *scope = builder->editor->scope;
    if (!builder->body->initializers)
        return add_constant_node(builder, *tensor);
    TensorProto proto;
    char *name = fresh_name(builder, "constant");
    return name && onnx_tensor_message(scope, name, tensor, &proto) &&
                   add_packed(scope, &proto.base, builder->body->initializers)
               ? name
               : NULL;
}

// Gives the name of the chain's result, which is `result` if that is given.
static char *add_chain(Builder *builder, const Chain *chain, char *value, char *result) {
    for (size_t i = 0; value && i < chain->count; i++) {
        const Link *link = &chain->links[i];
        char *inputs[2 + LINK_OPERANDS] = {value, builder->handed_on};
        size_t count = 1 + link->takes_handed_on;
        for (size_t j = 0; j < link->constant_count; j++) {
            inputs[count] = add_constant(builder, &link->constants[j]);
            if (!inputs[count++])
                return NULL;
        }
        value = add_node(builder, link, inputs, count, i + 1 == chain->count ? result : NULL);
    }
    return value;
}

static bool edit_input(Builder *builder, const InputEdit *edit, NodeProto *proto) {
    if (edit->position >= proto->n_input) {
        char **inputs = scope_alloc(builder->editor->scope, edit->position + 1, sizeof *inputs);
        if (!inputs)
            return false;
        for (size_t i = 0; i <= edit->position; i++)
            inputs[i] = i < proto->n_input ? proto->input[i] : "";
        proto->input = inputs;
        proto->n_input = edit->position + 1;
    }
    char **input = &proto->input[edit->position];
    *input = add_chain(builder, &edit->chain,
                       edit->constant.data ? add_constant(builder, &edit->constant) : *input, NULL);
    if (!*input)
        return false;
    if (edit->fate == INPUT_HANDED_ON)
        builder->handed_on = *input;
    if (edit->fate != INPUT_KEPT)
        *input = "";
    if (edit->fate != INPUT_KEPT && edit->position + 1 == proto->n_input)
        proto->n_input--;
    return true;
}

static bool edit_attributes(Editor *editor, const NodeEdit *edit, NodeProto *proto) {
    Spans kept = {0};
    for (size_t i = 0; i < proto->n_attribute; i++) {
        const AttributeProto *attribute =
            proto_unpack(&editor->file, &subset__attribute_proto__descriptor, proto->attribute[i]);
        bool dropped = false;
        for (size_t j = 0; attribute && j < edit->dropped_count; j++)
            dropped |= text_equal(or_empty(attribute->name), edit->dropped[j]);
        if (!attribute || (!dropped && !spans_add(editor->scope, &kept, proto->attribute[i])))
            return false;
    }
    for (size_t i = 0; i < edit->attribute_count; i++) {
        Span span;
        if (!onnx_pack_attribute(editor->scope, &edit->attributes[i], &span) ||
            !spans_add(editor->scope, &kept, span))
            return false;
    }
    proto->n_attribute = kept.count;
    proto->attribute = kept.items;
    return true;
}

bool edit_node(Editor *editor, const NodeEdit *edit, NodeProto *proto, NewBody *body) {
    char *result = proto->output[0];
    Builder builder = {editor, body, *or_empty(proto->name) ? proto->name : result, NULL};
    char **old = scope_copy(editor->scope, proto->input, proto->n_input, sizeof *old);
    if (!old)
        return false;
    for (size_t i = 0; edit->order && i < proto->n_input; i++)
        proto->input[i] = old[edit->order[i]];
    proto->n_output -= edit->outputs_dropped;
    for (size_t i = 0; i < EDITED_INPUTS; i++)
        if (!edit_input(&builder, &edit->inputs[i], proto))
            return false;
    if (edit->after.count)
        proto->output[0] = fresh_name(&builder, "output");
    return proto->output[0] && edit_attributes(editor, edit, proto) &&
           add_packed(editor->scope, &proto->base, &body->nodes) &&
           add_chain(&builder, &edit->after, proto->output[0], result);
}

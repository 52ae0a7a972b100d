// Walks a model's messages. Each function replaces its span only if something in it changes, so
// all else keeps its bytes. The reader has bounded the depth.
#include "base/random.h"
#include "formats/onnx/editor.h"

#include <inttypes.h>
#include <string.h>

enum { FIRST_IR_WITH_FREE_INITIALIZERS = 4, DIM_PARAM = 2 };

typedef bool SpanEditor(Editor *editor, Span *span);

static bool edit_subgraph(Editor *editor, Span *span);

static bool edit_each(Editor *editor, SpanEditor *edit, Span *spans, size_t count, bool *changed) {
    for (size_t i = 0; i < count; i++) {
        const uint8_t *before = spans[i].data;
        if (!edit(editor, &spans[i]))
            return false;
        *changed |= spans[i].data != before;
    }
    return true;
}

static bool edit_tensor(Editor *editor, Span *span) {
    TensorProto *proto = proto_unpack(&editor->file, &subset__tensor_proto__descriptor, *span);
    return proto &&
           (proto->data_location != LOCATION_EXTERNAL ||
            (move_external(editor, proto, NULL) && proto_pack(editor->scope, &proto->base, span)));
}

static bool replace_values(Editor *editor, TensorProto *proto, const Tensor *tensor, Span *span) {
    TensorProto fresh;
    editor->initializers_edited++;
    if (!onnx_tensor_message(editor->scope, "", tensor, &fresh))
        return false;
    proto->n_float_data = proto->n_double_data = 0;
    proto->n_int32_data = proto->n_int64_data = proto->n_uint64_data = 0;
    proto->has_raw_data = proto->data_location != LOCATION_EXTERNAL;
    proto->raw_data = fresh.raw_data;
    return (proto->has_raw_data || move_external(editor, proto, &fresh.raw_data)) &&
           proto_pack(editor->scope, &proto->base, span);
}

static bool edit_main_initializer(Editor *editor, Span *span) {
    const ModelEdit *edit = editor->edit;
    TensorProto *proto = proto_unpack(&editor->file, &subset__tensor_proto__descriptor, *span);
    for (size_t i = 0; proto && i < edit->initializer_count; i++)
        if (text_equal(edit->initializers[i].name, or_empty(proto->name)))
            return replace_values(editor, proto, &edit->initializers[i].tensor, span);
    return proto && (proto->data_location != LOCATION_EXTERNAL || edit_tensor(editor, span));
}

static bool edit_sparse_tensor(Editor *editor, Span *span) {
    SparseTensorProto *proto =
        proto_unpack(&editor->file, &subset__sparse_tensor_proto__descriptor, *span);
    bool changed = false;
    return proto && edit_each(editor, edit_tensor, &proto->values, proto->has_values, &changed) &&
           edit_each(editor, edit_tensor, &proto->indices, proto->has_indices, &changed) &&
           (!changed || proto_pack(editor->scope, &proto->base, span));
}

static bool edit_attribute(Editor *editor, Span *span) {
    AttributeProto *proto =
        proto_unpack(&editor->file, &subset__attribute_proto__descriptor, *span);
    bool changed = false;
    return proto && edit_each(editor, edit_tensor, &proto->t, proto->has_t, &changed) &&
           edit_each(editor, edit_tensor, proto->tensors, proto->n_tensors, &changed) &&
           edit_each(editor, edit_sparse_tensor, &proto->sparse_tensor, proto->has_sparse_tensor,
                     &changed) &&
           edit_each(editor, edit_subgraph, &proto->g, proto->has_g, &changed) &&
           edit_each(editor, edit_subgraph, proto->graphs, proto->n_graphs, &changed) &&
           (!changed || proto_pack(editor->scope, &proto->base, span));
}

static int origin_of(const Editor *editor, Span span) {
    return (int)(span.data - editor->file.whole.data);
}

static bool bypass(Editor *editor, int origin, const Spans *siblings, NodeProto *proto) {
    for (size_t i = 0; i < siblings->count; i++)
        if (origin_of(editor, siblings->items[i]) == origin) {
            const NodeProto *bypassed =
                proto_unpack(&editor->file, &subset__node_proto__descriptor, siblings->items[i]);
            if (bypassed)
                proto->input[0] = bypassed->input[0];
            return bypassed != NULL;
        }
    return fail(editor->scope, ERROR_UNSUPPORTED,
                "%s: the node that pads its input stands in another graph or function",
                proto->output[0]);
}

static bool add_node(Editor *editor, const Spans *siblings, Span span, NewBody *body,
                     bool *changed) {
    const NodeEdit *edit = NULL;
    for (size_t i = 0; i < editor->edit->node_count; i++) {
        const NodeEdit *candidate = &editor->edit->nodes[i];
        if (candidate->remove_bypassed && candidate->bypassed == origin_of(editor, span))
            return true;
        edit = candidate->origin == origin_of(editor, span) ? candidate : edit;
    }
    NodeProto *proto = proto_unpack(&editor->file, &subset__node_proto__descriptor, span);
    bool inside = false;
    if (!proto || !edit_each(editor, edit_attribute, proto->attribute, proto->n_attribute, &inside))
        return false;
    *changed |= inside || edit;
    if (!edit)
        return (!inside || proto_pack(editor->scope, &proto->base, &span)) &&
               spans_add(editor->scope, &body->nodes, span);
    return (edit->bypassed == ABSENT || bypass(editor, edit->bypassed, siblings, proto)) &&
           edit_node(editor, edit, proto, body);
}

static bool edit_nodes(Editor *editor, Span **nodes, size_t *count, Spans *initializers,
                       bool *changed) {
    Spans old = {*count, *nodes};
    NewBody body = {.initializers = initializers};
    for (size_t i = 0; i < old.count; i++)
        if (!add_node(editor, &old, old.items[i], &body, changed))
            return false;
    *nodes = body.nodes.items;
    *count = body.nodes.count;
    return true;
}

// A dimension has a value or a name, never both; to our schema, the name is an unknown field.
static void set_size(Subset__TensorShapeProto__Dimension *dimension, int64_t size) {
    ProtobufCMessage *base = &dimension->base;
    unsigned kept = 0;
    for (unsigned i = 0; i < base->n_unknown_fields; i++)
        if (base->unknown_fields[i].tag != DIM_PARAM)
            base->unknown_fields[kept++] = base->unknown_fields[i];
    base->n_unknown_fields = kept;
    dimension->has_dim_value = true;
    dimension->dim_value = size;
}

static bool edit_declaration(Editor *editor, ValueInfoProto *info, bool *changed) {
    for (size_t i = 0; i < editor->edit->shape_count; i++) {
        const ShapeEdit *edit = &editor->edit->shapes[i];
        Tensor declared;
        if (!text_equal(edit->name, or_empty(info->name)))
            continue;
        if (!onnx_read_declaration(editor->scope, info, &declared))
            return false;
        if (declared.shape.rank != edit->shape.rank ||
            !shape_compatible(&declared.shape, &edit->stale))
            continue;
        for (int axis = 0; axis < edit->shape.rank; axis++)
            if (edit->shape.dim[axis] != UNKNOWN)
                set_size(info->type->tensor_type->shape->dim[axis], edit->shape.dim[axis]);
        *changed = true;
    }
    return true;
}

static bool edit_declarations(Editor *editor, ValueInfoProto **infos, size_t count, bool *changed) {
    for (size_t i = 0; i < count; i++)
        if (!edit_declaration(editor, infos[i], changed))
            return false;
    return true;
}

static bool edit_graph(Editor *editor, SpanEditor *edit_initializer, Span *span) {
    GraphProto *proto = proto_unpack(&editor->file, &subset__graph_proto__descriptor, *span);
    Spans initializers = {0};
    bool changed = false;
    bool ok = proto && edit_each(editor, edit_initializer, proto->initializer, proto->n_initializer,
                                 &changed);
    for (size_t i = 0; ok && i < proto->n_initializer; i++)
        ok = spans_add(editor->scope, &initializers, proto->initializer[i]);
    if (!ok ||
        !edit_each(editor, edit_sparse_tensor, proto->sparse_initializer,
                   proto->n_sparse_initializer, &changed) ||
        !edit_nodes(editor, &proto->node, &proto->n_node,
                    editor->inputs_hold_initializers ? NULL : &initializers, &changed) ||
        !edit_declarations(editor, proto->input, proto->n_input, &changed) ||
        !edit_declarations(editor, proto->output, proto->n_output, &changed) ||
        !edit_declarations(editor, proto->value_info, proto->n_value_info, &changed))
        return false;
    proto->initializer = initializers.items;
    proto->n_initializer = initializers.count;
    return !changed || proto_pack(editor->scope, &proto->base, span);
}

static bool edit_subgraph(Editor *editor, Span *span) {
    return edit_graph(editor, edit_tensor, span);
}

static bool edit_function(Editor *editor, Span *span) {
    FunctionProto *proto = proto_unpack(&editor->file, &subset__function_proto__descriptor, *span);
    bool changed = false;
    return proto && edit_nodes(editor, &proto->node, &proto->n_node, NULL, &changed) &&
           edit_each(editor, edit_attribute, proto->attribute_proto, proto->n_attribute_proto,
                     &changed) &&
           (!changed || proto_pack(editor->scope, &proto->base, span));
}

static Snippet choose_marker(Span file) {
    Snippet marker = {"convcheck_"};
    Random random = {file.len};
    while (memmem(file.data, file.len, marker.text, strlen(marker.text)))
        marker = snippet_format("convcheck%" PRIx64 "_", random_bits(&random) >> 32);
    return marker;
}

static bool edit_model(Editor *editor, ModelProto *proto) {
    bool changed = false;
    editor->inputs_hold_initializers = proto->ir_version < FIRST_IR_WITH_FREE_INITIALIZERS;
    if (editor->edit->node_count)
        editor->marker = choose_marker(editor->file.whole);
    if (!edit_graph(editor, edit_main_initializer, &proto->graph) ||
        !edit_each(editor, edit_function, proto->functions, proto->n_functions, &changed))
        return false;
    return editor->initializers_edited == editor->edit->initializer_count ||
           fail(editor->scope, ERROR_UNSUPPORTED, "sparse weights cannot be rewritten");
}

bool onnx_edit_model(Scope *scope, const char *original, const ModelEdit *edit, const char *path,
                     const char *data_path, Strings *external) {
    Editor editor = {.scope = scope, .edit = edit, .external = {.path = data_path}};
    if (!proto_open(scope, original, &editor.file))
        return false;
    ModelProto *proto =
        proto_unpack(&editor.file, &subset__model_proto__descriptor, editor.file.whole);
    if (!proto || !edit_model(&editor, proto))
        return fail_at(scope, "%s", original);
    *external = editor.external.originals;
    return (!editor.external.file || file_commit(scope, editor.external.file)) &&
           proto_write(scope, path, &proto->base);
}

#include "formats/onnx/onnx.h"

#include "formats/onnx/tensor.h"

#include <string.h>

// The IR version that came with an opset; at least 4, where initializers need not be inputs.
static int ir_version_for(int opset) {
    static const int FIRST_OPSET[] = {[5] = 10, 11, 12, 15, 19, 21, 23, 24, 25};
    int version = 4;
    while (version + 1 < (int)COUNT_OF(FIRST_OPSET) && opset >= FIRST_OPSET[version + 1])
        version++;
    return version;
}

static bool pack_tensor(Scope *scope, const char *name, const Tensor *tensor, Span *span) {
    TensorProto proto;
    return onnx_tensor_message(scope, name, tensor, &proto) && proto_pack(scope, &proto.base, span);
}

static Span string_span(const char *string) {
    return (Span){strlen(string), (uint8_t *)string};
}

static bool fill_attribute(Scope *scope, const Attribute *value, AttributeProto *proto) {
    switch (value->type) {
    case ATTRIBUTE_INT: proto->has_i = true, proto->i = value->ints[0]; return true;
    case ATTRIBUTE_FLOAT: proto->has_f = true, proto->f = (float)value->floats[0]; return true;
    case ATTRIBUTE_STRING:
        proto->has_s = true, proto->s = string_span(*value->strings);
        return true;
    case ATTRIBUTE_TENSOR:
        proto->has_t = true;
        return pack_tensor(scope, "", value->tensor, &proto->t);
    case ATTRIBUTE_INTS:
        proto->n_ints = value->count;
        proto->ints = (int64_t *)value->ints;
        return true;
    case ATTRIBUTE_FLOATS:
        proto->floats = scope_alloc(scope, value->count, sizeof *proto->floats);
        for (; proto->floats && proto->n_floats < value->count; proto->n_floats++)
            proto->floats[proto->n_floats] = (float)value->floats[proto->n_floats];
        return proto->floats != NULL;
    case ATTRIBUTE_STRINGS:
        proto->strings = scope_alloc(scope, value->count, sizeof *proto->strings);
        for (; proto->strings && proto->n_strings < value->count; proto->n_strings++)
            proto->strings[proto->n_strings] = string_span(value->strings[proto->n_strings]);
        return proto->strings != NULL;
    default:
        return fail(scope, ERROR_UNSUPPORTED,
                    "the attribute %s is of a type that cannot be written", value->name);
    }
}

bool onnx_pack_attribute(Scope *scope, const Attribute *value, Span *span) {
    AttributeProto proto = SUBSET__ATTRIBUTE_PROTO__INIT;
    proto.name = (char *)value->name;
    proto.has_type = true;
    proto.type = (int32_t)value->type;
    return fill_attribute(scope, value, &proto) && proto_pack(scope, &proto.base, span);
}

static char **value_names(Scope *scope, const Graph *graph, const int *values, size_t count) {
    const char **names = scope_alloc(scope, count, sizeof *names);
    for (size_t i = 0; names && i < count; i++)
        names[i] = values[i] == ABSENT ? "" : graph->values[values[i]].name;
    return (char **)names;
}

static bool pack_node(Scope *scope, const Graph *graph, const Node *node, Span *span) {
    NodeProto proto = SUBSET__NODE_PROTO__INIT;
    proto.name = (char *)node->name;
    proto.op_type = (char *)node->op;
    proto.domain = *node->domain ? (char *)node->domain : NULL;
    proto.n_input = node->input_count;
    proto.input = value_names(scope, graph, node->inputs, node->input_count);
    proto.n_output = node->output_count;
    proto.output = value_names(scope, graph, node->outputs, node->output_count);
    proto.n_attribute = node->attribute_count;
    proto.attribute = scope_alloc(scope, node->attribute_count, sizeof *proto.attribute);
    bool ok = proto.input && proto.output && proto.attribute;
    for (size_t i = 0; ok && i < node->attribute_count; i++)
        ok = onnx_pack_attribute(scope, &node->attributes[i], &proto.attribute[i]);
    return ok && proto_pack(scope, &proto.base, span);
}

// ONNX's checker wants at least a rank, and a conv's is that of its input.
static Shape shape_to_declare(const Graph *graph, const Value *value) {
    if (value->declared.shape.rank != UNKNOWN || value->producer == ABSENT)
        return value->declared.shape;
    const Node *node = &graph->nodes[value->producer];
    int x = node_input(node, 0);
    bool conv = x != ABSENT && (node_is(node, "Conv") || node_is(node, "ConvTranspose"));
    return shape_unknown(conv ? graph->values[x].declared.shape.rank : UNKNOWN);
}

// A ValueInfoProto with all that it points to.
typedef struct {
    ValueInfoProto info;
    Subset__TypeProto type;
    Subset__TypeProto__Tensor tensor;
    Subset__TensorShapeProto shape;
    Subset__TensorShapeProto__Dimension sizes[MAX_RANK], *size_list[MAX_RANK];
} Declaration;

static void fill_declaration(const Graph *graph, const Value *value, Declaration *out) {
    Shape shape = shape_to_declare(graph, value);
    *out = (Declaration){.info = SUBSET__VALUE_INFO_PROTO__INIT,
                         .type = SUBSET__TYPE_PROTO__INIT,
                         .tensor = SUBSET__TYPE_PROTO__TENSOR__INIT,
                         .shape = SUBSET__TENSOR_SHAPE_PROTO__INIT};
    out->info.name = (char *)value->name;
    out->info.type = &out->type;
    out->type.tensor_type = &out->tensor;
    out->tensor.has_elem_type = true;
    out->tensor.elem_type = value->declared.type;
    out->tensor.shape = shape.rank == UNKNOWN ? NULL : &out->shape;
    out->shape.dim = out->size_list;
    for (int i = 0; i < shape.rank; i++) {
        subset__tensor_shape_proto__dimension__init(&out->sizes[i]);
        out->sizes[i].has_dim_value = shape.dim[i] != UNKNOWN;
        out->sizes[i].dim_value = shape.dim[i];
        out->size_list[out->shape.n_dim++] = &out->sizes[i];
    }
}

static ValueInfoProto **declare_all(Scope *scope, const Graph *graph, const int *values,
                                    size_t count) {
    Declaration *declarations = scope_alloc(scope, count, sizeof *declarations);
    ValueInfoProto **infos = declarations ? scope_alloc(scope, count, sizeof(void *)) : NULL;
    for (size_t i = 0; infos && i < count; i++) {
        fill_declaration(graph, &graph->values[values[i]], &declarations[i]);
        infos[i] = &declarations[i].info;
    }
    return infos;
}

static bool pack_graph(Scope *scope, const Graph *graph, Span *span) {
    GraphProto proto = SUBSET__GRAPH_PROTO__INIT;
    proto.name = "graph";
    proto.n_input = graph->input_count;
    proto.input = declare_all(scope, graph, graph->inputs, graph->input_count);
    proto.n_output = graph->output_count;
    proto.output = declare_all(scope, graph, graph->outputs, graph->output_count);
    proto.n_node = graph->node_count;
    proto.node = scope_alloc(scope, graph->node_count, sizeof *proto.node);
    bool ok = proto.input && proto.output && proto.node;
    for (size_t i = 0; ok && i < graph->node_count; i++)
        ok = pack_node(scope, graph, &graph->nodes[i], &proto.node[i]);
    for (size_t i = 0; ok && i < graph->value_count; i++) {
        const Value *value = &graph->values[i];
        if (!value->initializer)
            continue;
        Span *packed = APPEND(scope, proto.initializer, proto.n_initializer);
        ok = packed && pack_tensor(scope, value->name, &value->declared, packed);
    }
    return ok && proto_pack(scope, &proto.base, span);
}

// The first import is ONNX's own domain.
static bool import_opset(Scope *scope, ModelProto *proto, const char *domain, int version) {
    for (size_t i = 0; i < proto->n_opset_import; i++)
        if (text_equal(proto->opset_import[i]->domain, domain)) {
            proto->opset_import[i]->version = max_i64(proto->opset_import[i]->version, version);
            return true;
        }
    OpsetProto *import = scope_alloc(scope, 1, sizeof *import);
    OpsetProto **slot =
        import ? scope_append(scope, &proto->opset_import, &proto->n_opset_import, sizeof(void *))
               : NULL;
    if (!slot)
        return false;
    subset__operator_set_id_proto__init(import);
    import->domain = (char *)domain;
    import->has_version = true;
    import->version = version;
    *slot = import;
    return true;
}

static bool model_message(Scope *scratch, const Graph *graph, ModelProto *proto) {
    subset__model_proto__init(proto);
    bool ok = import_opset(scratch, proto, "", 1);
    for (size_t i = 0; ok && i < graph->node_count; i++)
        ok = import_opset(scratch, proto, graph->nodes[i].domain, graph->nodes[i].opset);
    if (!ok || !pack_graph(scratch, graph, &proto->graph))
        return false;
    proto->has_graph = proto->has_ir_version = true;
    proto->ir_version = ir_version_for((int)proto->opset_import[0]->version);
    proto->producer_name = "convcheck";
    return true;
}

bool onnx_write_model(Scope *scope, const char *path, const Graph *graph) {
    Scope scratch = scope_open(scope->context);
    ModelProto proto;
    bool ok = model_message(&scratch, graph, &proto) && proto_write(&scratch, path, &proto.base);
    scope_close(&scratch);
    return ok;
}

bool onnx_pack_model(Scope *scope, const Graph *graph, FileBytes *bytes) {
    Scope scratch = scope_open(scope->context);
    ModelProto proto;
    Span span = {0};
    bool ok = model_message(&scratch, graph, &proto) && proto_pack(scope, &proto.base, &span);
    scope_close(&scratch);
    *bytes = (FileBytes){.data = span.data, .size = span.len};
    return ok;
}

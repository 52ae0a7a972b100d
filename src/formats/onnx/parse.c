// From a model's bytes to its nested bodies.
#include "formats/onnx/model.h"

#include <limits.h>
#include <string.h>

enum { ATTRIBUTE_TENSORS = 9, ATTRIBUTE_GRAPHS = 10, ATTRIBUTE_SPARSE_TENSOR = 11 };
enum { FIRST_IR_WITH_OPSETS = 3 };

typedef struct {
    ProtoFile *file;
    Scope *scope;
    bool needs_opset;
    NameMap model_opsets, function_opsets; // by domain; the latter of the function being read
    NameMap functions;                     // by function_key
    size_t node_count;
    int depth;
} Parser;

static bool parse_graph(Parser *parser, Span span, Body *body);

static void *allocate(Parser *parser, size_t count, size_t size) {
    return arena_alloc(&parser->file->arena, count, size);
}

static const char *domain_name(const char *domain) {
    return domain && !text_equal(domain, "ai.onnx") ? domain : "";
}

static const char *function_key(Parser *parser, const char *domain, const char *name,
                                const char *overload) {
    return text_format(parser->scope, "%s::%s:%s", domain_name(domain), or_empty(name),
                       or_empty(overload));
}

// Old files do not say.
static int attribute_type(const AttributeProto *proto) {
    const bool present[] = {
        [ATTRIBUTE_FLOAT] = proto->has_f,
        [ATTRIBUTE_INT] = proto->has_i,
        [ATTRIBUTE_STRING] = proto->has_s,
        [ATTRIBUTE_TENSOR] = proto->has_t,
        [ATTRIBUTE_GRAPH] = proto->has_g,
        [ATTRIBUTE_FLOATS] = proto->n_floats,
        [ATTRIBUTE_INTS] = proto->n_ints,
        [ATTRIBUTE_STRINGS] = proto->n_strings,
        [ATTRIBUTE_TENSORS] = proto->n_tensors,
        [ATTRIBUTE_GRAPHS] = proto->n_graphs,
        [ATTRIBUTE_SPARSE_TENSOR] = proto->has_sparse_tensor,
    };
    for (int type = 0; !proto->type && type < (int)COUNT_OF(present); type++)
        if (present[type])
            return type;
    return proto->type;
}

static bool parse_floats(Parser *parser, const float *floats, size_t count, Attribute *value) {
    double *wide = allocate(parser, count, sizeof *wide);
    for (size_t i = 0; wide && i < count; i++)
        wide[i] = floats[i];
    value->count = count;
    value->floats = wide;
    return wide != NULL;
}

static bool parse_strings(Parser *parser, const Span *spans, size_t count, Attribute *value) {
    char **strings = allocate(parser, count, sizeof *strings);
    for (size_t i = 0; strings && i < count; i++) {
        strings[i] = arena_string(&parser->file->arena, spans[i].data, spans[i].len);
        if (!strings[i])
            return false;
        for (size_t at = 0; at < spans[i].len; at++) // a zero byte must not hide what follows
            if (!strings[i][at])
                strings[i][at] = '?';
    }
    value->count = count;
    value->strings = (const char *const *)strings;
    return strings != NULL;
}

// A sparse tensor becomes a dense one.
static bool parse_tensor(Parser *parser, Span span, Attribute *value) {
    bool sparse = value->type != ATTRIBUTE_TENSOR;
    NamedTensor *named = allocate(parser, 1, sizeof *named);
    if (!named || !(sparse ? onnx_read_sparse_tensor : onnx_read_tensor)(parser->file, span, named))
        return false;
    value->type = ATTRIBUTE_TENSOR;
    value->count = 1;
    value->tensor = &named->tensor;
    return true;
}

static bool parse_subgraphs(Parser *parser, const Span *spans, size_t count, BodyAttribute *out) {
    if (parser->depth >= MAX_NESTING)
        return fail(parser->scope, ERROR_LIMIT, "subgraphs nest past the limit of %d levels",
                    MAX_NESTING);
    out->body_count = out->value.count = count;
    out->bodies = allocate(parser, count, sizeof *out->bodies);
    bool ok = out->bodies != NULL;
    parser->depth++;
    for (size_t i = 0; ok && i < count; i++)
        ok = parse_graph(parser, spans[i], &out->bodies[i]);
    parser->depth--;
    return ok;
}

static bool parse_attribute(Parser *parser, Span span, BodyAttribute *out) {
    const AttributeProto *proto =
        proto_unpack(parser->file, &subset__attribute_proto__descriptor, span);
    if (!proto)
        return false;
    int type = attribute_type(proto);
    *out = (BodyAttribute){.value = {.name = or_empty(proto->name), .type = (AttributeType)type}};
    Attribute *value = &out->value;
    if (*or_empty(proto->ref_attr_name)) {
        out->reference = proto->ref_attr_name;
        return true;
    }
    switch (type) {
    case ATTRIBUTE_INT: value->count = 1, value->ints = &proto->i; return true;
    case ATTRIBUTE_INTS: value->count = proto->n_ints, value->ints = proto->ints; return true;
    case ATTRIBUTE_FLOAT: return parse_floats(parser, &proto->f, 1, value);
    case ATTRIBUTE_FLOATS: return parse_floats(parser, proto->floats, proto->n_floats, value);
    case ATTRIBUTE_STRING: return parse_strings(parser, &proto->s, 1, value);
    case ATTRIBUTE_STRINGS: return parse_strings(parser, proto->strings, proto->n_strings, value);
    case ATTRIBUTE_TENSOR: return parse_tensor(parser, proto->t, value);
    case ATTRIBUTE_SPARSE_TENSOR: return parse_tensor(parser, proto->sparse_tensor, value);
    case ATTRIBUTE_GRAPH: return parse_subgraphs(parser, &proto->g, 1, out);
    case ATTRIBUTE_GRAPHS: return parse_subgraphs(parser, proto->graphs, proto->n_graphs, out);
    default: return true;
    }
}

static bool parse_attributes(Parser *parser, const Span *spans, size_t count, BodyAttributes *out) {
    if (count > MAX_ATTRIBUTES)
        return fail(parser->scope, ERROR_LIMIT, "has %zu attributes, past the limit of %d", count,
                    MAX_ATTRIBUTES);
    *out = (BodyAttributes){count, allocate(parser, count, sizeof *out->items)};
    for (size_t i = 0; out->items && i < count; i++)
        if (!parse_attribute(parser, spans[i], &out->items[i]))
            return false;
    return out->items != NULL;
}

static const char *node_name(const NodeProto *proto) {
    if (*or_empty(proto->name))
        return proto->name;
    for (size_t i = 0; i < proto->n_output; i++)
        if (*proto->output[i])
            return proto->output[i];
    return *or_empty(proto->op_type) ? proto->op_type : "(unnamed)";
}

static bool resolve_operator(Parser *parser, BodyNode *node) {
    if (!*node->op)
        return fail(parser->scope, ERROR_INPUT, "the node names no operator");
    node->opset = name_map_get(&parser->function_opsets, node->domain);
    if (node->opset == ABSENT)
        node->opset = name_map_get(&parser->model_opsets, node->domain);
    if (node->opset == ABSENT && !*node->domain && parser->needs_opset)
        return fail(parser->scope, ERROR_INPUT,
                    "the model imports no opset for %s; the file may be truncated", node->op);
    node->opset = (int)max_i64(node->opset, 1);
    if (!parser->functions.count)
        return true;
    const char *key = function_key(parser, node->domain, node->op, node->proto->overload);
    if (!key)
        return false;
    node->function = name_map_get(&parser->functions, key);
    scope_free(key);
    return true;
}

static bool parse_node(Parser *parser, Span span, BodyNode *node) {
    const NodeProto *proto = proto_unpack(parser->file, &subset__node_proto__descriptor, span);
    if (!proto)
        return false;
    *node = (BodyNode){.proto = proto,
                       .name = node_name(proto),
                       .op = or_empty(proto->op_type),
                       .domain = domain_name(proto->domain),
                       .origin = (int)(span.data - parser->file->whole.data),
                       .function = ABSENT};
    if (resolve_operator(parser, node) &&
        parse_attributes(parser, proto->attribute, proto->n_attribute, &node->attributes))
        return true;
    return parser->depth ? false : fail_at(parser->scope, "%s", node->name);
}

static bool parse_nodes(Parser *parser, const Span *spans, size_t count, Body *body) {
    parser->node_count += count;
    if (parser->node_count > MAX_NODES)
        return fail(parser->scope, ERROR_LIMIT, "the model is past the limit of %d nodes",
                    MAX_NODES);
    body->node_count = count;
    body->nodes = allocate(parser, count, sizeof *body->nodes);
    for (size_t i = 0; body->nodes && i < count; i++)
        if (!parse_node(parser, spans[i], &body->nodes[i]))
            return false;
    return body->nodes != NULL;
}

static bool make_room(Parser *parser, size_t count, NamedTensors *list) {
    if (count > MAX_LINKS)
        return fail(parser->scope, ERROR_LIMIT, "a graph is past the limit of %d tensors",
                    MAX_LINKS);
    *list = (NamedTensors){count, allocate(parser, count, sizeof *list->items)};
    return list->items != NULL;
}

static bool parse_declarations(Parser *parser, ValueInfoProto *const *infos, size_t count,
                               NamedTensors *list) {
    bool ok = make_room(parser, count, list);
    for (size_t i = 0; ok && i < count; i++) {
        list->items[i].name = or_empty(infos[i]->name);
        ok = onnx_read_declaration(parser->scope, infos[i], &list->items[i].tensor);
    }
    return ok;
}

static bool parse_initializers(Parser *parser, const GraphProto *proto, NamedTensors *list) {
    size_t dense = proto->n_initializer;
    bool ok = make_room(parser, dense + proto->n_sparse_initializer, list);
    for (size_t i = 0; ok && i < list->count; i++)
        ok = i < dense ? onnx_read_tensor(parser->file, proto->initializer[i], &list->items[i])
                       : onnx_read_sparse_tensor(parser->file, proto->sparse_initializer[i - dense],
                                                 &list->items[i]);
    return ok;
}

static bool parse_graph(Parser *parser, Span span, Body *body) {
    const GraphProto *proto = proto_unpack(parser->file, &subset__graph_proto__descriptor, span);
    if (!proto)
        return false;
    body->info_count = proto->n_value_info;
    body->infos = proto->value_info;
    return parse_nodes(parser, proto->node, proto->n_node, body) &&
           parse_initializers(parser, proto, &body->initializers) &&
           parse_declarations(parser, proto->input, proto->n_input, &body->inputs) &&
           parse_declarations(parser, proto->output, proto->n_output, &body->outputs);
}

static bool parse_opsets(Parser *parser, OpsetProto *const *imports, size_t count, NameMap *map) {
    *map = (NameMap){0};
    for (size_t i = 0; i < count; i++)
        if (!name_map_put(parser->scope, map, domain_name(imports[i]->domain),
                          (int)min_i64(max_i64(imports[i]->version, 1), INT_MAX)))
            return false;
    return true;
}

static bool parse_formals(Parser *parser, char *const *names, size_t count, NamedTensors *list) {
    bool ok = make_room(parser, count, list);
    for (size_t i = 0; ok && i < count; i++)
        list->items[i] =
            (NamedTensor){names[i], tensor_declare(DTYPE_UNKNOWN, shape_unknown(UNKNOWN))};
    return ok;
}

static bool parse_function(Parser *parser, const FunctionProto *proto, Function *function) {
    *function = (Function){.name = or_empty(proto->name)};
    Body *body = &function->body;
    return (parse_opsets(parser, proto->opset_import, proto->n_opset_import,
                         &parser->function_opsets) &&
            parse_attributes(parser, proto->attribute_proto, proto->n_attribute_proto,
                             &function->defaults) &&
            parse_formals(parser, proto->input, proto->n_input, &body->inputs) &&
            parse_formals(parser, proto->output, proto->n_output, &body->outputs) &&
            parse_nodes(parser, proto->node, proto->n_node, body)) ||
           fail_at(parser->scope, "function '%s'", function->name);
}

static const FunctionProto *announce_function(Parser *parser, Span span, int index) {
    const FunctionProto *proto =
        proto_unpack(parser->file, &subset__function_proto__descriptor, span);
    const char *key =
        proto ? function_key(parser, proto->domain, proto->name, proto->overload) : NULL;
    if (key && name_map_get(&parser->functions, key) != ABSENT) {
        error_set(parser->scope, ERROR_INPUT, "function '%s' is defined twice",
                  or_empty(proto->name));
        return NULL;
    }
    return key && name_map_put(parser->scope, &parser->functions, key, index) ? proto : NULL;
}

// A function may call one that the file defines later, so all names come first.
static bool parse_functions(Parser *parser, const ModelProto *proto, Model *model) {
    size_t count = model->function_count = proto->n_functions;
    const FunctionProto **protos = allocate(parser, count, sizeof(FunctionProto *));
    model->functions = protos ? allocate(parser, count, sizeof *model->functions) : NULL;
    if (!model->functions)
        return false;
    for (size_t i = 0; i < count; i++) {
        protos[i] = announce_function(parser, proto->functions[i], (int)i);
        if (!protos[i])
            return false;
    }
    for (size_t i = 0; i < count; i++)
        if (!parse_function(parser, protos[i], &model->functions[i]))
            return false;
    parser->function_opsets = (NameMap){0};
    return true;
}

bool onnx_parse(ProtoFile *file, Model *model) {
    const ModelProto *proto = proto_unpack(file, &subset__model_proto__descriptor, file->whole);
    if (!proto)
        return false;
    if (!proto->has_graph)
        return fail(file->scope, ERROR_INPUT,
                    "the file holds no graph, so it is truncated or is not an ONNX model");
    model->ir_version = proto->ir_version;
    Parser parser = {.file = file,
                     .scope = file->scope,
                     .needs_opset = proto->ir_version >= FIRST_IR_WITH_OPSETS};
    return parse_opsets(&parser, proto->opset_import, proto->n_opset_import,
                        &parser.model_opsets) &&
           parse_functions(&parser, proto, model) &&
           parse_graph(&parser, proto->graph, &model->main);
}

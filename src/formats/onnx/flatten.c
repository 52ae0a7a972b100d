// From nested bodies, whose values go by name, to one flat graph.
#include "formats/onnx/flattener.h"

#include <string.h>

enum { LEFT_OUT = -2 };

// One expansion of a function.
typedef struct {
    const Function *function;
    const char *prefix; // of the names inside
    size_t argument_count;
    const Attribute *arguments;
    bool hypothetical; // nobody calls it, so its arguments are unknown rather than absent
} Call;

// The names that one body can see.
typedef struct Frame {
    Scope scratch;
    const struct Frame *outer; // of a subgraph
    const Call *call;          // NULL outside functions
    int branch;
    NameMap values;  // a function's absent input is LEFT_OUT
    NameMap results; // a function's output names, and the caller's values that they become
} Frame;

static bool add_nodes(Flattener *flat, Frame *frame, const Body *body);

static bool is_top(const Frame *frame) {
    return !frame->outer && !frame->call;
}

static Frame open_frame(Flattener *flat, const Frame *outer, const Call *call, int branch) {
    return (Frame){scope_open(flat->scope->context), outer, call, branch, {0}, {0}};
}

// "call/name" inside a function; cut short, since calls nest.
static const char *full_name(Flattener *flat, const Frame *frame, const char *name) {
    if (!frame->call)
        return name;
    Snippet full = snippet_format("%.180s/%.180s", frame->call->prefix, name + (*name == '/'));
    return arena_string(flat->arena, full.text, strlen(full.text));
}

static bool define(Flattener *flat, Frame *frame, const char *name, int *value) {
    if (name_map_get(&frame->values, name) != ABSENT)
        return fail(flat->scope, ERROR_INPUT, "the tensor '%s' is defined twice", name);
    *value = name_map_get(&frame->results, name);
    if (*value == ABSENT) {
        const char *full = full_name(flat, frame, name);
        *value = full ? graph_add_value(flat->scope, flat->graph, full) : ABSENT;
        if (*value == ABSENT)
            return false;
        flat->graph->values[*value].inlined = !is_top(frame);
    }
    return name_map_put(&frame->scratch, &frame->values, name, *value);
}

static bool resolve(Flattener *flat, const Frame *frame, const char *name, int *value) {
    *value = ABSENT;
    for (; frame && *value == ABSENT && *name; frame = frame->outer)
        *value = name_map_get(&frame->values, name);
    if (*value == ABSENT && *name)
        return fail(flat->scope, ERROR_INPUT,
                    "the tensor '%s' is used, but no input, initializer or node defines it", name);
    *value = *value == LEFT_OUT ? ABSENT : *value;
    return true;
}

static int *resolve_all(Flattener *flat, const Frame *frame, char *const *names, size_t count,
                        size_t room) {
    int *values = arena_alloc(flat->arena, room, sizeof *values);
    for (size_t i = 0; values && i < count; i++)
        if (!resolve(flat, frame, names[i], &values[i]))
            return NULL;
    return values;
}

static bool resolve_results(Flattener *flat, const Frame *frame, const Body *body, int *values) {
    for (size_t i = 0; i < body->outputs.count; i++) {
        if (!resolve(flat, frame, body->outputs.items[i].name, &values[i]))
            return false;
        if (values[i] == ABSENT)
            return fail(flat->scope, ERROR_INPUT, "output %zu of a graph names no tensor", i);
    }
    return true;
}

static bool add_initializers(Flattener *flat, Frame *frame, const NamedTensors *initializers) {
    for (size_t i = 0; i < initializers->count; i++) {
        int value = ABSENT;
        if (!define(flat, frame, initializers->items[i].name, &value))
            return false;
        flat->graph->values[value].declared = initializers->items[i].tensor;
        flat->graph->values[value].initializer = true;
    }
    return true;
}

// Initializers come first, since they may be listed as inputs too.
static bool add_sources(Flattener *flat, Frame *frame, const Body *body) {
    if (!add_initializers(flat, frame, &body->initializers))
        return false;
    for (size_t i = 0; i < body->inputs.count; i++) {
        int value = name_map_get(&frame->values, body->inputs.items[i].name);
        if (value != ABSENT && flat->graph->values[value].initializer)
            continue;
        if (!define(flat, frame, body->inputs.items[i].name, &value))
            return false;
        flat->graph->values[value].declared = body->inputs.items[i].tensor;
    }
    return true;
}

static void add_knowledge(Tensor *known, const Tensor *given) {
    if (known->type == DTYPE_UNKNOWN)
        known->type = given->type;
    if (known->shape.rank == UNKNOWN)
        known->shape = given->shape;
}

// Adds to what is known of the frame's own values.
static bool declare(Flattener *flat, const Frame *frame, const Body *body) {
    Value *values = flat->graph->values;
    for (size_t i = 0; i < body->outputs.count; i++) {
        int value = name_map_get(&frame->values, body->outputs.items[i].name);
        if (value >= 0)
            add_knowledge(&values[value].declared, &body->outputs.items[i].tensor);
    }
    for (size_t i = 0; i < body->info_count; i++) {
        int value = name_map_get(&frame->values, or_empty(body->infos[i]->name));
        Tensor given;
        if (value < 0 || values[value].initializer)
            continue;
        if (!onnx_read_declaration(flat->scope, body->infos[i], &given))
            return false;
        add_knowledge(&values[value].declared, &given);
    }
    return true;
}

static int add_branch(Flattener *flat, Branch branch) {
    if (!PUSH(flat->scope, flat->graph->branches, flat->graph->branch_count, branch))
        return ABSENT;
    return (int)flat->graph->branch_count - 1;
}

// `formals` and `results` are optional, and receive the values of the subgraph's inputs and
// outputs.
static bool add_subgraph(Flattener *flat, const Frame *outer, const Body *body, Branch branch,
                         int *formals, int *results) {
    Frame frame = open_frame(flat, outer, outer->call, add_branch(flat, branch));
    bool ok = frame.branch != ABSENT && add_sources(flat, &frame, body) &&
              add_nodes(flat, &frame, body) &&
              (!results || resolve_results(flat, &frame, body, results));
    for (size_t i = 0; ok && formals && i < body->inputs.count; i++)
        formals[i] = name_map_get(&frame.values, body->inputs.items[i].name);
    scope_close(&frame.scratch);
    return ok;
}

// NULL if the node has none of that name.
static const Body *find_subgraph(const BodyNode *source, const char *name) {
    for (size_t i = 0; i < source->attributes.count; i++) {
        const BodyAttribute *attribute = &source->attributes.items[i];
        if (attribute->body_count == 1 && text_equal(attribute->value.name, name))
            return attribute->bodies;
    }
    return NULL;
}

// `inputs` has room for the results of both branches.
static bool add_if_branches(Flattener *flat, const Frame *frame, const BodyNode *source,
                            int *inputs, Node *node) {
    static const char *const NAMES[] = {"then_branch", "else_branch"};
    if (node->input_count != 1 || inputs[0] == ABSENT)
        return fail(flat->scope, ERROR_INPUT, "an If takes one input, its condition");
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        const Body *body = find_subgraph(source, NAMES[i]);
        if (!body || body->inputs.count || body->outputs.count != node->output_count)
            return fail(flat->scope, ERROR_INPUT,
                        "its %s must be a graph with no inputs and %zu output%s", NAMES[i],
                        node->output_count, plural((int64_t)node->output_count));
        Branch branch = {.parent = frame->branch, .condition = inputs[0], .when = i == 0};
        if (!add_subgraph(flat, frame, body, branch, NULL, inputs + node->input_count))
            return false;
        node->input_count += node->output_count;
    }
    return true;
}

static bool add_loop(Flattener *flat, const Frame *frame, const BodyNode *source,
                     const Node *node) {
    const Body *body = find_subgraph(source, "body");
    Scope scratch = scope_open(flat->scope->context);
    OpenLoop open;
    bool ok = loop_open(flat, &scratch, node, body, &open) &&
              add_subgraph(flat, frame, body, (Branch){frame->branch, open.made[0], .when = true},
                           open.made + 1, open.results) &&
              loop_close(flat, &scratch, &open);
    scope_close(&scratch);
    return ok;
}

static bool add_unrun_subgraphs(Flattener *flat, const Frame *frame, const BodyNode *source) {
    Branch branch = {.parent = frame->branch, .condition = ABSENT};
    for (size_t i = 0; i < source->attributes.count; i++)
        for (size_t j = 0; j < source->attributes.items[i].body_count; j++)
            if (!add_subgraph(flat, frame, &source->attributes.items[i].bodies[j], branch, NULL,
                              NULL))
                return false;
    return true;
}

// What the caller gave, else the function's default, else NULL.
static const Attribute *find_argument(const Call *call, const char *name) {
    for (size_t i = 0; i < call->argument_count; i++)
        if (text_equal(call->arguments[i].name, name))
            return &call->arguments[i];
    const BodyAttributes *defaults = &call->function->defaults;
    for (size_t i = 0; i < defaults->count; i++)
        if (!defaults->items[i].reference && text_equal(defaults->items[i].value.name, name))
            return &defaults->items[i].value;
    return NULL;
}

// A reference to an argument that was not given leaves its attribute out.
static bool resolve_attributes(Flattener *flat, const Frame *frame, const BodyNode *source,
                               Node *node) {
    Attribute *attributes = arena_alloc(flat->arena, source->attributes.count, sizeof *attributes);
    for (size_t i = 0; attributes && i < source->attributes.count; i++) {
        const BodyAttribute *given = &source->attributes.items[i];
        if (given->reference && !frame->call)
            return fail(flat->scope, ERROR_INPUT,
                        "the attribute %s refers to a function's attribute, outside any function",
                        given->value.name);
        const Attribute *value =
            given->reference ? find_argument(frame->call, given->reference) : &given->value;
        if (!value)
            continue;
        attributes[node->attribute_count] = *value;
        attributes[node->attribute_count++].name = given->value.name;
    }
    node->attributes = attributes;
    return attributes != NULL;
}

// Whether a node in a function that nobody calls could still be anything.
static bool depends_on_caller(const Frame *frame, const BodyNode *source) {
    for (size_t i = 0; frame->call && frame->call->hypothetical && i < source->attributes.count;
         i++)
        if (source->attributes.items[i].reference)
            return true;
    return false;
}

static bool bind_formals(Flattener *flat, Frame *frame, const Body *body, const Node *caller) {
    if (caller->input_count > body->inputs.count || caller->output_count > body->outputs.count)
        return fail(flat->scope, ERROR_INPUT,
                    "has %zu inputs and %zu outputs, but its function has only %zu and %zu",
                    caller->input_count, caller->output_count, body->inputs.count,
                    body->outputs.count);
    for (size_t i = 0; i < body->inputs.count; i++) {
        int value = node_input(caller, i);
        if (!name_map_put(&frame->scratch, &frame->values, body->inputs.items[i].name,
                          value == ABSENT ? LEFT_OUT : value))
            return false;
    }
    for (size_t i = 0; i < caller->output_count; i++)
        if (!name_map_put(&frame->scratch, &frame->results, body->outputs.items[i].name,
                          caller->outputs[i]))
            return false;
    return true;
}

// A function may return one of its inputs, or one value twice: an Identity then makes the result.
static bool forward_results(Flattener *flat, const Frame *frame, const Body *body,
                            const Node *caller) {
    for (size_t i = 0; i < caller->output_count; i++) {
        if (caller->outputs[i] == ABSENT)
            continue;
        int *result = arena_alloc(flat->arena, 1, sizeof *result);
        if (!result || !resolve(flat, frame, body->outputs.items[i].name, result))
            return false;
        Node identity = {.name = caller->name,
                         .op = "Identity",
                         .domain = "",
                         .opset = 1,
                         .branch = frame->branch,
                         .origin = ABSENT,
                         .input_count = 1,
                         .output_count = 1,
                         .inputs = result,
                         .outputs = &caller->outputs[i]};
        if (*result != caller->outputs[i] && !graph_add_node(flat->scope, flat->graph, &identity))
            return false;
    }
    return true;
}

static bool add_call(Flattener *flat, const Function *function, const Node *caller) {
    Call call = {function, caller->name, caller->attribute_count, caller->attributes, false};
    Frame frame = open_frame(flat, NULL, &call, caller->branch);
    bool ok = bind_formals(flat, &frame, &function->body, caller) &&
              add_nodes(flat, &frame, &function->body) &&
              forward_results(flat, &frame, &function->body, caller);
    scope_close(&frame.scratch);
    return ok;
}

static bool add_node(Flattener *flat, const Frame *frame, const BodyNode *source) {
    const NodeProto *proto = source->proto;
    Node node = {.name = full_name(flat, frame, source->name),
                 .op = source->op,
                 .domain = source->domain,
                 .opset = source->opset,
                 .branch = frame->branch,
                 .origin = source->origin,
                 .input_count = proto->n_input,
                 .output_count = proto->n_output};
    bool is_if = node_is(&node, "If");
    int *inputs = resolve_all(flat, frame, proto->input, proto->n_input,
                              proto->n_input + (is_if ? 2 * proto->n_output : 0));
    node.inputs = inputs;
    node.outputs = resolve_all(flat, frame, proto->output, proto->n_output, proto->n_output);
    if (!node.name || !inputs || !node.outputs || !resolve_attributes(flat, frame, source, &node))
        return false;
    if (is_inlined_call(flat->model, source))
        return add_call(flat, &flat->model->functions[source->function], &node);
    if (is_runnable_loop(&node))
        return add_loop(flat, frame, source, &node);
    return (is_if ? add_if_branches(flat, frame, source, inputs, &node)
                  : add_unrun_subgraphs(flat, frame, source)) &&
           add_in_layout(flat, &node);
}

// All outputs are defined first, so the nodes may come in any order.
static bool add_nodes(Flattener *flat, Frame *frame, const Body *body) {
    for (size_t i = 0; i < body->node_count; i++) {
        const NodeProto *proto = body->nodes[i].proto;
        int value = ABSENT;
        for (size_t j = 0; j < proto->n_output; j++)
            if (*proto->output[j] && !define(flat, frame, proto->output[j], &value))
                return fail_at(flat->scope, "%s", body->nodes[i].name);
    }
    if (!declare(flat, frame, body))
        return false;
    for (size_t i = 0; i < body->node_count; i++)
        if (!depends_on_caller(frame, &body->nodes[i]) && !add_node(flat, frame, &body->nodes[i]))
            return fail_at(flat->scope, "%.48s", body->nodes[i].name);
    return true;
}

static bool add_uncalled(Flattener *flat, const Function *function) {
    Call call = {.function = function, .prefix = function->name, .hypothetical = true};
    Frame frame =
        open_frame(flat, NULL, &call, add_branch(flat, (Branch){ABSENT, .condition = ABSENT}));
    bool ok = frame.branch != ABSENT && add_sources(flat, &frame, &function->body) &&
              add_nodes(flat, &frame, &function->body);
    scope_close(&frame.scratch);
    return ok || fail_at(flat->scope, "function '%s'", function->name);
}

static bool list_ends(Flattener *flat, const Frame *frame, const Body *body) {
    Graph *graph = flat->graph;
    for (size_t i = 0; i < body->inputs.count; i++) {
        int value = name_map_get(&frame->values, body->inputs.items[i].name);
        Value *input = &graph->values[value];
        input->replaceable = input->initializer;
        input->resizable = input->replaceable && !shape_known(&body->inputs.items[i].tensor.shape);
        if (!input->initializer && !PUSH(flat->scope, graph->inputs, graph->input_count, value))
            return false;
    }
    graph->output_count = body->outputs.count;
    graph->outputs = scope_alloc(flat->scope, graph->output_count, sizeof *graph->outputs);
    return graph->outputs && resolve_results(flat, frame, body, graph->outputs);
}

bool onnx_flatten(Arena *arena, const Model *model, Graph *graph) {
    Flattener flat = {arena->scope, arena, model, graph};
    Frame top = open_frame(&flat, NULL, NULL, ABSENT);
    graph->ir_version = model->ir_version;
    bool *called = scope_alloc(&top.scratch, model->function_count, sizeof *called);
    bool ok = called && onnx_measure(&top.scratch, model, called) &&
              add_sources(&flat, &top, &model->main) && add_nodes(&flat, &top, &model->main) &&
              list_ends(&flat, &top, &model->main);
    for (size_t i = 0; ok && i < model->function_count; i++)
        ok = called[i] || add_uncalled(&flat, &model->functions[i]);
    scope_close(&top.scratch);
    return ok;
}

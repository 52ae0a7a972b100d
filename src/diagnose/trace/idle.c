#include "diagnose/trace/idle.h"

enum { QLINEAR_WHERE_Y = 4 }; // X comes with its scale and zero point

typedef struct {
    Scope *scope;
    const Graph *graph;
    const Usage *usage;
    Schedule schedule;
    bool *settled; // for each value: it is the same for all inputs of the given shapes
    IdleParts *parts;
} Finder;

// Exporters ask for one size, which may be fixed although the batch is open.
static bool asks_fixed_size(const Evaluation *at, const OpCall *call) {
    const Node *node = call->node;
    int made = node->input_count && node->inputs[0] != ABSENT
                   ? graph_made_by(at->graph, node->inputs[0], "Shape")
                   : ABSENT;
    const Tensor *index = node_is(node, "Gather") ? call->in[1] : NULL;
    if (made == ABSENT || at->graph->nodes[made].attribute_count || !index || !index->data ||
        tensor_count(index) != 1)
        return false;
    const Shape *shape = &at->slots[at->graph->nodes[made].inputs[0]].tensor.shape;
    int64_t axis = to_int64(tensor_at(index, 0));
    return axis >= -shape->rank && axis < shape->rank &&
           shape->dim[axis < 0 ? axis + shape->rank : axis] != UNKNOWN;
}

static bool note_settled(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const Finder *finder = state;
    const Node *node = call->node;
    if (moment != MOMENT_INFERRED)
        return true;
    bool settled = !has_flag(call->op, OP_RANDOM);
    for (size_t i = 0; i < node->input_count; i++)
        settled &= node->inputs[i] == ABSENT || finder->settled[node->inputs[i]] ||
                   (has_flag(call->op, OP_SHAPE_ONLY) && shape_known(&call->in[i]->shape));
    settled = settled || (asks_fixed_size(at, call) && finder->settled[node->inputs[1]]);
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != ABSENT)
            finder->settled[node->outputs[i]] = settled;
    return true;
}

// An initializer that can be replaced is left without its data, so no shape follows from that.
static bool find_settled(Finder *finder, const Bindings *shapes) {
    EvaluationOptions options = {
        .only_small = true, .past_invalid = true, .hooks = {{note_settled, finder}}};
    Evaluation at = {0};
    Bindings open = {0};
    bool ok = true;
    for (size_t value = 0; ok && value < finder->graph->value_count; value++) {
        const Value *own = &finder->graph->values[value];
        const Shape *shape = &own->declared.shape;
        Tensor any = tensor_declare(own->declared.type,
                                    own->resizable ? shape_unknown(shape->rank) : *shape);
        finder->settled[value] = own->initializer && !own->replaceable;
        ok = !own->replaceable || bindings_add(finder->scope, &open, (int)value, &any);
    }
    for (size_t i = 0; ok && i < shapes->count; i++)
        ok = bindings_add(finder->scope, &open, shapes->items[i].value, &shapes->items[i].tensor);
    ok = ok && evaluation_start(&at, finder->scope->context, &finder->schedule, &open, options) &&
         evaluation_finish(&at);
    evaluation_close(&at);
    return ok;
}

static bool add(const Finder *finder, IdlePart part) {
    return PUSH(finder->scope, finder->parts->items, finder->parts->count, part);
}

static bool is_owner(const Node *node) {
    return is_flat_if(node) || (node->loop && !is_loop_start(node));
}

// The nodes of an If's or a loop's subgraphs come right before it. One without nodes computes
// nothing, but its choice of results has not been compared either.
static bool has_run(const Finder *finder, size_t owner, bool when) {
    const Graph *graph = finder->graph;
    const Node *node = &graph->nodes[owner];
    for (size_t index = owner; index-- > 0 && graph->nodes[index].branch > node->branch;) {
        int own = graph->nodes[index].branch;
        const Branch *branch = &graph->branches[own];
        if (branch->parent == node->branch && branch->condition == node->inputs[0] &&
            branch->when == when)
            return finder->usage->ran[own];
    }
    return false;
}

static bool has_settled_count(const Finder *finder, const Node *end) {
    const Node *start = &finder->graph->nodes[finder->graph->values[end->inputs[0]].producer];
    bool settled = !end->loop->scans;
    for (size_t i = 0; i < loop_first_carried(end->loop) && i < end->loop->argument_count; i++)
        settled &= start->inputs[i] == ABSENT || finder->settled[start->inputs[i]];
    return settled;
}

static bool add_subgraphs(const Finder *finder, size_t index) {
    const Node *node = &finder->graph->nodes[index];
    if (node->loop)
        return has_run(finder, index, true) ||
               add(finder, (IdlePart){IDLE_BODY, node, has_settled_count(finder, node),
                                      node->loop->result_count,
                                      node->inputs + 1 + node->loop->formal_count});
    for (size_t side = 0; side < 2; side++)
        if (!has_run(finder, index, !side) &&
            !add(finder,
                 (IdlePart){side ? IDLE_ELSE : IDLE_THEN, node, finder->settled[node->inputs[0]],
                            node->output_count, node->inputs + 1 + side * node->output_count}))
            return false;
    return true;
}

// Arithmetic on shapes has many of these, and is not compared at other shapes anyway.
static bool add_unselected(const Finder *finder, size_t index) {
    const Node *node = &finder->graph->nodes[index];
    unsigned selected = finder->usage->selected[index];
    if ((selected != SELECTED_X && selected != SELECTED_Y) ||
        !finder->schedule.values[node->outputs[0]].from_data)
        return true;
    size_t position = selected == SELECTED_Y ? 1 : node_is(node, "Where") ? 2 : QLINEAR_WHERE_Y;
    return add(finder, (IdlePart){selected == SELECTED_Y ? IDLE_X : IDLE_Y, node,
                                  finder->settled[node->inputs[0]], 1, node->inputs + position});
}

static bool list_parts(const Finder *finder, const Bindings *wanted) {
    const Graph *graph = finder->graph;
    bool ok = true;
    for (size_t index = 0; ok && index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        if (finder->schedule.nodes[index].wanted &&
            (node->branch == ABSENT || finder->usage->ran[node->branch]))
            ok = (is_owner(node) ? add_subgraphs : add_unselected)(finder, index);
    }
    for (const Binding *output = wanted->items; ok && output < wanted->items + wanted->count;
         output++)
        if (finder->usage->empty[output->value])
            ok = add(finder, (IdlePart){IDLE_EMPTY_OUTPUT, .count = 1, &output->value});
    return ok;
}

bool idle_parts_find(Scope *scope, const Graph *graph, const Usage *usage, const Bindings *shapes,
                     const Bindings *wanted, IdleParts *parts) {
    Finder finder = {scope, graph, usage,
                     .settled = scope_alloc(scope, graph->value_count, sizeof(bool)), parts};
    *parts = (IdleParts){0};
    return finder.settled && schedule_make(scope, graph, shapes, wanted, false, &finder.schedule) &&
           find_settled(&finder, shapes) && list_parts(&finder, wanted);
}

#include "diagnose/trace/idle.h"

#include "graph/evaluation.h"

typedef struct {
    Scope *scope;
    const Graph *graph;
    bool *ran;     // for each branch
    bool *settled; // for each value: it is the same for all inputs of the given shapes
    IdleParts *parts;
} Finder;

static bool note_run(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const Finder *finder = state;
    if (moment != MOMENT_READ || evaluation_skips(at, call->node))
        return true;
    for (int branch = call->node->branch; branch != ABSENT && !finder->ran[branch];
         branch = finder->graph->branches[branch].parent)
        finder->ran[branch] = true;
    return true;
}

// Fills in `ran`. The caller closes the evaluation.
static bool find_run(Finder *finder, const Bindings *inputs, const Bindings *wanted,
                     Evaluation *at) {
    EvaluationOptions options = {.past_invalid = true, .hooks = {{note_run, finder}}};
    finder->ran = scope_alloc(finder->scope, finder->graph->branch_count, sizeof(bool));
    return finder->ran &&
           evaluation_start_for(at, finder->scope->context, finder->graph, inputs, wanted,
                                options) &&
           evaluation_finish(at);
}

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

static bool find_settled(Finder *finder, const Schedule *schedule, const Bindings *shapes) {
    EvaluationOptions options = {
        .only_small = true, .past_invalid = true, .hooks = {{note_settled, finder}}};
    Evaluation at;
    const Value *values = finder->graph->values;
    for (size_t value = 0; value < finder->graph->value_count; value++)
        finder->settled[value] = values[value].initializer && !values[value].replaceable;
    bool ok = evaluation_start(&at, finder->scope->context, schedule, shapes, options) &&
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
            return finder->ran[own];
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
               add(finder, (IdlePart){IDLE_BODY, node->name, has_settled_count(finder, node),
                                      node->loop->result_count,
                                      node->inputs + 1 + node->loop->formal_count});
    for (size_t side = 0; side < 2; side++)
        if (!has_run(finder, index, !side) &&
            !add(finder, (IdlePart){side ? IDLE_ELSE : IDLE_THEN, node->name,
                                    finder->settled[node->inputs[0]], node->output_count,
                                    node->inputs + 1 + side * node->output_count}))
            return false;
    return true;
}

static bool list_parts(const Finder *finder, const Evaluation *at, const Bindings *wanted) {
    const Graph *graph = finder->graph;
    bool ok = true;
    for (size_t index = 0; ok && index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        if (is_owner(node) && at->schedule->nodes[index].wanted &&
            (node->branch == ABSENT || finder->ran[node->branch]))
            ok = add_subgraphs(finder, index);
    }
    for (const Binding *output = wanted->items; ok && output < wanted->items + wanted->count;
         output++)
        if (shape_count(&at->slots[output->value].tensor.shape) == 0)
            ok = add(finder, (IdlePart){IDLE_EMPTY_OUTPUT, graph->values[output->value].name,
                                        .count = 1, &output->value});
    return ok;
}

bool idle_parts_find(Scope *scope, const Graph *graph, const Bindings *inputs,
                     const Bindings *shapes, const Bindings *wanted, IdleParts *parts) {
    Finder finder = {scope, graph, .settled = scope_alloc(scope, graph->value_count, sizeof(bool)),
                     parts};
    Evaluation at = {0};
    *parts = (IdleParts){0};
    bool ok = finder.settled && find_run(&finder, inputs, wanted, &at) &&
              find_settled(&finder, at.schedule, shapes) && list_parts(&finder, &at, wanted);
    evaluation_close(&at);
    return ok;
}

const bool *branches_run(Scope *scope, const Graph *graph, const Bindings *inputs,
                         const Bindings *wanted) {
    Finder finder = {.scope = scope, .graph = graph};
    Evaluation at = {0};
    bool ok = find_run(&finder, inputs, wanted, &at);
    evaluation_close(&at);
    return ok ? finder.ran : NULL;
}

void drop_idle_nodes(const Graph *graph, const bool *ran, Indices *nodes) {
    size_t kept = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        int branch = graph->nodes[nodes->items[i]].branch;
        if (branch == ABSENT || ran[branch])
            nodes->items[kept++] = nodes->items[i];
    }
    nodes->count = kept;
}

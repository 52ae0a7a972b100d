#include "graph/excerpt.h"

#include "graph/operator.h"

#include <stdlib.h>

// All zero between cuts.
typedef struct ValueMark {
    int position; // in the excerpt, plus 1
    bool target, needed, read;
} ValueMark;

bool indices_add(Scope *scope, Indices *indices, int index) {
    return PUSH(scope, indices->items, indices->count, index);
}

bool cutter_prepare(Scope *scope, Cutter *cutter) {
    cutter->marks = scope_alloc(scope, cutter->graph->value_count, sizeof(ValueMark));
    cutter->taken = scope_alloc(scope, cutter->graph->node_count, sizeof(bool));
    return cutter->marks && cutter->taken;
}

static bool mention(Scope *scope, const Cutter *cutter, int value, Excerpt *excerpt) {
    if (value == ABSENT || cutter->marks[value].position)
        return true;
    if (!indices_add(scope, &excerpt->values, value))
        return false;
    cutter->marks[value].position = (int)excerpt->values.count;
    return true;
}

static bool is_given(const Cutter *cutter, int value) {
    return !cutter->marks[value].target && cutter->has(cutter->state, value);
}

static bool need(Scope *scope, const Cutter *cutter, int value, Excerpt *excerpt) {
    int producer = cutter->graph->values[value].producer;
    if (!mention(scope, cutter, value, excerpt))
        return false;
    cutter->marks[value].needed = true;
    if (producer == ABSENT || cutter->taken[producer] || is_given(cutter, value))
        return true;
    return cutter->taken[producer] = indices_add(scope, &excerpt->nodes, producer);
}

static bool visit(Scope *scope, const Cutter *cutter, const Node *node, Excerpt *excerpt) {
    bool shape_only = has_flag(operator_find(node), OP_SHAPE_ONLY), ok = true;
    for (size_t i = 0; ok && i < node->output_count; i++)
        ok = mention(scope, cutter, node->outputs[i], excerpt);
    for (size_t i = 0; ok && i < node->input_count; i++) {
        int value = node->inputs[i];
        if (value == ABSENT)
            continue;
        bool reads = !shape_only || !shape_known(&cutter->surveyed[value].shape);
        ok = (reads ? need : mention)(scope, cutter, value, excerpt);
        cutter->marks[value].read |= ok && !shape_only;
    }
    return ok;
}

static int position_of(const Cutter *cutter, int value) {
    return value == ABSENT || !cutter->marks[value].position ? ABSENT
                                                             : cutter->marks[value].position - 1;
}

static const int *renumbered(Scope *scope, const Cutter *cutter, const int *values, size_t count) {
    int *copy = scope_alloc(scope, count, sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = position_of(cutter, values[i]);
    return copy;
}

static bool copy_value(Scope *scope, const Cutter *cutter, int whole, Excerpt *excerpt) {
    Graph *graph = &excerpt->graph;
    const Value *original = &cutter->graph->values[whole];
    const ValueMark *mark = &cutter->marks[whole];
    int value = (int)graph->value_count++;
    graph->values[value] = *original;
    graph->values[value].producer = ABSENT;
    if (!original->initializer &&
        (original->producer == ABSENT || !cutter->taken[original->producer]))
        graph->values[value].declared = cutter->surveyed[whole];
    if (mark->target && !mark->read)
        return bindings_add(scope, &excerpt->ends, value, &cutter->surveyed[whole]);
    if (!mark->needed || !is_given(cutter, whole))
        return true;
    if (original->producer == ABSENT && !original->initializer)
        graph->inputs[graph->input_count++] = value;
    return bindings_add(scope, &excerpt->given, value, &cutter->surveyed[whole]);
}

static bool copy_branches(Scope *scope, const Cutter *cutter, Graph *graph) {
    graph->branch_count = cutter->graph->branch_count;
    graph->branches =
        scope_copy(scope, cutter->graph->branches, graph->branch_count, sizeof(Branch));
    for (size_t i = 0; graph->branches && i < graph->branch_count; i++)
        graph->branches[i].condition = position_of(cutter, graph->branches[i].condition);
    return graph->branches != NULL;
}

static int compare_ints(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static bool assemble(Scope *scope, const Cutter *cutter, Excerpt *excerpt) {
    Graph *graph = &excerpt->graph;
    *graph = (Graph){cutter->graph->file, cutter->graph->ir_version,
                     .values = scope_alloc(scope, excerpt->values.count, sizeof(Value)),
                     .inputs = scope_alloc(scope, excerpt->values.count, sizeof(int))};
    bool ok = graph->values && graph->inputs;
    for (size_t i = 0; ok && i < excerpt->values.count; i++)
        ok = copy_value(scope, cutter, excerpt->values.items[i], excerpt);
    if (excerpt->nodes.count)
        qsort(excerpt->nodes.items, excerpt->nodes.count, sizeof(int), compare_ints);
    for (size_t i = 0; ok && i < excerpt->nodes.count; i++) {
        Node node = cutter->graph->nodes[excerpt->nodes.items[i]];
        node.inputs = renumbered(scope, cutter, node.inputs, node.input_count);
        node.outputs = renumbered(scope, cutter, node.outputs, node.output_count);
        ok = node.inputs && node.outputs && graph_add_node(scope, graph, &node) &&
             (node.branch == ABSENT || graph->branches || copy_branches(scope, cutter, graph));
    }
    return ok;
}

bool excerpt_cut(Scope *scope, const Cutter *cutter, const Indices *targets, Excerpt *excerpt) {
    bool ok = true;
    *excerpt = (Excerpt){0};
    for (size_t i = 0; ok && i < targets->count; i++) {
        cutter->marks[targets->items[i]].target = true;
        ok = need(scope, cutter, targets->items[i], excerpt);
    }
    for (size_t i = 0; ok && i < excerpt->nodes.count; i++)
        ok = visit(scope, cutter, &cutter->graph->nodes[excerpt->nodes.items[i]], excerpt);
    ok = ok && assemble(scope, cutter, excerpt);
    for (size_t i = 0; i < excerpt->nodes.count; i++)
        cutter->taken[excerpt->nodes.items[i]] = false;
    for (size_t i = 0; i < excerpt->values.count; i++)
        cutter->marks[excerpt->values.items[i]] = (ValueMark){0};
    return ok;
}

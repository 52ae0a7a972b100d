// A gross change is far from linear in the activations right after it, which cost little to
// compute.
#include "diagnose/ranking.h"
#include "mistakes/rule.h"

enum { MOST_NODES_AHEAD = 24, MOST_CHANGED = 8 };

typedef struct {
    size_t count;
    Binding items[MOST_CHANGED];
} Changed;

static const Tensor *changed_input(const Changed *changed, int value) {
    return bindings_find(&(Bindings){changed->count, (Binding *)changed->items}, value);
}

static bool reads_changed(const Node *node, const Changed *changed) {
    for (size_t i = 0; i < node->input_count; i++)
        if (changed_input(changed, node->inputs[i]))
            return true;
    return false;
}

static bool is_plain(const View *view, size_t index) {
    const NodeRole *role = &view->setup->schedule.nodes[index];
    const Node *node = &view->setup->graph->nodes[index];
    for (int i = 0; i < view->base.count; i++)
        if (view->base.variants[i].place.kind == AT_NODE &&
            view->base.variants[i].place.index == (int)index)
            return false;
    for (size_t i = 0; i < node->input_count; i++) // random numbers have none
        if (node->inputs[i] != ABSENT && !view->evaluation.slots[node->inputs[i]].tensor.data)
            return false;
    return role->op && role->op->compute && !role->for_shapes && node->output_count == 1 &&
           node->outputs[0] != ABSENT && view->evaluation.slots[node->outputs[0]].tensor.data;
}

static bool compute_node(Scope *scope, View *view, size_t index, Changed *changed) {
    const Schedule *schedule = &view->setup->schedule;
    const Node *node = &schedule->graph->nodes[index];
    OpCall call;
    Tensor *operands =
        evaluation_call(&view->evaluation, scope, index, &call) ? operator_own_inputs(&call) : NULL;
    for (size_t i = 0; operands && i < node->input_count; i++) {
        const Tensor *tensor = changed_input(changed, node->inputs[i]);
        operands[i] = tensor ? *tensor : operands[i];
    }
    if (!operands || !call.op->infer(&call) || !operator_compute(&call))
        return false;
    *view->spent += WORK_OF_NODE + view->node_work[index];
    size_t kept = 0;
    for (size_t i = 0; i < changed->count; i++) {
        const ValueRole *role = &schedule->values[changed->items[i].value];
        if (role->last_use > index || bindings_find(&view->setup->stored, changed->items[i].value))
            changed->items[kept++] = changed->items[i];
    }
    changed->items[kept] = (Binding){node->outputs[0], call.out[0]};
    changed->count = kept + 1;
    return true;
}

bool carry_onward(Scope *scope, const Ranking *ranking, View *view, Binding *change) {
    const Schedule *schedule = &view->setup->schedule;
    size_t first = (size_t)((int64_t)schedule->graph->values[change->value].producer + 1);
    Changed changed = {1, {*change}};
    for (size_t index = first;
         index < schedule->graph->node_count && index < first + MOST_NODES_AHEAD; index++) {
        const NodeRole *role = &schedule->nodes[index];
        if (!role->wanted || has_flag(role->op, OP_SHAPE_ONLY) ||
            !reads_changed(&schedule->graph->nodes[index], &changed))
            continue;
        if (!is_plain(view, index) || has_flag(role->op, OP_VIEW) ||
            changed.count == MOST_CHANGED || has_flag(role->op, OP_MULTIPLIES | OP_CONV))
            return true;
        if (!compute_node(scope, view, index, &changed))
            return error_blames_node(scope);
        const Binding *latest = &changed.items[0];
        if (changed.count == 1 &&
            ranking_covers(ranking, view, latest->value, &latest->tensor.shape))
            *change = *latest;
    }
    return true;
}

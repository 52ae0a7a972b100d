#include "diagnose/trace/usage.h"

bool usage_start(Scope *scope, const Graph *graph, Usage *usage) {
    *usage = (Usage){scope_alloc(scope, graph->branch_count, sizeof(bool)),
                     scope_alloc(scope, graph->node_count, sizeof(uint8_t)),
                     scope_alloc(scope, graph->value_count, sizeof(bool))};
    return usage->ran && usage->selected && usage->empty;
}

static void note_selection(const Tensor *condition, uint8_t *selected) {
    size_t count = tensor_count(condition);
    for (size_t i = 0; i < count && *selected != (SELECTED_X | SELECTED_Y); i++)
        *selected |= tensor_at(condition, i) != 0 ? SELECTED_X : SELECTED_Y;
}

static bool note_use(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const Usage *usage = state;
    const Node *node = call->node;
    if (moment == MOMENT_READ && !evaluation_skips(at, node))
        for (int branch = node->branch; branch != ABSENT && !usage->ran[branch];
             branch = at->graph->branches[branch].parent)
            usage->ran[branch] = true;
    if (moment == MOMENT_READY && is_where(node))
        note_selection(call->in[0], &usage->selected[at->next]);
    for (size_t i = 0; moment == MOMENT_FINISHED && i < call->output_count; i++)
        usage->empty[node->outputs[i]] = shape_count(&call->out[i].shape) == 0;
    return true;
}

Hook usage_hook(Usage *usage) {
    return (Hook){note_use, usage};
}

void drop_idle_nodes(const Graph *graph, const Usage *usage, Indices *nodes) {
    size_t kept = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        int branch = graph->nodes[nodes->items[i]].branch;
        if (branch == ABSENT || usage->ran[branch])
            nodes->items[kept++] = nodes->items[i];
    }
    nodes->count = kept;
}

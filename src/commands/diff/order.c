#include "commands/diff/order.h"

static bool reads_only_initializers(const Graph *graph, const Node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] != ABSENT && !graph->values[node->inputs[i]].initializer)
            return false;
    return true;
}

static bool add_once(Scope *scope, const Graph *graph, int node, bool *added, Graph *ordered) {
    bool is_new = !added[node];
    added[node] = true;
    return !is_new || graph_add_node(scope, ordered, &graph->nodes[node]);
}

const Graph *graph_with_late_weights(Scope *scope, const Graph *graph) {
    if (graph->branch_count)
        return graph;
    Graph *ordered = scope_copy(scope, graph, 1, sizeof *graph);
    bool *added = scope_alloc(scope, graph->node_count, sizeof *added);
    bool ok =
        ordered && added &&
        (ordered->values = scope_copy(scope, graph->values, graph->value_count, sizeof(Value)));
    if (!ok)
        return NULL;
    ordered->nodes = NULL;
    ordered->node_count = 0;
    for (size_t index = 0; ok && index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        if (reads_only_initializers(graph, node))
            continue;
        for (size_t i = 0; ok && i < node->input_count; i++) {
            int producer =
                node->inputs[i] == ABSENT ? ABSENT : graph->values[node->inputs[i]].producer;
            ok = producer == ABSENT || add_once(scope, graph, producer, added, ordered);
        }
        ok = ok && add_once(scope, graph, (int)index, added, ordered);
    }
    for (size_t index = 0; ok && index < graph->node_count; index++)
        ok = add_once(scope, graph, (int)index, added, ordered);
    return ok ? ordered : NULL;
}

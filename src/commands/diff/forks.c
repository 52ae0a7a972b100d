#include "commands/diff/forks.h"

#include "graph/schedule.h"

void fork_exchange_sides(Fork *fork) {
    *fork = (Fork){
        fork->found, {fork->conditions[1], fork->conditions[0]}, {fork->held[1], fork->held[0]}};
}

const Graph *graph_with_decision(Scope *scope, const Graph *graph, int condition, bool holds) {
    static const double TRUTH[] = {0, 1};
    Graph *copy = scope_copy(scope, graph, 1, sizeof *graph);
    if (!copy)
        return NULL;
    copy->values = scope_copy(scope, graph->values, graph->value_count, sizeof(Value));
    copy->nodes = scope_copy(scope, graph->nodes, graph->node_count, sizeof(Node));
    copy->branches = scope_copy(scope, graph->branches, graph->branch_count, sizeof(Branch));
    int fixed = copy->values && copy->nodes && copy->branches
                    ? graph_add_value(scope, copy, graph->values[condition].name)
                    : ABSENT;
    if (fixed == ABSENT)
        return NULL;
    copy->values[fixed].declared = tensor_wrap(DTYPE_BOOL, (Shape){0}, &TRUTH[holds]);
    copy->values[fixed].initializer = copy->values[fixed].inlined = true;
    for (size_t i = 0; i < copy->branch_count; i++)
        if (copy->branches[i].condition == condition)
            copy->branches[i].condition = fixed;
    for (Node *node = copy->nodes; node < copy->nodes + copy->node_count; node++) {
        if (!is_flat_if(node) || node->inputs[0] != condition)
            continue;
        int *inputs = scope_copy(scope, node->inputs, node->input_count, sizeof *inputs);
        if (!inputs)
            return NULL;
        inputs[0] = fixed;
        node->inputs = inputs;
    }
    return copy;
}

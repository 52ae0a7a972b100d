#include "diagnose/pooling_later.h"

// A conv may merge channels. A maximum may spread one value over all of its window.
static bool keeps_positions(const Node *node, const Operator *op, const Shape *in, const Shape *out) {
    int first = has_flag(op, OP_CONV) ? 2 : 0;
    return op && shape_known(in) && shape_known(out) && !node_is(node, "MaxPool") &&
           !has_flag(op, OP_SELECTS) &&
           shape_product(out, first, out->rank) >= shape_product(in, first, in->rank);
}

const bool *values_pooled_later(Scope *scope, const Schedule *schedule, const Survey *survey) {
    const Graph *graph = schedule->graph;
    bool *pooled = scope_alloc(scope, graph->value_count, sizeof *pooled);
    for (size_t index = graph->node_count; pooled && index-- > 0;) {
        const Node *node = &graph->nodes[index];
        const NodeRole *role = &schedule->nodes[index];
        if (!role->wanted || has_flag(role->op, OP_SHAPE_ONLY))
            continue;
        int output = node->outputs[0];
        bool later = node->output_count > 1 || output == ABSENT || pooled[output];
        for (const int *input = node->inputs; input < node->inputs + node->input_count; input++)
            if (*input != ABSENT)
                pooled[*input] |= later || !keeps_positions(node, role->op, &survey->tensors[*input].shape,
                                                            &survey->tensors[output].shape);
    }
    return pooled;
}

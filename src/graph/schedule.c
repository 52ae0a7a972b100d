#include "graph/schedule.h"

#include "graph/ops/conv.h"

// Why a value has to be computed.
enum { FOR_WANTED = 1, FOR_SHAPES = 2, FOR_WEIGHTS = 4 };

bool is_flat_if(const Node *node) {
    if (!node_is(node, "If") || node->input_count != 1 + 2 * node->output_count)
        return false;
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] == ABSENT)
            return false;
    return true;
}

static unsigned own_reasons(const Operator *op, size_t position, bool weights) {
    if (!op)
        return position == 0 ? FOR_SHAPES : 0; // an If's condition
    if (in_mask(op->shape_inputs, position))
        return FOR_SHAPES;
    bool is_weight =
        has_flag(op, OP_CONV) && (position == conv_inputs(op).w || position == conv_inputs(op).b);
    return weights && is_weight ? FOR_WEIGHTS : 0;
}

static void trace_back(Schedule *schedule, uint8_t *reasons, bool weights) {
    for (size_t index = schedule->graph->node_count; index-- > 0;) {
        const Node *node = &schedule->graph->nodes[index];
        NodeRole *role = &schedule->nodes[index];
        unsigned inherited = 0;
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != ABSENT && !schedule->values[node->outputs[i]].given)
                inherited |= reasons[node->outputs[i]];
        role->needed = inherited != 0;
        role->for_shapes = inherited & FOR_SHAPES;
        role->wanted = inherited & FOR_WANTED;
        if (!role->op && !is_flat_if(node))
            continue;
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] == ABSENT)
                continue;
            unsigned own = own_reasons(role->op, i, weights);
            bool unread = has_flag(role->op, OP_SHAPE_ONLY) ||
                          (role->op && in_mask(role->op->type_inputs, i));
            reasons[node->inputs[i]] |= own | (unread ? 0 : inherited);
            // A conv looks back at the settings of the Pad or DequantizeLinear before it.
            schedule->values[node->inputs[i]].kept |= own == FOR_SHAPES;
        }
    }
}

static void trace_forward(Schedule *schedule, const uint8_t *reasons, bool *from_shape) {
    for (size_t index = 0; index < schedule->graph->node_count; index++) {
        const Node *node = &schedule->graph->nodes[index];
        bool shape_only = has_flag(schedule->nodes[index].op, OP_SHAPE_ONLY);
        bool data = false, shape = shape_only;
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] == ABSENT)
                continue;
            ValueRole *input = &schedule->values[node->inputs[i]];
            input->last_use = index;
            data |= input->from_data && !shape_only;
            shape |= from_shape[node->inputs[i]];
        }
        for (size_t i = 0; i < node->output_count; i++) {
            int value = node->outputs[i];
            if (value == ABSENT)
                continue;
            ValueRole *output = &schedule->values[value];
            from_shape[value] = shape;
            output->last_use = index;
            output->from_data |= data;
            output->steady = !output->from_data && (shape || reasons[value] & FOR_SHAPES);
        }
    }
}

bool schedule_make(Scope *scope, const Graph *graph, const Bindings *given, const Bindings *wanted,
                   bool conv_weights, Schedule *schedule) {
    *schedule = (Schedule){graph, scope_alloc(scope, graph->node_count, sizeof(NodeRole)),
                           scope_alloc(scope, graph->value_count, sizeof(ValueRole))};
    uint8_t *reasons = scope_alloc(scope, graph->value_count, sizeof *reasons);
    bool *from_shape = scope_alloc(scope, graph->value_count, sizeof *from_shape);
    if (!schedule->nodes || !schedule->values || !reasons || !from_shape)
        return false;
    for (size_t i = 0; i < graph->node_count; i++)
        schedule->nodes[i].op = operator_find(&graph->nodes[i]);
    for (size_t i = 0; i < graph->input_count; i++)
        schedule->values[graph->inputs[i]].from_data = true;
    for (size_t i = 0; i < given->count; i++) {
        ValueRole *role = &schedule->values[given->items[i].value];
        role->given = role->from_data = true;
    }
    for (size_t i = 0; i < wanted->count; i++) {
        reasons[wanted->items[i].value] = FOR_WANTED;
        schedule->values[wanted->items[i].value].kept = true;
    }
    trace_back(schedule, reasons, conv_weights);
    trace_forward(schedule, reasons, from_shape);
    scope_free(reasons);
    scope_free(from_shape);
    return true;
}

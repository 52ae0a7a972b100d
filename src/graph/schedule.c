#include "graph/schedule.h"

#include "graph/ops/conv.h"

// Why a value has to be computed.
// FOR_SIZE asks only for its shape.
enum { FOR_WANTED = 1, FOR_SHAPES = 2, FOR_WEIGHTS = 4, FOR_SIZE = 8 };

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

// Gives whether that is news.
static bool add_reasons(uint8_t *reasons, int value, unsigned added) {
    if (value == ABSENT || !(added & ~reasons[value]))
        return false;
    reasons[value] |= added;
    return true;
}

static void trace_loop_start(Schedule *schedule, const Node *start, uint8_t *reasons) {
    unsigned deciding = reasons[start->outputs[0]] | FOR_SHAPES;
    schedule->values[start->outputs[0]].kept = true;
    for (size_t i = 0; i < start->loop->argument_count; i++)
        add_reasons(reasons, start->inputs[i],
                    reasons[start->outputs[1 + i]] |
                        (i < loop_first_carried(start->loop) ? deciding : deciding & FOR_SIZE));
}

// A round's inputs are the last round's results. Gives whether one of those has a new reason.
static bool trace_loop_end(const Node *end, unsigned inherited, uint8_t *reasons) {
    const Loop *loop = end->loop;
    size_t first = loop_first_carried(loop);
    bool news = !loop->scans && add_reasons(reasons, loop_result(end, 0), inherited | FOR_SHAPES);
    add_reasons(reasons, end->inputs[0], inherited);
    for (size_t i = 0; i + !loop->scans < loop->result_count; i++) {
        unsigned own =
            i < end->output_count && end->outputs[i] != ABSENT ? reasons[end->outputs[i]] : 0;
        if (i < loop->carried) {
            add_reasons(reasons, end->inputs[1 + first + i], own); // for a loop of no rounds
            own = reasons[end->inputs[1 + first + i]];
        }
        news |= add_reasons(reasons, loop_result(end, !loop->scans + i), own);
    }
    return news;
}

static void trace_inputs(Schedule *schedule, size_t index, unsigned inherited, uint8_t *reasons,
                         bool weights) {
    const Node *node = &schedule->graph->nodes[index];
    const Operator *op = schedule->nodes[index].op;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == ABSENT)
            continue;
        unsigned own = own_reasons(op, i, weights);
        bool unread = has_flag(op, OP_SHAPE_ONLY) || (op && in_mask(op->type_inputs, i));
        reasons[node->inputs[i]] |= own | (unread ? inherited & FOR_SIZE : inherited);
        // A conv looks back at the settings of the Pad or DequantizeLinear before it.
        schedule->values[node->inputs[i]].kept |= own == FOR_SHAPES;
    }
}

// Gives whether a loop calls for another pass.
static bool trace_back(Schedule *schedule, uint8_t *reasons, bool weights) {
    bool again = false;
    for (size_t index = schedule->graph->node_count; index-- > 0;) {
        const Node *node = &schedule->graph->nodes[index];
        NodeRole *role = &schedule->nodes[index];
        unsigned inherited = 0;
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != ABSENT && !schedule->values[node->outputs[i]].given)
                inherited |= reasons[node->outputs[i]];
        if (inherited & FOR_SIZE && has_flag(role->op, OP_SELECTS | OP_SEQUENCES))
            inherited |= FOR_WANTED;
        role->needed = inherited & ~FOR_SIZE;
        role->for_shapes = inherited & FOR_SHAPES;
        role->wanted = inherited & FOR_WANTED;
        if (is_loop_start(node))
            trace_loop_start(schedule, node, reasons);
        else if (node->loop)
            again |= trace_loop_end(node, inherited, reasons);
        else if (role->op || is_flat_if(node))
            trace_inputs(schedule, index, inherited, reasons, weights);
    }
    return again;
}

static void trace_forward(Schedule *schedule, const uint8_t *reasons, bool *from_shape) {
    for (size_t index = 0; index < schedule->graph->node_count; index++) {
        const Node *node = &schedule->graph->nodes[index];
        bool shape_only = has_flag(schedule->nodes[index].op, OP_SHAPE_ONLY);
        bool data = has_flag(schedule->nodes[index].op, OP_RANDOM), shape = shape_only;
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
        reasons[wanted->items[i].value] = FOR_WANTED | FOR_SIZE;
        schedule->values[wanted->items[i].value].kept = true;
    }
    while (trace_back(schedule, reasons, conv_weights))
        ;
    trace_forward(schedule, reasons, from_shape);
    scope_free(reasons);
    scope_free(from_shape);
    return true;
}

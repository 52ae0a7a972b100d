#include "tolerance/history.h"

#include <math.h>

static History inherited(const Node *node, const History *histories) {
    History all = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == ABSENT)
            continue;
        const History *input = &histories[node->inputs[i]];
        all.roundoff = fmax(all.roundoff, input->roundoff);
        all.discrete |= input->discrete;
        if (input->selection > all.selection) {
            all.selection = input->selection;
            all.rows = input->rows;
            all.open_lines = input->open_lines;
            all.interleaved = input->interleaved;
        }
        all.quantized = (int)max_i64(all.quantized, input->quantized);
    }
    return all;
}

static int selected_axis(const Node *node, const Shape *in, const Shape *out) {
    if (leaves_order_open(node)) {
        const Attribute *given = node_attribute(node, "axis");
        int64_t axis = given && given->type == ATTRIBUTE_INT ? given->ints[0] : -1;
        return axis >= -out->rank && axis < out->rank ? (int)(axis + out->rank) % out->rank : 0;
    }
    int axis = node_is(node, "NonZero");
    while (in->rank == out->rank && axis + 1 < out->rank && in->dim[axis] == out->dim[axis])
        axis++;
    return axis;
}

static void note_selection(const Node *node, const Shape *in, const Shape *out, History *history) {
    int axis = selected_axis(node, in, out);
    history->rows = out->dim[axis];
    history->interleaved = leaves_order_open(node) ? shape_product(out, axis + 1, out->rank) : 0;
    history->open_lines = shape_product(out, 0, axis) * history->interleaved;
}

static void add_node(const Evaluation *evaluation, size_t index, size_t position,
                     History *history) {
    const Node *node = &evaluation->graph->nodes[index];
    const ValueRole *role = &evaluation->schedule->values[node->outputs[position]];
    const Slot *slots = evaluation->slots;
    unsigned flags = evaluation->schedule->nodes[index].op->flags;
    DType type = slots[node->outputs[position]].tensor.type;
    int first = node_input(node, 0);
    bool quantizes = flags & OP_QUANTIZES && (!dtype_is_float(type) || flags & OP_COMPOSED);
    bool from_float = first != ABSENT && dtype_is_float(slots[first].tensor.type);
    bool decides = flags & OP_DISCRETE || (from_float && !dtype_is_float(type) &&
                                           !(flags & OP_SEQUENCES) && type != DTYPE_SEQUENCE);
    history->discrete |=
        decides && (history->roundoff > 0 || history->quantized) && !(flags & OP_QUANTIZES);
    history->discrete |= leaves_order_open(node);
    history->quantized += quantizes;
    if (flags & OP_SELECTS && history->discrete) {
        history->selection = index + 1;
        note_selection(node, &slots[first].tensor.shape,
                       &slots[node->outputs[position]].tensor.shape, history);
    }
    if (!(flags & OP_EXACT) && !role->steady)
        history->roundoff = fmax(history->roundoff, dtype_roundoff(type));
}

History *histories_of(Scope *scope, const Evaluation *evaluation) {
    const Graph *graph = evaluation->graph;
    History *histories = scope_alloc(scope, graph->value_count, sizeof *histories);
    for (size_t index = 0; histories && index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        const Operator *op = evaluation->schedule->nodes[index].op;
        if (has_flag(op, OP_SHAPE_ONLY) || evaluation_skips(evaluation, node))
            continue;
        History before = inherited(node, histories);
        for (size_t i = 0; i < node->output_count; i++) {
            int value = node->outputs[i];
            if (value == ABSENT || evaluation->schedule->values[value].given ||
                evaluation->slots[value].resumed)
                continue;
            histories[value] = before;
            if (op && node->input_count)
                add_node(evaluation, index, i, &histories[value]);
        }
    }
    return histories;
}

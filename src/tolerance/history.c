#include "tolerance/history.h"

#include "graph/ops/conv.h"

#include <math.h>

static History inherited(const Node *node, const History *histories) {
    History all = {0};
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == ABSENT)
            continue;
        const History *input = &histories[node->inputs[i]];
        all.roundoff = fmax(all.roundoff, input->roundoff);
        all.mixer = all.mixer ? all.mixer : input->mixer;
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

int history_open_axis(const History *history, const Shape *shape) {
    for (int axis = 0; history->open_lines > 0 && history->rows > 1 && axis < shape->rank; axis++)
        if (shape->dim[axis] == history->rows &&
            shape_product(shape, 0, axis) == history->open_lines / history->interleaved &&
            (history->interleaved == 1 ||
             shape_product(shape, axis + 1, shape->rank) == history->interleaved))
            return axis;
    return ABSENT;
}

// Whether it has weights or windows for the positions along an axis whose order is open.
static bool mixes_open_order(const Evaluation *evaluation, size_t index, const History *histories) {
    const Node *node = &evaluation->graph->nodes[index];
    const Operator *op = evaluation->schedule->nodes[index].op;
    int x = node_input(node, 0);
    const Shape *shape = x == ABSENT ? NULL : &evaluation->slots[x].tensor.shape;
    int axis = shape ? history_open_axis(&histories[x], shape) : ABSENT;
    if (axis == ABSENT)
        return false;
    if (node_is(node, "MatMul") || node_is(node, "Gemm"))
        return node_input(node, 1) != ABSENT && !histories[node->inputs[1]].open_lines &&
               !node_attribute(node, "transA") && axis == shape->rank - 1;
    if (has_flag(op, OP_CONV)) {
        int weights = node_input(node, conv_inputs(op).w);
        const Shape *w = weights == ABSENT ? NULL : &evaluation->slots[weights].tensor.shape;
        return axis == 1 || (axis > 1 && w && axis < w->rank && w->dim[axis] > 1);
    }
    const Attribute *kernel = node_attribute(node, "kernel_shape");
    return kernel && kernel->ints && axis > 1 && (size_t)axis - 2 < kernel->count &&
           kernel->ints[axis - 2] > 1 && kernel->ints[axis - 2] < shape->dim[axis];
}

static bool is_given_nan(const Evaluation *evaluation) {
    for (size_t value = 0; value < evaluation->graph->value_count; value++) {
        const Tensor *tensor = &evaluation->slots[value].tensor;
        bool given = evaluation->schedule->values[value].given;
        size_t count =
            given && tensor->data && dtype_is_float(tensor->type) ? tensor_count(tensor) : 0;
        for (size_t i = 0; i < count; i++)
            if (isnan(tensor_at(tensor, i)))
                return true;
    }
    return false;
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
    history->pool_indices = position == 1 && node_is(node, "MaxPool");
    // Even exact values leave the index open where a window holds NaN.
    history->discrete |= history->pool_indices && !history->discrete && is_given_nan(evaluation);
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
        if (op && !before.mixer && mixes_open_order(evaluation, index, histories))
            before.mixer = node;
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

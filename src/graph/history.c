#include "graph/history.h"

#include <math.h>

Slot history_inherited(const Evaluation *evaluation, const OpCall *call) {
    Slot slot = {0};
    for (size_t i = 0; i < call->input_count; i++) {
        if (!call->in[i])
            continue;
        const Slot *input = &evaluation->slots[call->node->inputs[i]];
        if (!slot.obstacle && !input->resumed)
            slot.obstacle = input->obstacle;
        if (has_flag(call->op, OP_SHAPE_ONLY))
            continue;
        slot.roundoff = fmax(slot.roundoff, input->roundoff);
        slot.discrete |= input->discrete;
        slot.disputed |= input->disputed;
        slot.quantized |= input->quantized;
        slot.step = fmax(slot.step, input->step);
    }
    return slot;
}

static double largest_magnitude(const Tensor *tensor) {
    double largest = 0;
    for (size_t i = 0; i < tensor_count(tensor); i++)
        largest = fmax(largest, fabs(tensor_at(tensor, i)));
    return largest;
}

void history_add(const Evaluation *evaluation, const OpCall *call, size_t position, Slot *slot) {
    const ValueRole *role = &evaluation->schedule->values[call->node->outputs[position]];
    unsigned flags = call->op->flags;
    bool quantizes = flags & OP_QUANTIZES && position == 0 && role->from_data;
    bool from_float = call->in[0] && dtype_is_float(call->in[0]->type);
    bool decides = flags & OP_DISCRETE || (from_float && !dtype_is_float(slot->tensor.type));
    slot->discrete |= decides && (slot->roundoff > 0 || slot->quantized) && !(flags & OP_QUANTIZES);
    slot->quantized |= quantizes;
    slot->disputed |= call->disputed;
    if (!(flags & OP_EXACT) && !role->steady)
        slot->roundoff = fmax(slot->roundoff, dtype_roundoff(slot->tensor.type));
    if (quantizes)
        slot->step = 1;
    else if (node_is(call->node, "DequantizeLinear"))
        slot->step *= largest_magnitude(call->in[1]);
    else if (!(flags & OP_EXACT))
        slot->step = 0;
}

#include "graph/slots.h"

Slot *output_slot(Evaluation *evaluation, size_t position) {
    int value = current_node(evaluation)->outputs[position];
    bool ours = value != ABSENT && !evaluation->schedule->values[value].given;
    return ours ? &evaluation->slots[value] : NULL;
}

// Where inference left something open, the file's declaration fills it in.
static void complete(Tensor *tensor, const Tensor *declared) {
    tensor->type = tensor->type ? tensor->type : declared->type;
    if (tensor->shape.rank == UNKNOWN)
        tensor->shape = declared->shape;
    else if (shape_compatible(&tensor->shape, &declared->shape))
        for (int axis = 0; axis < declared->shape.rank; axis++)
            tensor->shape.dim[axis] = max_i64(tensor->shape.dim[axis], declared->shape.dim[axis]);
}

bool settle(Evaluation *evaluation, size_t position, Slot *slot) {
    int value = current_node(evaluation)->outputs[position];
    const Bindings *resume = evaluation->options.resume;
    if (slot->tensor.data) {
        slot->obstacle = NULL;
        return true;
    }
    const Tensor *stand_in = resume && slot->obstacle ? bindings_find(resume, value) : NULL;
    if (stand_in && stand_in->data)
        *slot = (Slot){.tensor = *stand_in, .obstacle = slot->obstacle, .resumed = true};
    else
        complete(&slot->tensor, &evaluation->graph->values[value].declared);
    return shape_check(&evaluation->scope, &slot->tensor.shape);
}

bool leave_unknown(Evaluation *evaluation, const char *obstacle) {
    for (size_t i = 0; i < current_node(evaluation)->output_count; i++) {
        Slot *slot = output_slot(evaluation, i);
        if (!slot)
            continue;
        *slot = (Slot){tensor_declare(DTYPE_UNKNOWN, shape_unknown(UNKNOWN)), .obstacle = obstacle};
        if (!settle(evaluation, i, slot))
            return false;
    }
    return true;
}

const char *obstacle_here(Evaluation *evaluation) {
    return text_format(&evaluation->scope, "%.300s: %s", current_node(evaluation)->name,
                       scope_error(&evaluation->scope)->message);
}

const char *obstacle_upstream(const Evaluation *evaluation) {
    const Node *node = current_node(evaluation);
    for (size_t i = 0; i < node->input_count; i++) {
        const Slot *input = node->inputs[i] == ABSENT ? NULL : &evaluation->slots[node->inputs[i]];
        if (input && input->obstacle && !input->resumed)
            return input->obstacle;
    }
    return NULL;
}

bool pass_on(Evaluation *evaluation, int value, bool may_take, Slot *to) {
    Slot *from = &evaluation->slots[value];
    Tensor tensor = from->tensor;
    tensor.type = to->tensor.type;
    tensor.shape = to->tensor.shape;
    to->tensor = tensor;
    to->owned = from->owned;
    if (from->owned && may_take && is_last_use(evaluation, value)) {
        from->owned = false;
        from->tensor.data = NULL;
        return true;
    }
    return !from->owned || tensor_detach(&evaluation->scope, &to->tensor);
}

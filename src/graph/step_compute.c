// Running an ordinary operator: float64 inputs in, disturbed or rounded outputs out.
#include "graph/step.h"

static bool widen_inputs(const Evaluation *evaluation, OpCall *call) {
    const Operator *op = call->op;
    const Noise *noise = evaluation->options.noise;
    Tensor *copies = scope_alloc_raw(call->scope, call->input_count, sizeof *copies);
    const Tensor **in = scope_alloc(call->scope, call->input_count + 1, sizeof(const Tensor *));
    const double **x = scope_alloc(call->scope, call->input_count + 1, sizeof *x);
    if (!copies || !in || !x)
        return false;
    for (size_t i = 0; i < call->input_count; i++) {
        if (!call->in[i])
            continue;
        copies[i] = *call->in[i];
        in[i] = &copies[i];
        bool disturbed = noise && op->flags & OP_ACCUMULATES && !in_mask(op->shape_inputs, i) &&
                         !evaluation->schedule->values[call->node->inputs[i]].steady;
        if (disturbed && !noise_disturb_input(noise, call, evaluation->next, i, &copies[i]))
            return false;
        if (copies[i].data && !in_mask(op->stored_inputs, i) && !(op->flags & OP_SHAPE_ONLY) &&
            !(x[i] = tensor_values(call->scope, &copies[i])))
            return false;
    }
    call->in = in;
    call->x = x;
    return true;
}

static bool is_only_use(const Node *node) {
    for (size_t i = 1; i < node->input_count; i++)
        if (node->inputs[i] == node->inputs[0])
            return false;
    return true;
}

static bool allocate_outputs(OpCall *call, const Tensor *first, bool may_overwrite) {
    size_t room = output_room(call->op, call->node);
    double **y = scope_alloc(call->scope, room, sizeof *y);
    call->y = y;
    for (size_t i = 0; y && i < room; i++) {
        Tensor *out = &call->out[i];
        if (!shape_known(&out->shape))
            continue;
        if (i == 0 && may_overwrite && call->op->flags & OP_IN_PLACE && call->x[0] == first->data &&
            tensor_count(first) == tensor_count(out) && is_only_use(call->node)) {
            y[i] = (double *)first->data;
            *out = tensor_wrap(out->type, out->shape, y[i]);
        } else if (!(y[i] = tensor_alloc(call->scope, out))) {
            return false;
        }
    }
    return y != NULL;
}

static void finish_output(const Evaluation *evaluation, const OpCall *call, size_t position) {
    const Tensor *out = &call->out[position];
    unsigned flags = call->op->flags;
    bool steady = evaluation->schedule->values[call->node->outputs[position]].steady;
    // Unrounded levels pass through exact operators, so only arithmetic is wrapped.
    bool wraps = !dtype_is_float(out->type) && !(flags & (OP_EXACT | OP_QUANTIZES));
    if (wraps || (steady && !(flags & OP_EXACT)))
        for (size_t i = 0, count = tensor_count(out); i < count; i++)
            call->y[position][i] = dtype_round(out->type, call->y[position][i]);
    else if (evaluation->options.noise && !(flags & (OP_EXACT | OP_DISCRETE)))
        noise_disturb_output(evaluation->options.noise, call, evaluation->next, position, out);
}

bool step_compute(Evaluation *evaluation, OpCall *call, bool may_overwrite) {
    const Tensor *const *original = call->in;
    if (!widen_inputs(evaluation, call) || !allocate_outputs(call, original[0], may_overwrite))
        return false;
    const Noise *noise = evaluation->options.noise;
    call->jitter = noise ? noise->gain * noise_amplitude(DTYPE_FLOAT32) : 0;
    bool empty = true;
    for (size_t i = 0; i < call->output_count; i++)
        empty &= tensor_count(&call->out[i]) == 0;
    if (!empty && !call->op->compute(call))
        return false;
    call->in = original;
    for (size_t i = 0; i < call->output_count; i++)
        if (call->node->outputs[i] != ABSENT)
            finish_output(evaluation, call, i);
    return true;
}

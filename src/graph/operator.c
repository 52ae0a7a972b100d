// Running one call: float64 inputs in, float64 outputs out.
#include "graph/operator.h"

#include "graph/ops/conv.h"

// How many outputs a call has room for: an operator may compute some that the node leaves out.
static size_t output_room(const Operator *op, const Node *node) {
    enum { MOST_OPTIONAL = 8 };
    return (size_t)max_i64((int64_t)node->output_count,
                           op ? min_i64(op->max_outputs, MOST_OPTIONAL) : 0);
}

bool operator_start_call(Scope *scope, const Operator *op, const Node *node,
                         const Tensor *const *in, OpCall *call) {
    size_t room = output_room(op, node) + 1;
    *call = (OpCall){.scope = scope,
                     .op = op,
                     .node = node,
                     .input_count = node->input_count,
                     .output_count = node->output_count,
                     .in = in,
                     .out = scope_alloc_raw(scope, room, sizeof(Tensor)),
                     .terms = 1};
    for (size_t i = 0; call->out && i < room; i++)
        call->out[i] = tensor_declare(in[0] ? in[0]->type : DTYPE_UNKNOWN, shape_unknown(UNKNOWN));
    return call->out &&
           (!has_flag(op, OP_CONV) || (call->conv = scope_alloc_raw(scope, 1, sizeof(ConvCall))));
}

static bool widen_inputs(OpCall *call) {
    const double **x = scope_alloc(call->scope, call->input_count + 1, sizeof *x);
    call->x = x;
    for (size_t i = 0; x && i < call->input_count && !has_flag(call->op, OP_SHAPE_ONLY); i++)
        if (call->in[i] && call->in[i]->data && !in_mask(call->op->stored_inputs, i) &&
            !(x[i] = tensor_values(call->scope, call->in[i])))
            return false;
    return x != NULL;
}

static bool can_overwrite(const OpCall *call) {
    for (size_t i = 1; i < call->input_count; i++)
        if (call->x[i] == call->spare)
            return false;
    return has_flag(call->op, OP_IN_PLACE) && call->spare && call->x[0] == call->spare &&
           tensor_count(call->in[0]) == tensor_count(call->out);
}

static bool allocate_outputs(OpCall *call) {
    size_t room = output_room(call->op, call->node);
    double **y = scope_alloc(call->scope, room, sizeof *y);
    call->y = y;
    for (size_t i = 0; y && i < room; i++) {
        Tensor *out = &call->out[i];
        if (!shape_known(&out->shape))
            continue;
        if (i == 0 && can_overwrite(call)) {
            y[i] = call->spare;
            *out = tensor_wrap(out->type, out->shape, y[i]);
        } else if (!(y[i] = tensor_alloc(call->scope, out))) {
            return false;
        }
    }
    return y != NULL;
}

bool operator_prepare(OpCall *call) {
    return widen_inputs(call) && allocate_outputs(call);
}

bool operator_compute(OpCall *call) {
    if (!operator_prepare(call))
        return false;
    bool empty = true;
    for (size_t i = 0; i < call->output_count; i++)
        empty &= tensor_count(&call->out[i]) == 0;
    return empty || call->op->compute(call);
}

Tensor *operator_own_inputs(OpCall *call) {
    Tensor *copies = scope_alloc(call->scope, call->input_count + 1, sizeof *copies);
    const Tensor **in = scope_alloc(call->scope, call->input_count + 1, sizeof(const Tensor *));
    if (!copies || !in)
        return NULL;
    for (size_t i = 0; i < call->input_count; i++)
        if (call->in[i]) {
            copies[i] = *call->in[i];
            in[i] = &copies[i];
        }
    call->in = in;
    return copies;
}

bool fail_past_work_limit(Scope *scope) {
    return fail(scope, ERROR_LIMIT, "needs more than the limit of %.3g multiply-adds (--max-work)",
                scope->context->max_work);
}

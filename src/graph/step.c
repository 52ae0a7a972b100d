// Deciding what becomes of one node: its shapes, its obstacles, and who owns its outputs.
#include "graph/evaluation.h"

#include <math.h>

// What one term or element of an ordinary operator costs, in the fast path's multiply-adds.
static const double WORK_OF_PLAIN_TERM = 50;

// Shapes in a survey, and weights that are only inspected, are left unknown rather than waited for.
enum { MOST_IN_A_SURVEY = 1 << 16, MOST_UNWANTED = 1 << 24 };
static const double MOST_SPARE_WORK = 2e10;

static const Node *current_node(const Evaluation *evaluation) {
    return &evaluation->graph->nodes[evaluation->next];
}

// The slot of an output, or NULL if the node leaves it out or the caller has given it.
static Slot *output_slot(Evaluation *evaluation, size_t position) {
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

static bool settle(Evaluation *evaluation, size_t position, Slot *slot) {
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

// The outputs get what the file declares for them, and no data.
static bool leave_unknown(Evaluation *evaluation, const char *obstacle) {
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

static const char *obstacle_here(Evaluation *evaluation) {
    return text_format(&evaluation->scope, "%.300s: %s", current_node(evaluation)->name,
                       scope_error(&evaluation->scope)->message);
}

static bool show_hooks(const Evaluation *evaluation, Moment moment, OpCall *call) {
    for (size_t i = 0; i < MAX_HOOKS; i++) {
        const Hook *hook = &evaluation->options.hooks[i];
        if (hook->see && !hook->see(hook->state, moment, evaluation, call))
            return false;
    }
    return true;
}

static const char *obstacle_upstream(const Evaluation *evaluation) {
    const Node *node = current_node(evaluation);
    for (size_t i = 0; i < node->input_count; i++) {
        const Slot *input = node->inputs[i] == ABSENT ? NULL : &evaluation->slots[node->inputs[i]];
        if (input && input->obstacle && !input->resumed)
            return input->obstacle;
    }
    return NULL;
}

// What is unsupported only holds up the values that depend on it, and an invalid node counts only
// if it is a conv or sure to run.
static bool recover(Evaluation *evaluation, OpCall *call) {
    ErrorKind kind = scope_error(&evaluation->scope)->kind;
    if (kind != ERROR_UNSUPPORTED && kind != ERROR_INVALID)
        return false;
    const char *obstacle = obstacle_here(evaluation);
    bool counts = call->node->branch == ABSENT || has_flag(call->op, OP_CONV);
    if (!obstacle ||
        (kind == ERROR_INVALID && counts &&
         !(evaluation->options.past_invalid && show_hooks(evaluation, MOMENT_INVALID, call))))
        return false;
    return leave_unknown(evaluation, obstacle);
}

// Makes `to` hold the data of `value`: by taking it at its last use, else by sharing or copying.
static bool pass_on(Evaluation *evaluation, int value, bool may_take, Slot *to) {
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

static Shape common_shape(const Shape *a, const Shape *b) {
    Shape shape = shape_unknown(a->rank == b->rank ? a->rank : UNKNOWN);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = a->dim[axis] == b->dim[axis] ? a->dim[axis] : UNKNOWN;
    return shape;
}

static bool step_if(Evaluation *evaluation, const Node *node) {
    const Slot *condition = &evaluation->slots[node->inputs[0]];
    int holds = evaluation_decision(evaluation, node->inputs[0]);
    for (size_t i = 0; i < node->output_count; i++) {
        int results[] = {node->inputs[1 + node->output_count + i], node->inputs[1 + i]};
        const Slot *taken = &evaluation->slots[results[holds != 0]];
        Slot *slot = output_slot(evaluation, i);
        if (!slot)
            continue;
        *slot = *taken;
        slot->resumed = false;
        if (holds == UNKNOWN) {
            const Shape *other = &evaluation->slots[results[0]].tensor.shape;
            *slot = (Slot){
                tensor_declare(taken->tensor.type, common_shape(&taken->tensor.shape, other)),
                .obstacle = condition->obstacle};
        } else if (!pass_on(evaluation, results[holds], false, slot)) {
            return false;
        }
        if (!settle(evaluation, i, slot))
            return false;
    }
    return true;
}

static bool check_call(const OpCall *call) {
    const Node *node = call->node;
    if (!call->op)
        return fail(call->scope, ERROR_UNSUPPORTED, "the operator %.100s%s%.100s is not supported",
                    node->domain, *node->domain ? "." : "", node->op);
    for (int i = 0; i < call->op->required; i++)
        if (!op_input(call, (size_t)i))
            return fail(call->scope, ERROR_INVALID, "input %d is absent, but %s needs its first %d",
                        i, node->op, call->op->required);
    if (!has_flag(call->op, OP_CONV) &&
        node->output_count > (size_t)max_i64(call->op->max_outputs, 1))
        return fail(call->scope, ERROR_UNSUPPORTED, "%s with %zu outputs is not supported",
                    node->op, node->output_count);
    return true;
}

// A conv is validated whatever is known of its inputs.
static bool can_infer(const OpCall *call) {
    for (size_t i = 0; i < call->input_count && !has_flag(call->op, OP_CONV); i++)
        if (call->in[i] &&
            (call->in[i]->shape.rank == UNKNOWN || call->in[i]->type == DTYPE_NOT_A_TENSOR))
            return false;
    return true;
}

static bool check_outputs(const OpCall *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        DType type = call->out[i].type;
        if (!shape_check(call->scope, &call->out[i].shape))
            return false;
        if (type && !dtype_size(type))
            return fail(call->scope, ERROR_UNSUPPORTED, "the type %s is not supported",
                        dtype_name(type));
    }
    return true;
}

static double output_elements(const OpCall *call) {
    double elements = 0;
    for (size_t i = 0; i < call->output_count; i++)
        elements += fmax((double)shape_count(&call->out[i].shape), 0);
    return elements;
}

static double work_of(const OpCall *call) {
    double per_term = has_flag(call->op, OP_MULTIPLIES) ? 1 : WORK_OF_PLAIN_TERM;
    return output_elements(call) *
           (call->terms * fmax(call->slowness, 1) * per_term + WORK_OF_PLAIN_TERM);
}

static bool can_compute(const Evaluation *evaluation, const OpCall *call) {
    const NodeRole *role = &evaluation->schedule->nodes[evaluation->next];
    bool needed = evaluation->options.only_small ? role->for_shapes : role->needed;
    if (!needed || !call->output_count || call->out[0].data)
        return false;
    for (size_t i = 0; i < call->input_count; i++)
        if (call->in[i] && !call->in[i]->data &&
            !(in_mask(call->op->type_inputs, i) && call->in[i]->type) &&
            !(has_flag(call->op, OP_SHAPE_ONLY) && shape_known(&call->in[i]->shape)))
            return false;
    for (size_t i = 0; i < call->output_count; i++)
        if (!shape_known(&call->out[i].shape))
            return false;
    return true;
}

static bool is_worth_computing(Evaluation *evaluation, const OpCall *call) {
    bool surveying = evaluation->options.only_small;
    if (!surveying && evaluation->schedule->nodes[evaluation->next].wanted)
        return true;
    if (output_elements(call) > (surveying ? MOST_IN_A_SURVEY : MOST_UNWANTED) ||
        evaluation->spare_work + work_of(call) > MOST_SPARE_WORK)
        return false;
    evaluation->spare_work += work_of(call);
    return true;
}

// Integer arithmetic wraps, and arithmetic on shapes rounds as a runtime's would.
static void round_exact_outputs(const Evaluation *evaluation, const OpCall *call) {
    for (size_t position = 0; position < call->output_count; position++) {
        const Tensor *out = &call->out[position];
        int value = call->node->outputs[position];
        if (value == ABSENT || has_flag(call->op, OP_EXACT | OP_QUANTIZES) ||
            (dtype_is_float(out->type) && !evaluation->schedule->values[value].steady))
            continue;
        for (size_t i = 0, count = tensor_count(out); i < count; i++)
            call->y[position][i] = dtype_round(out->type, call->y[position][i]);
    }
}

static bool compute(Evaluation *evaluation, OpCall *call) {
    const Context *context = evaluation->scope.context;
    if (evaluation->work > context->max_work && !evaluation->options.only_small)
        return fail(call->scope, ERROR_LIMIT,
                    "needs more than the limit of %.3g multiply-adds (--max-work)",
                    context->max_work);
    int first = node_input(current_node(evaluation), 0);
    if (first != ABSENT && evaluation->slots[first].owned && is_last_use(evaluation, first))
        call->spare = (double *)evaluation->slots[first].tensor.data;
    if (!show_hooks(evaluation, MOMENT_READY, call))
        return false;
    if (!call->out[0].data && call->op->compute) {
        if (!operator_compute(call))
            return false;
        round_exact_outputs(evaluation, call);
    }
    return show_hooks(evaluation, MOMENT_COMPUTED, call);
}

static bool keep_outputs(Evaluation *evaluation, const OpCall *call, bool computed) {
    const char *obstacle = obstacle_upstream(evaluation);
    int first = node_input(current_node(evaluation), 0);
    for (size_t i = 0; i < call->output_count; i++) {
        Slot *slot = output_slot(evaluation, i);
        if (!slot)
            continue;
        *slot = (Slot){call->out[i], .obstacle = obstacle};
        if (computed) {
            const void *data = slot->tensor.data;
            if (!data || (first != ABSENT && data == evaluation->slots[first].tensor.data)) {
                if (!pass_on(evaluation, first, true, slot))
                    return false;
            } else {
                scope_adopt(&evaluation->scope, data);
                slot->owned = true;
            }
        }
        if (!settle(evaluation, i, slot))
            return false;
    }
    return true;
}

static bool step(Evaluation *evaluation, Scope *scratch) {
    const Node *node = current_node(evaluation);
    if (is_flat_if(node))
        return step_if(evaluation, node);
    OpCall call;
    if (!evaluation_call(evaluation, scratch, evaluation->next, &call))
        return false;
    if (!check_call(&call))
        return recover(evaluation, &call);
    if (!can_infer(&call))
        return leave_unknown(evaluation, obstacle_upstream(evaluation));
    if (!show_hooks(evaluation, MOMENT_READ, &call) || !call.op->infer(&call) ||
        !check_outputs(&call) || !show_hooks(evaluation, MOMENT_INFERRED, &call))
        return recover(evaluation, &call);
    bool skipped = evaluation_skips(evaluation, node);
    bool computed =
        !skipped && can_compute(evaluation, &call) && is_worth_computing(evaluation, &call);
    if (computed || (!skipped && evaluation->options.only_small))
        evaluation->work += work_of(&call);
    if (computed && !compute(evaluation, &call))
        return recover(evaluation, &call);
    return keep_outputs(evaluation, &call, computed);
}

bool evaluation_advance(Evaluation *evaluation, size_t end) {
    const char *activity = evaluation->options.activity;
    for (; evaluation->next < end; evaluation->next++) {
        const Node *node = &evaluation->graph->nodes[evaluation->next];
        if (activity && !scope_progress(&evaluation->scope, activity, evaluation->next, end))
            return false;
        Scope scratch = scope_open(evaluation->scope.context);
        bool ok = step(evaluation, &scratch);
        scope_close(&scratch);
        if (!ok)
            return fail_at_node(&evaluation->scope, evaluation->graph, node);
        for (size_t i = 0; i < node->input_count; i++)
            evaluation_release(evaluation, node->inputs[i]);
        for (size_t i = 0; i < node->output_count; i++)
            evaluation_release(evaluation, node->outputs[i]);
    }
    return true;
}

static bool show_outputs(Evaluation *evaluation, Scope *scratch) {
    const Graph *graph = evaluation->graph;
    Node end = {"", "", "", .output_count = graph->output_count, .outputs = graph->outputs};
    OpCall call = {scratch, &(Operator){.name = ""}, &end, .output_count = end.output_count,
                   .out = scope_alloc_raw(scratch, end.output_count + 1, sizeof(Tensor))};
    for (size_t i = 0; call.out && i < end.output_count; i++)
        call.out[i] = evaluation->slots[end.outputs[i]].tensor;
    if (!call.out || !show_hooks(evaluation, MOMENT_FINISHED, &call))
        return false;
    // Backwards, so that a value listed twice ends as its first mention, which is the one to
    // change.
    for (size_t i = end.output_count; i-- > 0;) {
        Slot *slot = &evaluation->slots[end.outputs[i]];
        if (call.out[i].data && call.out[i].data != slot->tensor.data) {
            slot->owned = true;
            scope_adopt(&evaluation->scope, call.out[i].data);
        }
        slot->tensor = call.out[i];
    }
    return true;
}

bool evaluation_finish(Evaluation *evaluation) {
    Scope scratch = scope_open(evaluation->scope.context);
    bool ok = evaluation_advance(evaluation, evaluation->graph->node_count) &&
              (evaluation->finished || show_outputs(evaluation, &scratch));
    evaluation->finished = ok;
    scope_close(&scratch);
    return ok;
}

// Deciding what becomes of one node: its shapes, its obstacles, and who owns its outputs.
#include "graph/integers.h"
#include "graph/random_factor.h"
#include "graph/slots.h"

#include <math.h>

// Shapes in a survey, and weights that are only inspected, are left unknown rather than waited for.
enum { MOST_IN_A_SURVEY = 1 << 16, MOST_UNWANTED = 1 << 24 };
static const double MOST_SPARE_WORK = 2e10;

static bool show_hooks(const Evaluation *evaluation, Moment moment, OpCall *call) {
    for (size_t i = 0; i < MAX_HOOKS; i++) {
        const Hook *hook = &evaluation->options.hooks[i];
        if (hook->see && !hook->see(hook->state, moment, evaluation, call))
            return false;
    }
    return true;
}

// What is unsupported only holds up the values that depend on it, and an invalid node counts only
// if it is a conv or sure to run.
static bool recover(Evaluation *evaluation, OpCall *call) {
    if (!error_blames_node(&evaluation->scope))
        return false;
    bool invalid = scope_error(&evaluation->scope)->kind == ERROR_INVALID;
    const char *obstacle = obstacle_here(evaluation);
    bool counts = call->node->branch == ABSENT || has_flag(call->op, OP_CONV);
    if (!obstacle ||
        (invalid && counts &&
         !(evaluation->options.past_invalid && show_hooks(evaluation, MOMENT_INVALID, call))))
        return false;
    return leave_unknown(evaluation, obstacle);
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
    for (size_t i = 0; i < call->input_count; i++)
        if (call->in[i] && call->in[i]->type == DTYPE_SEQUENCE &&
            !has_flag(call->op, OP_SEQUENCES) && !node_is(node, "Identity"))
            return fail(call->scope, ERROR_INVALID, "input %zu is a sequence, but %s takes tensors",
                        i, node->op);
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
        if (type && !dtype_size(type) && type != DTYPE_SEQUENCE && !call->out[i].data)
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
    if (!needed || !call->output_count || call->out[0].data || has_flag(call->op, OP_RANDOM))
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
static bool round_exact_outputs(const Evaluation *evaluation, OpCall *call, bool from_inexact) {
    for (size_t position = 0; position < call->output_count; position++) {
        const Tensor *out = &call->out[position];
        int value = call->node->outputs[position];
        if (value == ABSENT || has_flag(call->op, OP_EXACT | OP_QUANTIZES))
            continue;
        bool is_float = dtype_is_float(out->type);
        if (!is_float && !wrap_integers(call, position, from_inexact))
            return false;
        size_t count =
            is_float && evaluation->schedule->values[value].steady ? tensor_count(out) : 0;
        for (size_t i = 0; i < count; i++)
            call->y[position][i] = dtype_round(out->type, call->y[position][i]);
    }
    return true;
}

static bool compute(Evaluation *evaluation, OpCall *call) {
    const Context *context = evaluation->scope.context;
    if (evaluation->work > context->max_work && !evaluation->options.only_small)
        return fail_past_work_limit(call->scope);
    int first = node_input(current_node(evaluation), 0);
    if (first != ABSENT && evaluation->slots[first].owned && is_last_use(evaluation, first))
        call->spare = (double *)evaluation->slots[first].tensor.data;
    if (!show_hooks(evaluation, MOMENT_READY, call))
        return false;
    if (!call->out[0].data && call->op->compute) {
        bool from_inexact = reads_inexact_integer(call);
        if (!operator_compute(call) || !round_exact_outputs(evaluation, call, from_inexact))
            return false;
    }
    return show_hooks(evaluation, MOMENT_COMPUTED, call);
}

static bool keep_outputs(Evaluation *evaluation, const OpCall *call, bool computed) {
    const char *obstacle = obstacle_upstream(evaluation);
    bool random = !computed && gives_finite_random(evaluation, call);
    if (has_flag(call->op, OP_RANDOM) &&
        !(obstacle = text_format(&evaluation->scope, "%.300s: %s draws random numbers",
                                 call->node->name, call->node->op)))
        return false;
    int first = node_input(current_node(evaluation), 0);
    for (size_t i = 0; i < call->output_count; i++) {
        Slot *slot = output_slot(evaluation, i);
        if (!slot)
            continue;
        *slot = (Slot){call->out[i], .obstacle = obstacle, .random = random};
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
    if (node->loop)
        return step_loop(evaluation, scratch);
    OpCall call;
    if (!evaluation_call(evaluation, scratch, evaluation->next, &call))
        return false;
    if (!check_call(&call))
        return recover(evaluation, &call);
    if (!can_infer(&call))
        return leave_unknown(evaluation, obstacle_upstream(evaluation));
    if (!silence_random_factor(evaluation, &call) || !show_hooks(evaluation, MOMENT_READ, &call) ||
        !call.op->infer(&call) || !check_outputs(&call) ||
        !show_hooks(evaluation, MOMENT_INFERRED, &call))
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
        size_t index = evaluation->next;
        const Node *node = &evaluation->graph->nodes[index];
        if (activity && !scope_progress(&evaluation->scope, activity, evaluation->next, end))
            return false;
        Scope scratch = scope_open(evaluation->scope.context);
        bool ok = step(evaluation, &scratch);
        scope_close(&scratch);
        if (!ok)
            return fail_at_node(&evaluation->scope, evaluation->graph, node);
        if (evaluation->next != index) // a loop has gone back
            continue;
        evaluation->reached += index == evaluation->reached;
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
    Slot *before = scope_alloc_raw(scratch, end.output_count, sizeof *before);
    if (!call.out || !before)
        return false;
    for (size_t i = 0; i < end.output_count; i++) {
        before[i] = evaluation->slots[end.outputs[i]];
        call.out[i] = before[i].tensor;
    }
    if (!show_hooks(evaluation, MOMENT_FINISHED, &call))
        return false;
    // Backwards, so that a value listed twice ends as its first mention, which is the one to
    // change.
    for (size_t i = end.output_count; i-- > 0;) {
        Slot *slot = &evaluation->slots[end.outputs[i]];
        bool replaced = call.out[i].data && call.out[i].data != before[i].tensor.data;
        if (replaced)
            scope_adopt(&evaluation->scope, call.out[i].data);
        slot->owned = replaced || (call.out[i].data && before[i].owned);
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

// Recording a tape. Nothing here can fail the evaluation: a node that cannot be kept has no step.
#include "graph/backward.h"
#include "graph/tape_record.h"

// Parameters and indices this small are kept exactly.
enum { SMALL = 64 };

// Dequantized weights, or a Sigmoid whose input is kept, are made again; but not by long chains.
enum { LONGEST_DERIVATION = 4 };

static void close_tape(void *tape) {
    scope_close(&((Tape *)tape)->scope);
}

// A dynamic quantizer's scale and zero point count as constants: dequantizing cancels them.
static void mark_active(Tape *tape, TapeReach reach) {
    const Schedule *schedule = tape->schedule;
    const Graph *graph = schedule->graph;
    for (size_t value = 0; value < graph->value_count; value++) {
        bool input = schedule->values[value].given || graph->values[value].producer == ABSENT;
        tape->values[value] = (TapeValue){.active = reach == BACK_TO_INPUTS && input &&
                                                    schedule->values[value].from_data,
                                          .decision = UNKNOWN};
    }
    for (size_t index = 0; index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        const Operator *op = schedule->nodes[index].op;
        bool active = has_flag(op, OP_CONV);
        for (size_t i = 0; i < node->input_count && !has_flag(op, OP_SHAPE_ONLY); i++)
            active |= node->inputs[i] != ABSENT && tape->values[node->inputs[i]].active &&
                      !(op && in_mask(op->type_inputs, i));
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != ABSENT && !schedule->values[node->outputs[i]].given)
                tape->values[node->outputs[i]].active =
                    active && (i == 0 || !has_flag(op, OP_QUANTIZES));
    }
}

Tape *tape_create(Scope *scope, const Schedule *schedule, TapeReach reach, size_t most_bytes) {
    const Graph *graph = schedule->graph;
    Tape *tape = scope_alloc_raw(scope, 1, sizeof *tape);
    TapeValue *values = scope_alloc_raw(scope, graph->value_count, sizeof *values);
    TapeNode *nodes = scope_alloc(scope, graph->node_count, sizeof *nodes);
    if (!tape || !values || !nodes)
        return NULL;
    *tape = (Tape){context_for_worker(scope->context), scope_open(&tape->context), schedule,
                   .values = values, .nodes = nodes};
    tape->context.pool = scope->context->pool;
    tape->context.max_memory = most_bytes;
    mark_active(tape, reach);
    return scope_defer(scope, close_tape, tape) ? tape : NULL;
}

void tape_blur(Tape *tape, double deviations) {
    tape->blur = deviations;
}

static bool keep_copy(Scope *scope, const Tensor *from, Tensor *to) {
    const double *values = tensor_doubles(from);
    size_t count = tensor_count(from);
    DType storage = DTYPE_FLOAT64;
    if (count > SMALL && dtype_is_float(from->type))
        storage = DTYPE_FLOAT32;
    else if (count > SMALL && dtype_size(from->type) == 1)
        storage = from->type;
    void *data = !values                    ? NULL
                 : storage == DTYPE_FLOAT32 ? narrowed_values(scope, values, count)
                                            : scope_alloc_raw(scope, count, dtype_size(storage));
    if (!data)
        return false;
    if (storage != DTYPE_FLOAT32)
        dtype_encode(storage, values, count, data);
    *to = (Tensor){from->type, from->shape, data, .storage = storage};
    return true;
}

// What the evaluation does not own costs nothing to keep.
static bool keep_value(Tape *tape, const Evaluation *at, int value, bool read) {
    TapeValue *kept = &tape->values[value];
    const Slot *slot = &at->slots[value];
    if (kept->tensor.data)
        return true;
    kept->tensor = slot->tensor;
    if (!slot->owned) // a random factor of zero is multiplied without any data
        return !read || slot->tensor.data;
    kept->tensor.data = NULL;
    return !read || kept->derivation || keep_copy(&tape->scope, &slot->tensor, &kept->tensor);
}

static void note_derivation(Tape *tape, const Evaluation *at, const Node *node) {
    int longest = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        int value = node->inputs[i];
        if (value == ABSENT)
            continue;
        const TapeValue *input = &tape->values[value];
        if (!at->slots[value].tensor.data)
            return;
        keep_value(tape, at, value, tensor_count(&at->slots[value].tensor) <= SMALL);
        if (!input->tensor.data && !input->derivation)
            return;
        longest = (int)max_i64(longest, input->derivation);
    }
    if (longest < LONGEST_DERIVATION)
        tape->values[node->outputs[0]].derivation = longest + 1;
}

// Other hooks may have changed the evaluation's own call. The scratch is what the evaluation has to
// spare, in a context of its own, which takes any error.
static bool condense(Tape *tape, const Evaluation *at, const Operator *op, const void **kept) {
    Context spare = *at->scope.context;
    Scope scratch = scope_open(&spare);
    OpCall call;
    bool ok = evaluation_call(at, &scratch, at->next, &call) && op->infer(&call);
    call.blur = tape->blur;
    ok = ok && op->backward->keep(&call, &tape->scope, kept) && *kept;
    scope_close(&scratch);
    return ok;
}

static bool keep_inputs(Tape *tape, const Evaluation *at, const Node *node, const Operator *op) {
    const Backward *backward = op->backward;
    unsigned reads = op->shape_inputs | (backward && backward->to_sum ? backward->reads[0] : 0);
    bool any_active = false, ok = backward != NULL;
    for (size_t i = 0; backward && i < node->input_count; i++)
        if (node->inputs[i] != ABSENT && tape->values[node->inputs[i]].active) {
            reads |= backward->reads[i > 0];
            any_active = true;
        }
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] != ABSENT)
            ok &= keep_value(tape, at, node->inputs[i], among_inputs(reads, i));
    tape->nodes[at->next].reads = reads;
    if (!ok || !backward->keep || (!any_active && !backward->to_sum))
        return ok;
    return condense(tape, at, op, &tape->nodes[at->next].kept);
}

static bool has_active_output(const Tape *tape, const Node *node) {
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != ABSENT && tape->values[node->outputs[i]].active)
            return true;
    return false;
}

static void record_inputs(Tape *tape, const Evaluation *at, const Node *node, const OpCall *call) {
    if (has_active_output(tape, node))
        tape->nodes[at->next].state =
            keep_inputs(tape, at, node, call->op) ? NODE_WITH_STEP : NODE_WITHOUT_STEP;
    int value = node->output_count == 1 ? node->outputs[0] : ABSENT;
    if (value == ABSENT || tensor_count(call->out) <= SMALL || at->schedule->values[value].given ||
        call->conv)
        return;
    bool cheap = !at->schedule->values[value].from_data || has_flag(call->op, OP_IN_PLACE);
    // The evaluator wraps integers itself, after the operator.
    if (cheap && (dtype_is_float(call->out->type) || has_flag(call->op, OP_EXACT | OP_QUANTIZES)))
        note_derivation(tape, at, node);
}

static void record_outputs(Tape *tape, const Evaluation *at, const Node *node, const OpCall *call) {
    TapeNode *record = &tape->nodes[at->next];
    const Tensor *out = call->out;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != ABSENT && !at->schedule->values[node->outputs[i]].given)
            tape->values[node->outputs[i]].tensor = tensor_declare(out[i].type, out[i].shape);
    if (record->state != NODE_WITH_STEP || !has_flag(call->op, OP_QUANTIZES) ||
        dtype_is_float(out->type))
        return;
    record->unsaturated = slopes_between(&tape->scope, tensor_doubles(out), tensor_count(out),
                                         dtype_lowest(out->type), dtype_highest(out->type));
    if (!record->unsaturated)
        record->state = NODE_WITHOUT_STEP;
}

static bool record(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Tape *tape = state;
    if (moment == MOMENT_FINISHED) // there is no node then
        return true;
    const Node *node = &at->graph->nodes[at->next];
    tape->repeated = at->options.repeated;
    if (moment == MOMENT_READY && node->repeats) // a tape has room for one round
        tape->nodes[at->next].state = NODE_WITHOUT_STEP;
    else if (moment == MOMENT_READY)
        record_inputs(tape, at, node, call);
    else if (moment == MOMENT_COMPUTED)
        record_outputs(tape, at, node, call);
    // An If has no call, so its decision is noted in its branches.
    for (int branch = node->branch; moment == MOMENT_READ && branch != ABSENT;
         branch = at->graph->branches[branch].parent) {
        int condition = at->graph->branches[branch].condition;
        if (condition != ABSENT)
            tape->values[condition].decision = evaluation_decision(at, condition);
    }
    return true;
}

Hook tape_hook(Tape *tape) {
    return (Hook){record, tape};
}

// Sweeping a tape back, node by node. Each gradient is freed once its node has passed it on.
#include "graph/backward.h"
#include "graph/tape_record.h"

// The gradient that has arrived at a value so far.
typedef struct {
    const Shape *shape; // NULL until something arrives
    double *values;
    bool partial;
} Flow;

typedef struct {
    Scope scope;
    const Tape *tape;
    const Graph *graph;
    Flow *flows;
    GradientVisitor *visit;
    void *state;
} Sweep;

// Takes `values`, which may be NULL.
static void arrive(Sweep *sweep, int value, const Shape *shape, double *values, bool partial) {
    Flow *flow = &sweep->flows[value];
    flow->shape = shape;
    flow->partial |= partial;
    if (values && flow->values) {
        add_values(&sweep->scope, flow->values, values, (size_t)shape_count(shape));
        scope_free(values);
    } else if (values) {
        scope_adopt(&sweep->scope, values);
        flow->values = values;
    }
}

// Moves the gradient into `scratch`.
static Flow depart(Sweep *sweep, Scope *scratch, int value) {
    Flow flow = sweep->flows[value];
    sweep->flows[value] = (Flow){0};
    if (flow.values)
        scope_adopt(scratch, flow.values);
    return flow;
}

static Gradient gradient_of(const Sweep *sweep, int value, const Flow *flow) {
    return (Gradient){value, sweep->graph->values[value].producer, flow->shape, flow->values,
                      .partial = flow->partial};
}

static bool is_active(const Sweep *sweep, int value) {
    return value != ABSENT && sweep->tape->values[value].active;
}

// A given value's gradient ends there, as an input's does.
static bool has_flow(const Sweep *sweep, int value) {
    return value != ABSENT && sweep->flows[value].shape &&
           !sweep->tape->schedule->values[value].given;
}

static bool restore_call(const Tape *tape, Scope *scratch, size_t index, unsigned reads,
                         OpCall *call);

static const Tensor *restore_value(const Tape *tape, Scope *scratch, int value, bool read) {
    const TapeValue *kept = &tape->values[value];
    OpCall call;
    if (kept->tensor.data || !kept->derivation || !read)
        return &kept->tensor;
    if (!restore_call(tape, scratch, (size_t)tape->schedule->graph->values[value].producer,
                      ALL_INPUTS, &call))
        return NULL;
    if (call.op->compute)
        return operator_compute(&call) ? call.out : NULL;
    call.out->data = call.in[0]->data;
    call.out->storage = call.in[0]->storage;
    return call.out;
}

static bool restore_call(const Tape *tape, Scope *scratch, size_t index, unsigned reads,
                         OpCall *call) {
    const Node *node = &tape->schedule->graph->nodes[index];
    const Tensor **in = scope_alloc(scratch, node->input_count + 1, sizeof(const Tensor *));
    for (size_t i = 0; in && i < node->input_count; i++)
        if (node->inputs[i] != ABSENT &&
            !(in[i] = restore_value(tape, scratch, node->inputs[i], among_inputs(reads, i))))
            return false;
    if (!in || !operator_start_call(scratch, tape->schedule->nodes[index].op, node, in, call) ||
        !call->op->infer(call))
        return false;
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] != ABSENT &&
            !shape_equal(&call->out[i].shape, &tape->values[node->outputs[i]].tensor.shape))
            return false; // a hook has reshaped it
    return true;
}

static void drop_weights(const Tape *tape, const Node *node) {
    const Graph *graph = tape->schedule->graph;
    for (const int *value = node->inputs; value < node->inputs + node->input_count; value++) {
        if (*value == ABSENT)
            continue;
        const TapeValue *input = &tape->values[*value];
        tensor_drop_pages(&input->tensor, tape->repeated);
        if (input->derivation && !tape->schedule->values[*value].from_data)
            drop_weights(tape, &graph->nodes[graph->values[*value].producer]);
    }
}

// Sets up the step, and takes dy[0] back through saturation and whatever follows a conv's sum.
static bool enter_node(const Sweep *sweep, Scope *scratch, size_t index, const Flow *outputs,
                       BackCall *back) {
    const Node *node = &sweep->graph->nodes[index];
    const TapeNode *record = &sweep->tape->nodes[index];
    double **dy = scope_alloc(scratch, node->output_count, sizeof *dy);
    bool *wanted = scope_alloc(scratch, node->input_count, sizeof *wanted);
    *back = (BackCall){.wanted = wanted,
                       .kept = record->kept,
                       .dy = dy,
                       .dx = scope_alloc(scratch, node->input_count, sizeof(double *))};
    if (record->state != NODE_WITH_STEP || !dy || !wanted || !back->dx ||
        !restore_call(sweep->tape, scratch, index, record->reads, &back->call))
        return false;
    const Backward *backward = back->call.op->backward;
    size_t count = tensor_count(back->call.out);
    for (size_t i = 0; i < node->input_count; i++)
        wanted[i] = is_active(sweep, node->inputs[i]) && tensor_count(back->call.in[i]) &&
                    !in_mask(back->call.op->shape_inputs, i);
    for (size_t i = 0; i < node->output_count; i++)
        if ((dy[i] = outputs[i].values) && i > 0 && !backward->moved && !backward->every_output)
            return false;
    if (!dy[0] && !(dy[0] = scope_alloc(scratch, count, sizeof(double))))
        return false;
    if (record->unsaturated)
        slopes_apply(scratch, record->unsaturated, dy[0], count);
    return !backward->to_sum || backward->to_sum(back);
}

static bool show_outputs(Sweep *sweep, const Node *node, const Flow *outputs) {
    for (size_t i = 0; i < node->output_count; i++) {
        Gradient gradient =
            outputs[i].shape ? gradient_of(sweep, node->outputs[i], &outputs[i]) : (Gradient){0};
        if (gradient.shape && !sweep->visit(sweep->state, &gradient))
            return false;
    }
    return true;
}

// The visitor sees a conv's gradient both before and after entering, which changes it in place.
static bool enter_conv(Sweep *sweep, Scope *scratch, size_t index, const Flow *output,
                       BackCall *back, bool *entered) {
    Gradient gradient = gradient_of(sweep, sweep->graph->nodes[index].outputs[0], output);
    Flow own = *output;
    if (own.values && sweep->tape->schedule->nodes[index].op->backward->to_sum)
        own.values =
            scope_copy(scratch, own.values, (size_t)shape_count(own.shape), sizeof(double));
    *entered = own.values && enter_node(sweep, scratch, index, &own, back);
    gradient.at_sum = *entered ? own.values : NULL;
    gradient.partial |= output->values && !*entered;
    return sweep->visit(sweep->state, &gradient);
}

static void leave_node(Sweep *sweep, size_t index, const BackCall *stepped, bool moves,
                       bool partial) {
    const Node *node = &sweep->graph->nodes[index];
    unsigned unread = sweep->tape->schedule->nodes[index].op->type_inputs;
    for (size_t i = 0; i < node->input_count; i++) {
        int value = node->inputs[i];
        if (!is_active(sweep, value) || in_mask(unread, i))
            continue;
        const Tensor *input = &sweep->tape->values[value].tensor;
        double *dx = stepped ? stepped->dx[i] : NULL;
        // Zeros stay zeros through a step, but say nothing about a node that has none.
        bool lost = moves ? !dx : sweep->tape->nodes[index].state != NODE_WITH_STEP;
        arrive(sweep, value, &input->shape, dx, partial || (lost && tensor_count(input)));
    }
}

static bool wants_any(const BackCall *back) {
    for (size_t i = 0; i < back->call.input_count; i++)
        if (back->wanted[i])
            return true;
    return false;
}

static bool sweep_call(Sweep *sweep, Scope *scratch, size_t index, const Flow *outputs) {
    const Node *node = &sweep->graph->nodes[index];
    const Operator *op = sweep->tape->schedule->nodes[index].op;
    bool moves = false, partial = false, entered = false;
    BackCall back;
    for (size_t i = 0; i < node->output_count; i++) {
        moves |= outputs[i].values != NULL;
        partial |= outputs[i].partial;
    }
    if (has_flag(op, OP_CONV)) {
        if (!enter_conv(sweep, scratch, index, outputs, &back, &entered))
            return false;
    } else {
        if (!show_outputs(sweep, node, outputs))
            return false;
        entered = moves && enter_node(sweep, scratch, index, outputs, &back);
    }
    bool stepped =
        entered && wants_any(&back) && tensor_count(back.call.out) && op->backward->step(&back);
    leave_node(sweep, index, stepped ? &back : NULL, moves, partial);
    drop_weights(sweep->tape, node);
    return true;
}

// Which branch runs is a decision, so what it depends on has no step.
static bool sweep_if(Sweep *sweep, const Node *node, const Flow *outputs) {
    const TapeValue *values = sweep->tape->values;
    int decision = node->repeats ? UNKNOWN : values[node->inputs[0]].decision; // rounds may differ
    if (!show_outputs(sweep, node, outputs))
        return false;
    for (size_t i = 0; i < node->output_count; i++) {
        for (int when = 0; when < 2 && outputs[i].shape; when++) {
            int result = node->inputs[1 + i + (when ? 0 : node->output_count)];
            if (is_active(sweep, result) && decision == when)
                arrive(sweep, result, outputs[i].shape, outputs[i].values, outputs[i].partial);
            else if (is_active(sweep, result) && decision == UNKNOWN)
                arrive(sweep, result, &values[result].tensor.shape, NULL, true);
        }
    }
    if (is_active(sweep, node->inputs[0]))
        arrive(sweep, node->inputs[0], &values[node->inputs[0]].tensor.shape, NULL, true);
    return true;
}

// A loop has no step.
static bool sweep_loop(Sweep *sweep, const Node *node, const Flow *outputs) {
    for (size_t i = 0; i < node->input_count; i++)
        if (is_active(sweep, node->inputs[i]))
            arrive(sweep, node->inputs[i], &sweep->tape->values[node->inputs[i]].tensor.shape, NULL,
                   true);
    return show_outputs(sweep, node, outputs);
}

static bool sweep_node(Sweep *sweep, Scope *scratch, size_t index, Flow *outputs) {
    const Node *node = &sweep->graph->nodes[index];
    bool reached = false;
    for (size_t i = 0; i < node->output_count; i++) {
        bool flows = has_flow(sweep, node->outputs[i]);
        outputs[i] = flows ? depart(sweep, scratch, node->outputs[i]) : (Flow){0};
        reached |= flows;
    }
    if (reached && node->loop)
        return sweep_loop(sweep, node, outputs);
    if (reached && is_flat_if(node))
        return sweep_if(sweep, node, outputs);
    return !reached || sweep->tape->nodes[index].state == NODE_NOT_RUN ||
           sweep_call(sweep, scratch, index, outputs);
}

static void plant_seed(Sweep *sweep, const Binding *seed) {
    Tensor copy = seed->tensor;
    const Tensor *known = &sweep->tape->values[seed->value].tensor;
    if (!is_active(sweep, seed->value) || !copy.data)
        return;
    bool fits = !known->type || shape_equal(&known->shape, &copy.shape);
    double *values = fits && tensor_count(&copy) ? tensor_detach(&sweep->scope, &copy) : NULL;
    arrive(sweep, seed->value, fits ? &seed->tensor.shape : &known->shape, values,
           !values && tensor_count(&copy));
}

static bool sweep_all(Sweep *sweep, const Bindings *seeds) {
    const Graph *graph = sweep->graph;
    size_t most_outputs = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        most_outputs =
            (size_t)max_i64((int64_t)most_outputs, (int64_t)graph->nodes[i].output_count);
    Flow *outputs = scope_alloc(&sweep->scope, most_outputs, sizeof *outputs);
    sweep->flows = scope_alloc(&sweep->scope, graph->value_count, sizeof(Flow));
    bool ok = outputs && sweep->flows;
    for (size_t i = 0; ok && i < seeds->count; i++)
        plant_seed(sweep, &seeds->items[i]);
    for (size_t done = 0; ok && done < graph->node_count; done++) {
        Scope scratch = scope_open(sweep->scope.context);
        ok = scope_progress(&scratch, "tracing back", done, graph->node_count) &&
             sweep_node(sweep, &scratch, graph->node_count - 1 - done, outputs);
        scope_close(&scratch);
    }
    for (size_t value = 0; ok && value < graph->value_count; value++) {
        Gradient gradient = gradient_of(sweep, (int)value, &sweep->flows[value]);
        gradient.node = ABSENT;
        ok = !gradient.shape || sweep->visit(sweep->state, &gradient);
    }
    return ok;
}

bool tape_sweep(Context *context, const Tape *tape, const Bindings *seeds, GradientVisitor *visit,
                void *state) {
    Sweep sweep = {scope_open(context), tape, tape->schedule->graph, NULL, visit, state};
    bool ok = sweep_all(&sweep, seeds);
    scope_close(&sweep.scope);
    return ok;
}

#include "graph/evaluate.h"
#include "graph/ops/conv.h"
#include "kernel/layer.h"

enum { WINOGRAD_CHANNELS = 8 };

static ConvAxis axis_from_end(const ConvPlan *plan, int position) {
    return position <= plan->rank ? plan->axis[plan->rank - position]
                                  : (ConvAxis){1, 1, 1, 1, .dilation = 1};
}

static Layer describe_layer(const OpCall *call, const Tensor *w) {
    const ConvPlan *plan = &call->conv->problem.plan;
    Layer l = {call->out->type,
               call->in[0]->type,
               w->type,
               plan->transposed,
               !dtype_is_float(w->type),
               node_is(call->node, "QLinearConv"),
               plan->rank,
               call->node->opset,
               plan->batch,
               plan->groups,
               plan->in_channels / plan->groups,
               plan->out_channels / plan->groups,
               axis_from_end(plan, 3),
               axis_from_end(plan, 2),
               axis_from_end(plan, 1),
               .pixels = shape_product(&call->out->shape, 2, plan->rank + 2),
               .x_count = shape_count(&call->in[0]->shape),
               .w_count = shape_count(&w->shape),
               .y_count = shape_count(&call->out->shape)};
    l.terms = l.w_count / plan->out_channels;
    for (int i = 0; i < plan->rank; i++) {
        l.strided |= plan->axis[i].stride > 1;
        l.dilated |= plan->axis[i].dilation > 1;
        l.padded |= plan->axis[i].pad_begin > 0 || plan->axis[i].pad_end > 0;
    }
    bool square = !l.transposed && l.rank == 2 && l.h.kernel == l.w.kernel;
    l.pointwise = !l.transposed && l.terms == l.channels;
    l.depthwise = square && l.groups > 1 && l.channels == 1 ? l.w.kernel : 0;
    l.winograd = square && l.w.kernel == 3 && !l.strided && !l.dilated && l.type == DTYPE_FLOAT32 &&
                 min_i64(l.channels, l.maps) >= WINOGRAD_CHANNELS;
    return l;
}

static double parameter(const OpCall *call, size_t position, int64_t map) {
    const Tensor *tensor = op_input(call, position);
    return tensor ? tensor_at(tensor, (size_t)map % tensor_count(tensor)) : 0;
}

static bool read_quantization(Scope *scope, const OpCall *call, Layer *l) {
    enum { X_SCALE = 1, X_ZERO, INTEGER_W_ZERO, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO };
    int64_t maps = l->groups * l->maps;
    l->w_zero = scope_alloc(scope, (size_t)maps, sizeof(double));
    l->multiplier = scope_alloc(scope, (size_t)maps, sizeof(double));
    if (!l->w_zero || !l->multiplier || !l->quantized)
        return l->w_zero && l->multiplier;
    l->x_zero = parameter(call, X_ZERO, 0);
    l->y_zero = parameter(call, Y_ZERO, 0);
    for (int64_t map = 0; map < maps; map++) {
        l->w_zero[map] = parameter(call, l->requantized ? W_ZERO : INTEGER_W_ZERO, map);
        if (l->requantized)
            l->multiplier[map] = parameter(call, X_SCALE, 0) * parameter(call, W_SCALE, map) /
                                 parameter(call, Y_SCALE, 0);
    }
    return true;
}

static const double *remember(Kernel *kernel, Tensor tensor) {
    return tensor_detach(&kernel->memory, &tensor);
}

typedef struct {
    Kernel *kernel;
    bool past_first_conv;
    Tensor operand; // a copy of the first, which the node may overwrite
} Run;

static bool run_conv(Run *run, OpCall *call) {
    Kernel *kernel = run->kernel;
    ConvInputs places = conv_inputs(call->op);
    const Tensor *bias = op_input(call, places.b);
    Layer l = describe_layer(call, call->in[places.w]);
    l.x = remember(kernel, *call->in[0]);
    l.weights = remember(kernel, *call->in[places.w]);
    l.bias = bias ? remember(kernel, *bias) : NULL;
    if (!l.x || !l.weights || (bias && !l.bias) || !read_quantization(&kernel->memory, call, &l))
        return false;
    Layer used = l;
    used.first = run->past_first_conv ? NULL : kernel->first;
    used.previous = run->past_first_conv ? NULL : kernel->previous;
    used.sibling = run->past_first_conv ? kernel->previous : NULL;
    Bug bug = bug_strikes_layer(kernel, &used) ? kernel->bug : BUG_NONE;
    bug_in_setup(bug, &used);
    if (bug || !kernel->tile || !l.winograd)
        direct_conv(bug, &used, call->y[0]);
    else if (!winograd_conv(call->scope, kernel->tile, &l, call->y[0]))
        return false;
    if (run->past_first_conv)
        return true;
    run->past_first_conv = true;
    l.y = scope_copy(&kernel->memory, call->y[0], (size_t)l.y_count, sizeof(double));
    kernel->previous = scope_copy(&kernel->memory, &l, 1, sizeof l);
    kernel->first = kernel->first ? kernel->first : kernel->previous;
    return l.y && kernel->previous;
}

static void run_other_node(const Run *run, const Graph *graph, OpCall *call) {
    Kernel *kernel = run->kernel;
    const Shape *shape = &call->out->shape;
    int producer = graph->values[call->node->inputs[0]].producer;
    Element e = {call, producer == ABSENT ? "" : graph->nodes[producer].op, .after = ""};
    for (size_t i = 0; i < graph->node_count; i++)
        if (node_input(&graph->nodes[i], 0) == call->node->outputs[0])
            e.after = graph->nodes[i].op;
    if (shape->rank < 3 || !bug_strikes_node(kernel, &e))
        return;
    int64_t plane = shape_product(shape, 2, shape->rank);
    for (int64_t count = shape_count(shape); e.at < count; e.at++) {
        e.channel = e.at / plane % shape->dim[1];
        e.column = e.at % shape->dim[shape->rank - 1];
        e.a = tensor_at(&run->operand, (size_t)e.at % tensor_count(&run->operand));
        e.y = call->y[0][e.at];
        bug_in_node(kernel->bug, &e);
        call->y[0][e.at] = e.y;
    }
}

static bool see(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Run *run = state;
    if (moment == MOMENT_READY && call->input_count) {
        run->operand = *call->in[0];
        return tensor_detach(call->scope, &run->operand) != NULL;
    }
    if (moment != MOMENT_COMPUTED || !call->y || !call->y[0] || !call->node->input_count)
        return true;
    if (!call->conv || node_is(call->node, "DeformConv"))
        run_other_node(run, at->graph, call);
    else if (!run_conv(run, call))
        return false;
    for (size_t i = 0, count = tensor_count(call->out); i < count; i++)
        call->y[0][i] = dtype_round(call->out->type, call->y[0][i]);
    return true;
}

void kernel_unload(Kernel *kernel) {
    scope_close(&kernel->memory);
    kernel->first = kernel->previous = NULL;
}

bool kernel_run(Scope *scope, Kernel *kernel, const Graph *graph, const Bindings *inputs,
                Bindings *outputs) {
    Run run = {.kernel = kernel};
    return graph_evaluate_some(scope, graph, inputs, (EvaluationOptions){.hooks = {{see, &run}}},
                               outputs);
}

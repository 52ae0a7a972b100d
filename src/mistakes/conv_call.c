#include "mistakes/conv_call.h"

#include "graph/evaluate.h"
#include "graph/ops/conv.h"
#include "mistakes/effect.h"
#include "mistakes/nodes/node.h"

// The Pad's input is the interior of its output, so nothing else has to be kept alive.
static bool fold_outer_pad(Scope *scope, const OuterPad *pad, ConvProblem *problem) {
    int64_t begin[MAX_RANK] = {0}, end[MAX_RANK] = {0};
    ConvSpec *spec = &problem->spec;
    spec->auto_pad = AUTO_PAD_NOTSET;
    for (int i = 0; i < spec->rank; i++) {
        begin[i + 2] = -pad->begin[i];
        end[i + 2] = -pad->end[i];
        spec->pads_begin[i] = problem->plan.axis[i].pad_begin + pad->begin[i];
        spec->pads_end[i] = problem->plan.axis[i].pad_end + pad->end[i];
    }
    if (!tensor_pad(scope, &problem->x, begin, end, BORDER_CONSTANT, 0, &problem->x))
        return false;
    problem->border = pad->border;
    problem->plan = conv_resolve(spec, &problem->x.shape, &problem->w.shape);
    return true;
}

// A DequantizeLinear's scale or zero point, if it is one value or one for each of `maps` along that
// axis.
static Tensor parameter_of(const Evaluation *evaluation, int node, size_t position, int axis,
                           int64_t maps) {
    const Node *dequantize = node == ABSENT ? NULL : &evaluation->graph->nodes[node];
    int value = dequantize ? node_input(dequantize, position) : ABSENT;
    if (value == ABSENT || !evaluation->slots[value].tensor.data)
        return (Tensor){0};
    const Tensor *tensor = &evaluation->slots[value].tensor;
    bool per_channel =
        node_int(dequantize, "axis", 1) == axis && shape_equal(&tensor->shape, &SHAPE(maps));
    return per_channel || tensor_count(tensor) == 1 ? *tensor : (Tensor){0};
}

static DType integer_type(const Evaluation *evaluation, int dequantize) {
    int value =
        dequantize == ABSENT ? ABSENT : node_input(&evaluation->graph->nodes[dequantize], 0);
    return value == ABSENT ? DTYPE_UNKNOWN : evaluation->slots[value].tensor.type;
}

void note_dequantizers(const Evaluation *evaluation, int x, int w, int axis, ConvProblem *problem) {
    int of_x = graph_made_by(evaluation->graph, x, "DequantizeLinear");
    int of_w = graph_made_by(evaluation->graph, w, "DequantizeLinear");
    if (of_x == ABSENT && of_w == ABSENT)
        return;
    int64_t maps = problem->plan.out_channels;
    Tensor scale = parameter_of(evaluation, of_x, 1, 0, 1),
           zero = parameter_of(evaluation, of_x, 2, 0, 1);
    Tensor w_scale = parameter_of(evaluation, of_w, 1, axis, maps);
    problem->quantization = (ConvQuantization){
        .present = true,
        .x_type = integer_type(evaluation, of_x),
        .w_type = w_scale.data ? integer_type(evaluation, of_w) : DTYPE_UNKNOWN,
        .x_scale = scale.data ? tensor_at(&scale, 0) : 0,
        .x_offset = scale.data && zero.data ? tensor_at(&scale, 0) * tensor_at(&zero, 0) : 0,
        .w_scale = w_scale,
        .w_zero = parameter_of(evaluation, of_w, 2, axis, maps)};
}

static void note_quantization(const Evaluation *evaluation, const OpCall *call,
                              ConvProblem *problem) {
    const int *inputs = call->node->inputs;
    if (problem->quantization.present) {
        problem->quantization.x_type = problem->x.type;
        problem->quantization.w_type = problem->w.type;
        problem->quantization.x_scale = conv_is_bare(call->op) ? 1 : tensor_at(call->in[1], 0);
    }
    note_dequantizers(evaluation, inputs[0], inputs[conv_inputs(call->op).w],
                      problem->plan.transposed, problem);
}

bool problems_of_call(const Evaluation *evaluation, OpCall *call, bool with_outer_pad,
                      ConvProblem problems[2], int *count) {
    OuterPad pad = {.node = ABSENT};
    bool has_data = has_all_data(call) && !evaluation->options.only_small;
    *count = 0;
    if (!shape_known(&call->conv->problem.x.shape) || !shape_known(&call->conv->problem.w.shape))
        return true;
    if ((has_data && !conv_dequantize(call)) ||
        (with_outer_pad && !conv_outer_pad(evaluation, call, &pad)))
        return false;
    problems[0] = has_data ? call->conv->problem : problem_without_data(&call->conv->problem);
    note_quantization(evaluation, call, problems);
    problems[1] = problems[0];
    *count = pad.node == ABSENT ? 1 : 2;
    return pad.node == ABSENT || fold_outer_pad(call->scope, &pad, &problems[1]);
}

bool evaluation_next_conv(const Evaluation *evaluation, Scope *scope, bool with_outer_pad,
                          ConvProblem *problem, bool *present) {
    Target target;
    *present = false;
    if (!target_open(scope, evaluation, node_place(evaluation->next), &target))
        return false;
    *present = target.conv_count > with_outer_pad && target.convs[0].x.data;
    if (*present)
        *problem = target.convs[with_outer_pad];
    return true;
}

static bool take_problem(Scope *scope, Evaluation *evaluation, const Bindings *operands,
                         bool with_outer_pad, ConvProblem *problem) {
    for (size_t i = 0; i < operands->count; i++)
        if (!evaluation_take(evaluation, operands->items[i].value, scope).data)
            return fail_without_data(scope, evaluation, operands->items[i].value);
    bool present = false;
    if (!evaluation_next_conv(evaluation, scope, with_outer_pad, problem, &present))
        return false;
    ConvQuantization *quantization = &problem->quantization;
    if (!present)
        return fail(scope, ERROR_UNSUPPORTED, "%s lies in a branch that this input does not run",
                    evaluation->graph->nodes[evaluation->next].name);
    return (!quantization->w_scale.data || tensor_detach(scope, &quantization->w_scale)) &&
           (!quantization->w_zero.data || tensor_detach(scope, &quantization->w_zero));
}

bool site_problem(Scope *scope, const Graph *graph, const Survey *survey, const ConvSite *site,
                  const Bindings *inputs, bool with_outer_pad, ConvProblem *problem) {
    const Node *node = &graph->nodes[site->node];
    Scope scratch = scope_open(scope->context);
    Bindings operands = {0};
    Evaluation evaluation = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < node->input_count; i++)
        ok = node->inputs[i] == ABSENT ||
             bindings_add(&scratch, &operands, node->inputs[i], &survey->tensors[node->inputs[i]]);
    ok = ok &&
         evaluation_start_for(&evaluation, scope->context, graph, inputs, &operands,
                              (EvaluationOptions){.activity = "evaluating"}) &&
         evaluation_advance(&evaluation, (size_t)site->node) &&
         take_problem(scope, &evaluation, &operands,
                      with_outer_pad && site->outer_pad.node != ABSENT, problem);
    evaluation_close(&evaluation);
    scope_close(&scratch);
    return ok;
}

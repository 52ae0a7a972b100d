#include "graph/conv_step.h"

#include "graph/ops/conv.h"
#include "graph/ops/pad.h"

// The node that makes one of the call's inputs, if it is that operator; else ABSENT.
static int made_by(const Evaluation *evaluation, const OpCall *call, size_t position,
                   const char *op) {
    int value = call->node->inputs[position];
    int producer = evaluation->graph->values[value].producer;
    return producer != ABSENT && node_is(&evaluation->graph->nodes[producer], op) ? producer
                                                                                  : ABSENT;
}

static bool only_adds_border(const PadSettings *settings, const ConvPlan *plan) {
    bool plain = settings->border != BORDER_CONSTANT || settings->constant == 0;
    for (int axis = 0; plain && axis < plan->rank + 2; axis++) {
        int64_t begin = settings->begin[axis], end = settings->end[axis];
        const ConvAxis *own = axis < 2 ? NULL : &plan->axis[axis - 2];
        // One border cannot say "reflected, and zeros around that".
        bool two_borders =
            own && settings->border != BORDER_CONSTANT && (own->pad_begin || own->pad_end);
        plain = own ? begin >= 0 && end >= 0 && !two_borders : !begin && !end;
    }
    return plain;
}

bool conv_outer_pad(const Evaluation *evaluation, const OpCall *call, OuterPad *pad) {
    const ConvProblem *problem = &call->conv->problem;
    int node = made_by(evaluation, call, 0, "Pad");
    *pad = (OuterPad){.node = ABSENT};
    if (node == ABSENT || problem->plan.transposed || !dtype_is_float(problem->x.type))
        return true;
    OpCall padding;
    PadSettings settings;
    if (!evaluation_call(evaluation, call->scope, (size_t)node, &padding))
        return false;
    if (!padding.in[0] || padding.in[0]->shape.rank != problem->plan.rank + 2)
        return true;
    if (!pad_read(&padding, &settings))
        return scope_error(call->scope)->kind != ERROR_LIMIT; // its own step has said what is wrong
    if (!settings.known || !only_adds_border(&settings, &problem->plan))
        return true;
    for (int i = 0; i < problem->plan.rank; i++) {
        pad->begin[i] = settings.begin[i + 2];
        pad->end[i] = settings.end[i + 2];
        int64_t in = problem->plan.axis[i].in;
        if (in != UNKNOWN && in <= pad->begin[i] + pad->end[i])
            return true;
    }
    pad->node = node;
    pad->border = settings.border;
    return true;
}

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

// A DequantizeLinear's scale or zero point, if it is one value or one per output channel.
static Tensor parameter_of(const Evaluation *evaluation, int node, size_t position,
                           const ConvPlan *per_channel_of) {
    const Node *dequantize = node == ABSENT ? NULL : &evaluation->graph->nodes[node];
    int value = dequantize ? node_input(dequantize, position) : ABSENT;
    if (value == ABSENT || !evaluation->slots[value].tensor.data)
        return (Tensor){0};
    const Tensor *tensor = &evaluation->slots[value].tensor;
    const Attribute *axis = node_attribute(dequantize, "axis");
    int64_t along = axis && axis->type == ATTRIBUTE_INT && axis->count ? axis->ints[0] : 1;
    bool per_channel = per_channel_of && along == per_channel_of->transposed &&
                       shape_equal(&tensor->shape, &SHAPE(per_channel_of->out_channels));
    return per_channel || tensor_count(tensor) == 1 ? *tensor : (Tensor){0};
}

static void note_dequantizers(const Evaluation *evaluation, const OpCall *call,
                              ConvProblem *problem) {
    int of_x = made_by(evaluation, call, 0, "DequantizeLinear");
    int of_w = made_by(evaluation, call, conv_inputs(call->op).w, "DequantizeLinear");
    if (of_x == ABSENT && of_w == ABSENT)
        return;
    Tensor scale = parameter_of(evaluation, of_x, 1, NULL);
    Tensor zero = parameter_of(evaluation, of_x, 2, NULL);
    problem->quantization = (ConvQuantization){
        .present = true,
        .x_offset = scale.data && zero.data ? tensor_at(&scale, 0) * tensor_at(&zero, 0) : 0,
        .w_scale = parameter_of(evaluation, of_w, 1, &problem->plan),
        .w_zero = parameter_of(evaluation, of_w, 2, &problem->plan)};
}

static bool has_all_data(const OpCall *call) {
    for (size_t i = 0; i < call->input_count; i++)
        if (call->in[i] && !call->in[i]->data)
            return false;
    return true;
}

bool conv_step_problem(const Evaluation *evaluation, OpCall *call, bool with_outer_pad,
                       ConvProblem *problem) {
    OuterPad pad = {.node = ABSENT};
    if ((has_all_data(call) && !conv_dequantize(call)) ||
        (with_outer_pad && !conv_outer_pad(evaluation, call, &pad)))
        return false;
    *problem = call->conv->problem;
    note_dequantizers(evaluation, call, problem);
    return pad.node == ABSENT || fold_outer_pad(call->scope, &pad, problem);
}

bool evaluation_next_conv(const Evaluation *evaluation, Scope *scope, bool with_outer_pad,
                          ConvProblem *problem, bool *present) {
    size_t node = evaluation->next;
    OpCall call;
    OuterPad pad = {.node = ABSENT};
    *present = false;
    if (!has_flag(evaluation->schedule->nodes[node].op, OP_CONV) ||
        evaluation_skips(evaluation, &evaluation->graph->nodes[node]))
        return true;
    if (!evaluation_call(evaluation, scope, node, &call))
        return false;
    if (!has_all_data(&call))
        return true;
    if (!call.op->infer(&call) || (with_outer_pad && !conv_outer_pad(evaluation, &call, &pad)))
        return false;
    *present = !with_outer_pad || pad.node != ABSENT;
    return !*present || conv_step_problem(evaluation, &call, with_outer_pad, problem);
}

bool mistake_reaches(const Mistake *replay, size_t node, const ConvProblem *problem) {
    if (!replay || !replay->count)
        return false;
    if (replay->reach == IN_ONE_NODE)
        return replay->node == node;
    return replay->reach == IN_EVERY_NODE ||
           problem->plan.transposed == (replay->reach == IN_EVERY_TRANSPOSED);
}

// Lets a survey tell quickly whether a replay's shapes fit the rest of the graph.
static bool reshape_by_replay(const Evaluation *evaluation, const OpCall *call) {
    const Mistake *replay = evaluation->options.mistake;
    ConvProblem problem = call->conv->problem;
    OuterPad pad = {.node = ABSENT};
    MistakenConv wrong;
    if (!shape_known(&problem.x.shape) || !shape_known(&problem.w.shape))
        return true;
    problem.x.data = problem.w.data = problem.b.data = NULL;
    if ((replay->with_outer_pad && !conv_outer_pad(evaluation, call, &pad)) ||
        (pad.node != ABSENT && !fold_outer_pad(call->scope, &pad, &problem)) ||
        !mistake_prepare(call->scope, replay, &problem, &wrong))
        return false;
    if (wrong.possible)
        call->out[0].shape = wrong.y.shape;
    return true;
}

bool conv_step_begin(Evaluation *evaluation, OpCall *call) {
    const EvaluationOptions *options = &evaluation->options;
    if (options->observer.conv &&
        !options->observer.conv(options->observer.state, evaluation, call))
        return false;
    return !options->only_small ||
           !mistake_reaches(options->mistake, evaluation->next, &call->conv->problem) ||
           reshape_by_replay(evaluation, call);
}

static bool disturb_operands(const Evaluation *evaluation, const OpCall *call,
                             ConvProblem *problem) {
    const Noise *noise = evaluation->options.noise;
    return !noise || (noise_disturb_input(noise, call, evaluation->next, 0, &problem->x) &&
                      noise_disturb_input(noise, call, evaluation->next, 1, &problem->w) &&
                      noise_disturb_input(noise, call, evaluation->next, 2, &problem->b));
}

bool conv_step_compute(Evaluation *evaluation, OpCall *call) {
    const Mistake *replay = evaluation->options.mistake;
    bool mistaken = mistake_reaches(replay, evaluation->next, &call->conv->problem);
    ConvProblem problem;
    MistakenConv wrong = {.possible = false};
    if (!conv_step_problem(evaluation, call, mistaken && replay->with_outer_pad, &problem) ||
        (mistaken && !mistake_prepare(call->scope, replay, &problem, &wrong)))
        return false;
    const Mistake *reading = wrong.possible ? replay : &(Mistake){0};
    if (!wrong.possible)
        wrong = (MistakenConv){.possible = true, .problem = problem};
    if (!disturb_operands(evaluation, call, &wrong.problem) ||
        !mistake_finish(call->scope, reading, &wrong))
        return false;
    wrong.y.type = call->out[0].type;
    call->out[0] = wrong.y;
    if (evaluation->options.noise)
        noise_disturb_output(evaluation->options.noise, call, evaluation->next, 0, &wrong.y);
    return conv_finish(call, &wrong.y);
}

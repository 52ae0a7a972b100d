#include "graph/ops/conv.h"

#include "conv/compute.h"
#include "conv/definition.h"
#include "graph/ops/activation.h"
#include "graph/ops/conv_attributes.h"
#include "graph/ops/families.h"
#include "graph/ops/quantize.h"
#include "graph/steps/steps.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

// Where an operator keeps each input. X is always first, so 0 means that it has no such input.
typedef struct {
    ConvKind kind;
    bool quantized;
    size_t input_count;
    size_t w, b, addend, offsets, mask, x_scale, x_zero, w_scale, w_zero, y_scale, y_zero;
} ConvForm;

static const ConvForm CONV = {KIND_PLAIN, .input_count = 3, .w = 1, .b = 2};
static const ConvForm TRANSPOSED = {KIND_TRANSPOSED, .input_count = 3, .w = 1, .b = 2};
static const ConvForm FUSED = {KIND_FUSED, .input_count = 4, .w = 1, .b = 2, .addend = 3};
static const ConvForm DEFORMABLE = {KIND_DEFORMABLE, .input_count = 5, .w = 1,
                                    .offsets = 2,    .b = 3,           .mask = 4};
static const ConvForm INTEGER = {KIND_PLAIN, .quantized = true, .input_count = 4,
                                 .w = 1,     .x_zero = 2,       .w_zero = 3};
static const ConvForm LINEAR = {
    KIND_PLAIN,   .quantized = true, .input_count = 9, .x_scale = 1, .x_zero = 2, .w = 3,
    .w_scale = 4, .w_zero = 5,       .y_scale = 6,     .y_zero = 7,  .b = 8};

static const Tensor *input_at(const OpCall *call, size_t position) {
    return position ? op_input(call, position) : NULL;
}

static bool require_same_type(Scope *scope, const char *name, const Tensor *tensor,
                              const char *other_name, const Tensor *other) {
    if (!tensor || !tensor->type || !other->type || tensor->type == other->type)
        return true;
    return fail(scope, ERROR_INVALID, "%s is %s and %s is %s, but they must have one type",
                other_name, dtype_name(other->type), name, dtype_name(tensor->type));
}

static bool require_type(Scope *scope, const char *name, const Tensor *tensor, bool fits,
                         const char *rule) {
    return fits || !tensor->type ||
           fail(scope, ERROR_INVALID, "%s is %s, but must be %s", name, dtype_name(tensor->type),
                rule);
}

static bool require_byte(Scope *scope, const char *name, const Tensor *tensor) {
    return !tensor ||
           require_type(scope, name, tensor,
                        tensor->type == DTYPE_INT8 || tensor->type == DTYPE_UINT8, "int8 or uint8");
}

static bool check_types(const OpCall *call, const ConvForm *form) {
    Scope *scope = call->scope;
    const Tensor *x = call->in[0], *w = call->in[form->w], *b = input_at(call, form->b);
    if (!form->quantized)
        return require_same_type(scope, "W", w, "X", x) &&
               require_same_type(scope, "B", b, "X", x) &&
               require_same_type(scope, "B", b, "W", w) &&
               require_same_type(scope, "offset", input_at(call, form->offsets), "X", x) &&
               require_same_type(scope, "mask", input_at(call, form->mask), "X", x) &&
               require_type(scope, "X", x, dtype_is_float(x->type), "a float type");
    return require_byte(scope, "X", x) && require_byte(scope, "W", w) &&
           require_byte(scope, "y_zero_point", input_at(call, form->y_zero)) &&
           require_same_type(scope, "x_zero_point", input_at(call, form->x_zero), "X", x) &&
           require_same_type(scope, "w_zero_point", input_at(call, form->w_zero), "W", w) &&
           (!b || require_type(scope, "B", b, b->type == DTYPE_INT32, "int32"));
}

static bool check_parameters(const OpCall *call, const ConvForm *form, int64_t maps) {
    const struct {
        const char *name;
        size_t position;
        bool per_channel;
    } parameters[] = {{"x_scale", form->x_scale, false}, {"x_zero_point", form->x_zero, false},
                      {"w_scale", form->w_scale, true},  {"w_zero_point", form->w_zero, true},
                      {"y_scale", form->y_scale, false}, {"y_zero_point", form->y_zero, false}};
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        const Tensor *tensor = input_at(call, parameters[i].position);
        int64_t count = tensor ? shape_count(&tensor->shape) : UNKNOWN;
        bool per_channel = parameters[i].per_channel && (count == maps || maps == UNKNOWN);
        if (count != UNKNOWN && count != 1 && !per_channel)
            return fail(call->scope, ERROR_INVALID, "%s has shape %s, but must hold one value%s",
                        parameters[i].name, shape_text(&tensor->shape).text,
                        parameters[i].per_channel ? ", or one per output channel" : "");
    }
    return true;
}

static bool check_arity(const OpCall *call, const ConvForm *form) {
    const Node *node = call->node;
    if (node->input_count <= form->input_count && node->output_count == 1 &&
        node->outputs[0] != ABSENT)
        return true;
    return fail(call->scope, ERROR_INVALID,
                "has %zu inputs and %zu outputs, but %s takes at most %zu and gives one",
                node->input_count, node->output_count, node->op, form->input_count);
}

// Gives W the kernel's sizes where only the attribute tells them.
static Tensor completed_weights(const ConvCall *conv, const Tensor *w, int rank) {
    Tensor completed = *w;
    const AxisList *kernel = &conv->attributes.kernel_shape;
    if (w->shape.rank == UNKNOWN && rank != UNKNOWN)
        completed.shape = shape_unknown(rank + 2);
    for (int i = 0; kernel->given && i < rank; i++)
        completed.shape.dim[i + 2] = kernel->values[i];
    return completed;
}

static bool read_deformation(OpCall *call, const ConvForm *form) {
    ConvProblem *problem = &call->conv->problem;
    const Attribute *groups = node_attribute(call->node, "offset_group");
    const Tensor *mask = input_at(call, form->mask);
    problem->deformation = (Deformation){true, mask != NULL, groups ? groups->ints[0] : 1,
                                         *call->in[form->offsets], mask ? *mask : (Tensor){0}};
    return deform_validate(call->scope, &problem->plan, &problem->deformation);
}

static bool infer_conv(OpCall *call) {
    const ConvForm *form = call->op->detail;
    ConvCall *conv = call->conv;
    const Tensor *x = call->in[0], *b = input_at(call, form->b);
    ConvSpec spec;
    if (!check_arity(call, form) ||
        !conv_read_attributes(call->scope, call->node, form->kind, &conv->attributes) ||
        !conv_validate(call->scope, &conv->attributes, &x->shape, &call->in[form->w]->shape,
                       b ? &b->shape : NULL, &spec) ||
        !check_types(call, form))
        return false;
    Tensor w = completed_weights(conv, call->in[form->w], spec.rank);
    conv->problem = conv_problem(&spec, x, &w, b);
    conv->rearranged = false;
    const Tensor *y_zero = input_at(call, form->y_zero);
    DType type = y_zero ? y_zero->type : form->quantized ? DTYPE_INT32 : x->type ? x->type : w.type;
    call->out[0] = tensor_declare(type, conv_output_shape(&conv->problem.plan));
    if (shape_known(&w.shape)) {
        // With few output channels in a group, the fast path has less to share.
        enum { WIDE_GROUP = 16 };
        int64_t maps = conv->problem.plan.out_channels / spec.group;
        call->terms = (double)conv_terms(&conv->problem.plan);
        call->slowness = (double)WIDE_GROUP / (double)max_i64(maps, 1);
    }
    return check_parameters(call, form, conv->problem.plan.out_channels) &&
           (!form->offsets || read_deformation(call, form));
}

// A scale's or zero point's value for a channel.
static double parameter_at(const OpCall *call, size_t position, int64_t channel, double absent) {
    const Tensor *tensor = input_at(call, position);
    return tensor ? tensor_at(tensor, tensor_count(tensor) == 1 ? 0 : (size_t)channel) : absent;
}

// Applies one scale and zero point, or one for each slice of the first axis.
static bool dequantize_operand(OpCall *call, Tensor *tensor, size_t scale, size_t zero,
                               double factor) {
    double *values = tensor_detach(call->scope, tensor);
    int64_t size = shape_product(&tensor->shape, 1, tensor->shape.rank);
    for (int64_t slice = 0; values && size && slice < tensor->shape.dim[0]; slice++) {
        double step = factor * parameter_at(call, scale, slice, 1);
        double origin = parameter_at(call, zero, slice, 0);
        for (int64_t i = slice * size; i < (slice + 1) * size; i++)
            values[i] = (values[i] - origin) * step;
    }
    return values != NULL;
}

bool conv_dequantize(OpCall *call) {
    const ConvForm *form = call->op->detail;
    if (!form->quantized)
        return true;
    ConvProblem *problem = &call->conv->problem;
    const Tensor *w_scale = input_at(call, form->w_scale), *w_zero = input_at(call, form->w_zero);
    double x_scale = parameter_at(call, form->x_scale, 0, 1);
    problem->quantization =
        (ConvQuantization){.present = true,
                           .x_offset = x_scale * parameter_at(call, form->x_zero, 0, 0),
                           .y_offset = parameter_at(call, form->y_scale, 0, 1) *
                                       parameter_at(call, form->y_zero, 0, 0),
                           .w_scale = w_scale ? *w_scale : (Tensor){0},
                           .w_zero = w_zero ? *w_zero : (Tensor){0}};
    return dequantize_operand(call, &problem->x, form->x_scale, form->x_zero, 1) &&
           dequantize_operand(call, &problem->w, form->w_scale, form->w_zero, 1) &&
           (!problem->has_bias || dequantize_operand(call, &problem->b, form->w_scale, 0, x_scale));
}

static void requantize(const OpCall *call, const ConvForm *form, double *values, size_t count) {
    double scale = parameter_at(call, form->y_scale, 0, 1);
    double zero = parameter_at(call, form->y_zero, 0, 0);
    double slip = level_slip(call);
    double low = dtype_lowest(call->out[0].type), high = dtype_highest(call->out[0].type);
    for (size_t i = 0; i < count; i++) {
        double level = nearbyint(values[i] / scale + slip) + zero;
        values[i] = level > high ? high : level >= low ? level : low;
    }
}

static bool add_addend(OpCall *call, const ConvForm *form, const Tensor *y) {
    const Tensor *addend = input_at(call, form->addend);
    double *values = (double *)y->data;
    size_t count = tensor_count(y);
    if (addend && !shape_equal(&addend->shape, &y->shape))
        return fail(call->scope, ERROR_INVALID, "Z has shape %s, but must have the output's, %s",
                    shape_text(&addend->shape).text, shape_text(&y->shape).text);
    for (size_t i = 0; addend && i < count; i++)
        values[i] += tensor_at(addend, i);
    return true;
}

static bool activate(OpCall *call, const Tensor *y) {
    const Attribute *name = node_attribute(call->node, "activation");
    const Attribute *parameters = node_attribute(call->node, "activation_params");
    return !name || !name->count ||
           activation_apply(call->scope, name->strings[0], parameters ? parameters->floats : NULL,
                            parameters ? parameters->count : 0, (double *)y->data, tensor_count(y));
}

bool conv_finish(OpCall *call, const Tensor *y) {
    const ConvForm *form = call->op->detail;
    if (form->y_scale)
        requantize(call, form, (double *)y->data, tensor_count(y));
    return form->kind != KIND_FUSED || (add_addend(call, form, y) && activate(call, y));
}

// A non-finite weight over the padding gives NaN, but a runtime may also skip that tap.
static void settle_padded_taps(OpCall *call) {
    const ConvProblem *problem = &call->conv->problem;
    size_t plane = (size_t)shape_product(&call->out->shape, 2, call->out->shape.rank);
    bool spoilt = false; // such a weight leaves nothing finite in its map
    for (int64_t map = 0; map < problem->plan.out_channels; map++)
        spoilt |= !isfinite(call->y[0][(size_t)map * plane]);
    if (spoilt && !problem->plan.transposed && !problem->deformation.present &&
        !tensor_is_finite(call->scope, &problem->w) &&
        takes_other_reading(call, DISPUTE_SKIPPED_TAPS))
        conv_skip_padding(&problem->plan, &problem->x, &problem->w,
                          problem->has_bias ? &problem->b : NULL, call->y[0]);
}

static bool compute_conv(OpCall *call) {
    if (!conv_dequantize(call))
        return false;
    ConvProblem plain = call->conv->problem;
    if (!conv_spell_out_border(call->scope, &plain) ||
        !conv_compute(call->scope, &plain.plan, &plain.x, &plain.w,
                      plain.has_bias ? &plain.b : NULL, call->y[0]))
        return false;
    settle_padded_taps(call);
    return conv_finish(call, call->out);
}

// The activation's input is gone by the time that a hook could see it, so it is computed again.
static bool keep_fused_slopes(OpCall *call, Scope *tape, const void **kept) {
    const Attribute *name = node_attribute(call->node, "activation");
    const Attribute *parameters = node_attribute(call->node, "activation_params");
    Tensor sums;
    if (!name || !name->count)
        return (*kept = scope_alloc(tape, 1, sizeof(Slopes))) != NULL;
    return conv_solve(call->scope, &call->conv->problem, &sums) &&
           add_addend(call, call->op->detail, &sums) &&
           (*kept = activation_slopes(
                tape, name->strings[0], parameters ? parameters->floats : NULL,
                parameters ? parameters->count : 0, sums.data, tensor_count(&sums)));
}

static bool back_to_sum(BackCall *back) {
    const ConvForm *form = back->call.op->detail;
    const Slopes *slopes = back->kept;
    size_t count = tensor_count(back->call.out);
    if (slopes && (slopes->bits || slopes->values))
        slopes_apply(back->call.scope, slopes, back->dy[0], count);
    scale_values(back->dy[0], count, 1 / parameter_at(&back->call, form->y_scale, 0, 1));
    return true;
}

// Weights that depend on the data get no gradient.
static bool step_conv(BackCall *back) {
    OpCall *call = &back->call;
    const ConvForm *form = call->op->detail;
    ConvProblem *problem = &call->conv->problem;
    ConvPlan adjoint = conv_adjoint(&problem->plan);
    Tensor dy = tensor_wrap(DTYPE_FLOAT64, call->out->shape, back->dy[0]);
    size_t count = tensor_count(&problem->x);
    if (input_at(call, form->addend) && back->wanted[form->addend])
        back->dx[form->addend] = back->dy[0];
    if (!back->wanted[0])
        return true;
    back->dx[0] = scope_alloc_raw(call->scope, count, sizeof(double));
    return back->dx[0] &&
           (!form->quantized || dequantize_operand(call, &problem->w, form->w_scale, form->w_zero,
                                                   parameter_at(call, form->x_scale, 0, 1))) &&
           conv_estimate(call->scope, &adjoint, &dy, &problem->w, back->dx[0]);
}

static bool step_deformable(BackCall *back) {
    OpCall *call = &back->call;
    const ConvProblem *problem = &call->conv->problem;
    const size_t positions[] = {0, DEFORMABLE.offsets, DEFORMABLE.mask};
    double *dx[COUNT_OF(positions)] = {0};
    for (size_t i = 0; i < COUNT_OF(positions); i++) {
        const Tensor *input = op_input(call, positions[i]);
        if (!input || !back->wanted[positions[i]])
            continue;
        dx[i] = back->dx[positions[i]] =
            scope_alloc(call->scope, tensor_count(input), sizeof(double));
        if (!dx[i])
            return false;
    }
    Tensor dy = tensor_wrap(DTYPE_FLOAT64, call->out->shape, back->dy[0]);
    return deform_backward(call->scope, &problem->plan, &problem->deformation, &problem->x,
                           &problem->w, &dy, (DeformGradients){dx[0], dx[1], dx[2]});
}

enum { ALL_BUT_X = 0x1FE };
static const Backward BACKWARD_CONV = {{INPUT(1)}, .step = step_conv};
static const Backward BACKWARD_DEFORMABLE = {{ALL_INPUTS, ALL_INPUTS}, .step = step_deformable};
static const Backward BACKWARD_FUSED = {
    {INPUT(1)}, .keep = keep_fused_slopes, .to_sum = back_to_sum, .step = step_conv};
static const Backward BACKWARD_QUANTIZED = {{ALL_BUT_X}, .to_sum = back_to_sum, .step = step_conv};

ConvInputs conv_inputs(const Operator *op) {
    const ConvForm *form = op->detail;
    return (ConvInputs){0, form->w, form->b ? form->b : SIZE_MAX,
                        form->offsets ? form->offsets : SIZE_MAX};
}

bool conv_is_bare(const Operator *op) {
    const ConvForm *form = op->detail;
    return form->kind != KIND_FUSED && !form->y_scale;
}

bool is_named_conv(const Node *node) {
    const char *found = strcasestr(node->op, "conv");
    return found && found[4] != 'e'; // not Convert
}

bool may_have_conv(const Graph *graph) {
    for (size_t i = 0; i < graph->node_count; i++)
        if (is_named_conv(&graph->nodes[i]))
            return true;
    return false;
}

#define CONV_ROW(form, more_flags)                                                              \
    .flags = OP_CONV | OP_MULTIPLIES | (more_flags), .stored_inputs = ~0U, .infer = infer_conv, \
    .compute = compute_conv, .detail = &(form)

const Operator CONV_OPERATORS[] = {
    {.name = "Conv", .required = 2, CONV_ROW(CONV, OP_ACCUMULATES), .backward = &BACKWARD_CONV},
    {.name = "ConvTranspose",
     .required = 2,
     CONV_ROW(TRANSPOSED, OP_ACCUMULATES),
     .backward = &BACKWARD_CONV},
    {.name = "DeformConv",
     .required = 3,
     CONV_ROW(DEFORMABLE, OP_ACCUMULATES),
     .backward = &BACKWARD_DEFORMABLE},
    {.name = "FusedConv",
     .domain = MICROSOFT,
     .required = 2,
     CONV_ROW(FUSED, OP_ACCUMULATES),
     .backward = &BACKWARD_FUSED},
    {.name = "ConvInteger",
     .required = 2,
     CONV_ROW(INTEGER, OP_EXACT),
     .backward = &BACKWARD_QUANTIZED},
    {.name = "QLinearConv",
     .required = 8,
     CONV_ROW(LINEAR, OP_QUANTIZES),
     .backward = &BACKWARD_QUANTIZED},
    {0},
};

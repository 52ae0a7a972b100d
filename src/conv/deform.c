#include "conv/deform.h"

#include "conv/compute.h"

#include <inttypes.h>
#include <math.h>

// The shape of a tensor with that many values for each tap of each group at each output position.
static Shape shape_per_tap(const ConvPlan *plan, int64_t groups, int values) {
    Shape shape = conv_output_shape(plan), w = conv_weight_shape(plan);
    int64_t taps = shape_product(&w, 2, w.rank);
    double channels = fmin((double)groups * (double)taps * values, (double)MAX_ELEMENTS + 1);
    shape.dim[1] = taps == UNKNOWN ? UNKNOWN : (int64_t)channels;
    return shape;
}

static bool check_shape(Scope *scope, const char *name, const Tensor *tensor, Shape expected,
                        const char *channels) {
    return shape_compatible(&tensor->shape, &expected) ||
           fail(scope, ERROR_INVALID,
                "%s has shape %s, but must be %s: the batch, %s, and the output's sizes", name,
                shape_text(&tensor->shape).text, shape_text(&expected).text, channels);
}

bool deform_validate(Scope *scope, const ConvPlan *plan, const Deformation *deformation) {
    int64_t groups = deformation->groups;
    if (groups < 1)
        return fail(scope, ERROR_INVALID, "offset_group is %" PRId64 ", but must be at least 1",
                    groups);
    if (plan->rank == UNKNOWN)
        return true;
    if (plan->in_channels != UNKNOWN && plan->in_channels % groups)
        return fail(scope, ERROR_INVALID,
                    "X has %" PRId64 " channel%s, but offset_group (%" PRId64 ") must divide that",
                    plan->in_channels, plural(plan->in_channels), groups);
    return check_shape(scope, "offset", &deformation->offsets,
                       shape_per_tap(plan, groups, plan->rank), "offset_group × taps × axes") &&
           (!deformation->has_mask ||
            check_shape(scope, "mask", &deformation->mask, shape_per_tap(plan, groups, 1),
                        "offset_group × taps"));
}

bool deform_fits(const ConvPlan *plan, const Deformation *deformation) {
    Shape needed = shape_per_tap(plan, deformation->groups, plan->rank);
    return plan->in_channels % deformation->groups == 0 &&
           shape_compatible(&deformation->offsets.shape, &needed);
}

MovedTap deform_tap(const ConvPlan *plan, const Deformation *deformation, int64_t image,
                    int64_t channel, const int64_t *tap, const int64_t *out) {
    int64_t row = image * deformation->groups + channel / (plan->in_channels / deformation->groups);
    int64_t column = 0, area = 1;
    for (int i = 0; i < plan->rank; i++) {
        row = row * plan->axis[i].kernel + tap[i];
        column = column * plan->axis[i].out + out[i];
        area *= plan->axis[i].out;
    }
    MovedTap moved = {.first_offset = (size_t)(row * plan->rank * area + column),
                      .offset_step = (size_t)area,
                      .mask_offset = (size_t)(row * area + column)};
    moved.mask = deformation->has_mask ? tensor_at(&deformation->mask, moved.mask_offset) : 1;
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        moved.position[i] =
            (double)(out[i] * axis->stride + tap[i] * axis->dilation - axis->pad_begin) +
            tensor_at(&deformation->offsets, moved.first_offset + (size_t)i * moved.offset_step);
    }
    return moved;
}

// One of the elements around a position. Bit i of `number` says which side it is on along axis i.
typedef struct {
    size_t offset; // in a channel of X
    double shares[MAX_SPATIAL];
} Corner;

// False if it lies off the array.
static bool locate_corner(const ConvPlan *plan, const double *position, unsigned number,
                          Corner *corner) {
    corner->offset = 0;
    for (int i = 0; i < plan->rank; i++) {
        double index = floor(position[i]) + (number >> i & 1);
        if (index < 0 || index >= (double)plan->axis[i].in)
            return false;
        corner->offset = corner->offset * (size_t)plan->axis[i].in + (size_t)fmax(index, 0);
        corner->shares[i] = 1 - fabs(position[i] - index);
    }
    return true;
}

// The product of its shares along every axis but one, which may be ABSENT.
static double corner_weight(const Corner *corner, int rank, int without) {
    double weight = 1;
    for (int i = 0; i < rank; i++)
        weight *= i == without ? 1 : corner->shares[i];
    return weight;
}

static ConvPlan spelled_plan(const ConvPlan *plan) {
    ConvPlan spelled = *plan;
    for (int i = 0; i < plan->rank; i++) {
        int64_t out = plan->axis[i].out, kernel = plan->axis[i].kernel;
        spelled.axis[i] = (ConvAxis){out * kernel, out, kernel, .stride = kernel, .dilation = 1};
    }
    return spelled;
}

// One element of X, read by one tap, in each channel of an offset group.
typedef struct {
    const ConvPlan *plan;
    MovedTap tap;
    unsigned number;
    Corner corner;
    size_t channels;
    size_t from, from_step; // in X
    size_t to, to_step;     // in X as it is spelled out
} Read;

typedef void ReadVisitor(void *state, const Read *read);

static bool visit_reads(Scope *scope, const ConvPlan *plan, const Deformation *deformation,
                        ReadVisitor *visit, void *state) {
    ConvPlan spelled = spelled_plan(plan);
    Shape x = conv_input_shape(plan), windows = conv_input_shape(&spelled);
    int64_t channels = plan->in_channels / deformation->groups;
    Read read = {plan, .channels = (size_t)channels,
                 .from_step = (size_t)shape_product(&x, 2, x.rank),
                 .to_step = (size_t)shape_product(&windows, 2, x.rank)};
    for (int64_t plane = 0; plane < plan->batch * plan->in_channels; plane += channels) {
        int64_t at[MAX_SPATIAL] = {0}, tap[MAX_SPATIAL] = {0}, out[MAX_SPATIAL] = {0};
        if (plane && !scope_progress(scope, "sampling", (size_t)plane,
                                     (size_t)(plan->batch * plan->in_channels)))
            return false;
        for (size_t place = 0; place < read.to_step; place++) {
            for (int i = 0; i < plan->rank; i++) {
                out[i] = at[i] / plan->axis[i].kernel;
                tap[i] = at[i] % plan->axis[i].kernel;
            }
            read.tap = deform_tap(plan, deformation, plane / plan->in_channels,
                                  plane % plan->in_channels, tap, out);
            read.to = (size_t)plane * read.to_step + place;
            for (read.number = 0; read.number < 1U << plan->rank; read.number++)
                if (locate_corner(plan, read.tap.position, read.number, &read.corner)) {
                    read.from = (size_t)plane * read.from_step + read.corner.offset;
                    visit(state, &read);
                }
            index_next(plan->rank, windows.dim + 2, at);
        }
    }
    return true;
}

typedef struct {
    const double *x;
    double *windows;
    DeformGradients gradients;
} Arrays;

static void add_value(void *state, const Read *read) {
    const Arrays *arrays = state;
    double weight = read->tap.mask * corner_weight(&read->corner, read->plan->rank, ABSENT);
    for (size_t c = 0; c < read->channels; c++)
        arrays->windows[read->to + c * read->to_step] +=
            weight * arrays->x[read->from + c * read->from_step];
}

static void add_sensitivity(void *state, const Read *read) {
    const Arrays *arrays = state;
    int rank = read->plan->rank;
    double weight = corner_weight(&read->corner, rank, ABSENT);
    for (int i = 0; i < rank; i++)
        weight += fabs(read->tap.position[i]) * corner_weight(&read->corner, rank, i);
    for (size_t c = 0; c < read->channels; c++) {
        double *sum = &arrays->windows[read->to + c * read->to_step];
        *sum = hypot(*sum, read->tap.mask * weight * arrays->x[read->from + c * read->from_step]);
    }
}

static bool spell_out(Scope *scope, const Deformation *deformation, ConvPlan *plan, Tensor *x,
                      ReadVisitor *visit) {
    ConvPlan spelled = spelled_plan(plan);
    Shape shape = conv_input_shape(&spelled);
    if (!shape_check(scope, &shape))
        return false;
    Arrays arrays = {tensor_values(scope, x),
                     .windows = scope_alloc(scope, (size_t)shape_count(&shape), sizeof(double))};
    if (!arrays.x || !arrays.windows || !visit_reads(scope, plan, deformation, visit, &arrays))
        return false;
    *plan = spelled;
    *x = tensor_wrap(x->type, shape, arrays.windows);
    return true;
}

bool deform_spell_out(Scope *scope, const Deformation *deformation, ConvPlan *plan, Tensor *x) {
    return spell_out(scope, deformation, plan, x, add_value);
}

bool deform_spell_out_sensitivity(Scope *scope, const Deformation *deformation, ConvPlan *plan,
                                  Tensor *x) {
    return spell_out(scope, deformation, plan, x, add_sensitivity);
}

static void add_gradients(void *state, const Read *read) {
    const Arrays *arrays = state;
    const DeformGradients *to = &arrays->gradients;
    const MovedTap *tap = &read->tap;
    int rank = read->plan->rank;
    double weight = corner_weight(&read->corner, rank, ABSENT), product = 0;
    for (size_t c = 0; c < read->channels; c++) {
        double gradient = arrays->windows[read->to + c * read->to_step];
        product += gradient * arrays->x[read->from + c * read->from_step];
        if (to->x)
            to->x[read->from + c * read->from_step] += gradient * weight * tap->mask;
    }
    if (to->mask)
        to->mask[tap->mask_offset] += product * weight;
    for (int i = 0; to->offsets && i < rank; i++)
        to->offsets[tap->first_offset + (size_t)i * tap->offset_step] +=
            (read->number >> i & 1 ? product : -product) * tap->mask *
            corner_weight(&read->corner, rank, i);
}

bool deform_backward(Scope *scope, const ConvPlan *plan, const Deformation *deformation,
                     const Tensor *x, const Tensor *w, const Tensor *dy,
                     DeformGradients gradients) {
    ConvPlan spelled = spelled_plan(plan), adjoint = conv_adjoint(&spelled);
    Tensor windows = tensor_declare(DTYPE_FLOAT64, conv_input_shape(&spelled));
    Arrays arrays = {tensor_values(scope, x), tensor_alloc(scope, &windows), gradients};
    return arrays.x && arrays.windows &&
           conv_compute(scope, &adjoint, dy, w, NULL, arrays.windows) &&
           visit_reads(scope, plan, deformation, add_gradients, &arrays);
}

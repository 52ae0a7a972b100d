// Resize, and Upsample, which came before it.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/interpolate.h"
#include "graph/ops/lines.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

typedef enum { POLICY_STRETCH, POLICY_NOT_LARGER, POLICY_NOT_SMALLER } Policy;

typedef struct {
    Interpolation how;
    Policy policy;
    double extrapolation;
    Tensor roi, scales, sizes; // empty if absent
    int listed_count, listed[MAX_RANK];
    ResizeAxis axis[MAX_RANK];
} Resize;

static const char *const FILTERS[] = {"nearest", "linear", "cubic", NULL};

static Tensor input_or_empty(const OpCall *call, size_t position) {
    const Tensor *input = op_input(call, position);
    return input ? *input : tensor_declare(DTYPE_FLOAT32, SHAPE(0));
}

static bool is_empty(const Tensor *tensor) {
    return shape_count(&tensor->shape) == 0;
}

static bool read_upsample(OpCall *call, Resize *resize) {
    static const char *const OLD_FILTERS[] = {"nearest", "linear", "bilinear", NULL};
    const Attribute *scales = NULL;
    int filter = FILTER_NEAREST;
    double *planar = scope_copy(call->scope, (double[]){1, 1, 1, 1}, 4, sizeof(double));
    if (!planar ||
        !READ_OPTIONS(call, {"mode", .choice = &filter, .choices = OLD_FILTERS},
                      {"scales", .attribute = &scales, .type = ATTRIBUTE_FLOATS},
                      {"height_scale", .real = &planar[2]}, {"width_scale", .real = &planar[3]})) {
        return false;
    }
    resize->how = (Interpolation){filter == FILTER_NEAREST ? FILTER_NEAREST : FILTER_LINEAR,
                                  TRANSFORM_ASYMMETRIC, .rounding = ROUND_BY_DIRECTION};
    resize->scales = input_or_empty(call, 1);
    if (scales) {
        resize->scales = tensor_wrap(DTYPE_FLOAT32, SHAPE((int64_t)scales->count), scales->floats);
    } else if (node_attribute(call->node, "height_scale")) {
        resize->scales = tensor_wrap(DTYPE_FLOAT32, SHAPE(4), planar);
    }
    return true;
}

static bool read_attributes(OpCall *call, Resize *resize, IntList *axes) {
    static const char *const TRANSFORMS[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const ROUNDINGS[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil", NULL};
    static const char *const POLICIES[] = {"stretch", "not_larger", "not_smaller", NULL};
    int filter = 0;
    int transform = 0;
    int rounding = 0;
    int policy = 0;
    Interpolation *how = &resize->how;
    how->cubic_a = USUAL_CUBIC_A;
    bool ok = READ_OPTIONS(
        call, {"mode", .choice = &filter, .choices = FILTERS},
        {"coordinate_transformation_mode", .choice = &transform, .choices = TRANSFORMS},
        {"nearest_mode", .choice = &rounding, .choices = ROUNDINGS},
        {"keep_aspect_ratio_policy", .choice = &policy, .choices = POLICIES},
        {"antialias", .flag = &how->antialias}, {"exclude_outside", .flag = &how->exclude_outside},
        {"cubic_coeff_a", .real = &how->cubic_a}, {"axes", .list = axes},
        {"extrapolation_value", .real = &resize->extrapolation});
    how->filter = (Filter)filter;
    how->transform = (Transform)transform;
    how->rounding = (Rounding)rounding;
    resize->policy = (Policy)policy;
    resize->scales = input_or_empty(call, 2);
    resize->sizes = input_or_empty(call, 3);
    if (how->transform == TRANSFORM_TF_CROP_AND_RESIZE) {
        resize->roi = input_or_empty(call, 1);
    }
    return ok;
}

static bool check_count(OpCall *call, const Tensor *tensor, const char *name, int count) {
    IntList list = {.given = !is_empty(tensor), .count = shape_count(&tensor->shape)};
    return list_check_length(call, &list, name, count);
}

// The size is rounded in float32, as runtimes do: 10 * 0.7 is 7.
static bool apply_scales(OpCall *call, Resize *resize) {
    for (int i = 0; i < resize->listed_count; i++) {
        ResizeAxis *axis = &resize->axis[resize->listed[i]];
        axis->scale = (float)tensor_at(&resize->scales, (size_t)i);
        if (!isfinite(axis->scale) || axis->scale <= 0) {
            return fail(call->scope, ERROR_INVALID, "scales[%d] is %g, but must be above 0", i,
                        axis->scale);
        }
        if (axis->in != UNKNOWN) {
            axis->length = (float)((double)axis->in * axis->scale);
            axis->length = axis->scale == 1 ? (double)axis->in : axis->length;
            axis->out = size_from_real(axis->length);
        }
    }
    return true;
}

static void keep_aspect_ratio(Resize *resize) {
    double scale = resize->axis[resize->listed[0]].scale;
    for (int i = 0; i < resize->listed_count; i++) {
        double own = resize->axis[resize->listed[i]].scale;
        scale = resize->policy == POLICY_NOT_LARGER ? smaller(scale, own) : larger(scale, own);
    }
    for (int i = 0; i < resize->listed_count; i++) {
        ResizeAxis *axis = &resize->axis[resize->listed[i]];
        axis->scale = scale;
        axis->length = scale * (double)axis->in;
        axis->out = isnan(scale) ? UNKNOWN : size_from_real(roundf((float)scale * (float)axis->in));
    }
}

static bool apply_sizes(OpCall *call, Resize *resize) {
    for (int i = 0; i < resize->listed_count; i++) {
        ResizeAxis *axis = &resize->axis[resize->listed[i]];
        axis->length = tensor_at(&resize->sizes, (size_t)i);
        if (!(axis->length >= 0) || (axis->in == 0 && axis->length > 0)) {
            return fail(call->scope, ERROR_INVALID, "axis %d cannot be resized to %g",
                        resize->listed[i], axis->length);
        }
        axis->out = size_from_real(axis->length);
        axis->length = (double)axis->out;
        axis->scale = axis->in == 0 ? 1 : axis->length / (double)axis->in;
        axis->scale = axis->in == UNKNOWN ? NAN : axis->scale;
    }
    if (resize->policy != POLICY_STRETCH && resize->listed_count > 0) {
        keep_aspect_ratio(resize);
    }
    return true;
}

static bool resolve_axes(OpCall *call, Resize *resize) {
    int count = resize->listed_count;
    if (!check_count(call, &resize->scales, "scales", count) ||
        !check_count(call, &resize->sizes, "sizes", count) ||
        !check_count(call, &resize->roi, "roi", 2 * count)) {
        return false;
    }
    if (is_empty(&resize->scales) && is_empty(&resize->sizes)) {
        return fail(call->scope, ERROR_INVALID, "scales and sizes are both missing");
    }
    for (int i = 0; i < count; i++) {
        ResizeAxis *axis = &resize->axis[resize->listed[i]];
        axis->out = UNKNOWN;
        if (resize->roi.data && !is_empty(&resize->roi)) {
            axis->roi_start = tensor_at(&resize->roi, (size_t)i);
            axis->roi_end = tensor_at(&resize->roi, (size_t)count + (size_t)i);
        }
    }
    if (!is_empty(&resize->sizes)) {
        return !resize->sizes.data || apply_sizes(call, resize);
    }
    return !resize->scales.data || apply_scales(call, resize);
}

static bool read_resize(OpCall *call, Resize *resize) {
    const Shape *in = &call->in[0]->shape;
    Tensor none = tensor_declare(DTYPE_FLOAT32, SHAPE(0));
    *resize = (Resize){.roi = none, .scales = none, .sizes = none};
    for (int i = 0; i < in->rank; i++) {
        int64_t size = in->dim[i];
        resize->axis[i] = (ResizeAxis){size, size, 1, (double)size, 0, 1};
        resize->listed[i] = i;
    }
    IntList axes = {0};
    bool old = call->node->opset < 11 && call->input_count < 3;
    bool ok = old || node_is(call->node, "Upsample") ? read_upsample(call, resize)
                                                     : read_attributes(call, resize, &axes);
    if (!ok || !axes_resolve(call, &axes, in->rank, resize->listed)) {
        return false;
    }
    resize->listed_count = axes.count > 0 ? (int)axes.count : in->rank;
    return resolve_axes(call, resize);
}

static bool axis_changes(const ResizeAxis *axis) {
    return axis->out != axis->in || axis->scale != 1 || axis->roi_start != 0 || axis->roi_end != 1;
}

static bool infer_resize(OpCall *call) {
    Resize resize;
    if (!read_resize(call, &resize)) {
        return false;
    }
    call->out->shape = call->in[0]->shape;
    call->terms = 1;
    for (int i = 0; i < call->out->shape.rank; i++) {
        const ResizeAxis *axis = &resize.axis[i];
        call->out->shape.dim[i] = axis->out;
        if (axis->out > 0 && axis_changes(axis)) {
            call->terms *= interpolation_taps(&resize.how, axis);
        }
    }
    DType type = call->out->type;
    if (resize.how.filter != FILTER_NEAREST && type != DTYPE_UNKNOWN && !dtype_is_float(type)) {
        return fail(call->scope, ERROR_UNSUPPORTED,
                    "ONNX does not say how mode \"%s\" rounds to %s", FILTERS[resize.how.filter],
                    dtype_name(type));
    }
    return true;
}

static void extrapolate(const Resampling *resampling, int axis, double value, double *y) {
    Lines lines = lines_along(&resampling->out, axis, axis + 1);
    for (size_t i = 0; i < lines.length; i++) {
        for (size_t block = 0; resampling->axis[axis].windows[i].count == 0 && block < lines.outer;
             block++) {
            values_fill(y + (block * lines.length + i) * lines.inner, lines.inner, value);
        }
    }
}

// Where a scale gives a fractional length, runtimes go by the rounded size: they align the corners
// of that, and copy a tensor whose size stays the same. ONNX's own tests use the fraction.
static void choose_reading(OpCall *call, Resize *resize) {
    bool same_size = shape_equal(&call->in[0]->shape, &call->out->shape);
    for (int i = 0; i < call->out->shape.rank; i++) {
        ResizeAxis *axis = &resize->axis[i];
        if (axis->length == (double)axis->out ||
            !(same_size || resize->how.transform == TRANSFORM_ALIGN_CORNERS)) {
            continue;
        }
        if (!takes_other_reading(call,
                                 same_size ? DISPUTE_RESIZE_SAME_SIZE : DISPUTE_RESIZE_CORNERS)) {
            axis->length = (double)axis->out;
            axis->scale = same_size ? 1 : axis->scale;
        }
    }
}

// PyTorch copies each axis whose size stays, and takes an axis of length 1 from its centre, which
// the transform named after it does not.
static void choose_pytorch_reading(OpCall *call, Resize *resize) {
    bool same_size = shape_equal(&call->in[0]->shape, &call->out->shape);
    for (int i = 0; i < call->out->shape.rank; i++) {
        ResizeAxis *axis = &resize->axis[i];
        if (!same_size && axis->in == axis->out && axis->scale != 1 &&
            takes_other_reading(call, DISPUTE_RESIZE_SAME_AXIS)) {
            axis->scale = 1;
        }
        if (resize->how.transform == TRANSFORM_PYTORCH_HALF_PIXEL && axis->out == 1 &&
            axis->in > 1 && takes_other_reading(call, DISPUTE_RESIZE_TO_ONE)) {
            resize->how.transform = TRANSFORM_HALF_PIXEL;
        }
    }
}

static bool plan_resize(OpCall *call, Resize *resize, Resampling *resampling) {
    if (!read_resize(call, resize)) {
        return false;
    }
    choose_reading(call, resize);
    choose_pytorch_reading(call, resize);
    *resampling = (Resampling){call->in[0]->shape, call->out->shape,
                               .combine = resize->how.filter == FILTER_NEAREST ? COMBINE_FIRST
                                                                               : COMBINE_WEIGHTED};
    for (int i = 0; i < resampling->in.rank; i++) {
        if (axis_changes(&resize->axis[i])) {
            resampling->axis[i] =
                (AxisWindows){interpolation_windows(call, &resize->how, &resize->axis[i]), 1};
            if (!resampling->axis[i].windows) {
                return false;
            }
        }
    }
    return true;
}

static bool compute_resize(OpCall *call) {
    Resize resize;
    Resampling resampling;
    if (!plan_resize(call, &resize, &resampling) ||
        !windows_apply(call->scope, &resampling, call->x[0], call->y[0])) {
        return false;
    }
    for (int i = 0; i < resampling.in.rank; i++) {
        if (resampling.axis[i].windows) {
            extrapolate(&resampling, i, resize.extrapolation, call->y[0]);
        }
    }
    return true;
}

static bool step_resize(BackCall *back) {
    Resize resize;
    Resampling resampling;
    return plan_resize(&back->call, &resize, &resampling) && step_by_windows(back, &resampling);
}

static const Backward BACKWARD_RESIZE = {.step = step_resize};

const Operator RESIZE_OPERATORS[] = {
    {"Resize", .required = 1, .flags = OP_ACCUMULATES,
     .shape_inputs = INPUT(1) | INPUT(2) | INPUT(3), .infer = infer_resize,
     .compute = compute_resize, .backward = &BACKWARD_RESIZE},
    {"Upsample", .required = 1, .flags = OP_ACCUMULATES, .shape_inputs = INPUT(1),
     .infer = infer_resize, .compute = compute_resize, .backward = &BACKWARD_RESIZE},
    {0},
};

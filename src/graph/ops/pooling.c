// MaxPool, AveragePool and LpPool. The global pools are reductions.
#include "graph/ops/families.h"
#include "graph/ops/vector.h"
#include "graph/ops/window_axes.h"
#include "graph/ops/windows.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

// The window moves as a Conv's does; only ceil_mode is new.
typedef struct {
    ConvPlan plan;
    bool ceil_mode, count_pads, column_major;
    int64_t p;
} Pooling;

// A negative SAME total pads nothing, as in a Conv, or else crops both ends.
static void size_axis(OpCall *call, ConvAxis *axis, AutoPad auto_pad, bool ceil_mode) {
    if (axis->in == UNKNOWN) {
        axis->out = UNKNOWN;
    } else if (auto_pad == AUTO_PAD_SAME_UPPER || auto_pad == AUTO_PAD_SAME_LOWER) {
        axis->out = ceil_div(axis->in, axis->stride);
        int64_t total = conv_overhang(axis, axis->out);
        axis->pad_begin = (total + (auto_pad == AUTO_PAD_SAME_LOWER)) / 2;
        if (total < 0 && !(axis->pad_begin && takes_other_reading(call, DISPUTE_POOL_CROPS)))
            axis->pad_begin = total = 0;
        axis->pad_end = total - axis->pad_begin;
    } else {
        int64_t room = axis->in + axis->pad_begin + axis->pad_end - conv_span(axis);
        int64_t last = ceil_mode ? ceil_div(room, axis->stride) : floor_div(room, axis->stride);
        bool starts_past_input = ceil_mode && last * axis->stride >= axis->in + axis->pad_begin;
        axis->out = max_i64(last + !starts_past_input, 0);
    }
}

static bool plan_pooling(OpCall *call, const WindowLists *lists, AutoPad auto_pad,
                         Pooling *pooling) {
    const Shape *in = &call->in[0]->shape;
    pooling->plan.rank = in->rank - 2;
    if (!window_axes_read(call, lists, pooling->plan.rank, pooling->plan.axis))
        return false;
    for (int i = 0; i < pooling->plan.rank; i++) {
        ConvAxis *axis = &pooling->plan.axis[i];
        axis->in = in->dim[2 + i];
        if (auto_pad != AUTO_PAD_NOTSET)
            axis->pad_begin = axis->pad_end = 0;
        size_axis(call, axis, auto_pad, pooling->ceil_mode);
        if (axis->in == 0 || axis->out == 0) {
            return fail(call->scope, ERROR_UNSUPPORTED,
                        "a window of %" PRId64 " does not fit axis %d, of size %" PRId64,
                        conv_span(axis), 2 + i, axis->in);
        }
    }
    return true;
}

static bool read_pooling(OpCall *call, Pooling *pooling) {
    static const char *const AUTO_PADS[] = {[AUTO_PAD_NOTSET] = "NOTSET",
                                            [AUTO_PAD_VALID] = "VALID",
                                            [AUTO_PAD_SAME_UPPER] = "SAME_UPPER",
                                            [AUTO_PAD_SAME_LOWER] = "SAME_LOWER",
                                            "",
                                            NULL};
    WindowLists lists = {0};
    int auto_pad = AUTO_PAD_NOTSET;
    *pooling = (Pooling){.p = 2};
    if (!READ_OPTIONS(
            call, {"kernel_shape", .required = true, .list = &lists.kernel},
            {"strides", .list = &lists.strides}, {"dilations", .list = &lists.dilations},
            {"pads", .list = &lists.pads}, {"auto_pad", .choice = &auto_pad, .choices = AUTO_PADS},
            {"ceil_mode", .flag = &pooling->ceil_mode},
            {"count_include_pad", .flag = &pooling->count_pads},
            {"storage_order", .flag = &pooling->column_major}, {"p", .integer = &pooling->p})) {
        return false;
    }
    if (pooling->p < 1) {
        return fail(call->scope, ERROR_INVALID, "p is %" PRId64 ", but must be at least 1",
                    pooling->p);
    }
    auto_pad = *AUTO_PADS[auto_pad] ? auto_pad : AUTO_PAD_NOTSET;
    return input_check_rank(call, 0, 3, MAX_RANK) &&
           plan_pooling(call, &lists, (AutoPad)auto_pad, pooling);
}

static bool infer_pool(OpCall *call) {
    Pooling pooling;
    if (!read_pooling(call, &pooling)) {
        return false;
    }
    call->out->shape = call->in[0]->shape;
    call->terms = 1;
    for (int i = 0; i < pooling.plan.rank; i++) {
        const ConvAxis *axis = &pooling.plan.axis[i];
        call->out->shape.dim[2 + i] = axis->out;
        call->terms *= (double)(axis->in == UNKNOWN ? 1 : min_i64(axis->kernel, axis->in));
    }
    return true;
}

static bool infer_max_pool(OpCall *call) {
    if (!infer_pool(call)) {
        return false;
    }
    call->out[1] =
        tensor_declare(DTYPE_INT64, output_wanted(call, 1) ? call->out->shape : SHAPE(0));
    return true;
}

// How many of a window's taps come before `limit`.
static int64_t taps_before(const ConvAxis *axis, int64_t start, int64_t limit) {
    return max_i64(min_i64(ceil_div(limit - start, axis->dilation), axis->kernel), 0);
}

typedef enum { POOL_MAX, POOL_AVERAGE, POOL_SUM } PoolKind;

// Where ceil_mode lets a window overhang the padding, ONNX and PyTorch leave the overhang out of
// the count. onnxruntime counts it before opset 19.
static int64_t taps_with_padding(OpCall *call, const ConvAxis *axis, int64_t start) {
    int64_t taps = taps_before(axis, start, axis->in + axis->pad_end);
    bool disputed = taps < axis->kernel && call->node->opset < FIRST_WITH_ONE_COUNT;
    return disputed && takes_other_reading(call, DISPUTE_POOL_OVERHANG) ? axis->kernel : taps;
}

static bool make_windows(OpCall *call, const ConvAxis *axis, PoolKind kind, bool count_pads,
                         AxisWindows *result) {
    Window *windows = scope_alloc_raw(call->scope, (size_t)axis->out, sizeof *windows);
    *result = (AxisWindows){windows, axis->dilation};
    for (int64_t i = 0; windows && i < axis->out; i++) {
        int64_t start = i * axis->stride - axis->pad_begin;
        int64_t skipped = taps_before(axis, start, 0);
        int64_t count = taps_before(axis, start, axis->in) - skipped;
        int64_t divisor = count_pads ? taps_with_padding(call, axis, start) : count;
        if (kind != POOL_SUM && divisor == 0) {
            return fail(call->scope, ERROR_UNSUPPORTED, "a window holds nothing but padding");
        }
        windows[i] = (Window){start + skipped * axis->dilation, count,
                              .scale = kind == POOL_AVERAGE ? 1 / (double)divisor : 1};
    }
    return windows != NULL;
}

static bool plan_resampling(OpCall *call, PoolKind kind, Pooling *pooling, Resampling *resampling) {
    *resampling = (Resampling){call->in[0]->shape, call->out->shape,
                               .combine = kind == POOL_MAX ? COMBINE_MAX : COMBINE_SUM};
    if (!read_pooling(call, pooling)) {
        return false;
    }
    for (int i = 2; i < resampling->in.rank; i++) {
        if (!make_windows(call, &pooling->plan.axis[i - 2], kind,
                          kind == POOL_AVERAGE && pooling->count_pads, &resampling->axis[i])) {
            return false;
        }
    }
    return true;
}

// The first element of the window that holds `wanted`, as an offset by the `reported` strides.
static int64_t find_in_window(const Resampling *resampling, const double *x, const int64_t *at,
                              const int64_t *reported, double wanted) {
    int rank = resampling->in.rank;
    int64_t counts[MAX_RANK] = {1, 1};
    int64_t tap[MAX_RANK] = {0};
    int64_t index[MAX_RANK] = {at[0], at[1]};
    for (int axis = 2; axis < rank; axis++) {
        counts[axis] = resampling->axis[axis].windows[at[axis]].count;
    }
    bool found = false;
    do {
        for (int axis = 2; axis < rank; axis++) {
            const AxisWindows *windows = &resampling->axis[axis];
            index[axis] = windows->windows[at[axis]].first + tap[axis] * windows->step;
        }
        double value = x[shape_offset(&resampling->in, index)];
        found = value == wanted || isnan(value);
    } while (!found && index_next(rank, counts, tap));
    int64_t offset = 0;
    for (int axis = 0; axis < rank; axis++) {
        offset += index[axis] * reported[axis];
    }
    return offset;
}

static void write_indices(OpCall *call, const Resampling *resampling, bool column_major) {
    const Shape *in = &resampling->in;
    int64_t strides[MAX_RANK] = {0};
    shape_strides(in, strides);
    for (int axis = 2; column_major && axis < in->rank; axis++) {
        strides[axis] = shape_product(in, 2, axis);
    }
    int64_t at[MAX_RANK] = {0};
    size_t offset = 0;
    do {
        call->y[1][offset] =
            (double)find_in_window(resampling, call->x[0], at, strides, call->y[0][offset]);
        offset++;
    } while (index_next(in->rank, resampling->out.dim, at));
}

static bool compute_max_pool(OpCall *call) {
    Pooling pooling;
    Resampling resampling;
    if (!plan_resampling(call, POOL_MAX, &pooling, &resampling) ||
        !windows_apply(call->scope, &resampling, call->x[0], call->y[0])) {
        return false;
    }
    if (output_wanted(call, 1)) {
        write_indices(call, &resampling, pooling.column_major);
    }
    return true;
}

static bool compute_average_pool(OpCall *call) {
    Pooling pooling;
    Resampling resampling;
    return plan_resampling(call, POOL_AVERAGE, &pooling, &resampling) &&
           windows_apply(call->scope, &resampling, call->x[0], call->y[0]);
}

static bool compute_lp_pool(OpCall *call) {
    Pooling pooling;
    Resampling resampling;
    size_t count = tensor_count(call->in[0]);
    double *powers = scope_alloc_raw(call->scope, count, sizeof *powers);
    if (!powers || !plan_resampling(call, POOL_SUM, &pooling, &resampling)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        powers[i] = pow(fabs(call->x[0][i]), (double)pooling.p);
    }
    if (!windows_apply(call->scope, &resampling, powers, call->y[0])) {
        return false;
    }
    count = tensor_count(call->out);
    for (size_t i = 0; i < count; i++) {
        call->y[0][i] = pow(call->y[0][i], 1 / (double)pooling.p);
    }
    return true;
}

static bool step_average_pool(BackCall *back) {
    Pooling pooling;
    Resampling resampling;
    return plan_resampling(&back->call, POOL_AVERAGE, &pooling, &resampling) &&
           step_by_windows(back, &resampling);
}

static const Backward BACKWARD_AVERAGE_POOL = {.step = step_average_pool};

const Operator POOLING_OPERATORS[] = {
    {"MaxPool", .required = 1, .max_outputs = 2, .flags = OP_EXACT, .infer = infer_max_pool,
     .compute = compute_max_pool, .backward = &BACKWARD_SELECTED},
    {"AveragePool", .required = 1, .flags = OP_ACCUMULATES, .infer = infer_pool,
     .compute = compute_average_pool, .backward = &BACKWARD_AVERAGE_POOL},
    {"LpPool", .required = 1, .infer = infer_pool, .compute = compute_lp_pool},
    {0},
};

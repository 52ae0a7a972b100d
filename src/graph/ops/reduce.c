// Reductions, and the global pools, which reduce the spatial axes.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/lines.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

typedef struct {
    DType type;
    unsigned mask;   // a bit for each reduced axis
    int64_t pending; // how many axes are reduced, if the mask is not known yet
    bool keep, last; // keepdims, select_last_index
} Reduction;

typedef struct {
    bool (*read)(OpCall *call, Reduction *reduction);
    LineKernel *kernel;
    double (*slope)(double x, double y); // of a result by one of its terms, if that is not linear
} Reducer;

static void reduce_sum(const void *settings, const double *x, size_t length, double *y) {
    (void)settings;
    *y = values_sum(x, length);
}

static void reduce_mean(const void *settings, const double *x, size_t length, double *y) {
    (void)settings;
    *y = values_sum(x, length) / (double)length;
}

static void reduce_log_sum(const void *settings, const double *x, size_t length, double *y) {
    (void)settings;
    *y = log(values_sum(x, length));
}

static void reduce_sum_square(const void *settings, const double *x, size_t length, double *y) {
    (void)settings;
    *y = values_spread(x, length, 0);
}

static void reduce_l2(const void *settings, const double *x, size_t length, double *y) {
    (void)settings;
    *y = sqrt(values_spread(x, length, 0));
}

static void reduce_l1(const void *settings, const double *x, size_t length, double *y) {
    (void)settings;
    double sum = 0;
    for (size_t i = 0; i < length; i++) {
        sum += fabs(x[i]);
    }
    *y = sum;
}

static void reduce_product(const void *settings, const double *x, size_t length, double *y) {
    (void)settings;
    double product = 1;
    for (size_t i = 0; i < length; i++) {
        product *= x[i];
    }
    *y = product;
}

static void reduce_log_sum_exp(const void *settings, const double *x, size_t length, double *y) {
    (void)settings;
    double largest = values_largest(x, length);
    double sum = 0;
    for (size_t i = 0; i < length; i++) {
        sum += exp(x[i] - largest);
    }
    *y = isfinite(largest) ? largest + log(sum) : largest;
}

static void reduce_max(const void *settings, const double *x, size_t length, double *y) {
    DType type = ((const Reduction *)settings)->type;
    *y = length > 0 || dtype_is_float(type) ? values_largest(x, length) : dtype_lowest(type);
}

static void reduce_min(const void *settings, const double *x, size_t length, double *y) {
    DType type = ((const Reduction *)settings)->type;
    double smallest = length > 0 || dtype_is_float(type) ? INFINITY : dtype_highest(type);
    for (size_t i = 0; i < length; i++) {
        smallest = smaller(smallest, x[i]);
    }
    *y = smallest;
}

// As in numpy, a NaN wins.
static double position_of_extreme(const Reduction *reduction, const double *x, size_t length,
                                  double sign) {
    size_t best = reduction->last && length ? length - 1 : 0;
    double best_value = -INFINITY;
    for (size_t step = 0; step < length; step++) {
        size_t i = reduction->last ? length - 1 - step : step;
        double value = sign * as_stored(reduction->type, x[i]);
        if (isnan(value)) {
            return (double)i;
        }
        size_t wins = -(size_t)(value > best_value); // a branch would be guessed wrong
        best = (i & wins) | (best & ~wins);
        best_value = value > best_value ? value : best_value;
    }
    return (double)best;
}

static void reduce_arg_max(const void *settings, const double *x, size_t length, double *y) {
    *y = position_of_extreme(settings, x, length, 1);
}

static void reduce_arg_min(const void *settings, const double *x, size_t length, double *y) {
    *y = position_of_extreme(settings, x, length, -1);
}

static bool read_axes(OpCall *call, Reduction *reduction) {
    int rank = call->in[0]->shape.rank;
    IntList axes = {0};
    bool none_if_empty = false;
    if (!READ_OPTIONS(call, {"axes", .list = &axes}, {"keepdims", .flag = &reduction->keep},
                      {"noop_with_empty_axes", .flag = &none_if_empty}) ||
        !list_from_input(call, 1, &axes)) {
        return false;
    }
    if (axes.pending) {
        reduction->pending = axes.count;
        return true;
    }
    if (axes.count == 0 && !none_if_empty) {
        reduction->mask = (1U << rank) - 1;
        return true;
    }
    return axes_mask(call, &axes, rank, &reduction->mask);
}

static bool read_spatial(OpCall *call, Reduction *reduction) {
    reduction->mask = ((1U << call->in[0]->shape.rank) - 1) & ~3U;
    return no_options(call) && input_check_rank(call, 0, 2, MAX_RANK);
}

static bool read_one_axis(OpCall *call, Reduction *reduction) {
    const Shape *in = &call->in[0]->shape;
    int64_t axis = 0;
    if (!READ_OPTIONS(call, {"axis", .integer = &axis}, {"keepdims", .flag = &reduction->keep},
                      {"select_last_index", .flag = &reduction->last}) ||
        !axis_resolve(call, &axis, in->rank)) {
        return false;
    }
    reduction->last ^= call->slip > 0;
    reduction->mask = 1U << axis;
    return in->dim[axis] != 0 || fail(call->scope, ERROR_INVALID, "axis %d is empty", (int)axis);
}

static bool read_reduction(OpCall *call, Reduction *reduction) {
    *reduction = (Reduction){.type = call->in[0]->type, .keep = true};
    return ((const Reducer *)call->op->detail)->read(call, reduction);
}

static bool infer_reduce(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    Shape *out = &call->out->shape;
    Reduction reduction;
    if (!read_reduction(call, &reduction)) {
        return false;
    }
    if (((const Reducer *)call->op->detail)->read == read_one_axis) {
        call->out->type = DTYPE_INT64;
    }
    if (reduction.pending) {
        bool counted = reduction.pending != UNKNOWN && reduction.pending <= in->rank;
        int64_t kept = counted ? in->rank - reduction.pending : UNKNOWN;
        return output_rank(call, reduction.keep ? in->rank : kept);
    }
    out->rank = 0;
    call->terms = 1;
    for (int axis = 0; axis < in->rank; axis++) {
        bool reduced = reduction.mask & (1U << axis);
        if (!reduced || reduction.keep) {
            out->dim[out->rank++] = reduced ? 1 : in->dim[axis];
        }
        call->terms *= reduced ? (double)max_i64(in->dim[axis], 1) : 1;
    }
    return true;
}

// Moves the reduced axes to the end, in a copy.
static const double *gather_reduced(OpCall *call, unsigned mask) {
    const Shape *in = &call->in[0]->shape;
    int order[MAX_RANK] = {0};
    int count = 0;
    for (unsigned reduced = 0; reduced < 2; reduced++) {
        for (int axis = 0; axis < in->rank; axis++) {
            if (((mask >> axis) & 1) == reduced) {
                order[count++] = axis;
            }
        }
    }
    double *copy = scope_alloc_raw(call->scope, tensor_count(call->in[0]), sizeof *copy);
    if (copy) {
        transpose_values(call->scope, call->x[0], in, order, copy);
    }
    return copy;
}

bool reduction_apply(OpCall *call, LineKernel *kernel, const void *settings, double *y) {
    const Shape *in = &call->in[0]->shape;
    Reduction reduction;
    if (!read_reduction(call, &reduction)) {
        return false;
    }
    int first = reduction.mask ? __builtin_ctz(reduction.mask) : in->rank;
    int count = __builtin_popcount(reduction.mask);
    Lines lines = lines_along(in, first, first + count);
    const double *x = call->x[0];
    if (reduction.mask != ((1U << count) - 1) << first) {
        size_t results = tensor_count(call->out);
        lines = (Lines){results, tensor_count(call->in[0]) / results, .inner = 1};
        x = gather_reduced(call, reduction.mask);
    }
    lines.out_length = 1;
    return x && lines_apply(call->scope, lines, kernel, settings, x, y);
}

// A sum or a maximum over one inner axis, such as an image's channels, is a pool with one window.
// That takes whole rows at a time.
static bool pool_axis(OpCall *call, LineKernel *kernel, int axis) {
    Resampling pool = {call->in[0]->shape, call->in[0]->shape,
                       .combine = kernel == reduce_max ? COMBINE_MAX : COMBINE_SUM};
    Window whole = {0, pool.in.dim[axis], .scale = 1};
    pool.out.dim[axis] = 1;
    pool.axis[axis] = (AxisWindows){&whole, 1};
    if (!windows_apply(call->scope, &pool, call->x[0], call->y[0]))
        return false;
    for (size_t i = 0, count = kernel == reduce_mean ? tensor_count(call->out) : 0; i < count; i++)
        call->y[0][i] /= (double)whole.count;
    return true;
}

static bool compute_reduce(OpCall *call) {
    enum { SHORTEST_ROW = 16 };
    const Shape *in = &call->in[0]->shape;
    LineKernel *kernel = ((const Reducer *)call->op->detail)->kernel;
    Reduction reduction;
    if (!read_reduction(call, &reduction))
        return false;
    if (kernel == reduce_mean && !tensor_count(call->in[0]) &&
        takes_other_reading(call, DISPUTE_EMPTY_MEAN))
        kernel = reduce_sum;
    int axis = __builtin_popcount(reduction.mask) == 1 ? __builtin_ctz(reduction.mask) : ABSENT;
    bool pools = (kernel == reduce_sum || kernel == reduce_mean || kernel == reduce_max) &&
                 axis != ABSENT && in->dim[axis] &&
                 shape_product(in, axis + 1, in->rank) >= SHORTEST_ROW;
    return pools ? pool_axis(call, kernel, axis)
                 : reduction_apply(call, kernel, &reduction, call->y[0]);
}

static double slope_of_sum_square(double x, double y) {
    (void)y;
    return 2 * x;
}

static double slope_of_l1(double x, double y) {
    (void)y;
    return (x > 0) - (x < 0);
}

static double slope_of_l2(double x, double y) {
    return y == 0 ? 0 : x / y;
}

static double slope_of_log_sum(double x, double y) {
    (void)x;
    return exp(-y);
}

static double slope_of_log_sum_exp(double x, double y) {
    return exp(x - y);
}

static void slope_run(const void *settings, const Run *in, double *dx, size_t count) {
    const Reducer *reducer = settings;
    for (int64_t i = 0; i < (int64_t)count; i++) {
        dx[i] *= reducer->slope(in[0].at[i * in[0].step], in[1].at[i * in[1].step]);
    }
}

static bool step_reduce(BackCall *back) {
    OpCall *call = &back->call;
    const Reducer *reducer = call->op->detail;
    const Shape *in = &call->in[0]->shape;
    Shape kept = *in;
    Reduction reduction;
    double *dx = scope_alloc_raw(call->scope, (size_t)shape_count(in), sizeof *dx);
    if (!dx || !read_reduction(call, &reduction) || (reducer->slope && !operator_compute(call))) {
        return false;
    }
    for (int axis = 0; axis < in->rank; axis++) {
        kept.dim[axis] = reduction.mask & (1U << axis) ? 1 : in->dim[axis];
    }
    if (reducer->kernel == reduce_mean) {
        scale_values(back->dy[0], tensor_count(call->out), 1 / call->terms);
    }
    copy_broadcast(call->scope, back->dy[0], &kept, in, dx);
    if (reducer->slope) {
        Walk walk = walk_over(in);
        walk_add(&walk, call->x[0], in);
        walk_add(&walk, call->y[0], &kept);
        walk_apply(call->scope, &walk, slope_run, reducer, dx);
    }
    back->dx[0] = dx;
    return true;
}

static const Backward BACKWARD_LINEAR = {.step = step_reduce};
static const Backward BACKWARD_CURVED = {{INPUT(0)}, .step = step_reduce};

#define REDUCER(op_name, op_flags, op_read, ...)                                     \
    .name = (op_name), .required = 1, .flags = (op_flags), .shape_inputs = INPUT(1), \
    .infer = infer_reduce, .compute = compute_reduce, .detail = &(const Reducer) {   \
        (op_read), .kernel = __VA_ARGS__                                             \
    }

const Operator REDUCE_OPERATORS[] = {
    {REDUCER("GlobalAveragePool", OP_ACCUMULATES, read_spatial, reduce_mean),
     .backward = &BACKWARD_LINEAR},
    {REDUCER("GlobalMaxPool", OP_EXACT, read_spatial, reduce_max), .backward = &BACKWARD_SELECTED},
    {REDUCER("ReduceMean", OP_ACCUMULATES, read_axes, reduce_mean), .backward = &BACKWARD_LINEAR},
    {REDUCER("ReduceSum", OP_ACCUMULATES, read_axes, reduce_sum), .backward = &BACKWARD_LINEAR},
    {REDUCER("ReduceSumSquare", 0, read_axes, reduce_sum_square, slope_of_sum_square),
     .backward = &BACKWARD_CURVED},
    {REDUCER("ReduceL1", 0, read_axes, reduce_l1, slope_of_l1), .backward = &BACKWARD_CURVED},
    {REDUCER("ReduceL2", 0, read_axes, reduce_l2, slope_of_l2), .backward = &BACKWARD_CURVED},
    {REDUCER("ReduceLogSum", OP_ACCUMULATES, read_axes, reduce_log_sum, slope_of_log_sum),
     .backward = &BACKWARD_CURVED},
    {REDUCER("ReduceLogSumExp", OP_APPROXIMATED, read_axes, reduce_log_sum_exp,
             slope_of_log_sum_exp),
     .backward = &BACKWARD_CURVED},
    {REDUCER("ReduceProd", 0, read_axes, reduce_product)},
    {REDUCER("ReduceMax", OP_EXACT, read_axes, reduce_max), .backward = &BACKWARD_SELECTED},
    {REDUCER("ReduceMin", OP_EXACT, read_axes, reduce_min), .backward = &BACKWARD_SELECTED},
    {REDUCER("ArgMax", OP_DISCRETE, read_one_axis, reduce_arg_max)},
    {REDUCER("ArgMin", OP_DISCRETE, read_one_axis, reduce_arg_min)},
    {0},
};

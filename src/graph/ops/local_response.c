// LRN, which normalises by neighbouring channels.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/strided.h"
#include "graph/steps/steps.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    int64_t size;
    double alpha, beta, bias;
} LocalResponse;

static bool read_lrn(OpCall *call, LocalResponse *lrn) {
    *lrn = (LocalResponse){.alpha = 1e-4F, .beta = 0.75, .bias = 1};
    if (!READ_OPTIONS(call, {"size", .required = true, .integer = &lrn->size},
                      {"alpha", .real = &lrn->alpha}, {"beta", .real = &lrn->beta},
                      {"bias", .real = &lrn->bias})) {
        return false;
    }
    if (lrn->size < 1) {
        return fail(call->scope, ERROR_INVALID, "size is %" PRId64 ", but must be at least 1",
                    lrn->size);
    }
    return input_check_rank(call, 0, 2, MAX_RANK);
}

static bool infer_lrn(OpCall *call) {
    LocalResponse lrn;
    if (!read_lrn(call, &lrn)) {
        return false;
    }
    call->out->shape = call->in[0]->shape;
    call->terms = (double)max_i64(min_i64(lrn.size, call->out->shape.dim[1]), 1);
    return true;
}

// The usual beta of 3/4 needs only square roots.
static void lrn_run(const void *settings, const Run *in, double *y, size_t count) {
    const LocalResponse *lrn = settings;
    for (size_t i = 0; i < count; i++) {
        double base = lrn->bias + in[0].at[i];
        y[i] = in[1].at[i] / (lrn->beta == 0.75 ? sqrt(base * sqrt(base)) : pow(base, lrn->beta));
    }
}

// Writes alpha times the mean square of each element's neighbours to `y`.
static bool sum_neighbours(OpCall *call, const double *x, LocalResponse *lrn,
                           Resampling *resampling, double *y) {
    const Shape *shape = &call->out->shape;
    size_t count = tensor_count(call->out);
    Window *windows = scope_alloc(call->scope, (size_t)shape->dim[1], sizeof *windows);
    double *squares = scope_alloc_raw(call->scope, count, sizeof *squares);
    if (!windows || !squares || !read_lrn(call, lrn)) {
        return false;
    }
    for (int64_t channel = 0; channel < shape->dim[1]; channel++) {
        int64_t first = max_i64(channel - (lrn->size - 1) / 2, 0);
        int64_t end = min_i64(channel + lrn->size / 2 + 1, shape->dim[1]);
        windows[channel] = (Window){first, end - first, .scale = lrn->alpha / (double)lrn->size};
    }
    for (size_t i = 0; i < count; i++) {
        squares[i] = x[i] * x[i];
    }
    *resampling = (Resampling){*shape, *shape, .axis[1] = {windows, 1}, .combine = COMBINE_SUM};
    return windows_apply(call->scope, resampling, squares, y);
}

static bool compute_lrn(OpCall *call) {
    const Shape *shape = &call->out->shape;
    LocalResponse lrn;
    Resampling resampling;
    if (!sum_neighbours(call, call->x[0], &lrn, &resampling, call->y[0])) {
        return false;
    }
    Walk walk = walk_over(shape);
    walk_add(&walk, call->y[0], shape);
    walk_add(&walk, call->x[0], shape);
    walk_apply(call->scope, &walk, lrn_run, &lrn, call->y[0]);
    return true;
}

// y = x * base^-beta, so x counts once by itself and once in its neighbours' bases.
static bool step_lrn(BackCall *back) {
    OpCall *call = &back->call;
    size_t count = tensor_count(call->out);
    const double *x = tensor_values(call->scope, call->in[0]);
    double *direct = scope_alloc_raw(call->scope, count, sizeof *direct), *dy = back->dy[0];
    LocalResponse lrn;
    Resampling resampling;
    if (!x || !direct || !sum_neighbours(call, x, &lrn, &resampling, direct)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        double base = lrn.bias + direct[i];
        direct[i] = dy[i] * pow(base, -lrn.beta);
        dy[i] = -lrn.beta * direct[i] * x[i] / base;
    }
    if (!step_by_windows(back, &resampling)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        back->dx[0][i] = direct[i] + 2 * x[i] * back->dx[0][i];
    }
    return true;
}

static const Backward BACKWARD_LRN = {{INPUT(0)}, .step = step_lrn};

const Operator LOCAL_RESPONSE_OPERATORS[] = {
    {"LRN", .required = 1, .infer = infer_lrn, .compute = compute_lrn, .backward = &BACKWARD_LRN},
    {0},
};

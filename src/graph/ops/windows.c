#include "graph/ops/windows.h"

#include "base/pool.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"

// One axis of one plane: from [outer, in, inner] to [outer, out, inner].
typedef struct {
    AxisWindows axis;
    int64_t outer, in, out, inner;
    int64_t sliding_from, sliding_to; // these windows differ only in starting one element later
} Pass;

// A plane is everything from the first changed axis on. It goes through all passes at once, while
// it is in cache.
typedef struct {
    Combine combine;
    int pass_count;
    Pass passes[MAX_RANK];
    size_t plane_count, planes_per_task, in_size, out_size, scratch_size;
    const double *x;
    double *y, *scratch;
} WindowsJob;

WIDE static void combine_rows(Combine combine, const Window *window, const double *restrict x,
                              int64_t stride, int64_t length, double *restrict y) {
    double first_weight = combine == COMBINE_WEIGHTED ? window->weights[0] : 1;
    for (int64_t i = 0; i < length; i++) {
        y[i] = x[i] * first_weight;
    }
    for (int64_t tap = 1; tap < window->count; tap++) {
        const double *row = x + tap * stride;
        double weight = combine == COMBINE_WEIGHTED ? window->weights[tap] : 1;
        if (combine == COMBINE_MAX) {
            for (int64_t i = 0; i < length; i++) {
                y[i] = larger(y[i], row[i]);
            }
        } else {
            for (int64_t i = 0; i < length; i++) {
                y[i] += row[i] * weight;
            }
        }
    }
    double scale = window->scale;
    for (int64_t i = 0; combine == COMBINE_SUM && i < length; i++) {
        y[i] *= scale;
    }
}

static inline double combine_one(Combine combine, const Window *window, const double *x,
                                 int64_t step) {
    if (window->count == 0) {
        return 0;
    }
    x += window->first;
    double result = combine == COMBINE_WEIGHTED ? x[0] * window->weights[0] : x[0];
    for (int64_t tap = 1; combine != COMBINE_FIRST && tap < window->count; tap++) {
        double value = x[tap * step];
        if (combine == COMBINE_MAX) {
            // Written apart, the comparison needs no branch and the NaN's is never taken.
            result = value > result ? value : result;
            if (isnan(value)) {
                return value;
            }
        } else {
            result += combine == COMBINE_WEIGHTED ? value * window->weights[tap] : value;
        }
    }
    return combine == COMBINE_SUM ? result * window->scale : result;
}

static inline void pass_last_axis(Combine combine, const Pass *pass, const double *x, double *y) {
    for (int64_t row = 0; row < pass->outer; row++, x += pass->in, y += pass->out) {
        const Window *windows = pass->axis.windows, *sliding = &windows[pass->sliding_from];
        for (int64_t i = 0; i < pass->sliding_from; i++)
            y[i] = combine_one(combine, &windows[i], x, pass->axis.step);
        if (pass->sliding_to > pass->sliding_from)
            combine_rows(combine, sliding, x + sliding->first, pass->axis.step,
                         pass->sliding_to - pass->sliding_from, y + pass->sliding_from);
        for (int64_t i = pass->sliding_to; i < pass->out; i++)
            y[i] = combine_one(combine, &windows[i], x, pass->axis.step);
    }
}

static void pass_inner_axis(Combine combine, const Pass *pass, const double *x, double *y) {
    int64_t stride = min_i64(pass->axis.step, pass->in) * pass->inner;
    for (int64_t block = 0; block < pass->outer; block++, x += pass->in * pass->inner) {
        for (int64_t i = 0; i < pass->out; i++, y += pass->inner) {
            const Window *window = &pass->axis.windows[i];
            if (window->count == 0) {
                values_fill(y, (size_t)pass->inner, 0);
            } else {
                combine_rows(combine, window, x + window->first * pass->inner, stride, pass->inner,
                             y);
            }
        }
    }
}

// The constant arguments give each way of combining a loop of its own.
static void run_pass(Combine combine, const Pass *pass, const double *x, double *y) {
    if (pass->inner > 1) {
        pass_inner_axis(combine, pass, x, y);
        return;
    }
    switch (combine) {
    case COMBINE_FIRST: pass_last_axis(COMBINE_FIRST, pass, x, y); break;
    case COMBINE_MAX: pass_last_axis(COMBINE_MAX, pass, x, y); break;
    case COMBINE_SUM: pass_last_axis(COMBINE_SUM, pass, x, y); break;
    case COMBINE_WEIGHTED: pass_last_axis(COMBINE_WEIGHTED, pass, x, y); break;
    }
}

static void run_planes(void *argument, size_t task, int worker) {
    const WindowsJob *job = argument;
    double *scratch = job->scratch + (size_t)worker * 2 * job->scratch_size;
    size_t first = task * job->planes_per_task;
    for (size_t plane = first; plane < first + job->planes_per_task && plane < job->plane_count;
         plane++) {
        const double *from = job->x + plane * job->in_size;
        for (int i = 0; i < job->pass_count; i++) {
            double *to = i + 1 == job->pass_count ? job->y + plane * job->out_size
                                                  : scratch + (size_t)(i % 2) * job->scratch_size;
            run_pass(job->combine, &job->passes[i], from, to);
            from = to;
        }
    }
}

static bool slides(const Window *window) {
    return window[1].first == window->first + 1 && window[1].count == window->count &&
           window[1].scale == window->scale && window->count && !window->weights;
}

// A pool of stride 1 has such windows everywhere but at its ends, and they vectorise.
static void find_sliding(Pass *pass) {
    enum { SHORTEST_WORTHWHILE = 8 };
    int64_t first = pass->out / 2, last = first;
    while (first > 0 && slides(&pass->axis.windows[first - 1]))
        first--;
    while (last + 1 < pass->out && slides(&pass->axis.windows[last]))
        last++;
    if (last + 1 - first >= SHORTEST_WORTHWHILE) {
        pass->sliding_from = first;
        pass->sliding_to = last + 1;
    }
}

static void add_pass(WindowsJob *job, const Resampling *resampling, Shape *shape, int first,
                     int axis) {
    if (job->pass_count > 0) {
        size_t size = (size_t)shape_product(shape, first, shape->rank);
        job->scratch_size = size > job->scratch_size ? size : job->scratch_size;
    }
    job->passes[job->pass_count++] =
        (Pass){resampling->axis[axis], shape_product(shape, first, axis), shape->dim[axis],
               resampling->out.dim[axis], .inner = shape_product(shape, axis + 1, shape->rank)};
    find_sliding(&job->passes[job->pass_count - 1]);
    shape->dim[axis] = resampling->out.dim[axis];
}

// Shrinking before growing keeps every step within the size of x or y. The last axis, whose pass
// seldom vectorises, comes where the plane is smallest.
static void plan_passes(WindowsJob *job, const Resampling *resampling, int first) {
    Shape shape = resampling->in;
    for (int axis = first; axis < shape.rank; axis++) {
        if (resampling->axis[axis].windows && resampling->out.dim[axis] <= shape.dim[axis]) {
            add_pass(job, resampling, &shape, first, axis);
        }
    }
    for (int axis = shape.rank - 1; axis >= first; axis--) {
        if (resampling->out.dim[axis] > shape.dim[axis]) {
            add_pass(job, resampling, &shape, first, axis);
        }
    }
}

// A pass may fill positions that a later one skips, which the operator's terms do not count.
static bool check_work(Scope *scope, const WindowsJob *job) {
    double work = 0;
    for (int i = 0; i < job->pass_count; i++) {
        const Pass *pass = &job->passes[i];
        double lines = (double)job->plane_count * (double)pass->outer * (double)pass->inner;
        for (int64_t position = 0; position < pass->out; position++) {
            work += lines * (double)pass->axis.windows[position].count;
        }
    }
    return work <= scope->context->max_work ||
           fail(scope, ERROR_LIMIT, "its windows hold %.2g elements; the work limit is %.2g", work,
                scope->context->max_work);
}

bool windows_apply(Scope *scope, const Resampling *resampling, const double *x, double *y) {
    const Shape *in = &resampling->in;
    int first = 0;
    while (first < in->rank && !resampling->axis[first].windows) {
        first++;
    }
    if (first == in->rank) {
        copy_broadcast(scope, x, in, in, y);
        return true;
    }
    WindowsJob job = {.combine = resampling->combine,
                      .plane_count = (size_t)shape_product(in, 0, first),
                      .in_size = (size_t)shape_product(in, first, in->rank),
                      .out_size = (size_t)shape_product(&resampling->out, first, in->rank),
                      .x = x,
                      .y = y};
    plan_passes(&job, resampling, first);
    job.planes_per_task = 1 + GRAIN / (job.in_size + job.out_size);
    size_t tasks = (job.plane_count + job.planes_per_task - 1) / job.planes_per_task;
    size_t workers = tasks > 1 ? (size_t)parallel_width(scope) : 1;
    job.scratch = scope_alloc_raw(scope, 2 * job.scratch_size, workers * sizeof(double));
    if (!job.scratch || !check_work(scope, &job)) {
        return false;
    }
    if (tasks == 1) {
        run_planes(&job, 0, 0);
    } else {
        parallel_for(scope, tasks, run_planes, &job);
    }
    return true;
}

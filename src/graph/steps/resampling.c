// The adjoint of a linear resampling is another: each input position weighs the run of output
// positions whose windows hold it.
#include "graph/steps/steps.h"

static double tap_weight(Combine combine, const Window *window, int64_t tap) {
    if (combine == COMBINE_WEIGHTED)
        return window->weights[tap];
    return combine == COMBINE_SUM ? window->scale : tap == 0;
}

static const Window *transpose_axis(Scope *scope, const Resampling *resampling, int axis) {
    const AxisWindows *from = &resampling->axis[axis];
    int64_t in = resampling->in.dim[axis], out = resampling->out.dim[axis];
    Window *windows = scope_alloc(scope, (size_t)in, sizeof *windows);
    if (!windows)
        return NULL;
    for (int64_t o = 0; o < out; o++) {
        for (int64_t tap = 0; tap < from->windows[o].count; tap++) {
            Window *window = &windows[from->windows[o].first + tap * from->step];
            window->first = window->count ? window->first : o;
            window->count = o + 1 - window->first;
        }
    }
    size_t total = 0;
    for (int64_t i = 0; i < in; i++)
        total += (size_t)windows[i].count;
    double *weights = scope_alloc(scope, total, sizeof *weights), *next = weights;
    if (!weights)
        return NULL;
    for (int64_t i = 0; i < in; next += windows[i++].count)
        windows[i].weights = next;
    for (int64_t o = 0; o < out; o++) {
        for (int64_t tap = 0; tap < from->windows[o].count; tap++) {
            const Window *window = &windows[from->windows[o].first + tap * from->step];
            weights[window->weights - weights + o - window->first] +=
                tap_weight(resampling->combine, &from->windows[o], tap);
        }
    }
    return windows;
}

bool step_by_windows(BackCall *back, const Resampling *resampling) {
    Scope *scope = back->call.scope;
    Resampling adjoint = {resampling->out, resampling->in, .combine = COMBINE_WEIGHTED};
    for (int axis = 0; axis < adjoint.in.rank; axis++) {
        if (!resampling->axis[axis].windows)
            continue;
        adjoint.axis[axis] = (AxisWindows){transpose_axis(scope, resampling, axis), 1};
        if (!adjoint.axis[axis].windows)
            return false;
    }
    back->dx[0] = scope_alloc_raw(scope, (size_t)shape_count(&adjoint.out), sizeof(double));
    return back->dx[0] && windows_apply(scope, &adjoint, back->dy[0], back->dx[0]);
}

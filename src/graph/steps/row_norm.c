// The step of a normalisation by a row's own statistics. With n = (x - mean) / deviation and
// g = dy * scale, it is dx = (g - mean(g) - n * mean(g * n)) / deviation.
#include "base/pool.h"
#include "graph/ops/normalize.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

// The norm's `y` holds dy, and receives dx.
WIDE static void step_rows(void *argument, size_t begin, size_t end) {
    const RowNorm *norm = argument;
    size_t length = norm->length;
    for (size_t row = begin; row < end; row++) {
        const double *x = norm->x + row * length;
        const double *scale = norm->scale + row * length / norm->segment % norm->period;
        double *g = norm->y + row * length;
        for (size_t i = 0; norm->segment == 1 && i < length; i++)
            g[i] *= scale[i];
        for (size_t i = 0; norm->segment > 1 && i < length; i += norm->segment)
            scale_values(g + i, norm->segment, *scale++);
        double mean = norm->centered ? values_sum(x, length) / (double)length : 0;
        double shift = norm->centered ? values_sum(g, length) / (double)length : 0;
        double variance = values_spread(x, length, mean) / (double)length + norm->epsilon;
        double along = 0, factor = 1 / sqrt(variance);
        for (size_t i = 0; i < length; i++)
            along += g[i] * (x[i] - mean);
        along /= (double)length * variance;
        for (size_t i = 0; i < length; i++)
            g[i] = (g[i] - shift - (x[i] - mean) * along) * factor;
    }
}

static bool step_row_norm(BackCall *back) {
    OpCall *call = &back->call;
    const double *x[] = {NULL, NULL, NULL};
    double *y[] = {back->dy[0], NULL, NULL};
    RowNorm norm;
    if (!back->wanted[0])
        return true;
    for (size_t i = 0; i < COUNT_OF(x); i++)
        if (op_input(call, i) && !(x[i] = tensor_values(call->scope, call->in[i])))
            return false;
    OpCall reading = *call;
    reading.x = x;
    reading.y = y;
    if (!row_norm_read(&reading, &norm))
        return false;
    parallel_ranges(call->scope, norm.rows, 1 + GRAIN / norm.length, step_rows, &norm);
    back->dx[0] = back->dy[0];
    return true;
}

const Backward BACKWARD_ROW_NORM = {{ALL_INPUTS}, .step = step_row_norm};

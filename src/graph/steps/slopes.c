#include "graph/steps/slopes.h"

#include "base/pool.h"
#include "graph/ops/vector.h"

#include <float.h>

enum { WORD = 64, PIECE = 512 };

// Differences step by this share of the value, near float64's best, but no less than at NEAR_ZERO.
static const double STEP = 1e-6, NEAR_ZERO = 1e-3;

typedef struct {
    Slopes slopes;
    const double *x;
    double *y;
    double low, high;
    InPlace *function;
    const void *settings;
} SlopeJob;

WIDE static void mark_range(void *argument, size_t begin, size_t end) {
    const SlopeJob *job = argument;
    double low = job->low, high = job->high;
    for (size_t first = begin; first < end; first += WORD) {
        const double *x = job->x + first;
        uint64_t word = 0, count = end - first < WORD ? end - first : WORD;
        for (uint64_t i = 0; i < count; i++)
            word |= (uint64_t)((x[i] > low) & (x[i] < high)) << i;
        job->slopes.bits[first / WORD] = word;
    }
}

const Slopes *slopes_between(Scope *scope, const double *x, size_t count, double low, double high) {
    SlopeJob job = {{.bits = scope_alloc_raw(scope, count / WORD + 1, sizeof(uint64_t))},
                    x,
                    .low = low,
                    .high = high};
    if (!job.slopes.bits)
        return NULL;
    parallel_ranges(scope, count, LIGHT_GRAIN, mark_range, &job);
    return scope_copy(scope, &job.slopes, 1, sizeof job.slopes);
}

WIDE static void blur_channel(const double *x, size_t count, double low, double high, double blur,
                              float *slopes) {
    enum { SAMPLED = 128 };
    double sum = 0, squares = 0, seen = 0;
    for (size_t i = 0; i < count; i += count / SAMPLED | 1) {
        seen++;
        sum += x[i] - x[0];
        squares += (x[i] - x[0]) * (x[i] - x[0]);
    }
    double deviation = sqrt(fmax(squares / seen - pow(sum / seen, 2), 0));
    double steepness = fmin(0.5 / (blur * deviation), FLT_MAX);
    for (size_t i = 0; i < count; i++) {
        double above = (x[i] - low) * steepness + 0.5, below = (high - x[i]) * steepness + 0.5;
        double slope = (above > 1 ? 1 : above) + (below > 1 ? 1 : below) - 1;
        slopes[i] = slope > 0 ? (float)slope : 0;
    }
}

const Slopes *slopes_blurred(Scope *scope, const double *x, const Shape *shape, double low,
                             double high, double blur) {
    size_t count = (size_t)shape_count(shape);
    size_t channel = shape->rank > 2 ? (size_t)shape_product(shape, 2, shape->rank) : 1;
    channel = channel > 1 ? channel : count; // one value has no deviation
    Slopes slopes = {.values = scope_alloc_raw(scope, count, sizeof(float))};
    for (size_t first = 0; slopes.values && first < count; first += channel)
        blur_channel(x + first, channel, low, high, blur, slopes.values + first);
    return slopes.values ? scope_copy(scope, &slopes, 1, sizeof slopes) : NULL;
}

WIDE static void differ_range(void *argument, size_t begin, size_t end) {
    const SlopeJob *job = argument;
    double above[PIECE], below[PIECE];
    for (size_t first = begin; first < end; first += PIECE) {
        size_t count = end - first < PIECE ? end - first : PIECE;
        const double *x = job->x + first;
        float *slopes = job->slopes.values + first;
        for (size_t i = 0; i < count; i++) {
            above[i] = x[i] + STEP * (fabs(x[i]) + NEAR_ZERO);
            below[i] = x[i] - STEP * (fabs(x[i]) + NEAR_ZERO);
        }
        job->function(job->settings, above, count);
        job->function(job->settings, below, count);
        for (size_t i = 0; i < count; i++) {
            double slope = (above[i] - below[i]) / (2 * STEP * (fabs(x[i]) + NEAR_ZERO));
            slopes[i] = (float)(fabs(slope) <= FLT_MAX ? slope : 0);
        }
    }
}

const Slopes *slopes_of(Scope *scope, InPlace *function, const void *settings, const double *x,
                        size_t count) {
    SlopeJob job = {{.values = scope_alloc_raw(scope, count, sizeof(float))},
                    x,
                    .function = function,
                    .settings = settings};
    if (!job.slopes.values)
        return NULL;
    parallel_ranges(scope, count, GRAIN, differ_range, &job);
    return scope_copy(scope, &job.slopes, 1, sizeof job.slopes);
}

WIDE static void apply_range(void *argument, size_t begin, size_t end) {
    const SlopeJob *job = argument;
    const float *slopes = job->slopes.values;
    for (size_t i = begin; slopes && i < end; i++)
        job->y[i] *= slopes[i];
    for (size_t first = begin; !slopes && first < end; first += WORD) {
        double *y = job->y + first;
        uint64_t word = job->slopes.bits[first / WORD];
        uint64_t count = end - first < WORD ? end - first : WORD;
        for (uint64_t i = 0; i < count; i++)
            y[i] = word >> i & 1 ? y[i] : 0;
    }
}

void slopes_apply(const Scope *scope, const Slopes *slopes, double *values, size_t count) {
    SlopeJob job = {.slopes = *slopes};
    job.y = values;
    parallel_ranges(scope, count, LIGHT_GRAIN, apply_range, &job);
}

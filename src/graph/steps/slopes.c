#include "graph/steps/slopes.h"

#include "base/pool.h"
#include "graph/ops/strided.h"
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
    parallel_ranges(scope, count, 4 * GRAIN, mark_range, &job);
    return scope_copy(scope, &job.slopes, 1, sizeof job.slopes);
}

WIDE static void blur_channel(const double *x, size_t count, double low, double high, double blur,
                              float *slopes) {
    enum { SAMPLED = 128 };
    double sum = 0, squares = 0, seen = 0;
    for (size_t i = 0; i < count; i += count / SAMPLED | 1, seen++) {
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
    parallel_ranges(scope, count, 4 * GRAIN, apply_range, &job);
}

WIDE void narrow_values(const double *values, size_t count, float *narrow) {
    for (size_t i = 0; i < count; i++)
        narrow[i] = (float)values[i];
}

static void narrow_range(void *argument, size_t begin, size_t end) {
    const SlopeJob *job = argument;
    narrow_values(job->x + begin, end - begin, job->slopes.values + begin);
}

float *narrowed_values(Scope *scope, const double *values, size_t count) {
    SlopeJob job = {{.values = scope_alloc_raw(scope, count, sizeof(float))}, .x = values};
    if (job.slopes.values)
        parallel_ranges(scope, count, GRAIN, narrow_range, &job);
    return job.slopes.values;
}

static void zero_range(void *values, size_t begin, size_t end) {
    memset((double *)values + begin, 0, (end - begin) * sizeof(double));
}

double *zeroed_values(Scope *scope, size_t count) {
    double *values = scope_alloc_raw(scope, count, sizeof *values);
    if (values)
        parallel_ranges(scope, count, 4 * GRAIN, zero_range, values);
    return values;
}

static double squares_in_range(const void *values, size_t begin, size_t end) {
    return values_spread((const double *)values + begin, end - begin, 0);
}

double sum_of_squares(const Scope *scope, const double *values, size_t count) {
    return parallel_sum(scope, count, GRAIN, squares_in_range, values);
}

WIDE static void add_range(void *argument, size_t begin, size_t end) {
    const SlopeJob *job = argument;
    for (size_t i = begin; i < end; i++)
        job->y[i] += job->x[i];
}

void add_values(const Scope *scope, double *sum, const double *values, size_t count) {
    SlopeJob job = {.x = values};
    job.y = sum;
    parallel_ranges(scope, count, 4 * GRAIN, add_range, &job);
}

WIDE void scale_values(double *values, size_t count, double factor) {
    for (size_t i = 0; factor != 1 && i < count; i++)
        values[i] *= factor;
}

WIDE static void multiply_run(const void *settings, const Run *in, double *y, size_t count) {
    (void)settings;
    const double *factors = in->at;
    if (!in->step)
        scale_values(y, count, *factors);
    for (size_t i = 0; in->step && i < count; i++)
        y[i] *= factors[i];
}

void multiply_values(const Scope *scope, double *values, const Shape *shape, const double *factors,
                     const Shape *factor_shape) {
    Walk walk = walk_over(shape);
    walk_add(&walk, factors, factor_shape);
    walk_apply(scope, &walk, multiply_run, NULL, values);
}

double *sum_to_shape(Scope *scope, double *values, const Shape *shape, const Shape *to) {
    size_t count = (size_t)shape_count(shape), length = 1;
    if (shape_count(to) == (int64_t)count)
        return values;
    double *sums = scope_alloc(scope, (size_t)shape_count(to), sizeof *sums);
    Walk walk = walk_over(shape);
    walk_add(&walk, NULL, to);
    // The last axes form one run, as far back as they are all summed or all kept.
    const int64_t *strides = walk.stride[0];
    int outer = shape->rank;
    bool summed = false;
    for (; outer > 0; outer--) {
        if (length > 1 && shape->dim[outer - 1] > 1 && summed != !strides[outer - 1])
            break;
        summed = length > 1 ? summed : !strides[outer - 1];
        length *= (size_t)shape->dim[outer - 1];
    }
    int64_t index[MAX_RANK] = {0};
    for (size_t first = 0; sums && first < count; first += length) {
        double *sum = sums;
        for (int axis = 0; axis < outer; axis++)
            sum += index[axis] * strides[axis];
        if (summed)
            *sum += values_sum(values + first, length);
        for (size_t i = 0; !summed && i < length; i++)
            sum[i] += values[first + i];
        index_next(outer, shape->dim, index);
    }
    return sums;
}

#include "graph/steps/arithmetic.h"

#include "base/pool.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"

typedef struct {
    const double *x;
    double *y;
    float *narrow;
} Arrays;

WIDE void narrow_values(const double *values, size_t count, float *narrow) {
    for (size_t i = 0; i < count; i++)
        narrow[i] = (float)values[i];
}

static void narrow_range(void *argument, size_t begin, size_t end) {
    const Arrays *job = argument;
    narrow_values(job->x + begin, end - begin, job->narrow + begin);
}

float *narrowed_values(Scope *scope, const double *values, size_t count) {
    Arrays job = {values, .narrow = scope_alloc_raw(scope, count, sizeof(float))};
    if (job.narrow)
        parallel_ranges(scope, count, GRAIN, narrow_range, &job);
    return job.narrow;
}

static void zero_range(void *values, size_t begin, size_t end) {
    memset((double *)values + begin, 0, (end - begin) * sizeof(double));
}

double *zeroed_values(Scope *scope, size_t count) {
    double *values = scope_alloc_raw(scope, count, sizeof *values);
    if (values)
        parallel_ranges(scope, count, LIGHT_GRAIN, zero_range, values);
    return values;
}

static double squares_in_range(const void *values, size_t begin, size_t end) {
    return values_spread((const double *)values + begin, end - begin, 0);
}

double sum_of_squares(const Scope *scope, const double *values, size_t count) {
    return parallel_sum(scope, count, GRAIN, squares_in_range, values);
}

WIDE static void add_range(void *argument, size_t begin, size_t end) {
    const Arrays *job = argument;
    for (size_t i = begin; i < end; i++)
        job->y[i] += job->x[i];
}

void add_values(const Scope *scope, double *sum, const double *values, size_t count) {
    Arrays job = {.x = values};
    job.y = sum;
    parallel_ranges(scope, count, LIGHT_GRAIN, add_range, &job);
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

#include "suite/values.h"

#include "base/random.h"

#include <math.h>

enum { LARGEST = 9, SMALLEST_RANGE = 2, LARGEST_BIAS = 40, LONG_FROM = 1 << 11 };

// Sums below this keep the tolerance, Winograd's share included, well under 1.
static const double COMFORTABLE_SUM = 1 << 14;

// From 1 to `largest` with either sign, and unlike the two before it, so that even a tiny kernel is
// neither constant nor symmetric.
static double *fill(Scope *scope, Random *random, int64_t largest, Tensor *tensor) {
    double *values = tensor_alloc(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        do
            values[i] = (double)random_between(random, -largest, largest);
        while (values[i] == 0 || (i > 0 && values[i] == values[i - 1]) ||
               (i > 1 && values[i] == values[i - 2]));
    return values;
}

static bool make_absolute(Scope *scope, Tensor *tensor) {
    double *values = tensor_detach(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] = fabs(values[i]);
    return values != NULL;
}

// The largest sum of |x||w| in any output element.
static bool largest_sum(Context *context, ConvProblem problem, double *largest) {
    Scope scratch = scope_open(context);
    Tensor sums;
    problem.has_bias = false;
    problem.b.data = NULL;
    bool ok = make_absolute(&scratch, &problem.x) && make_absolute(&scratch, &problem.w) &&
              conv_solve(&scratch, &problem, &sums);
    *largest = 0;
    for (size_t i = 0, count = ok ? tensor_count(&sums) : 0; i < count; i++)
        *largest = fmax(*largest, tensor_at(&sums, i));
    scope_close(&scratch);
    return ok;
}

// Zeroes weights at random until no sum passes the limit.
static bool thin_weights(Scope *scope, Random *random, const ConvProblem *problem, double *w,
                         double limit) {
    for (double largest; largest_sum(scope->context, *problem, &largest);) {
        if (largest <= limit)
            return true;
        double kept = 0.9 * limit / largest;
        for (size_t i = 0, count = tensor_count(&problem->w); i < count; i++)
            w[i] = random_unit(random) < kept ? w[i] : 0;
    }
    return false;
}

bool fill_exactly(Scope *scope, uint64_t seed, bool long_values, ConvProblem *problem) {
    Random random = {seed};
    double limit = 1 / dtype_roundoff(problem->x.type) - LARGEST_BIAS;
    double terms = (double)max_i64(conv_terms(&problem->plan), 1);
    double largest = floor(sqrt(fmin(limit, COMFORTABLE_SUM) / terms));
    largest = long_values ? SMALLEST_RANGE : fmax(SMALLEST_RANGE, fmin(largest, LARGEST));
    double largest_x = long_values ? 2 * LONG_FROM : largest;
    double *x = fill(scope, &random, (int64_t)largest, &problem->x);
    double *w = fill(scope, &random, (int64_t)largest, &problem->w);
    if (!x || !w || (problem->has_bias && !fill(scope, &random, LARGEST_BIAS, &problem->b)))
        return false;
    for (size_t i = 0; long_values && i < tensor_count(&problem->x); i++)
        x[i] = copysign((double)(random_between(&random, LONG_FROM, 2 * LONG_FROM - 1) | 1), x[i]);
    return terms * largest * largest_x <= limit || thin_weights(scope, &random, problem, w, limit);
}

// Comparing a stored tensor with the reference, given what each element is allowed.
#ifndef CONVCHECK_TOLERANCE_COMPARISON_H
#define CONVCHECK_TOLERANCE_COMPARISON_H

#include "tensor/tensor.h"

#include <math.h>

// Two tensors of one shape, as float64.
typedef struct {
    DType type;
    Shape shape;
    size_t count;
    const double *reference, *stored;
} Pair;

typedef struct {
    int64_t mismatched;
    const bool *wrong; // for each element; may be NULL if none is
    size_t worst;      // the element that uses most of its allowance
    double worst_allowed;
    // For each element: the largest error that passes, and its typical rounding. The errors also
    // fail together once their rms, in noises, is above NOISE_RMS_LIMIT. Either may be infinite.
    const double *allowed, *noise;
    bool meaningless; // nothing mismatches, but only because so much had to be allowed
} Comparison;

bool pair_make(Scope *scope, const Tensor *reference, const Tensor *stored, Pair *pair);

// 0 where both are NaN or the same infinity; infinite where only one is finite.
static inline double distance(double a, double b) {
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

// As `distance`, but a reference that the type cannot hold agrees with the infinity it becomes.
static inline double pair_error(const Pair *pair, size_t i) {
    double reference = pair->reference[i], stored = pair->stored[i];
    if (isinf(stored) && isfinite(reference)) {
        double outer = reference * (1 + 4 * dtype_roundoff(pair->type));
        return dtype_round(pair->type, outer) == stored ? 0 : INFINITY;
    }
    return distance(reference, stored);
}

bool compare_within(Scope *scope, const Pair *pair, const double *allowed, Comparison *comparison);

// numpy.allclose's rule, with the reference as its second argument.
bool compare_allclose(Scope *scope, const Pair *pair, double rtol, double atol,
                      Comparison *comparison);

// The root mean square of the finite values, without overflow.
double finite_rms(const double *values, size_t count);

// The rms of the errors; a non-finite one counts as large as the stored values.
double pair_residual(const Pair *pair);

#endif

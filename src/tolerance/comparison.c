#include "tolerance/comparison.h"

#include "tolerance/constants.h"

#include <float.h>

bool pair_make(Scope *scope, const Tensor *reference, const Tensor *stored, Pair *pair) {
    *pair = (Pair){reference->type, reference->shape, tensor_count(reference),
                   tensor_values(scope, reference), tensor_values(scope, stored)};
    return pair->reference && pair->stored;
}

bool compare_within(Scope *scope, const Pair *pair, const double *allowed, Comparison *comparison) {
    bool *wrong = scope_alloc_raw(scope, pair->count, sizeof *wrong);
    double worst_share = -1, worst_error = 0;
    *comparison = (Comparison){.wrong = wrong, .allowed = allowed};
    for (size_t i = 0; wrong && i < pair->count; i++) {
        double error = pair_error(pair, i), limit = allowed[i];
        double share = error == 0 || isinf(limit) ? 0 : error / limit;
        wrong[i] = error > limit;
        comparison->mismatched += wrong[i];
        if (share > worst_share || (share == worst_share && error > worst_error)) {
            worst_share = share;
            worst_error = error;
            comparison->worst = i;
            comparison->worst_allowed = limit;
        }
    }
    return wrong != NULL;
}

bool compare_allclose(Scope *scope, const Pair *pair, double rtol, double atol,
                      Comparison *comparison) {
    double *allowed = scope_alloc_raw(scope, pair->count, sizeof *allowed);
    double *noise = scope_alloc_raw(scope, pair->count, sizeof *noise);
    if (!allowed || !noise)
        return false;
    for (size_t i = 0; i < pair->count; i++) {
        allowed[i] = isfinite(pair->reference[i]) ? atol + rtol * fabs(pair->reference[i]) : 0;
        noise[i] = allowed[i] / NOISE_RMS_LIMIT;
    }
    bool ok = compare_within(scope, pair, allowed, comparison);
    comparison->noise = noise;
    return ok;
}

// A sum of squares that rescales itself, so that neither huge nor tiny values are lost.
typedef struct {
    double scale, sum, count;
} Squares;

static void add_square(Squares *squares, double magnitude) {
    if (magnitude > squares->scale) {
        double ratio = squares->scale / magnitude;
        squares->sum *= ratio * ratio;
        squares->scale = magnitude;
    }
    double scaled = magnitude / squares->scale;
    squares->sum += scaled * scaled;
    squares->count++;
}

static double root_mean(const Squares *squares) {
    return squares->count ? squares->scale * sqrt(squares->sum / squares->count) : 0;
}

double finite_rms(const double *values, size_t count) {
    Squares squares = {.scale = DBL_TRUE_MIN};
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            add_square(&squares, fabs(values[i]));
    return root_mean(&squares);
}

double pair_residual(const Pair *pair) {
    Squares squares = {.scale = DBL_TRUE_MIN};
    double large = NAN;
    for (size_t i = 0; i < pair->count; i++) {
        double error = pair_error(pair, i);
        if (isinf(error) && isnan(large))
            large = fmax(finite_rms(pair->stored, pair->count),
                         finite_rms(pair->reference, pair->count)) +
                    1;
        add_square(&squares, isinf(error) ? large : error);
    }
    return root_mean(&squares);
}

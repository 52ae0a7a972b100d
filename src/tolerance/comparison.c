#include "tolerance/comparison.h"

#include "base/loops.h"
#include "base/pool.h"
#include "tolerance/constants.h"

#include <float.h>

bool pair_make(Scope *scope, const Tensor *reference, const Tensor *stored, Pair *pair) {
    *pair = (Pair){reference->type, reference->shape, tensor_count(reference),
                   tensor_values(scope, reference), tensor_values(scope, stored)};
    return pair->reference && pair->stored;
}

// Of some elements: how many mismatch, and the first that uses most of its allowance.
typedef struct {
    int64_t mismatched;
    size_t worst;
    double share, error;
} Worst;

typedef struct {
    const Pair *pair;
    const double *allowed;
    bool *wrong;
    Worst *parts; // one for each GRAIN of elements
} Comparing;

static inline Worst merge_worst(Worst first, Worst later) {
    bool worse =
        later.share > first.share || (later.share == first.share && later.error > first.error);
    Worst both = worse ? later : first;
    both.mismatched = first.mismatched + later.mismatched;
    return both;
}

static void compare_range(void *argument, size_t begin, size_t end) {
    const Comparing job = *(const Comparing *)argument;
    const Pair pair = *job.pair;
    Worst part = {.share = -1};
    for (size_t i = begin; i < end; i++) {
        double error = fabs(pair.stored[i] - pair.reference[i]), limit = job.allowed[i];
        job.wrong[i] = false;
        if (error < part.share * limit && error <= limit) // nearly every element of a pass
            continue;
        error = pair_error(&pair, i);
        job.wrong[i] = error > limit;
        double share = error == 0 || isinf(limit) ? 0 : error / limit;
        part = merge_worst(part, (Worst){job.wrong[i], i, share, error});
    }
    job.parts[begin / GRAIN] = part;
}

bool compare_within(Scope *scope, const Pair *pair, const double *allowed, Comparison *comparison) {
    size_t parts = (pair->count + GRAIN - 1) / GRAIN;
    Comparing job = {pair, allowed, scope_alloc_raw(scope, pair->count, sizeof(bool)),
                     scope_alloc_raw(scope, parts, sizeof(Worst))};
    *comparison = (Comparison){.wrong = job.wrong, .allowed = allowed};
    if (!job.wrong || !job.parts)
        return false;
    parallel_ranges(scope, pair->count, GRAIN, compare_range, &job);
    Worst all = {.share = -1};
    for (size_t i = 0; i < parts; i++)
        all = merge_worst(all, job.parts[i]);
    scope_free(job.parts);
    comparison->mismatched = all.mismatched;
    comparison->worst = all.worst;
    comparison->worst_allowed = parts ? allowed[all.worst] : 0;
    return true;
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

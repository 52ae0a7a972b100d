#include "tolerance/sums.h"

#include "base/integer.h"
#include "graph/ops/vector.h"
#include "tolerance/constants.h"

enum { PIECE = 256 };

static size_t read_terms(const Terms *terms, size_t first, double *piece) {
    size_t count = (size_t)min_i64(PIECE, (int64_t)(terms->count - first));
    for (size_t i = 0; i < count; i++) {
        double x = terms->x[first + i] - terms->centre;
        piece[i] = terms->kind == TERM_SQUARE ? x * x : terms->kind == TERM_MAGNITUDE ? fabs(x) : x;
    }
    if (terms->kind == TERM_EXPONENTIAL)
        values_exp(piece, count, 0);
    return count;
}

// A partial sum is a multiple of its last place, so adding a term loses the term's remainder on
// that grid, in whatever order they come.
WIDE static double lost_on_grid(const double *terms, size_t count, double grid) {
    double remainders[PIECE], per_grid = 1 / grid;
    for (size_t i = 0; i < count; i++)
        remainders[i] = terms[i] - grid * round_small(terms[i] * per_grid);
    return values_sum(remainders, count);
}

// The grids are the sum's last place, the one before, and two for a runtime that scales its terms.
static double largest_drift(const Terms *terms, double last_place) {
    static const double GRIDS[] = {1, 0.5, 0.73, 0.59};
    double piece[PIECE], lost[sizeof GRIDS / sizeof *GRIDS] = {0}, largest = 0;
    for (size_t first = 0; first < terms->count; first += PIECE) {
        size_t count = read_terms(terms, first, piece);
        for (size_t i = 0; i < sizeof GRIDS / sizeof *GRIDS; i++) {
            lost[i] += lost_on_grid(piece, count, GRIDS[i] * last_place);
            largest = fmax(largest, fabs(lost[i]));
        }
    }
    return largest;
}

SumError sum_error(Terms terms, double roundoff) {
    double piece[PIECE], total = 0, partial = 0, squares = 0, used = 0;
    for (size_t first = 0; first < terms.count; first += PIECE)
        for (size_t i = 0, count = read_terms(&terms, first, piece); i < count; i++) {
            total += piece[i];
            partial = fabs(total) > partial ? fabs(total) : partial;
            squares += piece[i] * piece[i];
            used += piece[i] != 0;
        }
    // Another order's partial sums wander about this far, even if this one's cancel at once.
    partial = isfinite(squares) ? fmax(partial, sqrt(squares)) : partial;
    if (!isfinite(total) || !isnormal(partial * roundoff))
        return (SumError){total, 0};
    // Doubles cannot show what doubles lose, and a short sum has no time to drift.
    bool measured = roundoff > dtype_roundoff(DTYPE_FLOAT64) &&
                    sum_roundings(used, 1) > 2 * sum_roundings(used, 0);
    if (!measured)
        return (SumError){total, roundoff * partial * sum_roundings(used, 1)};
    double drift = largest_drift(&terms, ldexp(2 * roundoff, ilogb(partial)));
    return (SumError){total, roundoff * partial * sum_roundings(used, 0) + DRIFT_SHARE * drift};
}

double sum_roundings(double count, double repetition) {
    return FORMULA_ROUNDINGS + RANDOM_SUM * sqrt(count) + DRIFTING_SUM * repetition * count;
}

// Classes of m equal terms add m² each to the error's variance, which is n² times the chance that
// two terms are equal. Terms closer than the sum's last place count as equal.
static double repetition_of(const double *values, size_t runs, size_t stride, size_t length) {
    enum { PAIRS = 64 };
    int64_t count = (int64_t)(runs * length);
    double equal = 0, closeness = (double)count * dtype_roundoff(DTYPE_FLOAT32);
    Random random = {0};
    for (int pair = 0; count > 1 && pair < PAIRS; pair++) {
        size_t i = (size_t)random_between(&random, 0, count - 1);
        size_t j = (i + (size_t)random_between(&random, 1, count - 1)) % (size_t)count;
        double a = fabs(values[i / length * stride + i % length]);
        equal += fabs(a - fabs(values[j / length * stride + j % length])) < closeness * a;
    }
    return sqrt(equal / PAIRS);
}

Factors factors_of(const double *values, size_t runs, size_t stride, size_t length) {
    double sum = 0, largest = 0, squares = 0;
    for (size_t run = 0; run < runs; run++)
        for (size_t i = 0; i < length; i++) {
            double value = values[run * stride + i];
            sum += value;
            squares += value * value;
            largest = fabs(sum) > largest ? fabs(sum) : largest;
        }
    sum = 0;
    for (size_t i = 0; runs > 1 && length > 1 && i < length; i++) {
        for (size_t run = 0; run < runs; run++)
            sum += values[run * stride + i];
        largest = fmax(largest, fabs(sum));
    }
    return (Factors){fmax(largest / sqrt(squares), 1), repetition_of(values, runs, stride, length),
                     sqrt(squares / (double)(runs * length))};
}

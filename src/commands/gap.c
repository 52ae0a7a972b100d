#include "commands/gap.h"

#include "graph/ops/vector.h"
#include "tolerance/comparison.h"

// Shares of the output's rms. A float64 sum of a million terms rounds by less than the first, and
// reports print four digits.
static const double NEGLIGIBLE = 1e-10, VISIBLE = 1e-4;

// How often a runtime may have rounded a value.
enum { ROUNDINGS = 8 };

enum { LANES = 16, BLOCK = 64 * LANES };

static double rms_of(const Tensor *right) {
    return finite_rms(tensor_doubles(right), tensor_count(right));
}

double gap_negligible(const Tensor *right) {
    return NEGLIGIBLE * rms_of(right);
}

double gap_visible(const Tensor *right, const Tensor *other) {
    return fmax(VISIBLE, ROUNDINGS * dtype_roundoff(other->storage)) * rms_of(right);
}

// From 1 to 2, and without a pattern.
static double weight_at(size_t position) {
    return 1 + random_unit(&(Random){position});
}

// Of a whole block, but without the offset. `mixed` is not finite unless every value is.
WIDE static Gaps of_finite_block(const double *right, const double *other, const double *weights,
                                 double negligible) {
    double count[LANES] = {0}, largest[LANES] = {0}, mixed[LANES] = {0};
    for (size_t first = 0; first < BLOCK; first += LANES)
        for (size_t lane = 0; lane < LANES; lane++) {
            double change = other[first + lane] - right[first + lane], gap = fabs(change);
            count[lane] += gap > negligible ? 1 : 0;
            largest[lane] = gap > largest[lane] ? gap : largest[lane];
            mixed[lane] += weights[first + lane] * change;
        }
    Gaps block = {0};
    for (size_t lane = 0; lane < LANES; lane++) {
        block.count += (int64_t)count[lane];
        block.largest = larger(block.largest, largest[lane]);
        block.mixed += mixed[lane];
    }
    return block;
}

static Gaps of_any_block(const double *right, const double *other, const double *weights,
                         size_t count, double negligible) {
    Gaps block = {0};
    for (size_t i = 0; i < count; i++) {
        double gap = distance(other[i], right[i]);
        double stand_in = isnan(other[i])   ? M_PI
                          : isinf(other[i]) ? copysign(M_E, other[i])
                                            : other[i];
        block.count += gap > negligible;
        block.offset = gap > block.largest ? i : block.offset;
        block.largest = larger(block.largest, gap);
        if (gap > 0)
            block.mixed += weights[i] * (isfinite(gap) ? other[i] - right[i] : stand_in);
    }
    return block;
}

Gaps gaps_between(const Tensor *right, const Tensor *other, double negligible) {
    const double *a = tensor_doubles(right), *b = tensor_doubles(other);
    size_t total = tensor_count(right);
    double weights[BLOCK];
    for (size_t i = 0; i < BLOCK && i < total; i++)
        weights[i] = weight_at(i);
    Gaps all = {0};
    for (size_t first = 0; first < total; first += BLOCK) {
        size_t count = total - first < BLOCK ? total - first : BLOCK;
        Gaps block = {.mixed = NAN};
        if (count == BLOCK)
            block = of_finite_block(a + first, b + first, weights, negligible);
        if (!isfinite(block.mixed) || block.largest > all.largest)
            block = of_any_block(a + first, b + first, weights, count, negligible);
        all.count += block.count;
        all.offset = block.largest > all.largest ? first + block.offset : all.offset;
        all.largest = larger(all.largest, block.largest);
        all.mixed += weight_at(~first) * block.mixed;
    }
    return all;
}

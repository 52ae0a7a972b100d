#include "tolerance/disturbance.h"

#include "base/pool.h"
#include "graph/ops/vector.h"

#include <float.h>

double least_magnitude(DType type) {
    double tiniest = dtype_tiniest(type);
    return type == DTYPE_FLOAT16 || !tiniest ? tiniest : tiniest / (2 * dtype_roundoff(type));
}

double shared_direction(const Disturbance *disturbance, uint64_t position) {
    return disturbance->gain * scattered_sign(disturbance->seed + position);
}

typedef struct {
    const Disturbance *how;
    const Tensor *from;
    double *to;
} Job;

// Multiplying by odd constants and folding makes the top bit depend on every bit of the key.
static inline bool moves_down(uint32_t key) {
    key *= 0x9e3779b1U;
    key = (key ^ key >> 15) * 0x85ebca6bU;
    return (int32_t)((key ^ key >> 13) * 0xc2b2ae35U) < 0;
}

// A value with half of the digits or fewer, such as a small integer, was not rounded.
WIDE static void move_values(const Disturbance *how, size_t first, const double *noise,
                             double *values, size_t count) {
    int digits = -ilogb(how->roundoff), unused = DBL_MANT_DIG - digits;
    uint64_t late_digits =
        how->rescaled ? UINT64_MAX : (UINT64_C(1) << (DBL_MANT_DIG - digits / 2)) - 1;
    uint32_t seed = (uint32_t)how->seed, by_value = how->alike ? UINT32_MAX : 0;
    double gain = how->gain, relative = how->relative, absolute = how->absolute;
    double kept = 1 - how->shrinking;
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        uint64_t bits = 0;
        memcpy(&bits, &value, sizeof bits);
        uint64_t held = bits >> unused;
        uint32_t key =
            ((uint32_t)(held ^ held >> 32) & by_value) | ((uint32_t)(first + i) & ~by_value);
        double size =
            gain * ((bits & late_digits ? relative * fabs(value) : 0) + absolute + noise[i]);
        size = size <= DBL_MAX ? size : 0;
        values[i] =
            value * (bits & late_digits ? kept : 1) + (moves_down(key ^ seed) ? -size : size);
    }
}

// Below the range a value becomes zero, or stays too large; beyond it, infinite, or not.
WIDE static void apply_range(const Disturbance *how, double *values, size_t count) {
    double least = least_magnitude(how->type);
    double grid_below = how->type == DTYPE_FLOAT16 ? least / dtype_roundoff(how->type) / 2 : least;
    double step = (how->alike ? -least : least) * fmax(how->gain / 2, 1);
    double highest = how->alike && !how->within_range ? dtype_highest(how->type) : INFINITY;
    for (size_t i = 0; i < count; i++) {
        double size = fabs(values[i]), moved = size + step > 0 ? size + step : 0;
        size = size < grid_below && size > 0 ? moved : size;
        values[i] = copysign(size > highest ? INFINITY : size, values[i]);
    }
}

static void saturate(const Disturbance *how, const double *before, double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t side = 0; side < 2; side++)
            if (fabs(before[i] - how->limits[side]) <= how->gain * how->absolute)
                values[i] = how->limits[side];
}

static void disturb_range(void *argument, size_t begin, size_t end) {
    enum { PIECE = 1024 };
    static const double NONE[PIECE];
    const Job *job = argument;
    for (size_t first = begin; first < end; first += PIECE) {
        size_t count = (size_t)min_i64(PIECE, (int64_t)(end - first));
        if (job->from->data != job->to)
            tensor_read(job->from, first, count, job->to + first);
        double before[PIECE];
        if (job->how->limits)
            memcpy(before, job->to + first, count * sizeof *before);
        move_values(job->how, first, job->how->noise ? job->how->noise + first : NONE,
                    job->to + first, count);
        apply_range(job->how, job->to + first, count);
        if (job->how->limits)
            saturate(job->how, before, job->to + first, count);
    }
}

void disturb(const Scope *scope, const Disturbance *disturbance, const Tensor *from, double *to) {
    Job job = {.how = disturbance, .from = from};
    job.to = to;
    parallel_ranges(scope, tensor_count(from), GRAIN, disturb_range, &job);
}

#include "graph/ops/vector.h"

// Sums keep this many partial results, which vectorises them without reordering anything.
enum { PARTS = 8 };

static const int64_t INFINITY_BITS = INT64_C(0x7ff) << 52;

void values_fill(double *values, size_t count, double value) {
    for (size_t i = 0; i < count; i++) {
        values[i] = value;
    }
}

WIDE double values_sum(const double *values, size_t count) {
    double parts[PARTS] = {0};
    size_t whole = count - count % PARTS;
    for (size_t i = 0; i < whole; i += PARTS) {
        for (size_t j = 0; j < PARTS; j++) {
            parts[j] += values[i + j];
        }
    }
    double sum = 0;
    for (size_t j = 0; j < PARTS; j++) {
        sum += parts[j];
    }
    for (size_t i = whole; i < count; i++) {
        sum += values[i];
    }
    return sum;
}

WIDE double values_spread(const double *values, size_t count, double center) {
    double parts[PARTS] = {0};
    size_t whole = count - count % PARTS;
    for (size_t i = 0; i < whole; i += PARTS) {
        for (size_t j = 0; j < PARTS; j++) {
            parts[j] += (values[i + j] - center) * (values[i + j] - center);
        }
    }
    double sum = values_sum(parts, PARTS);
    for (size_t i = whole; i < count; i++) {
        sum += (values[i] - center) * (values[i] - center);
    }
    return sum;
}

// No comparison holds for a NaN, so those are counted apart.
WIDE double values_largest(const double *values, size_t count) {
    double parts[PARTS], nans[PARTS] = {0}, largest = -INFINITY;
    size_t whole = count - count % PARTS;
    for (size_t j = 0; j < PARTS; j++)
        parts[j] = -INFINITY;
    for (size_t i = 0; i < whole; i += PARTS)
        for (size_t j = 0; j < PARTS; j++) {
            parts[j] = values[i + j] > parts[j] ? values[i + j] : parts[j];
            nans[j] = values[i + j] != values[i + j] ? 1 : nans[j];
        }
    bool any_nan = false;
    for (size_t j = 0; j < PARTS; j++) {
        largest = parts[j] > largest ? parts[j] : largest;
        any_nan |= nans[j] != 0;
    }
    for (size_t i = whole; i < count; i++) {
        largest = values[i] > largest ? values[i] : largest;
        any_nan |= isnan(values[i]);
    }
    return any_nan ? NAN : largest;
}

// Magnitudes are ordered as their bits are, and a maximum of integers vectorises.
WIDE double values_largest_finite(const double *values, size_t count) {
    int64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        bits &= INT64_MAX;
        bits &= -(int64_t)(bits < INFINITY_BITS);
        largest = bits > largest ? bits : largest;
    }
    double result = 0;
    memcpy(&result, &largest, sizeof result);
    return result;
}

WIDE void values_exp(double *values, size_t count, double shift) {
    for (size_t i = 0; i < count; i++)
        values[i] = vector_exp(values[i] - shift);
}

// In one loop, the chain of operations is too long for a processor to overlap its rounds.
WIDE void values_erf(const double *x, size_t count, double scale, double *y) {
    for (size_t i = 0; i < count; i++)
        y[i] = erf_exponent(scale * x[i]);
    for (size_t i = 0; i < count; i++)
        y[i] = erf_from_exponent(y[i]);
}

// By Taylor's series, for r within a quarter turn.
static inline double reduced_sine(double r) {
    double series = 1;
#pragma GCC unroll 10
    for (int n = 20; n > 0; n -= 2)
        series = 1 - series * (r * r * (1.0 / (n * (n + 1))));
    return r * series;
}

// Pi is split into three parts, whose products with the number of half turns are exact.
WIDE void values_sine(double *values, size_t count, bool cosine) {
    static const double LARGEST_REDUCED = 0x1p19;
    if (values_largest_finite(values, count) > LARGEST_REDUCED) {
        for (size_t i = 0; i < count; i++)
            values[i] = cosine ? cos(values[i]) : sin(values[i]);
        return;
    }
    double offset = cosine ? 0.5 : 0;
    for (size_t i = 0; i < count; i++) {
        double whole = round_small(values[i] * M_1_PI + offset), turns = whole - offset;
        double r = values[i] - turns * 0x1.921fb544p1 - turns * 0x1.0b4611a6p-33 -
                   turns * 0x1.3198a2e037073p-68;
        values[i] = round_small(whole / 2) == whole / 2 ? r : -r;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = reduced_sine(values[i]);
}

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

// A maximum of integers vectorises. With its other bits flipped, a negative number is ordered as
// one, and a NaN without its sign lies above infinity.
static inline int64_t flip_negative(int64_t bits) {
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

WIDE double values_largest(const double *values, size_t count) {
    int64_t largest = flip_negative(INT64_MIN | INFINITY_BITS);
    for (size_t i = 0; i < count; i++) {
        int64_t bits = 0;
        memcpy(&bits, &values[i], sizeof bits);
        bits = (bits & INT64_MAX) > INFINITY_BITS ? INT64_MAX : flip_negative(bits);
        largest = bits > largest ? bits : largest;
    }
    largest = flip_negative(largest);
    double result = 0;
    memcpy(&result, &largest, sizeof result);
    return isnan(result) ? NAN : result;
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

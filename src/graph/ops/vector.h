// What the operators' inner loops share. Each is written so that the compiler can vectorise it.
#ifndef CONVCHECK_GRAPH_OPS_VECTOR_H
#define CONVCHECK_GRAPH_OPS_VECTOR_H

#include "base/context.h"
#include "base/loops.h"
#include "base/random.h"
#include "tensor/dtype.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

// Unlike fmax and fmin, these pass a NaN on.
static inline double larger(double a, double b) {
    return b > a || b != b ? b : a;
}

static inline double smaller(double a, double b) {
    return b < a || b != b ? b : a;
}

// To the nearest even integer, for magnitudes below 2^51.
static inline double round_small(double value) {
    return value + 0x1.8p52 - 0x1.8p52;
}

// For an integer exponent from -1022 to 1023.
static inline double power_of_two(double exponent) {
    double value = exponent + (0x1.8p52 + 1023);
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    bits <<= 52;
    memcpy(&value, &bits, sizeof bits);
    return value;
}

// exp(x - k ln 2) - 1 by Taylor's series, where k is x / ln 2 rounded.
static inline double reduced_expm1(double x, double k) {
    double r = x - k * 0x1.62e42feep-1 - k * 0x1.a39ef35793c76p-33;
    double r2 = r * r;
    double r4 = r2 * r2;
    double low = 1.0 / 2 + r * (1.0 / 6) + r2 * (1.0 / 24 + r * (1.0 / 120));
    double middle = 1.0 / 720 + r * (1.0 / 5040) + r2 * (1.0 / 40320 + r * (1.0 / 362880));
    double high =
        1.0 / 3628800 + r * (1.0 / 39916800) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800));
    return r + r2 * (low + r4 * (middle + r4 * high));
}

// These agree with libm to a few units in the last place; a call to libm would not vectorise.
static inline double vector_exp(double x) {
    x = x < -746 ? -746 : x;
    x = x > 710 ? 710 : x;
    double k = round_small(x * M_LOG2E);
    double half = round_small(k * 0.5);
    return (1 + reduced_expm1(x, k)) * power_of_two(half) * power_of_two(k - half);
}

// For x of at most 700.
static inline double vector_expm1(double x) {
    x = x < -40 ? -40 : x;
    double k = round_small(x * M_LOG2E);
    double scale = power_of_two(k);
    return scale * reduced_expm1(x, k) + (scale - 1);
}

static inline double vector_tanh(double x) {
    double e = vector_expm1(-2 * fabs(x));
    return copysign(e / (e + 2), x);
}

// erf(a) = 1 - exp(-a q(a)), which is 1 to the last place from a = 6. The polynomial q is the
// least-squares fit on [0, 6] that minimises erf's relative error. This gives a q(a), with x's
// sign.
static inline double erf_exponent(double x) {
    static const double Q[] = {
        1.1283791670955121,      0.6366197723677247,      0.10277260329388602,
        -0.01912844683088583,    -0.00020919671157641694, 0.0016962205805753723,
        -0.0005901918590857136,  2.6096408026646194e-05,  6.396796508896035e-05,
        -2.877381072431197e-05,  2.0791548394816662e-06,  4.288696793974816e-06,
        -3.001979607550636e-06,  1.2094250748591465e-06,  -3.483235288284954e-07,
        7.544329256385992e-08,   -1.2366417556770374e-08, 1.5087252007627986e-09,
        -1.3192482303784475e-10, 7.722018590981679e-12,   -2.655378828485642e-13,
        3.90068671727315e-15};
    double a = fabs(x) > 6 ? 6 : fabs(x), even = Q[COUNT_OF(Q) - 2], odd = Q[COUNT_OF(Q) - 1];
#pragma GCC unroll 10
    for (size_t i = COUNT_OF(Q) - 2; i > 0; i -= 2) {
        even = even * (a * a) + Q[i - 2];
        odd = odd * (a * a) + Q[i - 1];
    }
    return copysign(a * (even + a * odd), x);
}

static inline double erf_from_exponent(double exponent) {
    return copysign(vector_expm1(-fabs(exponent)), exponent);
}

static inline double vector_erf(double x) {
    return erf_from_exponent(erf_exponent(x));
}

static inline double vector_sigmoid(double x) {
    return 1 / (1 + vector_exp(-x));
}

// Values travel unrounded, but a decision about one must see what its type holds: in float32,
// 0.7 * 10 is 7, not just below it.
static inline double as_stored(DType type, double value) {
    return type == DTYPE_FLOAT32 ? (float)value : dtype_round(type, value);
}

// 1 or -1, with no pattern from one position to the next.
static inline double scattered_sign(uint64_t position) {
    return hash_bytes(0, &position, sizeof position) >> 63 ? -1 : 1;
}

void values_fill(double *values, size_t count, double value);
double values_sum(const double *values, size_t count);

// The sum of (value - center)^2.
double values_spread(const double *values, size_t count, double center);

// -infinity if there are none.
double values_largest(const double *values, size_t count);

// The largest magnitude among the finite values; 0 if there are none.
double values_largest_finite(const double *values, size_t count);

// y = erf(scale * x). `y` may be `x`.
void values_erf(const double *x, size_t count, double scale, double *y);

// Replaces each value by its sine or its cosine.
void values_sine(double *values, size_t count, bool cosine);

// Replaces each value by exp(value - shift).
void values_exp(double *values, size_t count, double shift);

#endif

// The rounding error of a sum, which depends on how its terms lie. Results are noises: typical
// errors of summing in one accumulator of that unit roundoff, which is the worst honest way.
#ifndef CONVCHECK_TOLERANCE_SUMS_H
#define CONVCHECK_TOLERANCE_SUMS_H

#include <stddef.h>

// What each value x adds.
typedef enum { TERM_VALUE, TERM_MAGNITUDE, TERM_SQUARE, TERM_EXPONENTIAL } TermKind;

typedef struct {
    const double *x;
    size_t count;
    TermKind kind;
    double centre; // subtracted from x first
} Terms;

typedef struct {
    double total, noise;
} SumError;

SumError sum_error(Terms terms, double roundoff);

// In unit roundoffs of the partial sums, for terms that are not at hand. `repetition` runs from 0,
// if no two are equal, to 1, if all may be.
double sum_roundings(double count, double repetition);

// What the factors on one side of a product do to its sums when the other side is flat.
typedef struct {
    double lean;       // the largest partial sum, over the root of the sum of squares; at least 1
    double repetition; // as above
    double typical;    // their rms
} Factors;

// `runs` of `length` consecutive values each, `stride` apart. They may be summed either way round.
Factors factors_of(const double *values, size_t runs, size_t stride, size_t length);

#endif

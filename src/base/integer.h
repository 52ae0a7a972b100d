// Arithmetic on sizes and indices.
#ifndef CONVCHECK_BASE_INTEGER_H
#define CONVCHECK_BASE_INTEGER_H

#include <stdint.h>

enum { ABSENT = -1 }; // an index that points at nothing

static inline int64_t min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// Both round as mathematics does, also for a negative `a`; `b` is positive.
static inline int64_t floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static inline int64_t ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b > 0);
}

static inline int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

#endif

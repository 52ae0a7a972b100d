// Moving one vector's worth of elements, or its first `count`, to and from memory at any alignment.
// Lanes that are not loaded are zero.
#ifndef CONVCHECK_CONV_FAST_LANES_H
#define CONVCHECK_CONV_FAST_LANES_H

#include "base/integer.h"
#include "conv/fast/kernels.h"

#include <string.h>

// Such a function is compiled anew for each set of constant arguments.
#define SPECIALISED static inline __attribute__((always_inline))

// Vectors stay in registers only if the loops over them vanish.
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

SPECIALISED Vector load(const void *from) {
    Vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

SPECIALISED void store(void *to, Vector vector) {
    memcpy(to, &vector, sizeof vector);
}

// Subtracting zero changes no value, not even the sign of a zero, so it costs nothing.
SPECIALISED Vector broadcast(Real value) {
    return value - (Vector){0};
}

SPECIALISED Real load_element(const char *from, DType storage, int64_t index) {
    double wide;
    float narrow;
    if (storage == DTYPE_FLOAT64) {
        memcpy(&wide, from + index * sizeof wide, sizeof wide);
        return (Real)wide;
    }
    memcpy(&narrow, from + index * sizeof narrow, sizeof narrow);
    return narrow;
}

// Doubles or floats that lie `step` apart.
SPECIALISED Vector load_each(const void *from, DType storage, int64_t step, int64_t count) {
    Vector vector = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        if (lane < count)
            vector[lane] = load_element(from, storage, lane * step);
    }
    return vector;
}

#ifndef HAS_MASKS
SPECIALISED Vector load_part(const Real *from, int64_t count) {
    DType storage = sizeof(Real) == sizeof(double) ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    return count == LANES ? load(from) : load_each(from, storage, 1, count);
}

SPECIALISED void store_part(Real *to, Vector vector, int64_t count) {
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        if (lane < count)
            to[lane] = vector[lane];
    }
}

SPECIALISED Vector load_doubles(const void *from, int64_t count) {
    return load_each(from, DTYPE_FLOAT64, 1, count);
}

SPECIALISED Vector load_floats(const void *from, int64_t count) {
    return load_each(from, DTYPE_FLOAT32, 1, count);
}

SPECIALISED Vector load_even_doubles(const void *from, int64_t count) {
    return load_each(from, DTYPE_FLOAT64, 2, count);
}

SPECIALISED void store_doubles(double *to, Vector vector, int64_t count) {
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        if (lane < count)
            to[lane] = vector[lane];
    }
}
#endif

#endif

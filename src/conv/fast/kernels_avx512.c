#include "conv/fast/kernels.h"

#ifdef __x86_64__
#include "conv/fast/masks_avx512.h"

enum { LANES = 8, ROWS = 8, ACCUMULATORS = 24 };
typedef double Real;
typedef Real Vector __attribute__((vector_size(64)));

static inline Vector multiply_add(Vector a, Vector b, Vector c) {
    return _mm512_fmadd_pd(a, b, c);
}

static inline Vector load_doubles(const void *from, int64_t count) {
    return load_masked(from, first_lanes(count));
}

static inline Vector load_floats(const void *from, int64_t count) {
    if (count == LANES)
        return _mm512_cvtps_pd(_mm256_loadu_ps(from));
    __m512 floats = _mm512_maskz_loadu_ps((__mmask16)first_lanes(count), from);
    return _mm512_cvtps_pd(_mm512_castps512_ps256(floats));
}

static inline Vector load_even_doubles(const void *from, int64_t count) {
    return load_masked_evens(from, first_lanes(2 * count - 1));
}

static inline void store_doubles(double *to, Vector vector, int64_t count) {
    _mm512_mask_storeu_pd(to, (__mmask8)first_lanes(count), vector);
}

#define load_part load_doubles
#define store_part store_doubles

#define KERNELS kernels_avx512
#include "conv/fast/kernel_loops.h"
#endif

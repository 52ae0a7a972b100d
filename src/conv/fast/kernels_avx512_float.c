#include "conv/fast/kernels.h"

#ifdef __x86_64__
#include "conv/fast/masks_avx512.h"

enum { LANES = 16, ROWS = 8, ACCUMULATORS = 24 };
typedef float Real;
typedef Real Vector __attribute__((vector_size(64)));

static inline Vector multiply_add(Vector a, Vector b, Vector c) {
    return _mm512_fmadd_ps(a, b, c);
}

static inline Vector narrowed(__m512d low, __m512d high) {
    __m512d half = _mm512_castpd256_pd512((__m256d)_mm512_cvtpd_ps(low));
    return (Vector)_mm512_insertf64x4(half, (__m256d)_mm512_cvtpd_ps(high), 1);
}

static inline Vector load_doubles(const char *from, int64_t count) {
    uint32_t mask = first_lanes(count);
    return narrowed(load_masked(from, mask), load_masked(from + sizeof(Vector), mask >> 8));
}

static inline Vector load_floats(const void *from, int64_t count) {
    return _mm512_maskz_loadu_ps((__mmask16)first_lanes(count), from);
}

static inline Vector load_even_doubles(const char *from, int64_t count) {
    uint32_t mask = first_lanes(2 * count - 1);
    return narrowed(load_masked_evens(from, mask),
                    load_masked_evens(from + 2 * sizeof(Vector), mask >> 16));
}

static inline void store_doubles(double *to, Vector vector, int64_t count) {
    __m256 low = _mm512_castps512_ps256(vector);
    __m256 high = (__m256)_mm512_extractf64x4_pd((__m512d)vector, 1);
    uint32_t mask = first_lanes(count);
    _mm512_mask_storeu_pd(to, (__mmask8)mask, _mm512_cvtps_pd(low));
    if (count > LANES / 2)
        _mm512_mask_storeu_pd(to + LANES / 2, (__mmask8)(mask >> 8), _mm512_cvtps_pd(high));
}

static inline void store_part(Real *to, Vector vector, int64_t count) {
    _mm512_mask_storeu_ps(to, (__mmask16)first_lanes(count), vector);
}

#define load_part load_floats

#define KERNELS kernels_avx512_float
#include "conv/fast/kernel_loops.h"
#endif

#include "conv/fast/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 8, ROWS = 8, ACCUMULATORS = 24 };
typedef double Vector __attribute__((vector_size(64)));

static inline Vector multiply_add(Vector a, Vector b, Vector c) {
    return _mm512_fmadd_pd(a, b, c);
}

static inline Vector evens_then_odds(Vector a, Vector b) {
    return _mm512_permutex2var_pd(a, _mm512_setr_epi64(0, 2, 4, 6, 9, 11, 13, 15), b);
}

#define HAS_MASKS

static inline __mmask8 first_lanes(int64_t count) {
    return (__mmask8)((1U << count) - 1);
}

static inline Vector load_part(const void *from, int64_t count) {
    return _mm512_maskz_loadu_pd(first_lanes(count), from);
}

static inline void store_part(double *to, Vector vector, int64_t count) {
    _mm512_mask_storeu_pd(to, first_lanes(count), vector);
}

#define KERNELS kernels_avx512
#include "conv/fast/kernel_loops.h"
#endif

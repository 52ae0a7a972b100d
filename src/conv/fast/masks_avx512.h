// AVX-512's masked moves of up to eight doubles, for both builds of its kernels.
#ifndef CONVCHECK_CONV_FAST_MASKS_AVX512_H
#define CONVCHECK_CONV_FAST_MASKS_AVX512_H

#include <immintrin.h>
#include <stdint.h>

#define HAS_MASKS

// For a count from 0 to 31.
static inline uint32_t first_lanes(int64_t count) {
    return (1U << count) - 1;
}

// Each takes as many as it has lanes for, of those that the mask's lowest bits select.
static inline __m512d load_masked(const char *from, uint32_t mask) {
    return _mm512_maskz_loadu_pd((__mmask8)mask, from);
}

static inline __m512d load_masked_evens(const char *from, uint32_t mask) {
    __m512d low = _mm512_maskz_loadu_pd((__mmask8)mask, from);
    __m512d high = _mm512_maskz_loadu_pd((__mmask8)(mask >> 8), from + sizeof low);
    return _mm512_permutex2var_pd(low, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), high);
}

#endif

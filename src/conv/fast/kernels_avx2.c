#include "conv/fast/kernels.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 4, ROWS = 4, ACCUMULATORS = 12 };
typedef double Real;
typedef Real Vector __attribute__((vector_size(32)));

static inline Vector multiply_add(Vector a, Vector b, Vector c) {
    return _mm256_fmadd_pd(a, b, c);
}

#define KERNELS kernels_avx2
#include "conv/fast/kernel_loops.h"
#endif

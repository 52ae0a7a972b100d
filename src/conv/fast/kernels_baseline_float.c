#include "conv/fast/kernels.h"

typedef float Real;
typedef Real Vector __attribute__((vector_size(16)));

#ifdef __aarch64__
#include <arm_neon.h>

enum { LANES = 4, ROWS = 4, ACCUMULATORS = 20 };

static inline Vector multiply_add(Vector a, Vector b, Vector c) {
    return vfmaq_f32(c, a, b);
}
#else
enum { LANES = 4, ROWS = 4, ACCUMULATORS = 8 };

static inline Vector multiply_add(Vector a, Vector b, Vector c) {
    return a * b + c;
}
#endif

#define KERNELS kernels_baseline_float
#include "conv/fast/kernel_loops.h"

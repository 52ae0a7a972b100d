// The fast path. Each output is its bias plus its products, added by input channel and then by
// tap, however the work is cut up: so results never depend on tiles or threads.
#ifndef CONVCHECK_CONV_FAST_FAST_H
#define CONVCHECK_CONV_FAST_FAST_H

#include "conv/compute.h"

// Slowest first.
typedef enum { ISA_BASELINE, ISA_AVX2, ISA_AVX512 } InstructionSet;

// This processor runs that set and all before it.
InstructionSet fastest_instruction_set(void);

typedef struct {
    InstructionSet set;
    bool in_floats;    // for an estimate
    Squaring squaring; // optional
} Method;

// As conv_compute and matrix_multiply.
bool fast_conv(Scope *scope, Method method, const ConvPlan *plan, const Tensor *x, const Tensor *w,
               const Tensor *b, double *y);
bool fast_multiply(Scope *scope, Method method, int64_t rows, int64_t depth, int64_t columns,
                   Matrix a, Matrix b, double *c);

#endif

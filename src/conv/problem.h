// One convolution with its operands, apart from any graph.
#ifndef CONVCHECK_CONV_PROBLEM_H
#define CONVCHECK_CONV_PROBLEM_H

#include "conv/deform.h"

// How the operands were quantized. The operands themselves are already dequantized.
typedef struct {
    bool present;
    DType x_type, w_type;      // as integers; DTYPE_UNKNOWN for an operand that was not quantized
    double x_scale;            // 0 unless there is just one
    double x_offset, y_offset; // scale times zero point
    Tensor w_scale, w_zero;    // one element, or one per output channel; no data if absent
} ConvQuantization;

typedef struct {
    ConvSpec spec;
    ConvPlan plan;
    Tensor x, w, b; // without data, only shapes are worked out
    bool has_bias;
    Border border;       // what Conv's padding holds
    double border_value; // for BORDER_CONSTANT
    ConvQuantization quantization;
    Deformation deformation;
} ConvProblem;

// Resolves the plan. b may be NULL.
ConvProblem conv_problem(const ConvSpec *spec, const Tensor *x, const Tensor *w, const Tensor *b);

// Writes a border other than zero, or what deformed taps read, into X. That leaves a problem which
// the plan alone describes.
bool conv_spell_out_border(Scope *scope, ConvProblem *problem);

// Y has no data if an operand has none.
bool conv_solve(Scope *scope, const ConvProblem *problem, Tensor *y);

#endif

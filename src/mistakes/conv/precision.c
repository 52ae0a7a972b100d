// The right convention in narrower arithmetic than the declared type.
#include "mistakes/conv/edit.h"

#include <math.h>
#include <string.h>

enum { TF32_BITS = 11, BFLOAT16_BITS = 8 };

static double truncate_to_bits(double value, int bits) {
    uint64_t pattern = 0;
    memcpy(&pattern, &value, sizeof pattern);
    pattern &= isfinite(value) ? UINT64_MAX << (53 - bits) : UINT64_MAX;
    memcpy(&value, &pattern, sizeof value);
    return value;
}

// `type` is DTYPE_UNKNOWN for TF32, which has float16's digits and float32's range.
static bool narrow(ConvEdit *m, Tensor *tensor, DType type) {
    if (!tensor->data)
        return true;
    int bits = type == DTYPE_BFLOAT16 ? BFLOAT16_BITS : TF32_BITS;
    double *values = tensor_detach(m->scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] = m->variant == NARROW_TRUNCATED ? truncate_to_bits(values[i], bits)
                    : type == DTYPE_UNKNOWN        ? round_to_bits(values[i], bits)
                                                   : dtype_round(type, values[i]);
    return values != NULL;
}

static bool narrow_operands(ConvEdit *m, DType type) {
    static const char *const HOW[] = {[NARROW_OPERANDS] = "X and W rounded",
                                      [NARROW_EVERYTHING] = "X, W, B and Y rounded",
                                      [NARROW_TRUNCATED] = "X and W truncated"};
    ConvProblem *problem = m->problem;
    say(m, "%s to %s", HOW[m->variant], type == DTYPE_UNKNOWN ? "TF32" : dtype_name(type));
    return narrow(m, &problem->x, type) && narrow(m, &problem->w, type) &&
           (m->variant != NARROW_EVERYTHING || narrow(m, &problem->b, type));
}

static bool narrow_output(ConvEdit *m, DType type) {
    return m->variant != NARROW_EVERYTHING || narrow(m, &m->conv->y, type);
}

static int variants_if_wider(const ConvProblem *problem, int bits) {
    double roundoff = dtype_roundoff(problem->x.type);
    return roundoff > 0 && roundoff < ldexp(1, -bits) ? NARROW_VARIANTS : 0;
}

static int eleven_bit_variants(const ConvProblem *problem) {
    return variants_if_wider(problem, TF32_BITS);
}

static int eight_bit_variants(const ConvProblem *problem) {
    return variants_if_wider(problem, BFLOAT16_BITS);
}

static bool operands_to_tf32(ConvEdit *m) {
    return narrow_operands(m, DTYPE_UNKNOWN);
}

static bool output_to_tf32(ConvEdit *m) {
    return narrow_output(m, DTYPE_UNKNOWN);
}

static bool operands_to_float16(ConvEdit *m) {
    return narrow_operands(m, DTYPE_FLOAT16);
}

static bool output_to_float16(ConvEdit *m) {
    return narrow_output(m, DTYPE_FLOAT16);
}

static bool operands_to_bfloat16(ConvEdit *m) {
    return narrow_operands(m, DTYPE_BFLOAT16);
}

static bool output_to_bfloat16(ConvEdit *m) {
    return narrow_output(m, DTYPE_BFLOAT16);
}

static const Cause ROWS[] = {
    {.id = "precision-tf32",
     .stage = STAGE_ARITHMETIC,
     .variants = eleven_bit_variants,
     .apply = operands_to_tf32,
     .finish = output_to_tf32,
     .summary = "the convention is right, and X and W are cut to TF32's 11 significant bits",
     .usually = "TF32 is the default for convolutions on NVIDIA GPUs since Ampere; accept it with "
                "--precision tf32.",
     .example = "1.0004 is 1 in TF32, whose next value is 1.00098."},
    {.id = "precision-float16",
     .stage = STAGE_ARITHMETIC,
     .variants = eleven_bit_variants,
     .apply = operands_to_float16,
     .finish = output_to_float16,
     .summary = "the convention is right, and the arithmetic is float16",
     .usually = "Mobile GPUs, NPUs and autocast compute in float16; accept it with --precision "
                "float16.",
     .example = "2049 is 2048 in float16, whose next value is 2050."},
    {.id = "precision-bfloat16",
     .stage = STAGE_ARITHMETIC,
     .variants = eight_bit_variants,
     .apply = operands_to_bfloat16,
     .finish = output_to_bfloat16,
     .summary = "the convention is right, and the arithmetic is bfloat16",
     .usually = "TPUs, autocast and oneDNN's fast math compute in bfloat16; accept it with "
                "--precision bfloat16.",
     .example = "257 is 256 in bfloat16, whose next value is 258."},
};

const CauseFamily PRECISION_CAUSES = {ROWS, COUNT_OF(ROWS)};

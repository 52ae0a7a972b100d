// Mistakes in scales and zero points, said in terms of the dequantized operands.
#include "mistakes/conv/edit.h"

static bool has_weight_zero_point(const ConvProblem *problem) {
    const Tensor *zero = &problem->quantization.w_zero;
    for (size_t i = 0; zero->data && i < tensor_count(zero); i++)
        if (tensor_at(zero, i) != 0)
            return true;
    return false;
}

enum { OF_X = 1, OF_W = 2, OF_Y = 4 };
static const unsigned IGNORED[] = {OF_X, OF_W, OF_Y, OF_X | OF_W, OF_X | OF_W | OF_Y};

static unsigned zero_points(const ConvProblem *problem) {
    const ConvQuantization *quantization = &problem->quantization;
    return (quantization->x_offset != 0 ? OF_X : 0) | (has_weight_zero_point(problem) ? OF_W : 0) |
           (quantization->y_offset != 0 ? OF_Y : 0);
}

static int ignored_variants(const ConvProblem *problem) {
    return problem->quantization.present && zero_points(problem) ? COUNT_OF(IGNORED) : 0;
}

static bool add_to_all(Scope *scope, Tensor *tensor, double offset) {
    if (!tensor->data)
        return true;
    double *values = tensor_detach(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] += offset;
    return values != NULL;
}

static bool shift_weights(ConvEdit *m) {
    const ConvQuantization *quantization = &m->problem->quantization;
    int64_t maps = m->problem->plan.out_channels;
    double *shift = scope_alloc(m->scope, (size_t)maps, sizeof *shift);
    for (int64_t map = 0; shift && map < maps; map++)
        shift[map] = parameter_for(&quantization->w_scale, map, 1) *
                     parameter_for(&quantization->w_zero, map, 0);
    return shift && change_weights_by_channel(m, NULL, shift);
}

static bool ignore_operand_zero_points(ConvEdit *m) {
    ConvProblem *problem = m->problem;
    unsigned which = IGNORED[m->variant] & zero_points(problem);
    if (!which)
        return impossible(m);
    say(m, "a zero point of 0 for%s%s%s", which & OF_X ? " X" : "",
        !(which & OF_W) ? ""
        : which & OF_X  ? " and W"
                        : " W",
        !(which & OF_Y) ? ""
        : which != OF_Y ? " and Y"
                        : " Y");
    return (!(which & OF_X) || add_to_all(m->scope, &problem->x, problem->quantization.x_offset)) &&
           (!(which & OF_W) || !problem->w.data || shift_weights(m));
}

static bool ignore_output_zero_point(ConvEdit *m) {
    if (!(IGNORED[m->variant] & zero_points(m->problem) & OF_Y))
        return true;
    m->conv->reworked = true;
    return add_to_all(m->scope, &m->conv->y, -m->problem->quantization.y_offset);
}

// The middle of the range is the one zero point that can be guessed.
static int lost_variants(const ConvProblem *problem) {
    const ConvQuantization *quantization = &problem->quantization;
    return dtype_size(quantization->x_type) == 1 && quantization->x_offset == 0 &&
           quantization->x_scale > 0;
}

static bool restore_zero_point(ConvEdit *m) {
    enum { HALF_THE_RANGE = 128 };
    const ConvQuantization *quantization = &m->problem->quantization;
    int zero = quantization->x_type == DTYPE_UINT8 ? HALF_THE_RANGE : -HALF_THE_RANGE;
    return say(m, "a zero point of %d for X (the model has 0)", zero) &&
           add_to_all(m->scope, &m->problem->x, -zero * quantization->x_scale);
}

static const Inverse LOST_ZERO_POINT = {lost_variants, restore_zero_point, uncommon,
                                        "The exporter left the optional zero point out."};

static int padding_variants(const ConvProblem *problem) {
    return !problem->plan.transposed && problem->quantization.x_offset != 0 &&
           plan_has_pads(&problem->plan);
}

static bool pad_with_integer_zero(ConvEdit *m) {
    m->problem->border_value = -m->problem->quantization.x_offset;
    return say(m, "the integer 0, which stands for %g, in the border of pads=%s",
               m->problem->border_value, conv_pads_text(&m->problem->plan).text);
}

static int scale_variants(const ConvProblem *problem) {
    const Tensor *scale = &problem->quantization.w_scale;
    return scale->data && tensor_count(scale) > 1 ? 1 + problem->has_bias : 0;
}

// An integer kernel scales the bias along with the sum; a dequantizing one does not.
static bool use_first_scale(ConvEdit *m) {
    ConvProblem *problem = m->problem;
    const Tensor *scale = &problem->quantization.w_scale;
    int64_t maps = problem->plan.out_channels;
    say(m, "the first weight scale, %g, for all %" PRId64 " channels", tensor_at(scale, 0), maps);
    if (!problem->w.data)
        return true;
    double *ratio = scope_alloc(m->scope, (size_t)maps, sizeof *ratio);
    bool with_bias = m->variant == 0 && problem->b.data;
    double *bias = with_bias ? detach_bias(m) : NULL;
    if (!ratio || (with_bias && !bias))
        return false;
    for (int64_t map = 0; map < maps; map++) {
        ratio[map] = tensor_at(scale, 0) / parameter_for(scale, map, 1);
        if (bias)
            bias[map] *= ratio[map];
    }
    return change_weights_by_channel(m, ratio, NULL);
}

static const Cause ROWS[] = {
    {.id = "zero-point-ignored",
     .stage = STAGE_WEIGHTS,
     .variants = ignored_variants,
     .apply = ignore_operand_zero_points,
     .finish = ignore_output_zero_point,
     .inverse = &LOST_ZERO_POINT,
     .summary = "a zero point is 0",
     .usually = "A kernel for symmetric quantization was used on asymmetric data.",
     .example = "x=[11,12] with zero point 10 and w=[1,10] gives 21; without it, 131."},
    {.id = "zero-point-padding",
     .stage = STAGE_PLAN,
     .variants = padding_variants,
     .apply = pad_with_integer_zero,
     .summary = "the border is the integer 0, not the zero point",
     .usually = "The padded buffer was cleared to 0 before the zero point was subtracted.",
     .example = "x=[11] with zero point 10, w=[1,10] and pads=[1,0] gives 10; padded with 0, 0."},
    {.id = "per-channel-scale-ignored",
     .stage = STAGE_WEIGHTS,
     .variants = scale_variants,
     .apply = use_first_scale,
     .summary = "the first weight scale serves every channel",
     .usually = "The kernel knows only per-tensor quantization.",
     .example = "Sums (4,4) with the scales (1,2) give (4,8); with the first scale, (4,4)."},
};

const CauseFamily QUANTIZED_CAUSES = {ROWS, COUNT_OF(ROWS)};

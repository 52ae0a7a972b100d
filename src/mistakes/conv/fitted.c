// Causes whose numbers come from the expected output, not from a rule.
#include "mistakes/conv/edit.h"

#include <math.h>
#include <stdlib.h>

// The variants of pads-shifted come in blocks, likeliest first. In all but the first, the index
// within the block spells one digit per axis.
typedef enum {
    SHIFT_AS_TENSORFLOW, // the pads that SAME_UPPER gives
    SHIFT_BY_ONE,        // each begin moves by up to 1
    SHIFT_AND_RESIZE,    // each begin and end moves by up to 1, and the size follows
    SHIFT_BY_TWO,
    SHIFT_BY_ANY,
    SHIFT_BLOCKS,
} ShiftBlock;

enum { MOST_IN_A_BLOCK = 1 << 18 };

static int64_t reach(const ConvAxis *axis) {
    return max_i64(conv_span(axis), axis->stride);
}

static int64_t digits_on_axis(ShiftBlock block, const ConvAxis *axis) {
    static const int64_t FIXED[] = {1, 3, 9, 5};
    return block == SHIFT_BY_ANY ? 2 * reach(axis) + 1 : FIXED[block];
}

static int block_size(ShiftBlock block, const ConvPlan *plan) {
    double size = 1;
    for (int i = 0; i < plan->rank; i++)
        size *= (double)digits_on_axis(block, &plan->axis[i]);
    return (int)fmin(size, MOST_IN_A_BLOCK);
}

static ShiftBlock find_block(const ConvPlan *plan, int *variant) {
    ShiftBlock block = SHIFT_AS_TENSORFLOW;
    for (; block < SHIFT_BY_ANY && *variant >= block_size(block, plan); block++)
        *variant -= block_size(block, plan);
    return block;
}

static int shifted_variants(const ConvProblem *problem) {
    int count = 0;
    for (ShiftBlock block = SHIFT_AS_TENSORFLOW; block < SHIFT_BLOCKS; block++)
        count += block_size(block, &problem->plan);
    return count;
}

static int shift_rarity(const ConvProblem *problem, int variant) {
    ShiftBlock block = find_block(&problem->plan, &variant);
    if (block != SHIFT_BY_ONE)
        return (int)block;
    // The same digit on every axis is a multiple of 11...1 in base 3.
    int ones = block_size(block, &problem->plan) / 2;
    bool has_window = shape_product(&problem->w.shape, 2, problem->w.shape.rank) > 1;
    return variant % ones || !has_window ? 2 : 1;
}

// 0, -1, 1, -2, 2, ...
static int64_t signed_digit(int64_t digit) {
    return digit % 2 ? -(digit + 1) / 2 : digit / 2;
}

// Windows that all miss the input would "explain" any output that holds only the bias.
static bool meets_input(const ConvPlan *plan, const ConvAxis *axis) {
    int64_t windows = plan->transposed ? axis->in : axis->out;
    int64_t length = plan->transposed ? axis->out : axis->in;
    return -axis->pad_begin < length &&
           (windows - 1) * axis->stride + conv_span(axis) > axis->pad_begin;
}

// Whether the index names a shift that no earlier block holds.
static bool shift_by_digits(const ConvEdit *m, ShiftBlock block, int64_t index, ConvPlan *plan) {
    static const int64_t LEAST[] = {[SHIFT_BY_TWO] = 2, [SHIFT_BY_ANY] = 3};
    bool sized = stored_has_node_shape(m), resized = false;
    int64_t farthest = 0;
    for (int i = 0; i < plan->rank; i++) {
        ConvAxis old = plan->axis[i];
        int64_t digit = index % digits_on_axis(block, &old);
        int64_t shift = signed_digit(block == SHIFT_AND_RESIZE ? digit % 3 : digit);
        index /= digits_on_axis(block, &old);
        if (block == SHIFT_AND_RESIZE)
            conv_set_pads(plan, i, old.pad_begin + shift, old.pad_end + signed_digit(digit / 3));
        else
            conv_set_window(plan, i, old.pad_begin + shift,
                            sized ? m->stored->shape.dim[i + 2] : old.out);
        if (llabs(shift) > reach(&old) ||
            llabs(plan->axis[i].pad_end - old.pad_end) > 3 * reach(&old))
            return false;
        if (!meets_input(plan, &plan->axis[i]))
            return false;
        resized |= plan->axis[i].out != old.out;
        farthest = max_i64(farthest, llabs(shift));
    }
    if (block == SHIFT_AND_RESIZE)
        return resized && !sized;
    return farthest >= LEAST[block] && (farthest || resized);
}

static bool shift_pads(ConvEdit *m) {
    ConvProblem shifted = *m->problem;
    int index = m->variant;
    ShiftBlock block = find_block(&shifted.plan, &index);
    if (block == SHIFT_AS_TENSORFLOW)
        shifted.plan = plan_under(&shifted, AUTO_PAD_SAME_UPPER);
    else if (!shift_by_digits(m, block, index, &shifted.plan))
        return impossible(m);
    for (int i = 0; i < shifted.plan.rank; i++)
        m->conv->fitted += shifted.plan.axis[i].pad_begin != m->problem->plan.axis[i].pad_begin;
    Pads pads = problem_pads(&shifted);
    bool as_tensorflow = block == SHIFT_AS_TENSORFLOW && !shifted.plan.transposed;
    *m->origin = as_tensorflow ? "TensorFlow's SAME puts the odd element at the end, and is often "
                                 "exported as symmetric pads."
                               : NULL;
    return use_pads(m, &pads, false, as_tensorflow ? "as TensorFlow's SAME gives" : "fitted");
}

typedef struct {
    double scale, offset;
    int distinct_values; // of the reference, counted up to 3
    bool stored_varies;
} Line;

// Least squares over one channel's finite values.
static Line fit_line(const Tensor *reference, const Tensor *stored, int64_t map, bool with_scale) {
    const Shape *shape = &stored->shape;
    int64_t size = shape_product(shape, 2, shape->rank);
    double count = 0, mean_x = 0, mean_y = 0, xx = 0, xy = 0, errors = 0, seen[2] = {NAN, NAN};
    Line line = {0};
    for (int64_t i = 0; i < shape->dim[0] * size; i++) {
        size_t offset = (size_t)((i / size * shape->dim[1] + map) * size + i % size);
        double x = tensor_at(reference, offset), y = tensor_at(stored, offset), step = x - mean_x;
        if (!isfinite(x) || !isfinite(y))
            continue;
        if (x != seen[0] && x != seen[1] && line.distinct_values < 3 && ++line.distinct_values < 3)
            seen[line.distinct_values - 1] = x;
        line.stored_varies |= count > 0 && y != mean_y;
        mean_x += step / ++count;
        mean_y += (y - mean_y) / count;
        xx += step * (x - mean_x);
        xy += step * (y - mean_y);
        errors += (y - x) * (y - x);
    }
    line.scale = with_scale && xx > 0 ? xy / xx : 1;
    line.offset = mean_y - line.scale * mean_x;
    // A line that takes so little of a channel's errors only follows their rounding.
    static const double IDLE = 0.25;
    double taken = pow(line.scale - 1, 2) * xx + pow(mean_y - mean_x, 2) * count;
    if (taken < IDLE * errors)
        line.scale = 1, line.offset = 0;
    return line;
}

// A BatchNorm scales nearly every channel, each in its own way, and none to nothing.
static const char *origin_of_scales(const Fit *fit, const char *norm) {
    static const double UNTOUCHED = 1e-6, ALIKE = 1e-3; // the latter of its distance from 0 and 1
    static const double SLIGHT = 1e-4; // a fit to float32 outputs has too few digits of less
    size_t scaled = 0, alike = 0;
    for (size_t map = 0; fit->scale && map < fit->channels; map++) {
        double scale = fit->scale[map], change = fmin(fabs(scale - 1), fabs(scale));
        scaled += fabs(scale - 1) > UNTOUCHED;
        alike += fabs(scale - fit->scale[0]) <= ALIKE * change || fabs(scale - 1) < SLIGHT;
    }
    if (fit_erases_channel(fit) || 2 * scaled <= fit->channels)
        return NULL;
    return alike < fit->channels ? norm
                                 : "The scales are all alike, so they may as well lie in the "
                                   "weights, or before or after the node.";
}

static bool lacks_bias(const ConvProblem *problem) {
    const Tensor *b = &problem->b;
    return !problem->has_bias || tensor_is_zeros(b);
}

// Impossible unless some channel could have refuted the fit.
static bool fit_to_stored(ConvEdit *m, bool with_scale, Fit *fit) {
    Tensor reference;
    double *scales = scope_alloc(m->scope, 2 * fit->channels, sizeof *scales);
    if (!scales || !conv_solve(m->scope, m->problem, &reference))
        return false;
    double *offsets = scales + fit->channels;
    bool tested = false;
    for (size_t map = 0; map < fit->channels; map++) {
        Line line = fit_line(&reference, m->stored, (int64_t)map, with_scale);
        tested |= line.stored_varies && line.distinct_values > 1 + with_scale;
        scales[map] = line.scale;
        offsets[map] = line.offset;
    }
    fit->scale = with_scale ? scales : NULL;
    fit->offset = offsets;
    return tested || impossible(m);
}

static bool apply_fit(ConvEdit *m, const Fit *fit) {
    double *bias = detach_bias(m);
    for (size_t map = 0; bias && map < fit->channels; map++)
        bias[map] = fit_value(fit, map, bias[map]);
    return bias && (!fit->scale || change_weights_by_channel(m, fit->scale, NULL));
}

static bool fit_channels(ConvEdit *m, bool with_scale) {
    ConvProblem *problem = m->problem;
    Shape shape = conv_output_shape(&problem->plan);
    Fit fit = *m->fit;
    bool given = fit.channels > 0, has_data = problem->x.data && problem->w.data;
    if (given ? fit.channels != (size_t)problem->plan.out_channels
              : !m->stored || !shape_equal(&shape, &m->stored->shape))
        return impossible(m);
    fit.channels = (size_t)problem->plan.out_channels;
    m->conv->fitted += problem->plan.out_channels * (1 + with_scale);
    if (!given && has_data && !fit_to_stored(m, with_scale, &fit))
        return false;
    say(m, "the channels %s", fit_text(&fit).text);
    if (with_scale)
        *m->origin = origin_of_scales(&fit, *m->origin);
    else
        *m->origin = lacks_bias(problem)
                         ? "The node has no bias, so the exporter may have lost it."
                         : "A constant that is added right after the node would do the same.";
    return !has_data || !m->conv->possible || apply_fit(m, &fit);
}

static int one_variant(const ConvProblem *problem) {
    (void)problem;
    return 1;
}

static bool fit_offsets(ConvEdit *m) {
    return fit_channels(m, false);
}

static bool fit_scales_and_offsets(ConvEdit *m) {
    return fit_channels(m, true);
}

static const Cause ROWS[] = {
    {.id = "pads-shifted",
     .of_pools = true,
     .stage = STAGE_PLAN,
     .fitted = true,
     .variants = shifted_variants,
     .apply = shift_pads,
     .extra_rarity = shift_rarity,
     .summary = "the window starts elsewhere, and no other cause says why",
     .usually = "TensorFlow's SAME was exported as symmetric pads, or an index is off by one.",
     .example = "x=[1,2,3,4], w=[1,10,100], stride 2, pads=[1,1] gives [210,432]; with [0,1], "
                "[321,43]."},
    {.id = "bias-extra",
     .stage = STAGE_PLAN,
     .fitted = true,
     .needs_stored = true,
     .variants = one_variant,
     .apply = fit_offsets,
     .summary = "each channel has an offset that the node lacks",
     .usually = "The exporter lost the bias, or gave the node another one's.",
     .example = "x=[1,2,3], w=[1,10] gives [21,32]; [26,37] has an offset of 5."},
    {.id = "channels-rescaled",
     .stage = STAGE_PLAN,
     .fitted = true,
     .needs_stored = true,
     .fits_scale = true,
     .variants = one_variant,
     .apply = fit_scales_and_offsets,
     .summary = "each channel has its own scale and offset",
     .usually = "A BatchNorm was folded in wrongly: twice, not at all, or with another epsilon. On "
                "a single input, a lost gate or norm looks the same, as does training mode.",
     .example = "x=[1,2,3,4], w=[1,10] gives [21,32,43]; [43,65,87] is twice that plus 1."},
};

const CauseFamily FITTED_CAUSES = {ROWS, COUNT_OF(ROWS)};

// Mistakes in the bias.
#include "conv/definition.h"
#include "mistakes/conv/edit.h"

static int dropped_variants(const ConvProblem *problem) {
    return problem->has_bias;
}

static bool drop_bias(ConvEdit *m) {
    m->problem->has_bias = false;
    m->problem->b.data = NULL;
    return say(m, "no bias");
}

static int64_t group_inputs(const ConvProblem *problem) {
    return problem->plan.in_channels / problem->plan.groups;
}

// The variants that undo a repetition are for an exporter that wrote the bias too large. The last
// two add it only where a window meets the input, so more often in some places than in others.
enum {
    TWICE,
    TWICE_UNDONE,
    PER_CHANNEL,
    PER_CHANNEL_UNDONE,
    PER_TERM,
    PER_PRODUCT,
    PER_TAP,
    REPEATS
};

static int repeated_variants(const ConvProblem *problem) {
    return problem->has_bias ? REPEATS : 0;
}

static bool repeat_bias(ConvEdit *m) {
    const ConvProblem *problem = m->problem;
    int64_t channels = group_inputs(problem);
    int64_t taps = shape_product(&problem->w.shape, 2, problem->w.shape.rank);
    bool by_channel = m->variant == PER_CHANNEL || m->variant == PER_CHANNEL_UNDONE;
    if ((channels == 1 && (by_channel || m->variant == PER_TAP)) ||
        (taps == 1 && m->variant >= PER_TERM))
        return impossible(m);
    if (m->variant >= PER_PRODUCT)
        return say(m, "the bias added with every %s", m->variant == PER_TAP ? "tap" : "product");
    int64_t times = m->variant == PER_TERM ? channels * taps : by_channel ? channels : 2;
    bool undo = m->variant % 2;
    say(m, undo ? "the bias divided by %" PRId64 "%s" : "the bias added %" PRId64 " times%s", times,
        by_channel               ? ", the number of input channels in a group"
        : m->variant == PER_TERM ? ", the number of weights in a filter"
                                 : "");
    if (undo)
        *m->origin = "The exporter folded the bias in more than once.";
    if (!problem->b.data)
        return true;
    double *bias = detach_bias(m);
    for (int64_t map = 0; bias && map < problem->plan.out_channels; map++)
        bias[map] = undo ? bias[map] / (double)times : bias[map] * (double)times;
    return bias != NULL;
}

static void count_tap(void *count, const ConvTerm *term) {
    *(double *)count += term->x_offset >= 0;
}

static bool repeat_bias_by_position(ConvEdit *m) {
    Tensor *y = &m->conv->y;
    m->conv->reworked |= m->variant >= PER_PRODUCT;
    if (m->variant < PER_PRODUCT || !y->data || !m->problem->b.data)
        return true;
    double *values = tensor_detach(m->scope, y);
    ConvPlan one_channel = plan_of_one_channel(&m->problem->plan);
    int64_t at[MAX_RANK] = {0}, size = shape_product(&y->shape, 2, y->shape.rank);
    for (int64_t o = 0; values && o < size; o++, index_next(y->shape.rank, y->shape.dim, at)) {
        double times = 0;
        conv_visit_terms(&one_channel, at, count_tap, &times);
        times *= m->variant == PER_PRODUCT ? (double)group_inputs(m->problem) : 1;
        for (int64_t plane = 0; plane < y->shape.dim[0] * y->shape.dim[1]; plane++)
            values[plane * size + o] +=
                (times - 1) * tensor_at(&m->problem->b, (size_t)(plane % y->shape.dim[1]));
    }
    return values != NULL;
}

enum { BY_BATCH, WITHIN_GROUP };

static int misindexed_variants(const ConvProblem *problem) {
    if (!problem->has_bias || problem->plan.out_channels < 2)
        return 0;
    return problem->plan.groups > 1 ? 2 : 1;
}

static int rarer_by_batch(const ConvProblem *problem, int variant) {
    (void)problem;
    return variant == BY_BATCH;
}

static bool misindex_bias(ConvEdit *m) {
    const ConvPlan *plan = &m->problem->plan;
    if (m->variant == WITHIN_GROUP)
        return say(m, "the bias indexed within each of the %" PRId64 " groups", plan->groups) &&
               pick_slices(m->scope, &m->problem->b, 0, slice_modulo,
                           plan->out_channels / plan->groups);
    say(m, "the bias indexed by the batch item, not the channel");
    return plan->batch > 1 || pick_slices(m->scope, &m->problem->b, 0, slice_modulo, 1);
}

// No bias tensor can differ between batch items, so that is done to the output.
static bool bias_by_batch(ConvEdit *m) {
    const ConvProblem *problem = m->problem;
    Tensor *y = &m->conv->y;
    if (m->variant != BY_BATCH || problem->plan.batch < 2 || !problem->has_bias)
        return true;
    m->conv->reworked = true;
    if (!y->data)
        return true;
    double *values = tensor_detach(m->scope, y);
    int64_t maps = y->shape.dim[1], size = shape_product(&y->shape, 2, y->shape.rank);
    for (int64_t plane = 0; values && plane < y->shape.dim[0] * maps; plane++) {
        double right = tensor_at(&problem->b, (size_t)(plane % maps));
        double wrong = tensor_at(&problem->b, (size_t)(plane / maps % maps));
        for (int64_t i = 0; i < size; i++)
            values[plane * size + i] += wrong - right;
    }
    return values != NULL;
}

static const Cause ROWS[] = {
    {.id = "bias-dropped",
     .stage = STAGE_WEIGHTS,
     .variants = dropped_variants,
     .apply = drop_bias,
     .summary = "there is no bias",
     .usually = "The optional third input was not read, or was lost when the node was fused.",
     .example = "The window [1,2;4,5] with the kernel [1,2;3,4] and bias 2 gives 39; without, 37."},
    {.id = "bias-repeated",
     .stage = STAGE_WEIGHTS,
     .rarity = 1,
     .variants = repeated_variants,
     .apply = repeat_bias,
     .finish = repeat_bias_by_position,
     .extra_rarity = later_pairs_are_rarer,
     .summary = "the bias is added twice, or with every input channel, tap or product",
     .usually = "It is added inside the loop that sums, or both by the node and by a fused Add.",
     .example = "The window [1,2;4,5] with the kernel [1,2;3,4] and bias 2 gives 39; twice, 41."},
    {.id = "bias-misindexed",
     .stage = STAGE_WEIGHTS,
     .rarity = 1,
     .variants = misindexed_variants,
     .extra_rarity = rarer_by_batch,
     .apply = misindex_bias,
     .finish = bias_by_batch,
     .summary = "the bias is indexed within the group, or by the batch index",
     .usually = "The group's offset was left out, or the bias was broadcast along the wrong axis.",
     .example = "Depthwise sums (1,2) with the bias (10,20) give (11,22); indexed within the "
                "group, (11,12)."},
};

const CauseFamily BIAS_CAUSES = {ROWS, COUNT_OF(ROWS)};

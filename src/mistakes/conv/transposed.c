// Mistakes that only a ConvTranspose admits.
#include "conv/compute.h"
#include "conv/definition.h"
#include "mistakes/conv/edit.h"

#include <string.h>

enum { GROWING, AS_CONV, AROUND_INPUT, ADDINGS };

static int added_variants(const ConvProblem *problem) {
    return problem->plan.transposed ? ADDINGS : 0;
}

static bool add_pads(ConvEdit *m) {
    static const char *const HOW[] = {"the model's pads growing the output instead of cropping it",
                                      "the model's pads given to the equivalent Conv",
                                      "the model's pads put around the input"};
    Pads pads = problem_pads(m->problem);
    for (int i = 0; i < m->problem->plan.rank; i++) {
        const ConvAxis *axis = &m->problem->plan.axis[i];
        int64_t full = m->variant == AS_CONV ? conv_span(axis) - 1 : 0;
        int64_t step = m->variant == AROUND_INPUT ? axis->stride : 1;
        pads.begin[i] = full - step * pads.begin[i];
        pads.end[i] = full - step * pads.end[i];
    }
    return use_pads(m, &pads, false, HOW[m->variant]);
}

static int output_padding_variants(const ConvProblem *problem) {
    for (int i = 0; i < problem->spec.rank; i++)
        if (problem->spec.output_padding[i])
            return 1;
    return 0;
}

static Snippet output_padding_text(const ConvEdit *m) {
    return ints_text(m->problem->spec.output_padding, (size_t)m->problem->spec.rank);
}

static bool ignore_output_padding(ConvEdit *m) {
    say(m, "no output_padding (the model has %s)", output_padding_text(m).text);
    memset(m->problem->spec.output_padding, 0, sizeof m->problem->spec.output_padding);
    return true;
}

enum { ALL_AT_BEGIN, HALF_AT_BEGIN, LARGER_HALF_AT_BEGIN };

static int at_begin_variants(const ConvProblem *problem) {
    int64_t most = 0;
    for (int i = 0; i < problem->spec.rank; i++)
        most = max_i64(most, problem->spec.output_padding[i]);
    return most > 1 ? LARGER_HALF_AT_BEGIN + 1 : (int)most;
}

static bool pad_output_at_begin(ConvEdit *m) {
    ConvPlan *plan = &m->problem->plan;
    for (int i = 0; i < plan->rank; i++) {
        int64_t extra = m->problem->spec.output_padding[i];
        int64_t moved =
            m->variant == ALL_AT_BEGIN ? extra : (extra + (m->variant == LARGER_HALF_AT_BEGIN)) / 2;
        conv_set_window(plan, i, plan->axis[i].pad_begin - moved, plan->axis[i].out);
    }
    if (m->variant != ALL_AT_BEGIN)
        *m->origin = "All of it belongs at the end.";
    return say(m, "output_padding=%s %s", output_padding_text(m).text,
               m->variant == ALL_AT_BEGIN ? "added at the beginning" : "shared between both ends");
}

static bool scale_output_padding(ConvEdit *m) {
    ConvSpec *spec = &m->problem->spec;
    Snippet before = output_padding_text(m);
    for (int i = 0; i < spec->rank; i++)
        spec->output_padding[i] *= spec->strides[i];
    return say(m, "output_padding=%s (multiplied by the stride; the model has %s)",
               output_padding_text(m).text, before.text);
}

static int zeroed_variants(const ConvProblem *problem) {
    return output_padding_variants(problem) * (1 + problem->has_bias);
}

static double bias_at(const ConvProblem *problem, int64_t map) {
    return problem->has_bias ? tensor_at(&problem->b, (size_t)map) : 0;
}

static bool blank_output_padding(ConvEdit *m) {
    Tensor *y = &m->conv->y;
    m->conv->reworked = true;
    say(m, "the elements that output_padding=%s adds holding %s", output_padding_text(m).text,
        m->variant ? "only the bias" : "0");
    if (!y->data)
        return true;
    double *values = tensor_detach(m->scope, y);
    int64_t at[MAX_RANK] = {0};
    for (size_t offset = 0, count = tensor_count(y); values && offset < count; offset++) {
        for (int i = 0; i < m->problem->plan.rank; i++)
            if (at[i + 2] >= y->shape.dim[i + 2] - m->problem->spec.output_padding[i])
                values[offset] = m->variant ? bias_at(m->problem, at[1]) : 0;
        index_next(y->shape.rank, y->shape.dim, at);
    }
    return values != NULL;
}

static int output_shape_variants(const ConvProblem *problem) {
    return problem->spec.has_output_shape;
}

static bool ignore_output_shape(ConvEdit *m) {
    ConvSpec *spec = &m->problem->spec;
    spec->has_output_shape = false;
    return say(m, "no output_shape (the model has %s)",
               ints_text(spec->output_shape, (size_t)spec->rank).text);
}

static int overlap_variants(const ConvProblem *problem) {
    const ConvPlan *plan = &problem->plan;
    bool overlaps = plan->transposed && conv_terms(plan) > plan->in_channels / plan->groups;
    return overlaps ? 2 : 0;
}

// The one term that survives at an output position.
typedef struct {
    bool first_wins;
    int64_t position, tap; // tap is -1 where no window reaches
} Winner;

static void note_winner(void *state, const ConvTerm *term) {
    Winner *winner = state;
    if (winner->tap < 0 || !winner->first_wins) {
        winner->position = term->x_offset;
        winner->tap = term->w_offset;
    }
}

// Each tap's sum over channels at each input position, as [batch, maps, taps, in...]: W read as a
// one-tap kernel with `taps` times the output channels.
static double *sum_over_channels(Scope *scope, const ConvProblem *problem, int64_t taps) {
    ConvPlan plan = problem->plan;
    plan.out_channels *= taps;
    for (int i = 0; i < plan.rank; i++)
        plan.axis[i] = (ConvAxis){plan.axis[i].in, plan.axis[i].in, 1, 1, 1, 0, 0};
    Tensor sums = tensor_declare(problem->x.type, conv_output_shape(&plan));
    double *values = tensor_alloc(scope, &sums);
    return values && conv_compute(scope, &plan, &problem->x, &problem->w, NULL, values) ? values
                                                                                        : NULL;
}

static bool overwrite_overlaps(ConvEdit *m) {
    const ConvProblem *problem = m->problem;
    Tensor *y = &m->conv->y;
    m->conv->reworked = true;
    say(m, "the %s tap overwriting the others where windows overlap",
        m->variant ? "first" : "last");
    if (!y->data || !tensor_count(y))
        return true;
    int rank = y->shape.rank;
    int64_t taps = shape_product(&problem->w.shape, 2, rank),
            planes = shape_product(&y->shape, 0, 2);
    int64_t in = shape_product(&problem->x.shape, 2, rank), out = shape_product(&y->shape, 2, rank);
    const double *sums = sum_over_channels(m->scope, problem, taps);
    double *values = sums ? tensor_detach(m->scope, y) : NULL;
    ConvPlan one_channel = plan_of_one_channel(&problem->plan);
    int64_t at[MAX_RANK] = {0};
    for (int64_t o = 0; values && o < out; o++, index_next(rank, y->shape.dim, at)) {
        Winner winner = {.first_wins = m->variant, .tap = -1};
        conv_visit_terms(&one_channel, at, note_winner, &winner);
        for (int64_t plane = 0; winner.tap >= 0 && plane < planes; plane++)
            values[plane * out + o] = sums[(plane * taps + winner.tap) * in + winner.position] +
                                      bias_at(problem, plane % y->shape.dim[1]);
    }
    return values != NULL;
}

static const Cause ROWS[] = {
    {.id = "output-padding-ignored",
     .stage = STAGE_ATTRIBUTES,
     .variants = output_padding_variants,
     .apply = ignore_output_padding,
     .inverse = &LOST_OUTPUT_PADDING,
     .summary = "output_padding is 0",
     .usually = "The attribute was not read, or the library beneath has no such argument.",
     .example = "x=[1,2], w=[1,10,100], stride 2, pads=[1,1], output_padding 1 gives "
                "[10,102,20,200]; without, [10,102,20]."},
    {.id = "output-padding-at-begin",
     .stage = STAGE_PLAN,
     .variants = at_begin_variants,
     .apply = pad_output_at_begin,
     .summary = "output_padding is added at the beginning, or shared between both ends",
     .usually = "It belongs at the end; flipping a kernel to write the node as a Conv invites the "
                "mix-up.",
     .example = "x=[1,2], w=[1,10,100], stride 2, pads=[1,1], output_padding 1 gives "
                "[10,102,20,200]; at the beginning, [1,10,102,20]."},
    {.id = "output-padding-scaled",
     .stage = STAGE_ATTRIBUTES,
     .variants = output_padding_variants,
     .apply = scale_output_padding,
     .summary = "output_padding is multiplied by the stride",
     .usually = "It was added to the input's size, not the output's.",
     .example = "x=[1,2], w=[1,10,100], stride 2, pads=[1,1], output_padding 1 gives "
                "[10,102,20,200]; multiplied, [10,102,20,200,0]."},
    {.id = "output-padding-zeroed",
     .stage = STAGE_PLAN,
     .variants = zeroed_variants,
     .finish = blank_output_padding,
     .summary = "the elements that output_padding adds hold 0, or only the bias, instead of "
                "computed values",
     .usually = "output_padding was done as a Pad after the node; it only crops less.",
     .example = "x=[1,2], w=[1,10,100], stride 2, pads=[1,1], output_padding 1 gives "
                "[10,102,20,200]; zeroed, [10,102,20,0]."},
    {.id = "output-shape-ignored",
     .stage = STAGE_ATTRIBUTES,
     .variants = output_shape_variants,
     .apply = ignore_output_shape,
     .inverse = &LOST_OUTPUT_SHAPE,
     .summary = "output_shape is absent",
     .usually = "The attribute was not read; it outranks both pads and auto_pad.",
     .example = "x=[1,2], w=[1,10,100], stride 2, output_shape [3] gives [10,102,20]; without, "
                "[1,10,102,20,200]."},
    {.id = "transpose-pads-added",
     .stage = STAGE_PLAN,
     .variants = added_variants,
     .apply = add_pads,
     .summary = "ConvTranspose's pads grow the output (-p), pad the equivalent Conv "
                "(span-1-p) or pad the input (-p*s), instead of cropping by p",
     .usually = "A ConvTranspose's pads remove output; the equivalent Conv needs span-1-p.",
     .example = "x=[1,2], w=[1,10], pads=[1,1] gives [12]; given to the equivalent Conv, "
                "[1,12,20]."},
    {.id = "overlap-overwritten",
     .stage = STAGE_PLAN,
     .rarity = 1,
     .variants = overlap_variants,
     .finish = overwrite_overlaps,
     .summary = "ConvTranspose assigns each tap's sum over channels where windows overlap, so the "
                "last tap (or the first) wins",
     .usually = "The scatter uses = where it needs +=, or its threads race.",
     .example = "x=[1,2], w=[1,10] gives [1,12,20]; with the last tap winning, [1,10,20]."},
};

const CauseFamily TRANSPOSED_CAUSES = {ROWS, COUNT_OF(ROWS)};

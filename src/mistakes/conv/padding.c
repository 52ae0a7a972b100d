// Mistakes in pads, whether given or computed.
#include "mistakes/conv/edit.h"

static bool is_lopsided(const ConvProblem *problem) {
    Pads pads = problem_pads(problem);
    return !pads_are_symmetric(&pads, problem->plan.rank);
}

static int ignored_variants(const ConvProblem *problem) {
    return problem_has_pads(problem);
}

static bool ignore_pads(ConvEdit *m) {
    return use_pads(m, &(Pads){{0}, {0}}, false, "no padding");
}

static int swapped_variants(const ConvProblem *problem) {
    return is_lopsided(problem);
}

static bool swap_ends(ConvEdit *m) {
    Pads before = problem_pads(m->problem), pads = before;
    for (int i = 0; i < m->problem->plan.rank; i++) {
        pads.begin[i] = before.end[i];
        pads.end[i] = before.begin[i];
    }
    return use_pads(m, &pads, false, "begins and ends exchanged");
}

static int symmetrised_variants(const ConvProblem *problem) {
    return is_lopsided(problem) ? 3 : 0;
}

static bool symmetrise(ConvEdit *m) {
    static const char *const HOW[] = {"the begin at both ends", "the end at both ends",
                                      "the larger pad at both ends"};
    Pads pads = problem_pads(m->problem);
    for (int i = 0; i < m->problem->plan.rank; i++) {
        int64_t choices[] = {pads.begin[i], pads.end[i], max_i64(pads.begin[i], pads.end[i])};
        pads.begin[i] = pads.end[i] = choices[m->variant];
    }
    return use_pads(m, &pads, false, HOW[m->variant]);
}

static int order_variants(const ConvProblem *problem) {
    return problem->plan.rank > 1 && problem_has_pads(problem) ? 4 : 0;
}

// The entry at a position of ONNX's list.
static int64_t *listed(Pads *pads, int rank, int position) {
    return position < rank ? &pads->begin[position] : &pads->end[position - rank];
}

static bool read_as_pairs(ConvEdit *m) {
    static const char *const HOW[] = {"the list read as begin/end pairs",
                                      "the list read as begin/end pairs, last axis first",
                                      "the list rewritten as begin/end pairs",
                                      "the list rewritten as begin/end pairs, last axis first"};
    int rank = m->problem->plan.rank;
    Pads before = problem_pads(m->problem), pads = before;
    for (int position = 0; position < 2 * rank; position++) {
        int axis = m->variant % 2 ? rank - 1 - position / 2 : position / 2;
        int paired = axis + position % 2 * rank;
        if (m->variant < 2)
            *listed(&pads, rank, paired) = *listed(&before, rank, position);
        else
            *listed(&pads, rank, position) = *listed(&before, rank, paired);
    }
    return use_pads(m, &pads, false, HOW[m->variant]);
}

static int mode_variants(const ConvProblem *problem) {
    return !problem->plan.transposed && problem_has_pads(problem) ? 4 : 0;
}

static bool change_border(ConvEdit *m) {
    Border before = m->problem->border;
    m->problem->border = (Border)m->variant;
    if (m->problem->border == before)
        return impossible(m);
    return say(m, "a %s border in pads=%s (the model's is %s)", border_name(m->problem->border),
               conv_pads_text(&m->problem->plan).text, border_name(before));
}

static int rounding_variants(const ConvProblem *problem) {
    for (int i = 0; !problem->plan.transposed && i < problem->plan.rank; i++)
        if (conv_left_over(&problem->plan.axis[i]) > 0)
            return 1;
    return 0;
}

static bool round_size_up(ConvEdit *m) {
    ConvPlan *plan = &m->problem->plan;
    Shape before = conv_output_shape(plan);
    for (int i = 0; i < plan->rank; i++)
        if (conv_left_over(&plan->axis[i]) > 0)
            conv_set_window(plan, i, plan->axis[i].pad_begin, plan->axis[i].out + 1);
    Shape after = conv_output_shape(plan);
    return say(m, "the output size rounded up to %s (the model gives %s)", shape_text(&after).text,
               shape_text(&before).text);
}

static const Cause ROWS[] = {
    {.id = "pads-ignored",
     .of_pools = true,
     .stage = STAGE_PLAN,
     .variants = ignored_variants,
     .apply = ignore_pads,
     .inverse = &LOST_PADS,
     .summary = "there is no padding",
     .usually = "The attribute was not read, or a Pad node was removed without being folded in.",
     .example = "x=[1,2,3], w=[1,10], pads=[1,0] gives [10,21,32]; unpadded, [21,32]."},
    {.id = "pads-ends-swapped",
     .of_pools = true,
     .stage = STAGE_PLAN,
     .variants = swapped_variants,
     .apply = swap_ends,
     .summary = "begin and end pads are exchanged",
     .usually = "ONNX lists all begins and then all ends; causal and SAME padding show the mix-up.",
     .example = "x=[1,2,3], w=[1,10], pads=[1,0] gives [10,21,32]; with [0,1], [21,32,3]."},
    {.id = "pads-symmetrised",
     .of_pools = true,
     .stage = STAGE_PLAN,
     .variants = symmetrised_variants,
     .apply = symmetrise,
     .inverse = &LOST_LOPSIDEDNESS,
     .summary = "both ends get the begin, the end or the larger pad, whether given or computed",
     .usually = "The library beneath takes one pad per axis, as PyTorch and cuDNN do.",
     .example = "x=[1,2,3], w=[1,10], pads=[1,0] gives [10,21,32]; with [1,1], [10,21,32,3]."},
    {.id = "pads-order",
     .of_pools = true,
     .stage = STAGE_PLAN,
     .variants = order_variants,
     .apply = read_as_pairs,
     .summary = "pads is taken as begin/end pairs, first axis first or last axis first",
     .usually = "ONNX lists all begins and then all ends; TensorFlow lists pairs, and PyTorch's "
                "pad lists pairs from the last axis.",
     .example = "pads=[1,2,3,4] is top 1, left 2, bottom 3, right 4; as pairs, top 1, bottom 2, "
                "left 3, right 4."},
    {.id = "pad-mode",
     .stage = STAGE_PLAN,
     .rarity = 1,
     .variants = mode_variants,
     .apply = change_border,
     .rules[AT_NODE] = &POOL_BORDER_RULE,
     .summary = "the border is reflected, repeated or wrapped instead of zero",
     .usually = "Conv pads with zeros only; any other padding_mode needs a Pad node before it.",
     .example = "x=[1,2,3], w=[1,10], pads=[1,0] gives [10,21,32]; reflected, [12,21,32]."},
    {.id = "size-rounded-up",
     .stage = STAGE_PLAN,
     .variants = rounding_variants,
     .apply = round_size_up,
     .summary = "Conv's output size is rounded up",
     .usually = "The formula was borrowed from pooling with ceil_mode.",
     .example = "x=[1,2,3], w=[1,10] at stride 2 gives [21]; rounded up, [21,3]."},
};

const CauseFamily PADDING_CAUSES = {ROWS, COUNT_OF(ROWS)};

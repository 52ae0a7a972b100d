// The model has the mistake, which lost a number. These variants guess at what it was.
#include "mistakes/conv/edit.h"

#include <string.h>

static bool has_own_pads(const ConvProblem *problem) {
    return !conv_pads_computed(&problem->spec);
}

static bool has_no_pads(const ConvProblem *problem) {
    return has_own_pads(problem) && !problem_has_pads(problem);
}

// A lost step is tried on every axis, and then on each alone.
static int step_choices(const ConvProblem *problem, const int64_t *steps) {
    for (int i = 0; i < problem->spec.rank; i++)
        if (steps[i] == 1)
            return problem->spec.rank > 1 ? 1 + problem->spec.rank : 1;
    return 0;
}

static bool restore_steps(ConvEdit *m, const char *name, int64_t *steps, int choice, int64_t step) {
    size_t rank = (size_t)m->problem->spec.rank;
    Snippet before = ints_text(steps, rank);
    for (size_t i = 0; i < rank; i++) {
        if (choice && (int)i != choice - 1)
            continue;
        if (steps[i] != 1)
            return impossible(m);
        steps[i] = step;
    }
    return say(m, "%s=%s (the model has %s)", name, ints_text(steps, rank).text, before.text);
}

// Past these, a stride is usually the kernel's size, which is the last guess.
static const int64_t STRIDES[] = {2, 3, 4, 0};
enum { STRIDE_COUNT = COUNT_OF(STRIDES) };

static int stride_variants(const ConvProblem *problem) {
    return STRIDE_COUNT * step_choices(problem, problem->spec.strides);
}

static bool restore_strides(ConvEdit *m) {
    int choice = m->variant / STRIDE_COUNT;
    int64_t stride = STRIDES[m->variant % STRIDE_COUNT];
    int64_t kernel = m->problem->plan.axis[choice ? choice - 1 : 0].kernel;
    if (!stride && kernel <= STRIDES[STRIDE_COUNT - 2])
        return impossible(m);
    return restore_steps(m, "strides", m->problem->spec.strides, choice, stride ? stride : kernel);
}

static int stride_rarity(const ConvProblem *problem, int variant) {
    (void)problem;
    return 1 + (variant > 0) + (variant >= STRIDE_COUNT);
}

const Inverse LOST_STRIDES = {stride_variants, restore_strides, stride_rarity,
                              "The exporter did not write the strides."};

// 0 stands for the dilation that the model's pads were made for. Each comes twice: the second time
// the pads grow with it, as an exporter that lost the dilation first works them out too small.
static const int64_t DILATIONS[] = {0, 2, 3, 4, 6, 8};
enum { DILATION_COUNT = 2 * COUNT_OF(DILATIONS) };

static int dilation_variants(const ConvProblem *problem) {
    bool has_taps = shape_product(&problem->w.shape, 2, problem->w.shape.rank) > 1;
    return has_taps ? DILATION_COUNT * step_choices(problem, problem->spec.dilations) : 0;
}

static bool restore_dilations(ConvEdit *m) {
    ConvSpec *spec = &m->problem->spec;
    int choice = m->variant / DILATION_COUNT, axis = choice ? choice - 1 : 0;
    int64_t dilation = DILATIONS[m->variant % DILATION_COUNT / 2];
    int64_t gaps = m->problem->plan.axis[axis].kernel - 1;
    int64_t fitting = gaps ? (spec->pads_begin[axis] + spec->pads_end[axis]) / gaps : 0;
    bool grow = m->variant % 2;
    // Taps that far apart leave one in the input, which does not show a dilation.
    if (gaps && !spec->transposed && dilation >= m->problem->plan.axis[axis].in)
        return impossible(m);
    if ((choice && !gaps) || (dilation ? !grow && dilation == fitting : grow || fitting < 2) ||
        (grow && (!has_own_pads(m->problem) || has_no_pads(m->problem))))
        return impossible(m);
    restore_steps(m, "dilations", spec->dilations, choice, dilation ? dilation : fitting);
    for (int i = 0; grow && i < spec->rank; i++) {
        spec->pads_begin[i] *= !choice || i == axis ? dilation : 1;
        spec->pads_end[i] *= !choice || i == axis ? dilation : 1;
    }
    if (grow)
        snippet_add(m->said, " and pads to match");
    return true;
}

static int dilation_rarity(const ConvProblem *problem, int variant) {
    (void)problem;
    int guess = variant % DILATION_COUNT / 2;
    return guess ? (int)min_i64(1 + guess + (variant >= DILATION_COUNT), RAREST - 1) : 0;
}

const Inverse LOST_DILATIONS = {dilation_variants, restore_dilations, dilation_rarity,
                                "The exporter did not write the dilations."};

// Variant 0 is half the span; the others are their own number.
static int pad_variants(const ConvProblem *problem) {
    enum { MOST_GUESSED = 3 };
    return has_no_pads(problem) ? 1 + MOST_GUESSED : 0;
}

static bool restore_pads(ConvEdit *m) {
    Pads pads = {{0}, {0}};
    bool repeated = m->variant > 0, any = false;
    for (int i = 0; i < m->problem->plan.rank; i++) {
        int64_t span = conv_span(&m->problem->plan.axis[i]);
        pads.begin[i] = pads.end[i] = m->variant ? m->variant : (span - 1) / 2;
        repeated &= m->variant == (span - 1) / 2;
        any |= pads.begin[i] > 0 && pads.begin[i] < span;
    }
    return repeated || !any ? impossible(m) : use_pads(m, &pads, false, "the same at both ends");
}

const Inverse LOST_PADS = {pad_variants, restore_pads, later_variants_are_rarer,
                           "The exporter did not write the pads, or dropped a Pad node."};

// Variant 0 is SAME_UPPER, and variant 1 is SAME_LOWER.
static AutoPad same_of(const ConvEdit *m) {
    return m->variant ? AUTO_PAD_SAME_LOWER : AUTO_PAD_SAME_UPPER;
}

static Pads same_pads(const ConvProblem *problem, AutoPad auto_pad) {
    ConvProblem same = *problem;
    same.plan = plan_under(problem, auto_pad);
    return problem_pads(&same);
}

static int auto_pad_variants(const ConvProblem *problem) {
    return has_no_pads(problem) ? 2 : 0;
}

// Symmetric pads are more simply lost pads.
static bool restore_auto_pad(ConvEdit *m) {
    Pads pads = same_pads(m->problem, same_of(m));
    if (pads_are_symmetric(&pads, m->problem->plan.rank))
        return impossible(m);
    m->problem->spec.auto_pad = same_of(m);
    return say(m, "auto_pad=%s (the model has no padding)", auto_pad_name(same_of(m)));
}

const Inverse LOST_AUTO_PAD = {auto_pad_variants, restore_auto_pad, later_variants_are_rarer,
                               "The exporter took SAME for no padding."};

// Whether the model's pads add up to what SAME gives for `mistaken`, and not to the right total.
static bool has_totals_of(const ConvProblem *problem, const ConvProblem *mistaken) {
    Pads own = problem_pads(problem), wrong = same_pads(mistaken, AUTO_PAD_SAME_UPPER);
    Pads right = same_pads(problem, AUTO_PAD_SAME_UPPER);
    bool differs = false;
    for (int i = 0; i < problem->plan.rank; i++) {
        int64_t total = own.begin[i] + own.end[i];
        if (total != max_i64(wrong.begin[i] + wrong.end[i], 0))
            return false;
        differs |= total != right.begin[i] + right.end[i];
    }
    return differs && has_own_pads(problem);
}

static int undilated_variants(const ConvProblem *problem) {
    ConvProblem mistaken = *problem;
    for (int i = 0; i < problem->spec.rank; i++)
        mistaken.spec.dilations[i] = 1;
    return has_totals_of(problem, &mistaken) ? 2 : 0;
}

// A Conv with such pads is TensorFlow's SAME exported as symmetric pads, which is pads-shifted.
static int unstrided_variants(const ConvProblem *problem) {
    ConvProblem mistaken = *problem;
    for (int i = 0; i < problem->spec.rank; i++)
        mistaken.spec.strides[i] = 1;
    return problem->plan.transposed && has_totals_of(problem, &mistaken) ? 2 : 0;
}

static bool work_out_same(ConvEdit *m) {
    Pads pads = same_pads(m->problem, same_of(m));
    Pads own = problem_pads(m->problem);
    int rank = m->problem->plan.rank;
    // Cropping less at the ends alone is what output_padding does, and that is lost more often.
    if ((m->variant && pads_are_symmetric(&pads, rank)) ||
        (m->problem->plan.transposed && m->variant &&
         !memcmp(pads.begin, own.begin, (size_t)rank * sizeof *own.begin)))
        return impossible(m);
    return use_pads(m, &pads, false, snippet_format("as %s gives", auto_pad_name(same_of(m))).text);
}

const Inverse UNDILATED_SAME = {undilated_variants, work_out_same, later_variants_are_rarer,
                                "The model's pads are what SAME gives without the dilation."};
const Inverse UNSTRIDED_SAME = {unstrided_variants, work_out_same, uncommon,
                                "The model's pads are what SAME gives at stride 1."};

// The lost end was 0, as in a causal conv, or made up an even kernel's odd total. Odd variants lose
// the beginning instead.
enum { TO_NOTHING, TO_ODD_TOTAL, LOPSIDINGS };

static int lopsided_variants(const ConvProblem *problem) {
    Pads pads = problem_pads(problem);
    return has_own_pads(problem) && problem_has_pads(problem) &&
                   pads_are_symmetric(&pads, problem->plan.rank)
               ? 2 * LOPSIDINGS
               : 0;
}

static bool restore_lopsidedness(ConvEdit *m) {
    const ConvPlan *plan = &m->problem->plan;
    Pads pads = problem_pads(m->problem), same = same_pads(m->problem, AUTO_PAD_SAME_UPPER);
    int64_t *lost = m->variant % 2 ? pads.begin : pads.end;
    bool as_tensorflow = true;
    for (int i = 0; i < plan->rank; i++) {
        int64_t rest = conv_span(&plan->axis[i]) - 1 - lost[i];
        if (m->variant / 2 == TO_NOTHING)
            lost[i] = rest ? lost[i] : 0;
        else if (rest >= 0 && (rest == lost[i] + 1 || rest == lost[i] - 1))
            lost[i] = rest;
        as_tensorflow &= plan->axis[i].stride > 1 && pads.begin[i] == same.begin[i];
    }
    if (as_tensorflow || pads_are_symmetric(&pads, plan->rank))
        return impossible(m);
    return use_pads(m, &pads, false, "unequal at the two ends");
}

const Inverse LOST_LOPSIDEDNESS = {lopsided_variants, restore_lopsidedness, uncommon,
                                   "The exporter wrote one pad for both ends of an axis."};

// One digit for each axis, which counts down from the largest output_padding that is valid there.
static int64_t padding_choices(const ConvAxis *axis) {
    return max_i64(axis->stride, axis->dilation);
}

static int output_padding_variants(const ConvProblem *problem) {
    enum { MOST = 1024 };
    int64_t count = problem->plan.transposed && has_own_pads(problem);
    for (int i = 0; i < problem->plan.rank; i++)
        count = problem->spec.output_padding[i]
                    ? 0
                    : min_i64(count * min_i64(padding_choices(&problem->plan.axis[i]), MOST), MOST);
    return count ? (int)count - 1 : 0;
}

static bool restore_output_padding(ConvEdit *m) {
    ConvSpec *spec = &m->problem->spec;
    int64_t digits = m->variant;
    for (int i = 0; i < spec->rank; i++) {
        int64_t choices = padding_choices(&m->problem->plan.axis[i]);
        spec->output_padding[i] = choices - 1 - digits % choices;
        digits /= choices;
    }
    return say(m, "output_padding=%s (the model has none)",
               ints_text(spec->output_padding, (size_t)spec->rank).text);
}

const Inverse LOST_OUTPUT_PADDING = {output_padding_variants, restore_output_padding,
                                     later_variants_are_rarer,
                                     "The exporter did not write output_padding."};

static int output_shape_variants(const ConvProblem *problem) {
    return problem->plan.transposed && has_no_pads(problem);
}

// The expected size is the only guess. Where it crops evenly, lost pads are the simpler story.
static bool restore_output_shape(ConvEdit *m) {
    ConvSpec *spec = &m->problem->spec;
    bool odd = false, grows = false;
    for (int i = 0; stored_has_node_shape(m) && i < spec->rank; i++) {
        spec->output_shape[i] = m->stored->shape.dim[i + 2];
        int64_t total = m->problem->plan.axis[i].out - spec->output_shape[i];
        odd |= total % 2 == 1;
        grows |= total < 0;
    }
    spec->has_output_shape = true;
    if (!odd || grows)
        return impossible(m);
    return say(m, "output_shape=%s (the model has none)",
               ints_text(spec->output_shape, (size_t)spec->rank).text);
}

const Inverse LOST_OUTPUT_SHAPE = {output_shape_variants, restore_output_shape, uncommon,
                                   "The exporter did not write output_shape."};

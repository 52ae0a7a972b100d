// Wrong ways to work out the pads that auto_pad or output_shape asks for.
#include "mistakes/conv/edit.h"

static int same_variants(const ConvProblem *problem) {
    return conv_is_same(&problem->spec);
}

static bool ignore_auto_pad(ConvEdit *m) {
    ConvSpec *spec = &m->problem->spec;
    say(m, "no padding (the model has auto_pad=%s, which resolves to pads=%s)",
        auto_pad_name(spec->auto_pad), conv_pads_text(&m->problem->plan).text);
    spec->auto_pad = AUTO_PAD_NOTSET;
    return true;
}

static int odd_side_variants(const ConvProblem *problem) {
    Pads pads = problem_pads(problem);
    for (int i = 0; conv_pads_computed(&problem->spec) && i < problem->plan.rank; i++)
        if ((pads.begin[i] + pads.end[i]) % 2)
            return 2;
    return 0;
}

// Variant 1 also splits a negative total, which the right reading puts wholly at the end.
static bool move_odd_element(ConvEdit *m) {
    Pads pads = problem_pads(m->problem);
    for (int i = 0; i < m->problem->plan.rank; i++) {
        int64_t total = pads.begin[i] + pads.end[i];
        if (total % 2 == 0 || (total < 0 && m->variant == 0))
            continue;
        pads.begin[i] = total > 0 ? pads.end[i] : floor_div(total, 2);
        pads.end[i] = total - pads.begin[i];
    }
    if (!m->problem->plan.transposed)
        *m->origin = "It belongs at the end for SAME_UPPER, and at the beginning for SAME_LOWER.";
    return use_pads(m, &pads, false, "the odd element on the other side");
}

// Uses the totals that SAME_* gives for `mistaken`, which is the plan with something left out.
// Odd variants keep the right output size.
static bool use_totals(ConvEdit *m, const ConvSpec *spec, const ConvPlan *mistaken, bool clamped,
                       const char *how) {
    Pads pads = {{0}, {0}};
    for (int i = 0; i < mistaken->rank; i++) {
        int64_t total = conv_computed_total(spec, mistaken, i);
        pads.begin[i] = conv_begin_of_total(spec, total);
        pads.end[i] = (clamped ? max_i64(total, 0) : total) - pads.begin[i];
    }
    return use_pads(m, &pads, m->variant % 2, how);
}

static bool same_decides_size(const ConvProblem *problem) {
    return conv_is_same(&problem->spec) && !problem->spec.has_output_shape;
}

static int dilated_variants(const ConvProblem *problem) {
    for (int i = 0; same_decides_size(problem) && i < problem->plan.rank; i++)
        if (conv_span(&problem->plan.axis[i]) > problem->plan.axis[i].kernel)
            return problem->plan.transposed ? 4 : 2;
    return 0;
}

static bool total_without_dilation(ConvEdit *m) {
    ConvPlan mistaken = m->problem->plan;
    for (int i = 0; i < mistaken.rank; i++)
        mistaken.axis[i].dilation = 1;
    return use_totals(m, &m->problem->spec, &mistaken, m->variant < 2,
                      "the SAME total of an undilated kernel");
}

static int strided_variants(const ConvProblem *problem) {
    for (int i = 0; same_decides_size(problem) && i < problem->plan.rank; i++)
        if (problem->plan.axis[i].stride > 1)
            return problem->plan.transposed ? 4 : 2;
    return 0;
}

static bool total_without_stride(ConvEdit *m) {
    ConvSpec spec = m->problem->spec;
    ConvPlan mistaken = m->problem->plan;
    for (int i = 0; i < mistaken.rank; i++) {
        mistaken.axis[i].stride = 1;
        spec.output_padding[i] = m->variant < 2 ? spec.output_padding[i] : 0;
    }
    return use_totals(m, &spec, &mistaken, true, "the SAME total for stride 1");
}

static int shrink_variants(const ConvProblem *problem) {
    Pads pads = problem_pads(problem);
    for (int i = 0; same_decides_size(problem) && i < problem->plan.rank; i++)
        if (pads.end[i] < 0)
            return 1;
    return 0;
}

static bool stop_at_natural_size(ConvEdit *m) {
    return use_totals(m, &m->problem->spec, &m->problem->plan, true,
                      "the output ending with the last window");
}

static const Cause ROWS[] = {
    {.id = "same-shrinks",
     .stage = STAGE_PLAN,
     .variants = shrink_variants,
     .apply = stop_at_natural_size,
     .summary = "a SAME ConvTranspose stops at its natural size",
     .usually = "A negative total was clamped to 0 and the size recomputed, as onnxruntime, "
                "OpenVINO and OpenCV do.",
     .example = "x=[1,2], w=[1,10], stride 3, SAME_UPPER gives [1,10,0,2,20,0]; shrunk, "
                "[1,10,0,2,20]."},
    {.id = "auto-pad-ignored",
     .of_pools = true,
     .stage = STAGE_ATTRIBUTES,
     .variants = same_variants,
     .apply = ignore_auto_pad,
     .inverse = &LOST_AUTO_PAD,
     .summary = "SAME_UPPER or SAME_LOWER is taken as no padding",
     .usually = "The reader knows only explicit pads.",
     .example = "x=[1,2,3], w=[1,10], SAME_UPPER gives [21,32,3]; unpadded, [21,32]."},
    {.id = "odd-pad-side",
     .of_pools = true,
     .stage = STAGE_PLAN,
     .variants = odd_side_variants,
     .apply = move_odd_element,
     .summary = "the odd element of a computed total goes to the other side",
     .usually = "It belongs at the end for SAME_UPPER and at the beginning otherwise; the text of "
                "ConvTranspose in opset 1 had the two the other way round.",
     .example = "x=[1,2,3], w=[1,10], SAME_UPPER gives [21,32,3]; padded at the beginning, "
                "[10,21,32]."},
    {.id = "same-ignores-dilation",
     .of_pools = true,
     .stage = STAGE_PLAN,
     .variants = dilated_variants,
     .apply = total_without_dilation,
     .inverse = &UNDILATED_SAME,
     .summary = "the SAME total comes from the kernel's size, not its dilated span",
     .usually = "The padding formula predates dilations.",
     .example = "x=[1,2,3,4], w=[1,10], dilation 2, SAME_UPPER gives [20,31,42,3]; with a total "
                "of 1, [31,42,3]."},
    {.id = "same-ignores-stride",
     .of_pools = true,
     .stage = STAGE_PLAN,
     .variants = strided_variants,
     .apply = total_without_stride,
     .inverse = &UNSTRIDED_SAME,
     .summary = "the SAME total is computed as if the stride were 1",
     .usually = "SAME was taken to mean k//2 on both sides, which holds only at stride 1.",
     .example = "x=[1,2,3,4], w=[1,10,100], stride 2, SAME_UPPER gives [321,43]; with pads=[1,1], "
                "[210,432]."},
};

const CauseFamily SAME_CAUSES = {ROWS, COUNT_OF(ROWS)};

// Mistakes in the order in which W holds its values.
#include "mistakes/conv/edit.h"

static int64_t taps(const ConvProblem *problem) {
    return shape_product(&problem->w.shape, 2, problem->w.shape.rank);
}

static int flip_variants(const ConvProblem *problem) {
    return taps(problem) > 1 ? (1 << problem->plan.rank) - 1 : 0;
}

// The variant's bits are the axes left alone, so variant 0 flips them all.
static bool flip_kernel(ConvEdit *m) {
    int rank = m->problem->plan.rank;
    int64_t axes[MAX_SPATIAL] = {0};
    size_t count = 0;
    for (int i = 0; i < rank; i++) {
        if (m->variant & 1 << i)
            continue;
        axes[count++] = i;
        if (!pick_slices(m->scope, &m->problem->w, i + 2, slice_reversed, 0))
            return false;
    }
    if (m->variant)
        return say(m, "the kernel reversed on spatial ax%s %s only", count == 1 ? "is" : "es",
                   ints_text(axes, count).text);
    return say(m, "the kernel reversed%s",
               rank == 1   ? ""
               : rank == 2 ? " on both axes"
                           : " on every axis");
}

static int transpose_variants(const ConvProblem *problem) {
    const Shape *w = &problem->w.shape;
    if (problem->plan.rank < 2 || shape_product(w, w->rank - 2, w->rank) == 1)
        return 0;
    return w->dim[w->rank - 1] == w->dim[w->rank - 2] ? 1 : 3;
}

static bool transpose_kernel(ConvEdit *m) {
    ConvProblem *problem = m->problem;
    Shape shape = problem->w.shape;
    int order[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        order[axis] = axis < shape.rank - 2 ? axis : 2 * shape.rank - 3 - axis;
    if (m->variant)
        return say(m, "the kernel's values laid out with its last two axes exchanged") &&
               change_layout(m->scope, &problem->w, shape, order, m->variant - 1);
    if (!tensor_transpose(m->scope, &problem->w, order, &problem->w))
        return false;
    problem->plan = conv_resolve(&problem->spec, &problem->x.shape, &problem->w.shape);
    return say(m, "the kernel's last two axes exchanged");
}

static int swap_variants(const ConvProblem *problem) {
    const Shape *w = &problem->w.shape;
    if (w->dim[0] < 2 || w->dim[1] < 2)
        return 0;
    return problem->plan.groups > 1 ? 4 : 2;
}

static bool swap_in_and_out(ConvEdit *m) {
    ConvProblem *problem = m->problem;
    const Shape *w = &problem->w.shape;
    int64_t groups = m->variant < 2 ? problem->plan.groups : 1;
    Shape view = SHAPE(groups, w->dim[0] / groups, w->dim[1], taps(problem));
    say(m, "W %s taken as %s%s", shape_text(w).text,
        problem->plan.transposed ? "[M, C, k...], Conv's layout, rather than [C, M, k...]"
                                 : "[C, M, k...], ConvTranspose's layout, rather than [M, C, k...]",
        groups > 1 ? ", in each group" : "");
    return change_layout(m->scope, &problem->w, view, (int[]){0, 2, 1, 3}, m->variant % 2);
}

static int channels_last_variants(const ConvProblem *problem) {
    const Shape *w = &problem->w.shape;
    return (w->dim[0] > 1) + (w->dim[1] > 1) + (taps(problem) > 1) > 1 ? 4 : 0;
}

// That is weights-in-out-swapped.
static int rarer_with_one_tap(const ConvProblem *problem, int variant) {
    (void)variant;
    return taps(problem) > 1 ? 0 : 2;
}

static bool weights_channels_last(ConvEdit *m) {
    static const int ORDERS[2][3] = {{2, 1, 0}, {0, 2, 1}};
    static const char *const NAMES[2][2] = {
        {"(k..., 1, 0), as in HWIO", "(0, k..., 1), as in OHWI"},
        {"(k..., 1, 0), as in HWOI", "(0, k..., 1), as in IHWO"}};
    ConvProblem *problem = m->problem;
    const Shape *w = &problem->w.shape;
    LayoutChange change = m->variant % 2;
    say(m, "the bytes of W %s %s the axis order %s", shape_text(w).text,
        change == LAYOUT_READ ? "read in" : "rearranged into",
        NAMES[problem->plan.transposed][m->variant / 2]);
    return change_layout(m->scope, &problem->w, SHAPE(w->dim[0], w->dim[1], taps(problem)),
                         ORDERS[m->variant / 2], change);
}

static const Cause ROWS[] = {
    {.id = "kernel-flipped",
     .stage = STAGE_WEIGHTS,
     .variants = flip_variants,
     .apply = flip_kernel,
     .extra_rarity = later_variants_are_rarer,
     .summary = "the kernel is reversed on all spatial axes (true convolution), or on some",
     .usually = "ONNX does not flip kernels; signal-processing libraries do, and so does a "
                "ConvTranspose written as a Conv.",
     .example = "The window [1,2;4,5] with the kernel [1,2;3,4] gives 37; flipped, 23."},
    {.id = "kernel-transposed",
     .stage = STAGE_WEIGHTS,
     .rarity = 1,
     .variants = transpose_variants,
     .apply = transpose_kernel,
     .extra_rarity = later_variants_are_rarer,
     .summary = "the last two kernel axes are exchanged",
     .usually = "Height and width were mixed up, often by column-major code or by reversing all "
                "axes of an HWIO kernel.",
     .example = "The window [1,2;4,5] with the kernel [1,2;3,4] gives 37; with [1,3;2,4], 35."},
    {.id = "weights-in-out-swapped",
     .stage = STAGE_WEIGHTS,
     .rarity = 1,
     .variants = swap_variants,
     .apply = swap_in_and_out,
     .extra_rarity = later_pairs_are_rarer,
     .summary = "W's first two axes are taken the other way round in each group",
     .usually = "Conv's weights are [M, C/group, k...] but ConvTranspose's are [C, M/group, k...], "
                "and code for one was used for the other.",
     .example = "Channels (1,10) with the 1x1 Conv weights [1,2;3,4] give (21,43); swapped, "
                "(31,42)."},
    {.id = "weights-channels-last",
     .stage = STAGE_WEIGHTS,
     .rarity = 1,
     .variants = channels_last_variants,
     .apply = weights_channels_last,
     .extra_rarity = rarer_with_one_tap,
     .summary = "W's bytes hold its axes in the order (k..., 1, 0) or (0, k..., 1): HWIO or OHWI",
     .usually = "TensorFlow or TFLite weights were reshaped where they had to be transposed.",
     .example = "Two 2-tap filters stored as [1,2,3,4] are [1,2] and [3,4]; read as HWIO, [1,3] "
                "and [2,4]."},
};

const CauseFamily KERNEL_CAUSES = {ROWS, COUNT_OF(ROWS)};

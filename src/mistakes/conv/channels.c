// Mistakes in where channels lie and which group they belong to.
#include "mistakes/conv/edit.h"

static void channels_last_order(int rank, int *order) {
    order[0] = 0;
    for (int axis = 1; axis < rank; axis++)
        order[axis] = axis + 1 < rank ? axis + 1 : 1;
}

static int input_layout_variants(const ConvProblem *problem) {
    const Shape *x = &problem->x.shape;
    return x->dim[1] > 1 && shape_product(x, 2, x->rank) > 1 ? 2 : 0;
}

static bool input_channels_last(ConvEdit *m) {
    Tensor *x = &m->problem->x;
    int order[MAX_RANK];
    channels_last_order(x->shape.rank, order);
    say(m, "the bytes of X %s %s channels-last (NHWC) order", shape_text(&x->shape).text,
        m->variant == LAYOUT_READ ? "read in" : "rearranged into");
    return change_layout(m->scope, x, x->shape, order, m->variant);
}

static int output_layout_variants(const ConvProblem *problem) {
    Shape y = conv_output_shape(&problem->plan);
    return shape_product(&y, 1, y.rank) > 1 ? 3 : 0;
}

static bool output_channels_last(ConvEdit *m) {
    Tensor *y = &m->conv->y;
    int order[MAX_RANK];
    channels_last_order(y->shape.rank, order);
    m->conv->reworked = true;
    if (m->variant == 0)
        return say(m, "Y %s transposed to channels-last (NHWC) order",
                   shape_text(&y->shape).text) &&
               tensor_transpose(m->scope, y, order, y);
    LayoutChange change = m->variant == 1 ? LAYOUT_WRITTEN : LAYOUT_READ;
    say(m, "the bytes of Y %s %s channels-last (NHWC) order", shape_text(&y->shape).text,
        change == LAYOUT_READ ? "read in" : "stored in");
    return change_layout(m->scope, y, y->shape, order, change);
}

static int reversed_variants(const ConvProblem *problem) {
    return problem->plan.in_channels > 1;
}

static int rarer_unless_image(const ConvProblem *problem, int variant) {
    (void)variant;
    return problem->plan.in_channels == 3 ? 0 : 2;
}

static bool reverse_channels(ConvEdit *m) {
    if (m->problem->plan.in_channels != 3)
        *m->origin = NULL;
    return say(m, "X's %" PRId64 " channels in reverse order", m->problem->plan.in_channels) &&
           pick_slices(m->scope, &m->problem->x, 1, slice_reversed, 0);
}

// Which tensors hold their channels interleaved. Readers differ in whether the weights and the
// bias follow their channels.
enum { MIX_X = 1, MIX_Y = 2, MIX_B = 4, MIX_W = 8, MIX_INVERSE = 16 };
static const unsigned MIXES[] = {
    MIX_X,
    MIX_Y,
    MIX_Y | MIX_B,
    MIX_Y | MIX_B | MIX_W,
    MIX_X | MIX_W,
    MIX_X | MIX_Y,
    MIX_X | MIX_Y | MIX_B,
    MIX_X | MIX_Y | MIX_B | MIX_W,
    MIX_X | MIX_INVERSE,
    MIX_Y | MIX_INVERSE,
};

static int interleaved_variants(const ConvProblem *problem) {
    const ConvPlan *plan = &problem->plan;
    bool wide = min_i64(plan->in_channels, plan->out_channels) > 0 &&
                max_i64(plan->in_channels, plan->out_channels) > plan->groups;
    return plan->groups > 1 && wide ? COUNT_OF(MIXES) : 0;
}

// The channel that holds member `index % members` of group `index / members`.
static int64_t from_interleaved(int64_t index, int64_t size, int64_t groups) {
    int64_t members = size / groups;
    return index % members * groups + index / members;
}

static int64_t to_interleaved(int64_t index, int64_t size, int64_t groups) {
    return from_interleaved(index, size, size / groups);
}

static bool interleave_operands(ConvEdit *m) {
    ConvProblem *problem = m->problem;
    unsigned mix = MIXES[m->variant];
    int64_t groups = problem->plan.groups;
    if (mix & MIX_W && !(mix & (problem->plan.transposed ? MIX_X : MIX_Y)))
        return impossible(m); // W's first axis belongs to the other side
    say(m, "%s channel c %s group c mod %" PRId64,
        mix & MIX_X ? mix & MIX_Y ? "input and output" : "input" : "output",
        mix & MIX_INVERSE ? "moved as if it had been in" : "in", groups);
    SliceSource *source = mix & MIX_INVERSE ? to_interleaved : from_interleaved;
    return (!(mix & MIX_X) || pick_slices(m->scope, &problem->x, 1, source, groups)) &&
           (!(mix & MIX_W) || pick_slices(m->scope, &problem->w, 0, source, groups)) &&
           (!(mix & MIX_B) || pick_slices(m->scope, &problem->b, 0, source, groups));
}

static bool interleave_output(ConvEdit *m) {
    unsigned mix = MIXES[m->variant];
    if (!(mix & MIX_Y))
        return true;
    m->conv->reworked = true;
    return pick_slices(m->scope, &m->conv->y, 1,
                       mix & MIX_INVERSE ? from_interleaved : to_interleaved,
                       m->problem->plan.groups);
}

static int offset_variants(const ConvProblem *problem) {
    return problem->plan.groups > 1 ? 3 : 0;
}

static bool lose_group_offset(ConvEdit *m) {
    static const char *const LOST[] = {"input channels", "weights", "input channels and weights"};
    ConvProblem *problem = m->problem;
    int64_t groups = problem->plan.groups;
    say(m, "all %" PRId64 " groups using the first group's %s", groups, LOST[m->variant]);
    return (m->variant == 1 || pick_slices(m->scope, &problem->x, 1, slice_modulo,
                                           problem->x.shape.dim[1] / groups)) &&
           (m->variant == 0 ||
            pick_slices(m->scope, &problem->w, 0, slice_modulo, problem->w.shape.dim[0] / groups));
}

static const Cause ROWS[] = {
    {.id = "input-channels-last",
     .stage = STAGE_INPUT,
     .rarity = 1,
     .extra_rarity = uncommon,
     .variants = input_layout_variants,
     .apply = input_channels_last,
     .rules[AT_INPUT] = &INPUT_LAYOUT_RULE,
     .summary = "X's bytes are in NHWC order",
     .usually = "A channels-last image was reshaped to NCHW where it had to be transposed.",
     .example = "Two channels stored as [1,2,3,4] are [1,2] and [3,4]; read as NHWC, [1,3] and "
                "[2,4]."},
    {.id = "output-channels-last",
     .stage = STAGE_OUTPUT,
     .rarity = 2,
     .variants = output_layout_variants,
     .finish = output_channels_last,
     .summary = "Y is stored in NHWC order, under either shape",
     .usually = "The runtime computes channels-last, and the result was not transposed back.",
     .example = "The output channels [1,2] and [3,4] are stored as [1,2,3,4]; in NHWC, [1,3,2,4]."},
    {.id = "input-channels-reversed",
     .stage = STAGE_INPUT,
     .variants = reversed_variants,
     .apply = reverse_channels,
     .rules[AT_INPUT] = &REVERSED_INPUT_RULE,
     .extra_rarity = rarer_unless_image,
     .summary = "X's channels are reversed (RGB and BGR), perhaps before normalising, or in the "
                "output too",
     .usually = "OpenCV and Caffe hold images as BGR, and most other software as RGB.",
     .example = "The pixel (1,2,3) with the weights (1,10,100) gives 321; reversed, 123."},
    {.id = "groups-interleaved",
     .stage = STAGE_INPUT,
     .rarity = 1,
     .variants = interleaved_variants,
     .apply = interleave_operands,
     .finish = interleave_output,
     .summary = "input (or output) channel c belongs to group c mod group",
     .usually = "ONNX's groups are consecutive blocks; a depthwise multiplier was put on the "
                "wrong side of the channel index.",
     .example = "Channels (1,2,3,4) summed in 2 groups give (3,7); interleaved, (4,6)."},
    {.id = "group-offset-lost",
     .stage = STAGE_INPUT,
     .rarity = 1,
     .variants = offset_variants,
     .apply = lose_group_offset,
     .summary = "every group uses the first group's input channels, or its weights",
     .usually = "The loop over groups does not advance one of its pointers.",
     .example = "Channels (1,2) with the depthwise weights (1,10) give (1,20); with the first "
                "channel twice, (1,10)."},
};

const CauseFamily CHANNEL_CAUSES = {ROWS, COUNT_OF(ROWS)};

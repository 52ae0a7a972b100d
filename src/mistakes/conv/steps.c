// Mistakes in strides, dilations and the order of axes.
#include "mistakes/conv/edit.h"

#include <string.h>

// A reader may work the pads and the size out with the right attributes, and only step wrongly.
enum { RECOMPUTED, SIZE_AND_PADS_KEPT, PADS_KEPT, KEEPINGS };

static int keepings(const ConvProblem *problem) {
    return conv_pads_computed(&problem->spec) ? KEEPINGS : PADS_KEPT;
}

static const char *keep(ConvEdit *m) {
    static const char *const SAID[] = {"", " at the same output size", " with the same pads"};
    int keeping = m->variant % KEEPINGS;
    m->keep_size = keeping == SIZE_AND_PADS_KEPT;
    m->keep_pads = keeping != RECOMPUTED;
    return SAID[keeping];
}

// On every axis and then, where that is something else, on each alone.
static int ignoring_variants(const ConvProblem *problem, const int64_t *values) {
    int stepping = 0;
    for (int i = 0; i < problem->spec.rank; i++)
        stepping += values[i] > 1;
    return stepping > 1 ? KEEPINGS * (1 + problem->spec.rank) : stepping * keepings(problem);
}

static int rarer_on_one_axis(const ConvProblem *problem, int variant) {
    (void)problem;
    return variant >= KEEPINGS;
}

static bool set_to_one(ConvEdit *m, const char *name, int64_t *values) {
    int rank = m->problem->spec.rank, only = m->variant / KEEPINGS - 1;
    Snippet before = ints_text(values, (size_t)rank);
    if (m->variant % KEEPINGS >= keepings(m->problem) || (only >= 0 && values[only] == 1))
        return impossible(m);
    for (int i = 0; i < rank; i++)
        values[i] = only < 0 || i == only ? 1 : values[i];
    return say(m, "%s=%s%s (the model has %s)", name, ints_text(values, (size_t)rank).text, keep(m),
               before.text);
}

static int stride_variants(const ConvProblem *problem) {
    return ignoring_variants(problem, problem->spec.strides);
}

static bool ignore_strides(ConvEdit *m) {
    return set_to_one(m, "strides", m->problem->spec.strides);
}

static int dilation_variants(const ConvProblem *problem) {
    return ignoring_variants(problem, problem->spec.dilations);
}

static bool ignore_dilations(ConvEdit *m) {
    return set_to_one(m, "dilations", m->problem->spec.dilations);
}

static int swap_variants(const ConvProblem *problem) {
    const ConvSpec *spec = &problem->spec;
    size_t size = (size_t)spec->rank * sizeof spec->strides[0];
    return memcmp(spec->strides, spec->dilations, size) != 0 ? keepings(problem) : 0;
}

static bool swap_strides_and_dilations(ConvEdit *m) {
    ConvSpec *spec = &m->problem->spec, before = *spec;
    memcpy(spec->strides, before.dilations, sizeof spec->strides);
    memcpy(spec->dilations, before.strides, sizeof spec->dilations);
    return say(m, "strides=%s and dilations=%s%s (the model has them the other way round)",
               ints_text(spec->strides, (size_t)spec->rank).text,
               ints_text(spec->dilations, (size_t)spec->rank).text, keep(m));
}

enum { STRIDES = 1, DILATIONS = 2, PADS = 4, OUTPUT_PADDING = 8, OUTPUT_SHAPE = 16, EVERY = 31 };
static const unsigned MIXED[] = {
    STRIDES,      DILATIONS,           PADS,           OUTPUT_PADDING,
    OUTPUT_SHAPE, STRIDES | DILATIONS, STRIDES | PADS, STRIDES | DILATIONS | PADS,
    EVERY,
};

// Whether that changed anything.
static bool mix_list(int64_t *values, int rank, bool reversed) {
    int64_t before[MAX_SPATIAL];
    memcpy(before, values, sizeof before);
    for (int i = 0; i < rank; i++)
        values[i] = before[reversed ? rank - 1 - i : 0];
    return memcmp(before, values, sizeof before) != 0;
}

static bool mix_lists(ConvSpec *spec, unsigned which, bool reversed) {
    const struct {
        unsigned bit;
        int64_t *values;
    } lists[] = {{STRIDES, spec->strides},
                 {DILATIONS, spec->dilations},
                 {PADS, spec->pads_begin},
                 {PADS, spec->pads_end},
                 {OUTPUT_PADDING, spec->output_padding},
                 {OUTPUT_SHAPE, spec->output_shape}};
    bool changed = false;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (which & lists[i].bit)
            changed |= mix_list(lists[i].values, spec->rank, reversed);
    return changed;
}

static int axes_variants(const ConvProblem *problem) {
    ConvSpec spec = problem->spec;
    return mix_lists(&spec, EVERY, false) ? 2 * COUNT_OF(MIXED) : 0;
}

static bool mix_up_axes(ConvEdit *m) {
    ConvSpec *spec = &m->problem->spec, before = *spec;
    bool reversed = m->variant % 2 == 0;
    if (!mix_lists(spec, MIXED[m->variant / 2], reversed))
        return impossible(m);
    Snippet after = conv_spec_text(spec);
    return say(m, "%s (%s; the model has %s)", *after.text ? after.text : "default attributes",
               reversed ? "the axes in reverse order" : "the first axis's value on every axis",
               conv_spec_text(&before).text);
}

static const Cause ROWS[] = {
    {.id = "stride-ignored",
     .of_pools = true,
     .stage = STAGE_ATTRIBUTES,
     .variants = stride_variants,
     .apply = ignore_strides,
     .extra_rarity = rarer_on_one_axis,
     .inverse = &LOST_STRIDES,
     .summary = "strides are 1, on every axis or on one",
     .usually = "The attribute was not read, or a fast path for stride 1 was taken.",
     .example = "x=[1,2,3,4], w=[1,10] at stride 2 gives [21,43]; at stride 1, [21,32,43]."},
    {.id = "dilation-ignored",
     .of_pools = true,
     .stage = STAGE_ATTRIBUTES,
     .variants = dilation_variants,
     .apply = ignore_dilations,
     .extra_rarity = rarer_on_one_axis,
     .inverse = &LOST_DILATIONS,
     .summary =
         "taps are adjacent, on every axis or on one, with the output size recomputed or kept",
     .usually = "The attribute was not read, or was used for the output size but not in the loop.",
     .example = "x=[1,2,3,4], w=[1,10] at dilation 2 gives [31,42]; undilated, [21,32,43] or "
                "[21,32]."},
    {.id = "stride-dilation-swapped",
     .stage = STAGE_ATTRIBUTES,
     .rarity = 1,
     .variants = swap_variants,
     .apply = swap_strides_and_dilations,
     .summary = "strides and dilations are each taken for the other",
     .usually = "Two arguments were passed in the wrong order.",
     .example = "x=[1,2,3,4], w=[1,10] at stride 2 gives [21,43]; at dilation 2, [31,42]."},
    {.id = "axes-mixed-up",
     .of_pools = true,
     .stage = STAGE_ATTRIBUTES,
     .variants = axes_variants,
     .apply = mix_up_axes,
     .summary = "a per-axis attribute is read in reverse axis order, or its first value serves "
                "every axis",
     .usually =
         "ONNX lists height before width; some libraries take (x, y), or one value for both.",
     .example = "strides=[1,2] with a 1x1 kernel turns a 4x4 input into 4x2; reversed, 2x4."},
};

const CauseFamily STEP_CAUSES = {ROWS, COUNT_OF(ROWS)};

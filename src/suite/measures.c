#include "suite/measures.h"

#include <inttypes.h>

#define PART(name) (1U << MEASURE_##name)
enum {
    SIDES = PART(WIDTH) | PART(HEIGHT) | PART(DEPTH),
    FILTERS = PART(GROUPS) | PART(CHANNELS) | PART(MAPS) | PART(KERNEL),
};

static const struct {
    const char *before, *after;
    unsigned parts;
} MEASURES[MEASURE_COUNT] = {
    [MEASURE_BATCH] = {"a batch of ", "", 0},
    [MEASURE_GROUPS] = {"", " groups", 0},
    [MEASURE_CHANNELS] = {"", " channels per group", 0},
    [MEASURE_MAPS] = {"", " maps per group", 0},
    [MEASURE_WIDTH] = {"an output width of ", "", 0},
    [MEASURE_HEIGHT] = {"an output height of ", "", 0},
    [MEASURE_DEPTH] = {"an output depth of ", "", 0},
    [MEASURE_KERNEL] = {"a kernel of ", "", 0},
    [MEASURE_STRIDE] = {"a stride of ", "", 0},
    [MEASURE_DILATION] = {"a dilation of ", "", 0},
    [MEASURE_PAD] = {"a pad of ", "", 0},
    [MEASURE_INPUT_WIDTH] = {"an input width of ", "", PART(WIDTH)},
    [MEASURE_INPUT_HEIGHT] = {"an input height of ", "", PART(HEIGHT)},
    [MEASURE_SPAN] = {"a dilated kernel of ", "", PART(KERNEL) | PART(DILATION)},
    [MEASURE_TAPS] = {"", " taps", PART(KERNEL)},
    [MEASURE_TERMS] = {"sums of ", " products", PART(CHANNELS) | PART(KERNEL)},
    [MEASURE_ALL_CHANNELS] = {"", " channels", PART(GROUPS) | PART(CHANNELS)},
    [MEASURE_ALL_MAPS] = {"", " maps", PART(GROUPS) | PART(MAPS)},
    [MEASURE_PIXELS] = {"", " output pixels", SIDES},
    [MEASURE_INPUT] = {"", " values in X", PART(BATCH) | PART(GROUPS) | PART(CHANNELS) | SIDES},
    [MEASURE_WEIGHTS] = {"", " values in W", FILTERS},
    [MEASURE_OUTPUT] = {"", " values in Y", PART(BATCH) | PART(GROUPS) | PART(MAPS) | SIDES},
    [MEASURE_PRODUCTS] = {"", " products in all", PART(BATCH) | FILTERS | SIDES},
};

static void raise_to(int64_t *measure, int64_t size) {
    *measure = max_i64(*measure, size);
}

Measures recipe_measures(const Recipe *recipe) {
    ConvProblem problem = recipe_problem(recipe);
    const ConvPlan *plan = &problem.plan;
    Shape y = conv_output_shape(plan);
    int64_t taps = shape_product(&problem.w.shape, 2, y.rank);
    Measures measures = {{[MEASURE_BATCH] = plan->batch,
                          [MEASURE_GROUPS] = plan->groups,
                          [MEASURE_CHANNELS] = recipe->in_per_group,
                          [MEASURE_MAPS] = recipe->out_per_group,
                          [MEASURE_TAPS] = taps,
                          [MEASURE_TERMS] = taps * recipe->in_per_group,
                          [MEASURE_ALL_CHANNELS] = plan->in_channels,
                          [MEASURE_ALL_MAPS] = plan->out_channels,
                          [MEASURE_PIXELS] = shape_product(&y, 2, y.rank),
                          [MEASURE_INPUT] = shape_count(&problem.x.shape),
                          [MEASURE_WEIGHTS] = shape_count(&problem.w.shape),
                          [MEASURE_OUTPUT] = shape_count(&y)}};
    int64_t *of = measures.of;
    of[MEASURE_PRODUCTS] = to_int64((double)of[MEASURE_OUTPUT] * (double)of[MEASURE_TERMS]);
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[plan->rank - 1 - i];
        raise_to(&of[MEASURE_WIDTH + min_i64(i, 2)], axis->out);
        if (i < 2)
            of[MEASURE_INPUT_WIDTH + i] = axis->in;
        raise_to(&of[MEASURE_KERNEL], axis->kernel);
        raise_to(&of[MEASURE_STRIDE], axis->stride);
        raise_to(&of[MEASURE_DILATION], axis->dilation);
        raise_to(&of[MEASURE_PAD], max_i64(axis->pad_begin, axis->pad_end));
        raise_to(&of[MEASURE_SPAN], conv_span(axis));
    }
    return measures;
}

unsigned measure_parts(Measure measure) {
    return MEASURES[measure].parts;
}

Snippet measure_text(Measure measure, int64_t least) {
    return snippet_format("%s%" PRId64 "%s or more", MEASURES[measure].before, least,
                          MEASURES[measure].after);
}

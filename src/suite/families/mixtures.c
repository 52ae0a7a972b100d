// Every choice drawn on its own, at the widths of real layers: many a bug needs three or four
// conditions at once. The plain choice is the commonest, since special kernels need most of those.
#include "suite/families/maker.h"
#include "suite/measures.h"

static int64_t one_of(Random *random, const int64_t *choices, size_t count) {
    return choices[random_bits(random) % count];
}

#define ONE_OF(random, ...) \
    one_of(random, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

static bool once_in(Random *random, uint64_t count) {
    return random_bits(random) % count == 0;
}

static int64_t draw_channels(Random *random) {
    return ONE_OF(random, 1, 2, 3, 4, 8, 8, 10, 12, 16, 16, 19, 24, 32, 32, 37, 48, 64, 70);
}

static void draw_grouping(Random *random, Recipe *recipe) {
    enum { DENSE, FEW_GROUPS, MANY_GROUPS, DEPTHWISE, MULTIPLIER };
    int64_t kind = ONE_OF(random, DENSE, DENSE, DENSE, DENSE, DENSE, FEW_GROUPS, FEW_GROUPS,
                          MANY_GROUPS, DEPTHWISE, DEPTHWISE, DEPTHWISE, MULTIPLIER);
    recipe->groups = kind == DENSE        ? 1
                     : kind == FEW_GROUPS ? ONE_OF(random, 2, 3, 4)
                                          : draw_channels(random);
    recipe->in_per_group = kind >= DEPTHWISE     ? 1
                           : kind == MANY_GROUPS ? ONE_OF(random, 2, 4, 8)
                                                 : draw_channels(random);
    recipe->out_per_group = kind == DEPTHWISE     ? 1
                            : kind >= MANY_GROUPS ? ONE_OF(random, 2, 3, 4, 8)
                                                  : draw_channels(random);
}

static RecipeAxis draw_window(Random *random, bool transposed) {
    enum { NONE, KEEPING, END, CAUSAL, ANY };
    RecipeAxis axis = {.kernel = ONE_OF(random, 1, 1, 1, 2, 3, 3, 3, 3, 4, 5, 5, 7)};
    axis.stride = transposed ? ONE_OF(random, 1, 2, 2, 2, 3, 4)
                             : ONE_OF(random, 1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4);
    axis.dilation = once_in(random, 4) ? ONE_OF(random, 2, 2, 3, 4, 6) : 1;
    if (transposed && once_in(random, 3))
        axis.kernel = axis.stride * random_between(random, 1, 2);
    int64_t total = (axis.kernel - 1) * axis.dilation;
    switch (ONE_OF(random, NONE, NONE, KEEPING, KEEPING, KEEPING, END, CAUSAL, ANY)) {
    case KEEPING: axis.pad_begin = total / 2, axis.pad_end = total - total / 2; break;
    case END: axis.pad_end = total / 2 + (total < 2), axis.pad_begin = axis.pad_end - 1; break;
    case CAUSAL: axis.pad_begin = total; break;
    case ANY:
        axis.pad_begin = random_between(random, 0, 3);
        axis.pad_end = random_between(random, 0, 3);
        break;
    default: break;
    }
    if (transposed && once_in(random, 3))
        axis.output_padding = random_between(random, 0, axis.stride - 1);
    return axis;
}

// The output is a single pixel, or small, or long on one axis.
static void draw_axes(Random *random, Recipe *recipe) {
    RecipeAxis usual = draw_window(random, recipe->transposed);
    bool uneven = once_in(random, recipe->rank > 2 ? 2 : 6), single = once_in(random, 8),
         same = once_in(random, 8);
    int64_t long_axis = random_between(random, 0, 2 * (int64_t)recipe->rank);
    recipe->auto_pad =
        same ? (AutoPad)ONE_OF(random, AUTO_PAD_SAME_UPPER, AUTO_PAD_SAME_LOWER) : AUTO_PAD_NOTSET;
    for (int i = 0; i < recipe->rank; i++) {
        RecipeAxis *axis = &recipe->axis[i];
        *axis = uneven ? draw_window(random, recipe->transposed) : usual;
        int64_t size = single           ? 1
                       : i == long_axis ? random_between(random, 9, 40)
                                        : random_between(random, 1, 9);
        int64_t covered = (size - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1 -
                          axis->pad_begin - axis->pad_end +
                          random_between(random, 0, axis->stride - 1);
        axis->in = recipe->transposed ? size : max_i64(covered, 1);
        if (same)
            axis->pad_begin = axis->pad_end = 0;
    }
}

static void draw_quantization(Random *random, Recipe *recipe) {
    recipe->form =
        recipe->transposed ? FORM_QDQ : (Form)random_between(random, FORM_INTEGER, FORM_QDQ);
    bool scaled = recipe->form != FORM_INTEGER;
    recipe->signed_w = !once_in(random, 3);
    recipe->signed_x = recipe->signed_w && once_in(random, 2);
    recipe->x_zero = !once_in(random, 4);
    recipe->w_zero = !recipe->signed_w || once_in(random, 4);
    recipe->high_zeros = once_in(random, 2);
    recipe->y_zero = scaled && !once_in(random, 4);
    recipe->channel_scales = scaled && !once_in(random, 3);
    recipe->bias &= scaled;
}

static void draw_surroundings(Random *random, Recipe *recipe) {
    int64_t kind = random_between(random, 0, 9);
    if (kind < 2) {
        draw_quantization(random, recipe);
    } else if (kind < 4) {
        recipe->steps[0] = once_in(random, 2) ? STEP_NORM : STEP_NONE;
        recipe->steps[1] = once_in(random, 2) ? STEP_RESIDUAL : STEP_NONE;
        recipe->steps[2] =
            (FusedStep)ONE_OF(random, STEP_RELU, STEP_RELU, STEP_CLIP, STEP_LEAKY_RELU);
        recipe->values = recipe->steps[2] == STEP_CLIP ? VALUES_FRACTIONS : VALUES_SMALL;
    } else if (kind == 4 && once_in(random, 2)) {
        recipe->weights_as_inputs = once_in(random, 2);
        recipe->series = recipe->weights_as_inputs ? SERIES_WEIGHTS : SERIES_SIZES;
    }
}

static bool reads_its_input(const ConvAxis *axis, bool transposed) {
    int64_t strided = transposed ? axis->in : axis->out, other = transposed ? axis->out : axis->in;
    for (int64_t i = 0; i < strided * axis->kernel; i++) {
        int64_t at =
            i / axis->kernel * axis->stride + i % axis->kernel * axis->dilation - axis->pad_begin;
        if (at >= 0 && at < other)
            return true;
    }
    return false;
}

// With few values, or only padding in every window, a pass would vouch for nothing.
static bool is_worth_running(const Recipe *recipe) {
    enum { FEWEST_VALUES = 8, MOST_VALUES = 12000, MOST_WORK = 120000 };
    if (!recipe_is_valid(recipe))
        return false;
    ConvPlan plan = recipe_problem(recipe).plan;
    Measures measures = recipe_measures(recipe);
    for (int i = 0; i < plan.rank; i++)
        if (!reads_its_input(&plan.axis[i], plan.transposed))
            return false;
    return min_i64(measures.of[MEASURE_INPUT], measures.of[MEASURE_OUTPUT] / 2) >= FEWEST_VALUES &&
           recipe_size(recipe) <= MOST_VALUES && measures.of[MEASURE_PRODUCTS] <= MOST_WORK;
}

bool add_mixture_cases(Maker *maker) {
    enum { COUNT = 1200 };
    Random random = {0};
    bool ok = true;
    for (int drawn = 0; ok && drawn < COUNT;) {
        bool transposed = once_in(&random, 5);
        Recipe recipe = recipe_plain(maker->options->type, transposed,
                                     (int)ONE_OF(&random, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3));
        recipe.batch = ONE_OF(&random, 1, 1, 1, 1, 2, 2, 3, 5, 8);
        recipe.bias = !once_in(&random, 4);
        draw_grouping(&random, &recipe);
        draw_axes(&random, &recipe);
        draw_surroundings(&random, &recipe);
        if (!is_worth_running(&recipe))
            continue;
        drawn++;
        if (recipe.type == DTYPE_FLOAT32 || !recipe_is_quantized(&recipe))
            ok = add_recipe(maker, recipe);
    }
    return ok;
}

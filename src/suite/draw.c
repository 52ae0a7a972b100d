#include "suite/draw.h"

static const Features GROUPINGS = FEATURE(GROUPS) | FEATURE(DEPTHWISE) | FEATURE(MULTIPLIER);
static const Features PADDINGS = FEATURE(PADS) | FEATURE(ASYMMETRIC_PADS) | FEATURE(VALID) |
                                 FEATURE(SAME_UPPER) | FEATURE(SAME_LOWER);
static const Features ONLY_TRANSPOSED = FEATURE(OUTPUT_PADDING) | FEATURE(OUTPUT_SHAPE);

bool features_go_together(bool transposed, Features features) {
    return feature_count(features & GROUPINGS) <= 1 && feature_count(features & PADDINGS) <= 1 &&
           (transposed || !(features & ONLY_TRANSPOSED));
}

static bool has_corner(Features features, WarningId id) {
    return has_feature(features, FEATURE_FIRST_CORNER + id);
}

// `wild` also reaches what only corners need: kernels shorter than the stride, and outputs far
// above the natural size.
static RecipeAxis draw_axis(Random *random, const Recipe *recipe, Features features, bool wild) {
    int64_t most = recipe->rank == 3 && !wild ? 2 : 3;
    bool strided = features & FEATURE(STRIDES) ||
                   (features & FEATURE(OUTPUT_PADDING) && !(wild && features & FEATURE(DILATIONS)));
    RecipeAxis axis = {.kernel = random_between(random, wild ? 1 : 2, most + 1)};
    axis.stride = strided ? random_between(random, 1, most + wild) : 1;
    axis.dilation = features & FEATURE(DILATIONS) ? random_between(random, 1, most) : 1;
    if (features & FEATURE(POINTWISE))
        axis.kernel = 1;
    int64_t least = recipe->transposed ? 2 : (axis.kernel - 1) * axis.dilation + 1 + axis.stride;
    axis.in = least + random_between(random, 0, most);
    if (features & (FEATURE(PADS) | FEATURE(ASYMMETRIC_PADS)))
        axis.pad_begin = axis.pad_end = random_between(random, 0, 2 + wild);
    if (features & FEATURE(ASYMMETRIC_PADS))
        axis.pad_end = random_between(random, 0, 2 + wild);
    if (features & FEATURE(OUTPUT_PADDING))
        axis.output_padding = random_between(random, 0, max_i64(axis.stride, axis.dilation) - 1);
    if (features & FEATURE(OUTPUT_SHAPE))
        axis.crop = random_between(random, -axis.stride - wild, 3);
    return axis;
}

static Recipe draw_once(Random *random, Recipe recipe, Features features, bool wild) {
    recipe.batch = features & FEATURE(BATCH) ? random_between(random, 2, 3) : 1;
    recipe.groups = features & GROUPINGS ? random_between(random, 2, 3) : 1;
    int64_t most = features & FEATURE(GROUPS) ? 5 - recipe.groups : 3;
    bool depthwise = features & (FEATURE(DEPTHWISE) | FEATURE(MULTIPLIER));
    most = features & FEATURE(MULTIPLIER) ? 5 - recipe.groups : most;
    recipe.in_per_group = depthwise ? 1 : random_between(random, 2, most);
    recipe.out_per_group = features & FEATURE(DEPTHWISE) ? 1 : random_between(random, 2, most);
    recipe.auto_pad = features & FEATURE(VALID)        ? AUTO_PAD_VALID
                      : features & FEATURE(SAME_UPPER) ? AUTO_PAD_SAME_UPPER
                      : features & FEATURE(SAME_LOWER) ? AUTO_PAD_SAME_LOWER
                                                       : AUTO_PAD_NOTSET;
    recipe.bias = features & FEATURE(BIAS);
    recipe.output_shape = features & FEATURE(OUTPUT_SHAPE);
    recipe.weights_as_inputs = features & FEATURE(WEIGHTS_AS_INPUTS);
    recipe.no_kernel_shape = features & FEATURE(NO_KERNEL_SHAPE);
    recipe.explicit_defaults = features & FEATURE(EXPLICIT_DEFAULTS);
    recipe.empty_auto_pad = has_corner(features, WARNING_EMPTY_AUTO_PAD);
    recipe.output_shape_with_batch = has_corner(features, WARNING_OUTPUT_SHAPE_WITH_BATCH);
    for (int i = 0; i < recipe.rank; i++)
        recipe.axis[i] = draw_axis(random, &recipe, features, wild);
    return recipe;
}

// ONNX's shape inference breaks down on an output_shape below the input's size, and its checker
// would then refuse the model.
static bool is_usable(const Recipe *recipe) {
    ConvPlan plan = recipe_problem(recipe).plan;
    for (int i = 0; recipe->output_shape && i < plan.rank; i++)
        if (plan.axis[i].out < plan.axis[i].in)
            return false;
    return recipe_is_valid(recipe);
}

// An output_shape that repeats the natural size tests nothing.
static bool has_all(const Recipe *recipe, Features features) {
    return is_usable(recipe) &&
           (recipe_features(recipe) & (features | FEATURE(POINTWISE))) == features &&
           (!recipe->output_shape || recipe->axis[0].crop);
}

Recipe draw_recipe(Random *random, const Recipe *plain, Features features) {
    enum { CHOICES = 24 };
    unsigned wanted = (unsigned)(features >> FEATURE_FIRST_CORNER);
    Recipe best = *plain;
    int fewest = CORNER_COUNT;
    for (int choices = 0; choices < CHOICES && fewest;) {
        Recipe recipe = draw_once(random, *plain, features, wanted);
        if (!has_all(&recipe, features))
            continue;
        choices++;
        int unwanted = __builtin_popcount(recipe_corners(&recipe) & ~wanted);
        if (unwanted < fewest)
            best = recipe, fewest = unwanted;
    }
    return best;
}

Recipe draw_any_recipe(Random *random, DType type) {
    bool transposed = random_bits(random) & 1;
    Recipe plain = recipe_plain(type, transposed, (int)random_between(random, 1, 3));
    for (;;) {
        Features features = (Features)random_bits(random) & (FEATURE(WEIGHTS_AS_INPUTS) - 1);
        if (!features_go_together(transposed, features))
            continue;
        Recipe recipe = draw_once(random, plain, features, true);
        if (is_usable(&recipe))
            return recipe;
    }
}

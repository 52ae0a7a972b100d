// Small lone convs that show how a runtime reads the attributes.
#include "suite/draw.h"
#include "suite/families/maker.h"

#include <inttypes.h>
#include <string.h>

enum { HIGHEST_RANK = 3 };

// The name seeds the shapes, so a case stays the same when others are added.
static bool add_features(Maker *maker, Features features) {
    if (!features_go_together(maker->plain.transposed, features))
        return true;
    Snippet detail = snippet_format("%s", features ? "" : "plain");
    for (Feature feature = 0; feature < FEATURE_FIRST_CORNER; feature++)
        if (has_feature(features, feature))
            snippet_add(&detail, "%s%s", *detail.text ? "_" : "", feature_id(feature));
    Snippet name = case_name(&maker->plain, detail.text);
    Random random = {hash_bytes(0, name.text, strlen(name.text))};
    Recipe recipe = draw_recipe(&random, &maker->plain, features);
    return add_named(maker, &recipe, detail.text);
}

static bool add_pairs(Maker *maker) {
    bool ok = add_features(maker, 0);
    for (Feature first = 0; first < PAIRED_FEATURES; first++)
        for (Feature second = first; ok && second < PAIRED_FEATURES; second++)
            ok = add_features(maker, (Features)1 << first | (Features)1 << second);
    return ok;
}

// Where runtimes take another path than for a pair.
static bool add_mixtures(Maker *maker) {
    const Features busy = FEATURE(STRIDES) | FEATURE(BIAS) | FEATURE(BATCH);
    const Features mixtures[] = {
        FEATURE(WEIGHTS_AS_INPUTS),
        FEATURE(WEIGHTS_AS_INPUTS) | FEATURE(GROUPS) | FEATURE(PADS) | busy,
        FEATURE(NO_KERNEL_SHAPE),
        FEATURE(NO_KERNEL_SHAPE) | FEATURE(SAME_UPPER) | FEATURE(STRIDES),
        FEATURE(EXPLICIT_DEFAULTS),
        FEATURE(POINTWISE),
        FEATURE(POINTWISE) | FEATURE(PADS),
        FEATURE(POINTWISE) | FEATURE(GROUPS) | busy,
        FEATURE(GROUPS) | FEATURE(DILATIONS) | FEATURE(ASYMMETRIC_PADS) | busy,
        FEATURE(MULTIPLIER) | FEATURE(SAME_LOWER) | busy,
        FEATURE(SAME_UPPER) | FEATURE(STRIDES) | FEATURE(BIAS),
        FEATURE(OUTPUT_PADDING) | FEATURE(GROUPS) | FEATURE(ASYMMETRIC_PADS) | busy,
        FEATURE(OUTPUT_PADDING) | FEATURE(PADS) | FEATURE(STRIDES) | FEATURE(BIAS),
        FEATURE(OUTPUT_SHAPE) | FEATURE(DILATIONS) | busy};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(mixtures); i++)
        ok = add_features(maker, mixtures[i]);
    return ok;
}

static bool add_corners(Maker *maker) {
    enum { CONV = 1, TRANSPOSED = 2 };
    static const struct {
        WarningId corner;
        int operators;
        Features features;
    } CORNERS[] = {
        {WARNING_SAME_WITH_DILATION, CONV | TRANSPOSED,
         FEATURE(SAME_UPPER) | FEATURE(DILATIONS) | FEATURE(STRIDES)},
        {WARNING_SAME_NEGATIVE_TOTAL, CONV, FEATURE(SAME_UPPER) | FEATURE(STRIDES)},
        {WARNING_SAME_NEGATIVE_TOTAL, CONV,
         FEATURE(SAME_UPPER) | FEATURE(STRIDES) | FEATURE(POINTWISE)},
        {WARNING_SAME_NEGATIVE_TOTAL, CONV, FEATURE(SAME_LOWER) | FEATURE(STRIDES)},
        {WARNING_SAME_SHORT_KERNEL, TRANSPOSED,
         FEATURE(SAME_UPPER) | FEATURE(STRIDES) | FEATURE(BIAS)},
        {WARNING_SAME_SHORT_KERNEL, TRANSPOSED, FEATURE(SAME_LOWER) | FEATURE(STRIDES)},
        {WARNING_OUTPUT_SHAPE_ODD_TOTAL, TRANSPOSED, FEATURE(OUTPUT_SHAPE) | FEATURE(STRIDES)},
        {WARNING_OUTPUT_SHAPE_ODD_TOTAL, TRANSPOSED, FEATURE(OUTPUT_SHAPE) | FEATURE(SAME_UPPER)},
        {WARNING_OUTPUT_SHAPE_TOO_LARGE, TRANSPOSED,
         FEATURE(OUTPUT_SHAPE) | FEATURE(STRIDES) | FEATURE(BIAS)},
        {WARNING_OUTPUT_SHAPE_TOO_LARGE, TRANSPOSED,
         FEATURE(OUTPUT_SHAPE) | FEATURE(GROUPS) | FEATURE(BIAS)},
        {WARNING_OUTPUT_PADDING_OVER_STRIDE, TRANSPOSED,
         FEATURE(OUTPUT_PADDING) | FEATURE(DILATIONS) | FEATURE(PADS)},
        {WARNING_OUTPUT_SHAPE_WITH_BATCH, TRANSPOSED, FEATURE(OUTPUT_SHAPE) | FEATURE(BATCH)},
        {WARNING_OUTPUT_PADDING_OVER_STRIDE, TRANSPOSED,
         FEATURE(OUTPUT_PADDING) | FEATURE(DILATIONS) | FEATURE(BIAS)},
        {WARNING_EMPTY_AUTO_PAD, CONV | TRANSPOSED,
         FEATURE(STRIDES) | FEATURE(BATCH) | FEATURE(BIAS)}};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(CORNERS); i++)
        if (CORNERS[i].operators & (maker->plain.transposed ? TRANSPOSED : CONV))
            ok = add_features(maker, CORNERS[i].features | FEATURE(FIRST_CORNER)
                                                               << CORNERS[i].corner);
    return ok;
}

// A usual layer: a square kernel, padded to keep the size at stride 1, with a bias.
typedef struct {
    int64_t groups, channels, maps, kernel, stride, height, width;
} Layer;

static bool add_layer(Maker *maker, Layer layer) {
    Recipe recipe = maker->plain;
    recipe.groups = layer.groups;
    recipe.in_per_group = layer.channels / layer.groups;
    recipe.out_per_group = layer.maps / layer.groups;
    recipe.bias = recipe.explicit_defaults = true;
    int64_t pad = (layer.kernel - 1) / 2;
    Snippet detail =
        snippet_format("size_c%" PRId64 "_m%" PRId64 "_g%" PRId64 "_k%" PRId64 "_s%" PRId64 "_",
                       layer.channels, layer.maps, layer.groups, layer.kernel, layer.stride);
    for (int i = 0; i < recipe.rank; i++) {
        int64_t size = i + 1 < recipe.rank ? layer.height : layer.width;
        recipe.axis[i] = (RecipeAxis){size, layer.kernel, layer.stride, 1, pad, .pad_end = pad};
        snippet_add(&detail, "%s%" PRId64, i ? "x" : "", size);
    }
    return add_named(maker, &recipe, detail.text);
}

// Channels and widths on either side of each vector width; only the middle one outside 2-D.
static bool add_vector_widths(Maker *maker) {
    int64_t margin = maker->plain.rank == 2;
    bool ok = true;
    for (int64_t lanes = margin ? 4 : 16; lanes <= (margin ? 32 : 16); lanes *= 2)
        for (int64_t n = lanes - margin; ok && n <= lanes + 1; n++)
            ok = add_layer(maker, (Layer){1, n, n, 1, 1, 2, 3}) &&
                 add_layer(maker, (Layer){n, n, n, 3, 1, 3, 4}) &&
                 add_layer(maker, (Layer){1, 2, n, 3, 1, 2, 3}) &&
                 add_layer(maker, (Layer){1, 1, 2, 3, 1, 2, n});
    return ok;
}

// Runtimes switch to Winograd for 3x3 and 5x5 from some number of channels and size of input, and
// have kernels of their own for first layers, depthwise layers and upsampling.
static bool add_special_layers(Maker *maker) {
    static const Layer LAYERS[] = {
        {1, 8, 8, 3, 1, 6, 6},     {1, 8, 8, 3, 1, 11, 11},   {1, 8, 8, 3, 1, 12, 12},
        {1, 9, 7, 3, 1, 13, 14},   {1, 16, 16, 3, 1, 12, 13}, {1, 17, 15, 3, 1, 8, 9},
        {1, 32, 32, 3, 1, 12, 12}, {1, 64, 64, 3, 1, 4, 5},   {1, 8, 8, 5, 1, 12, 12},
        {2, 32, 32, 3, 1, 4, 5},   {1, 3, 16, 7, 2, 15, 16},  {1, 3, 8, 3, 2, 16, 17},
        {16, 16, 16, 3, 2, 9, 16}, {16, 16, 16, 5, 1, 6, 9},  {2, 2, 2, 3, 1, 5, 33},
        {8, 8, 16, 3, 1, 5, 6},    {1, 16, 8, 2, 2, 4, 6},    {1, 16, 8, 4, 2, 4, 6},
        {1, 16, 16, 1, 2, 5, 6},   {1, 2, 3, 3, 1, 1, 1}};
    bool ok = true;
    for (size_t i = 0; ok && maker->plain.rank == 2 && i < COUNT_OF(LAYERS); i++)
        ok = add_layer(maker, LAYERS[i]);
    return ok;
}

// Small integers survive TF32 and float16, and these do not.
static bool add_long_values(Maker *maker) {
    Recipe recipe = maker->plain;
    if (recipe.rank != 2 || dtype_roundoff(recipe.type) > dtype_roundoff(DTYPE_FLOAT32))
        return true;
    recipe.values = VALUES_LONG;
    recipe.out_per_group = 3;
    for (int i = 0; i < recipe.rank; i++)
        recipe.axis[i].in = 7 + i, recipe.axis[i].kernel = 2;
    return add_named(maker, &recipe, feature_id(FEATURE_OF_VALUES + VALUES_LONG));
}

bool add_attribute_cases(Maker *maker) {
    bool ok = true;
    for (int transposed = 0; transposed <= 1; transposed++)
        for (int rank = 1; ok && rank <= HIGHEST_RANK; rank++) {
            maker->plain = recipe_plain(maker->options->type, transposed, rank);
            ok = add_pairs(maker) && add_mixtures(maker) && add_corners(maker) &&
                 add_vector_widths(maker) && add_special_layers(maker) && add_long_values(maker);
        }
    return ok;
}

bool add_random_cases(Maker *maker) {
    Random random = {maker->options->seed};
    bool ok = true;
    for (int64_t i = 0; ok && i < maker->options->random_count; i++) {
        Recipe recipe = draw_any_recipe(&random, maker->options->type);
        ok = add_named(maker, &recipe, snippet_format("random_%" PRId64, i).text);
    }
    return ok;
}

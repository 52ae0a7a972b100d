// Quantized convs. Their scales are float32, so only that suite has them.
#include "suite/families/maker.h"

static const UsualLayer USUAL = LAYER(1, 5, 7, 3, 1, 6, 7);

// With every parameter that quantizers usually set.
static Recipe quantized(const Maker *maker, const Recipe *kind, UsualLayer layer) {
    Recipe recipe = layer_recipe(maker, layer);
    bool scaled = kind->form != FORM_INTEGER;
    recipe.form = kind->form;
    recipe.signed_x = kind->signed_x;
    recipe.signed_w = kind->signed_w;
    recipe.x_zero = true;
    recipe.w_zero = !kind->signed_w;
    recipe.bias = recipe.y_zero = recipe.channel_scales = scaled;
    return recipe;
}

// Each kernel indexes the zero points in its own way.
static bool add_with_channel_zeros_too(Maker *maker, Recipe recipe) {
    Recipe each = recipe;
    each.channel_zeros = true;
    return add_recipe(maker, recipe) && add_recipe(maker, each);
}

static bool add_parameters(Maker *maker, const Recipe *kind) {
    Recipe usual = quantized(maker, kind, USUAL), bare = usual, other = usual;
    bare.x_zero = bare.w_zero = bare.y_zero = bare.channel_scales = bare.bias = false;
    other.channel_scales = false;
    other.w_zero = true;
    Recipe each = usual, given = usual, old = other, recent = usual;
    each.channel_zeros = given.weights_as_inputs = true;
    old.opset = 10;
    recent.opset = 21;
    return add_recipe(maker, bare) && add_recipe(maker, other) && add_recipe(maker, each) &&
           add_recipe(maker, given) && add_recipe(maker, old) && add_recipe(maker, recent);
}

static bool add_kernels(Maker *maker, const Recipe *kind) {
    static const UsualLayer LAYERS[] = {
        LAYER(1, 35, 19, 1, 1, 5, 7),        LAYER(19, 1, 1, 3, 1, 6, 9),
        LAYER(16, 1, 1, 5, 2, 9, 11),        LAYER(1, 16, 32, 3, 1, 8, 8),
        LAYER(1, 3, 16, 3, 2, 9, 12),        LAYER(3, 4, 5, 3, 1, 4, 5),
        LAYER(5, 1, 2, 3, 1, 4, 5),          LAYER(1, 5, 6, 3, 1, 0, 17),
        VOLUME_LAYER(1, 3, 4, 3, 1, 3, 3, 4)};
    Recipe busy = quantized(maker, kind, USUAL), same = busy;
    busy.batch = busy.axis[0].stride = busy.axis[1].dilation = busy.axis[1].pad_end = 2;
    busy.axis[0].pad_begin = 0;
    same.auto_pad = AUTO_PAD_SAME_UPPER;
    for (int i = 0; i < same.rank; i++)
        same.axis[i].pad_begin = same.axis[i].pad_end = 0, same.axis[i].stride = 2;
    bool ok = add_recipe(maker, busy) && add_recipe(maker, same);
    for (size_t i = 0; ok && i < COUNT_OF(LAYERS); i++)
        ok = add_with_channel_zeros_too(maker, quantized(maker, kind, LAYERS[i]));
    return ok;
}

// The last layer's largest sums pass 2^24, where float32 stops counting.
static bool add_values(Maker *maker, const Recipe *kind) {
    static const Values VALUES[] = {VALUES_WIDE_WEIGHTS, VALUES_EXTREME, VALUES_TIES, VALUES_TINY};
    const UsualLayer layers[] = {USUAL, LAYER(16, 1, 1, 3, 1, 5, 6), LAYER(1, 1100, 4, 1, 1, 3, 4)};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        for (size_t j = 0; ok && j < (kind->form == FORM_INTEGER || i == 2 ? 2 : 4); j++) {
            Recipe recipe = quantized(maker, kind, layers[i]);
            recipe.values = VALUES[j];
            recipe.x_zero = recipe.values != VALUES_EXTREME;
            ok = add_recipe(maker, recipe);
        }
    return ok;
}

static bool add_sizes_and_state(Maker *maker, const Recipe *kind) {
    static const int64_t SIZES[] = {8, 18, 67, 261};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(SIZES); i++) {
        int64_t n = SIZES[i];
        const UsualLayer layers[] = {LAYER(1, n, 3, 3, 1, 3, 4), LAYER(1, 3, n, 1, 1, 2, 3),
                                     LAYER(n, 1, 1, 3, 1, 3, 4), LAYER(1, 2, 3, 3, 1, 3, n)};
        for (size_t j = 0; ok && j < COUNT_OF(layers); j++)
            ok = add_with_channel_zeros_too(maker, quantized(maker, kind, layers[j]));
    }
    static const Series SERIES[] = {SERIES_VALUES, SERIES_SIZES, SERIES_WEIGHTS, SERIES_BATCH,
                                    SERIES_RANGE};
    const UsualLayer hosts[] = {USUAL, LAYER(19, 1, 1, 3, 1, 4, 5), LAYER(1, 19, 9, 1, 1, 3, 5)};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        for (size_t j = 0; ok && j < COUNT_OF(SERIES); j++) {
            Recipe again = quantized(maker, kind, hosts[i]);
            again.series = SERIES[j];
            again.weights_as_inputs = again.series == SERIES_WEIGHTS;
            ok = add_recipe(maker, again);
        }
    return ok;
}

// A runtime may drop an activation only if Y's range clips as it does.
static bool add_neighbours(Maker *maker, const Recipe *kind) {
    static const FusedStep STEPS[] = {STEP_RELU, STEP_RELU6, STEP_CLIP, STEP_RESIDUAL};
    bool ok = add_recipe(maker,
                         quantized(maker, kind, (UsualLayer)TRANSPOSED_LAYER(1, 5, 5, 3, 2, 3, 4)));
    for (size_t i = 0; ok && i < COUNT_OF(STEPS); i++) {
        Recipe recipe = quantized(maker, kind, USUAL);
        recipe.steps[0] = STEPS[i];
        ok = add_recipe(maker, recipe);
    }
    return ok;
}

bool add_quantized_cases(Maker *maker) {
    bool ok = true;
    for (Form form = FORM_INTEGER; maker->options->type == DTYPE_FLOAT32 && form <= FORM_QDQ;
         form++)
        for (int signs = 0; ok && signs <= 2; signs++) {
            Recipe kind = {.form = form, .signed_w = signs > 0, .signed_x = signs > 1};
            bool commonest = signs == (int)(form - FORM_INTEGER);
            ok = add_parameters(maker, &kind) && add_kernels(maker, &kind) &&
                 add_values(maker, &kind) && (!commonest || add_sizes_and_state(maker, &kind)) &&
                 (form != FORM_QDQ || add_neighbours(maker, &kind));
        }
    return ok;
}

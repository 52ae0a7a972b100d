// The layers that runtimes have kernels of their own for: at sizes that select them, with what
// should make a runtime choose another, and with values that show a narrow type.
#include "suite/families/maker.h"

// Where there are two alike, one has whole vectors of channels and one has a remainder.
static const UsualLayer SPECIAL[] = {LAYER(1, 32, 32, 1, 1, 6, 8),
                                     LAYER(1, 35, 19, 1, 1, 5, 7),
                                     LAYER(1, 32, 16, 1, 2, 6, 8),
                                     LAYER(32, 1, 1, 3, 1, 8, 16),
                                     LAYER(19, 1, 1, 3, 1, 7, 17),
                                     LAYER(16, 1, 1, 3, 2, 10, 32),
                                     LAYER(19, 1, 1, 3, 2, 9, 17),
                                     LAYER(16, 1, 1, 5, 1, 8, 16),
                                     LAYER(19, 1, 1, 5, 2, 12, 18),
                                     LAYER(16, 1, 1, 7, 1, 8, 10),
                                     LAYER(19, 1, 1, 7, 2, 12, 16),
                                     LAYER(17, 1, 2, 3, 1, 6, 8),
                                     LAYER(1, 16, 16, 3, 1, 12, 12),
                                     LAYER(1, 9, 11, 3, 1, 13, 17),
                                     LAYER(1, 32, 32, 3, 1, 6, 6),
                                     LAYER(1, 19, 17, 3, 1, 7, 9),
                                     LAYER(1, 8, 32, 3, 1, 6, 8),
                                     LAYER(1, 8, 8, 5, 1, 8, 8),
                                     LAYER(1, 16, 16, 3, 2, 10, 16),
                                     LAYER(1, 3, 16, 3, 2, 10, 32),
                                     LAYER(1, 3, 16, 7, 2, 12, 16),
                                     LAYER(1, 3, 16, 4, 4, 12, 16),
                                     LAYER(4, 4, 4, 3, 1, 6, 8),
                                     LAYER(1, 16, 16, 3, 1, 0, 32),
                                     LAYER(16, 1, 1, 4, 1, 0, 32),
                                     VOLUME_LAYER(1, 8, 8, 3, 1, 3, 3, 4),
                                     TRANSPOSED_LAYER(1, 16, 16, 2, 2, 4, 8),
                                     TRANSPOSED_LAYER(1, 8, 8, 4, 2, 3, 6),
                                     TRANSPOSED_LAYER(1, 9, 11, 3, 2, 3, 5),
                                     TRANSPOSED_LAYER(16, 1, 1, 4, 2, 4, 8)};

// Those that a runtime chooses only for many channels, or for a large image.
static const UsualLayer COSTLY[] = {LAYER(1, 64, 64, 3, 1, 8, 8),
                                    LAYER(1, 32, 32, 3, 1, 14, 19),
                                    LAYER(1, 67, 65, 3, 1, 7, 9),
                                    LAYER(1, 131, 16, 3, 1, 8, 13),
                                    LAYER(1, 16, 131, 3, 1, 8, 13),
                                    LAYER(1, 8, 8, 3, 1, 56, 67),
                                    LAYER(1, 16, 16, 3, 1, 33, 35),
                                    LAYER(1, 8, 8, 3, 1, 6, 261),
                                    LAYER(1, 261, 8, 3, 1, 6, 7),
                                    LAYER(1, 64, 64, 1, 1, 14, 14),
                                    LAYER(67, 1, 1, 5, 1, 14, 14),
                                    LAYER(67, 1, 1, 7, 1, 7, 7),
                                    LAYER(35, 1, 1, 7, 1, 14, 35),
                                    LAYER(1, 3, 32, 7, 2, 32, 35),
                                    LAYER(1, 3, 24, 16, 16, 32, 48),
                                    LAYER(32, 4, 4, 3, 1, 7, 7),
                                    TRANSPOSED_LAYER(1, 16, 16, 3, 1, 12, 13)};

typedef enum {
    RAGGED_ONLY,
    NO_PADS,
    END_PADS,
    BEGIN_PADS,
    WIDTH_PADS,
    OTHER_PADS,
    LESSER_PADS,
    GREATER_PADS,
    SAME_UPPER,
    SAME_LOWER,
    GREATER_STRIDE,
    WIDTH_STRIDE,
    OTHER_STRIDES,
    FIRST_STRIDE,
    DILATED,
    WIDTH_DILATED,
    OTHERS_DILATED,
    ROW_KERNEL,
    COLUMN_KERNEL,
    TINY_IMAGE,
    OUTPUT_PADDED,
    GROUPED,
    BATCHED,
    UNBIASED,
    WEIGHTS_GIVEN,
    VARIATION_COUNT,
} Variation;

static void vary_pads(RecipeAxis *axis, bool width, Variation variation) {
    int64_t usual = axis->pad_begin, some = max_i64(usual, 1);
    switch (variation) {
    case END_PADS: axis->pad_begin = some - 1, axis->pad_end = some; break;
    case BEGIN_PADS: axis->pad_begin = some, axis->pad_end = 0; break;
    case WIDTH_PADS: axis->pad_begin = axis->pad_end = width ? some : 0; break;
    case OTHER_PADS: axis->pad_begin = axis->pad_end = width ? 0 : some; break;
    case LESSER_PADS: axis->pad_begin = axis->pad_end = some - 1; break;
    case GREATER_PADS: axis->pad_begin = axis->pad_end = usual + 1 + width; break;
    default: axis->pad_begin = axis->pad_end = 0;
    }
}

static void vary_axis(Recipe *recipe, int index, Variation variation) {
    RecipeAxis *axis = &recipe->axis[index];
    bool width = index + 1 == recipe->rank;
    if (variation >= NO_PADS && variation <= SAME_LOWER)
        vary_pads(axis, width, variation);
    if (variation == GREATER_STRIDE || variation == (width ? WIDTH_STRIDE : OTHER_STRIDES) ||
        (variation == FIRST_STRIDE && !index && recipe->rank > 2))
        axis->stride++;
    if (variation == DILATED || variation == (width ? WIDTH_DILATED : OTHERS_DILATED))
        axis->dilation = 2, axis->pad_begin *= 2, axis->pad_end *= 2;
    if (variation == (width ? COLUMN_KERNEL : ROW_KERNEL))
        axis->kernel = 1, axis->pad_begin = axis->pad_end = 0;
    if (variation == TINY_IMAGE)
        axis->in = 1 + width;
    if (variation == OUTPUT_PADDED && recipe->transposed)
        axis->output_padding = axis->stride - 1;
}

static void vary(Recipe *recipe, Variation variation) {
    for (int i = 0; i < recipe->rank; i++)
        vary_axis(recipe, i, variation);
    if (variation >= NO_PADS && variation <= SAME_LOWER)
        recipe->auto_pad = variation == SAME_UPPER   ? AUTO_PAD_SAME_UPPER
                           : variation == SAME_LOWER ? AUTO_PAD_SAME_LOWER
                                                     : AUTO_PAD_NOTSET;
    recipe->groups *= variation == GROUPED ? 2 : 1;
    recipe->batch = variation == BATCHED ? 3 : recipe->batch;
    recipe->bias &= variation != UNBIASED;
    recipe->weights_as_inputs |= variation == WEIGHTS_GIVEN;
}

// A ragged size leaves any remainder of a tile of 6.
static Recipe with_ragged_edges(Recipe recipe, Random *random) {
    for (int i = 0; i < recipe.rank; i++)
        recipe.axis[i].in += random_between(random, 0, i + 1 == recipe.rank ? 5 : 4 - recipe.rank);
    return recipe;
}

// Each variation alone, and some of them three at a time.
static bool add_variations(Maker *maker, const Recipe *usual) {
    enum { MIXTURES = 4, MIXED = 3 };
    bool ok = add_recipe(maker, *usual);
    for (unsigned i = 0; ok && i < VARIATION_COUNT + MIXTURES; i++) {
        Random random = random_for(*usual, i);
        Recipe recipe = with_ragged_edges(*usual, &random);
        for (int j = 0; j < (i < VARIATION_COUNT ? 1 : MIXED); j++)
            vary(&recipe, i < VARIATION_COUNT ? i : random_bits(&random) % VARIATION_COUNT);
        ok = add_recipe(maker, recipe);
    }
    return ok;
}

// A classifier as a conv, the dilated layers of segmenters and speech models, and a vocoder's.
static bool add_archetypes(Maker *maker) {
    static const int64_t RATES[] = {4, 6, 12};
    Recipe classifier = layer_recipe(maker, (UsualLayer)LAYER(1, 16, 10, 7, 1, 7, 7));
    vary(&classifier, NO_PADS);
    bool ok = add_recipe(maker, classifier);
    vary(&classifier, BATCHED);
    ok = ok && add_recipe(maker, classifier);
    for (size_t i = 0; ok && i < COUNT_OF(RATES); i++) {
        int64_t rate = RATES[i];
        Recipe dense = layer_recipe(maker, (UsualLayer)LAYER(1, 16, 8, 3, 1, 7, 14));
        Recipe depthwise = layer_recipe(maker, (UsualLayer)LAYER(16, 1, 1, 3, 1, 7, 14));
        Recipe causal = layer_recipe(maker, (UsualLayer)LAYER(1, 32, 16, 3, 1, 0, 35));
        Recipe vocoder =
            layer_recipe(maker, (UsualLayer)TRANSPOSED_LAYER(1, 32, 16, 2 * rate, rate, 0, 5));
        for (int j = 0; j < 2; j++)
            dense.axis[j] = depthwise.axis[j] =
                (RecipeAxis){dense.axis[j].in, 3, 1, rate, rate, .pad_end = rate};
        causal.axis[0] = (RecipeAxis){causal.axis[0].in, 3, 1, rate, .pad_begin = 2 * rate};
        vocoder.axis[0].pad_begin = vocoder.axis[0].pad_end = rate / 2;
        ok = add_recipe(maker, dense) && add_recipe(maker, depthwise) &&
             add_recipe(maker, causal) && add_recipe(maker, vocoder);
    }
    return ok;
}

// Kernels split a strided, dilated conv into phases, by the factors that the two have in common.
static bool add_phases(Maker *maker, bool transposed) {
    bool ok = true;
    for (int64_t stride = 2; stride <= 4; stride++)
        for (int64_t dilation = 2; ok && dilation <= 4; dilation++) {
            int64_t side = transposed ? 3 : 11;
            Recipe recipe = layer_recipe(
                maker, (UsualLayer){1, 8, 16, 3, stride, side, side + 2, .transposed = transposed});
            recipe.axis[0].dilation = recipe.axis[1].dilation = dilation;
            ok = add_recipe(maker, recipe);
        }
    return ok;
}

bool add_kernel_cases(Maker *maker) {
    static const Variation CHIEF[] = {NO_PADS, END_PADS, DILATED, BATCHED};
    bool ok = add_archetypes(maker) && add_phases(maker, false) && add_phases(maker, true);
    for (size_t i = 0; ok && i < COUNT_OF(SPECIAL); i++) {
        Recipe usual = layer_recipe(maker, SPECIAL[i]);
        ok = add_variations(maker, &usual);
    }
    for (size_t i = 0; ok && i < COUNT_OF(COSTLY); i++) {
        Recipe usual = layer_recipe(maker, COSTLY[i]);
        ok = add_recipe(maker, usual);
        for (size_t j = 0; ok && i < 2 && j < COUNT_OF(CHIEF); j++) {
            Recipe recipe = usual;
            vary(&recipe, CHIEF[j]);
            ok = add_recipe(maker, recipe);
        }
    }
    return ok;
}

// Where a bias may have been folded, the tolerance is wider, so wide products go without one.
static bool add_values(Maker *maker, UsualLayer layer, Values first, Values last) {
    bool ok = true;
    for (Values values = first; ok && values <= last; values++) {
        Recipe recipe = layer_recipe(maker, layer);
        recipe.values = values;
        recipe.bias = values == VALUES_WIDE_BIAS || values > VALUES_CANCELLING;
        ok = add_recipe(maker, recipe);
    }
    return ok;
}

bool add_value_cases(Maker *maker) {
    // Short sums leave the most bits to an operand.
    static const UsualLayer SHORT[] = {LAYER(1, 1, 9, 1, 1, 5, 7),
                                       LAYER(1, 2, 5, 2, 1, 5, 7),
                                       TRANSPOSED_LAYER(1, 1, 5, 2, 2, 5, 7),
                                       LAYER(1, 64, 64, 3, 1, 8, 8),
                                       LAYER(1, 261, 67, 1, 1, 5, 7),
                                       TRANSPOSED_LAYER(1, 19, 5, 2, 2, 0, 9),
                                       TRANSPOSED_LAYER(1, 19, 5, 2, 2, 3, 4),
                                       {1, 19, 5, 2, 2, 2, 3, true, .depth = 2}};
    static const UsualLayer LONG[] = {LAYER(1, 4100, 4, 1, 1, 2, 4),
                                      LAYER(1, 520, 8, 3, 1, 4, 4),
                                      LAYER(1, 64, 16, 1, 1, 4, 4),
                                      LAYER(1, 32, 16, 3, 2, 8, 8),
                                      LAYER(16, 1, 1, 7, 1, 8, 8),
                                      LAYER(4, 1, 1, 31, 1, 31, 4),
                                      TRANSPOSED_LAYER(1, 1030, 4, 1, 1, 2, 4),
                                      TRANSPOSED_LAYER(1, 1030, 4, 2, 2, 2, 2)};
    static const UsualLayer USUAL[] = {LAYER(1, 3, 5, 3, 2, 7, 9), LAYER(1, 32, 32, 1, 1, 4, 5),
                                       LAYER(16, 1, 1, 3, 1, 5, 9), LAYER(1, 16, 16, 3, 1, 8, 8),
                                       TRANSPOSED_LAYER(1, 4, 5, 3, 2, 4, 5)};
    // Winograd's algorithm spreads a NaN over its tile, and suits none of these.
    static const UsualLayer DIRECT[] = {LAYER(1, 3, 5, 1, 1, 3, 7), LAYER(1, 2, 3, 2, 1, 5, 7),
                                        LAYER(5, 1, 1, 3, 2, 7, 9)};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(SHORT); i++)
        ok = add_values(maker, SHORT[i], VALUES_WIDE_INPUT, VALUES_WIDE_BIAS);
    for (size_t i = 0; ok && i < COUNT_OF(SPECIAL); i++)
        ok = add_values(maker, SPECIAL[i], VALUES_WIDE_INPUT, VALUES_WIDE_BIAS);
    for (size_t i = 0; ok && i < COUNT_OF(LONG); i++)
        ok = add_values(maker, LONG[i], VALUES_CANCELLING, VALUES_CANCELLING);
    for (size_t i = 0; ok && i < COUNT_OF(USUAL); i++)
        ok = add_values(maker, USUAL[i], VALUES_HUGE_INPUT, VALUES_SPARSE);
    for (size_t i = 0; ok && i < COUNT_OF(DIRECT); i++)
        ok = add_values(maker, DIRECT[i], VALUES_NON_FINITE, VALUES_NON_FINITE);
    return ok;
}

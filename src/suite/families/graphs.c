// What a lone conv, run once, cannot show: fusions, state and opsets.
#include "suite/families/maker.h"

#include <string.h>

// One for each kernel that has an epilogue of its own. Each has as many maps as channels, and some
// have as many columns, so that a constant along the wrong axis still fits.
static const UsualLayer HOSTS[] = {LAYER(1, 5, 5, 3, 1, 4, 5),
                                   LAYER(1, 19, 19, 1, 1, 3, 7),
                                   LAYER(19, 1, 1, 3, 1, 4, 9),
                                   LAYER(1, 16, 16, 3, 1, 8, 9),
                                   LAYER(2, 3, 3, 3, 2, 5, 11),
                                   TRANSPOSED_LAYER(1, 5, 5, 3, 2, 3, 3),
                                   TRANSPOSED_LAYER(2, 3, 3, 2, 2, 2, 3),
                                   LAYER(1, 6, 6, 3, 1, 0, 6)};

// The first rows are the commonest, and every host gets them.
enum { COMMON_CHAINS = 12 };
static const FusedStep CHAINS[][MAX_STEPS] = {{STEP_NORM},
                                              {STEP_RELU},
                                              {STEP_RELU6},
                                              {STEP_CLIP},
                                              {STEP_RESIDUAL},
                                              {STEP_CHANNEL_ADD},
                                              {STEP_CHANNEL_MUL},
                                              {STEP_NORM, STEP_RELU},
                                              {STEP_RESIDUAL, STEP_RELU},
                                              {STEP_RELU, STEP_RESIDUAL},
                                              {STEP_NORM, STEP_RESIDUAL, STEP_RELU},
                                              {STEP_ROW_ADD},
                                              {STEP_DEFAULT_NORM},
                                              {STEP_CLIP_ABOVE},
                                              {STEP_LEAKY_RELU},
                                              {STEP_PRELU},
                                              {STEP_HARD_SWISH},
                                              {STEP_SILU},
                                              {STEP_SUBTRACTED},
                                              {STEP_BROADCAST_RESIDUAL},
                                              {STEP_RESIDUAL_FIRST, STEP_RELU},
                                              {STEP_SKIP, STEP_RELU},
                                              {STEP_RELU, STEP_NORM},
                                              {STEP_NORM, STEP_RELU6},
                                              {STEP_NORM, STEP_NORM},
                                              {STEP_RESIDUAL, STEP_NORM},
                                              {STEP_RESIDUAL, STEP_CLIP},
                                              {STEP_RELU, STEP_CLIP},
                                              {STEP_RELU, STEP_CHANNEL_MUL},
                                              {STEP_RELU, STEP_CHANNEL_ADD},
                                              {STEP_CHANNEL_ADD, STEP_CHANNEL_MUL, STEP_RELU},
                                              {STEP_RELU, STEP_REUSED},
                                              {STEP_NORM, STEP_REUSED},
                                              {STEP_RELU, STEP_EXPOSED},
                                              {STEP_NORM, STEP_EXPOSED},
                                              {STEP_NORM, STEP_SHARED},
                                              {STEP_SIBLING, STEP_RELU},
                                              {STEP_POINTWISE},
                                              {STEP_NORM, STEP_RELU6, STEP_POINTWISE, STEP_SKIP},
                                              {STEP_STEEP_LEAKY_RELU},
                                              {STEP_HARD_SIGMOID},
                                              {STEP_DILATED_SIBLING},
                                              {STEP_CONCAT},
                                              {STEP_RELU, STEP_CONCAT}};

static Recipe with_steps(Recipe recipe, const FusedStep *steps) {
    memcpy(recipe.steps, steps, sizeof recipe.steps);
    for (FusedStep step = STEP_RELU6; step <= STEP_SILU; step++)
        if (recipe_has_step(&recipe, step))
            recipe.values = VALUES_FRACTIONS;
    // Folding these rounds 16-bit weights, which the tolerance allows only if they have many bits.
    bool rounds = steps[0] == STEP_DEFAULT_NORM || (steps[0] == STEP_NORM && steps[1] == STEP_NORM);
    if (rounds && dtype_roundoff(recipe.type) > dtype_roundoff(DTYPE_FLOAT32))
        recipe.values = VALUES_WIDE_WEIGHTS;
    return recipe;
}

// The first host goes with a bias and without. For the others that, and the batch, alternate.
static bool add_chains(Maker *maker) {
    bool ok = true;
    for (size_t host = 0; host < COUNT_OF(HOSTS); host++)
        for (size_t chain = 0; ok && chain < COUNT_OF(CHAINS); chain++) {
            Recipe recipe = with_steps(layer_recipe(maker, HOSTS[host]), CHAINS[chain]);
            if (!host)
                ok = add_recipe(maker, recipe);
            recipe.bias = host && (host + chain) % 3;
            recipe.batch = 1 + (!host || (host + chain) % 2);
            if (chain < COMMON_CHAINS || host < 3 || (host + chain) % 3 == 0)
                ok = ok && add_recipe(maker, recipe);
        }
    return ok;
}

// An epilogue belongs after the last block of a long sum, and in every block of maps and pixels.
static bool add_blocked_chains(Maker *maker) {
    static const UsualLayer LAYERS[] = {LAYER(1, 1031, 3, 1, 1, 2, 3), LAYER(1, 131, 3, 3, 1, 3, 4),
                                        LAYER(1, 2, 261, 1, 1, 2, 3), LAYER(1, 2, 3, 3, 1, 33, 35)};
    bool ok = true;
    for (size_t i = 0; i < COUNT_OF(LAYERS); i++)
        for (size_t chain = 0; ok && chain < COMMON_CHAINS; chain += 1 + (chain > 0) * 2)
            ok = add_recipe(maker, with_steps(layer_recipe(maker, LAYERS[i]), CHAINS[chain]));
    return ok;
}

// A network's last layers have too few pixels to share out, so runtimes split their sums instead.
static bool add_split_sums(Maker *maker) {
    static const UsualLayer LAYERS[] = {
        LAYER(1, 2048, 32, 1, 1, 1, 1), LAYER(1, 4100, 17, 1, 1, 2, 2),
        LAYER(1, 256, 32, 3, 1, 2, 2), LAYER(1, 1024, 65, 1, 1, 1, 3)};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(LAYERS); i++) {
        Recipe recipe = layer_recipe(maker, LAYERS[i]);
        ok =
            add_recipe(maker, recipe) &&
            add_recipe(maker, with_steps(recipe, (FusedStep[MAX_STEPS]){STEP_RESIDUAL, STEP_RELU}));
    }
    return ok;
}

// No two margins of a 2-D Pad are alike, unless it is `even`, which is how networks have them.
static Recipe with_lead(Recipe recipe, Lead lead, bool even) {
    recipe.lead = lead;
    for (int i = 0; lead <= LEAD_PAD_CHANNELS && i < recipe.rank; i++) {
        recipe.axis[i].margin_begin = even ? 1 : 1 + i;
        recipe.axis[i].margin_end = even ? 1 : 3 * (int64_t)i;
    }
    return recipe;
}

static Recipe unpadded(Recipe recipe, AutoPad auto_pad) {
    recipe.auto_pad = auto_pad;
    for (int i = 0; i < recipe.rank; i++)
        recipe.axis[i].pad_begin = recipe.axis[i].pad_end = 0;
    return recipe;
}

static bool add_leads(Maker *maker) {
    Recipe usual = layer_recipe(maker, HOSTS[0]);
    bool ok = true;
    for (size_t host = 0; ok && host < COUNT_OF(HOSTS); host++) {
        Recipe cropped = with_lead(layer_recipe(maker, HOSTS[host]), LEAD_PAD_ZEROS, true);
        cropped.axis[0].margin_begin = cropped.axis[cropped.rank - 1].margin_end = -1;
        ok = add_recipe(maker, cropped);
    }
    for (Lead lead = LEAD_NONE + 1; ok && lead < LEAD_COUNT; lead++) {
        Recipe uneven = with_lead(usual, lead, false);
        ok = add_recipe(maker, unpadded(with_lead(usual, lead, true), AUTO_PAD_NOTSET)) &&
             add_recipe(maker, unpadded(uneven, AUTO_PAD_NOTSET)) &&
             add_recipe(maker, unpadded(uneven, AUTO_PAD_VALID)) &&
             add_recipe(maker, unpadded(uneven, AUTO_PAD_SAME_UPPER));
        for (size_t host = 0; ok && host < COUNT_OF(HOSTS); host++)
            ok = add_recipe(maker, with_lead(layer_recipe(maker, HOSTS[host]), lead, host % 2));
    }
    return ok;
}

bool add_fusion_cases(Maker *maker) {
    return add_chains(maker) && add_blocked_chains(maker) && add_split_sums(maker) &&
           add_leads(maker);
}

bool add_state_cases(Maker *maker) {
    bool ok = true;
    for (Series series = SERIES_NONE + 1; series <= SERIES_BIAS; series++)
        for (size_t host = 0; ok && host < COUNT_OF(HOSTS); host++) {
            Recipe recipe = layer_recipe(maker, HOSTS[host]);
            recipe.series = series;
            recipe.weights_as_inputs = series == SERIES_WEIGHTS;
            Recipe fused = with_steps(recipe, (FusedStep[MAX_STEPS]){STEP_NORM, STEP_SKIP});
            ok = add_recipe(maker, recipe) && (host > 1 || add_recipe(maker, fused));
            recipe.bias = false;
            ok = ok && add_recipe(maker, unpadded(recipe, AUTO_PAD_VALID));
            // With a stride, SAME's pads depend on the size.
            for (AutoPad same = AUTO_PAD_SAME_UPPER; same <= AUTO_PAD_SAME_LOWER; same++)
                ok =
                    ok && (recipe.axis[0].stride == 1 || add_recipe(maker, unpadded(recipe, same)));
        }
    return ok;
}

// Around each opset in which a conv, or a node that is fused with one, changed.
bool add_opset_cases(Maker *maker) {
    enum { BFLOAT16_OPSET = 22 };
    static const int OPSETS[] = {7, 9, 10, 11, 15, 18, 21, 22, 23};
    bool ok = true;
    for (size_t i = 0; ok && i < COUNT_OF(OPSETS); i++) {
        if (maker->options->type == DTYPE_BFLOAT16 && OPSETS[i] < BFLOAT16_OPSET)
            continue;
        Recipe conv = layer_recipe(maker, (UsualLayer)LAYER(2, 2, 3, 3, 2, 6, 7));
        Recipe transposed = layer_recipe(maker, (UsualLayer)TRANSPOSED_LAYER(2, 2, 3, 3, 2, 3, 4));
        conv.opset = transposed.opset = OPSETS[i];
        Recipe same = unpadded(conv, AUTO_PAD_SAME_UPPER);
        conv.axis[1].dilation = transposed.axis[1].dilation = 2;
        conv.axis[0].pad_end = transposed.axis[0].pad_end = 0;
        transposed.axis[0].output_padding = 1;
        ok = add_recipe(maker, conv) && add_recipe(maker, same) && add_recipe(maker, transposed) &&
             add_recipe(maker, with_lead(conv, LEAD_PAD_ZEROS, false)) &&
             add_recipe(maker, with_lead(conv, LEAD_PAD_VALUE, false)) &&
             add_recipe(maker, with_steps(conv, (FusedStep[MAX_STEPS]){STEP_NORM, STEP_CLIP}));
    }
    return ok;
}

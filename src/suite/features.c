#include "suite/features.h"

enum { MANY_CHANNELS = 8, LARGE_INPUT = 16 };

static const struct {
    const char *id, *text;
    Features implies;
} FEATURES[FEATURE_FIRST_CORNER] = {
    [FEATURE_GROUPS] = {"groups", "group > 1", 0},
    [FEATURE_DEPTHWISE] = {"depthwise", "depthwise", FEATURE(GROUPS)},
    [FEATURE_MULTIPLIER] = {"multiplier", "depthwise multiplier", FEATURE(DEPTHWISE)},
    [FEATURE_STRIDES] = {"strides", "strides", 0},
    [FEATURE_DILATIONS] = {"dilations", "dilations", 0},
    [FEATURE_PADS] = {"pads", "pads", 0},
    [FEATURE_ASYMMETRIC_PADS] = {"asymmetric_pads", "asymmetric pads", FEATURE(PADS)},
    [FEATURE_VALID] = {"valid", "VALID", 0},
    [FEATURE_SAME_UPPER] = {"same_upper", "SAME_UPPER", 0},
    [FEATURE_SAME_LOWER] = {"same_lower", "SAME_LOWER", 0},
    [FEATURE_OUTPUT_PADDING] = {"output_padding", "output_padding", 0},
    [FEATURE_OUTPUT_SHAPE] = {"output_shape", "output_shape", 0},
    [FEATURE_BIAS] = {"bias", "bias", 0},
    [FEATURE_BATCH] = {"batch", "batch > 1", 0},
    [FEATURE_WEIGHTS_AS_INPUTS] = {"weights_as_inputs", "weights as inputs", 0},
    [FEATURE_NO_KERNEL_SHAPE] = {"no_kernel_shape", "no kernel_shape", 0},
    [FEATURE_EXPLICIT_DEFAULTS] = {"explicit_defaults", "defaults written out", 0},
    [FEATURE_LONG_VALUES] = {"long_values", "12-bit values", 0},
    [FEATURE_POINTWISE] = {"pointwise", "a kernel of one tap", 0},
    [FEATURE_MANY_CHANNELS] = {"many_channels", "8 channels or more", 0},
    [FEATURE_LARGE_INPUT] = {"large_input", "an input of 16 or more on some axis", 0},
};

static Features when(bool condition, Features features) {
    return condition ? features : 0;
}

static Features axis_features(const RecipeAxis *axis) {
    return when(axis->stride > 1, FEATURE(STRIDES)) | when(axis->dilation > 1, FEATURE(DILATIONS)) |
           when(axis->pad_begin || axis->pad_end, FEATURE(PADS)) |
           when(axis->pad_begin != axis->pad_end, FEATURE(ASYMMETRIC_PADS)) |
           when(axis->output_padding > 0, FEATURE(OUTPUT_PADDING)) |
           when(axis->in >= LARGE_INPUT, FEATURE(LARGE_INPUT));
}

Features recipe_features(const Recipe *recipe) {
    Features features = recipe_corners(recipe) << FEATURE_FIRST_CORNER;
    bool depthwise = recipe->groups > 1 && recipe->in_per_group == 1, pointwise = true;
    int64_t channels = recipe->groups * max_i64(recipe->in_per_group, recipe->out_per_group);
    for (int i = 0; i < recipe->rank; i++) {
        features |= axis_features(&recipe->axis[i]);
        pointwise &= recipe->axis[i].kernel == 1;
    }
    return features | when(recipe->groups > 1, FEATURE(GROUPS)) |
           when(depthwise, FEATURE(DEPTHWISE)) |
           when(depthwise && recipe->out_per_group > 1, FEATURE(MULTIPLIER)) |
           when(recipe->auto_pad == AUTO_PAD_VALID, FEATURE(VALID)) |
           when(recipe->auto_pad == AUTO_PAD_SAME_UPPER, FEATURE(SAME_UPPER)) |
           when(recipe->auto_pad == AUTO_PAD_SAME_LOWER, FEATURE(SAME_LOWER)) |
           when(recipe->output_shape, FEATURE(OUTPUT_SHAPE)) | when(recipe->bias, FEATURE(BIAS)) |
           when(recipe->batch > 1, FEATURE(BATCH)) |
           when(recipe->weights_as_inputs, FEATURE(WEIGHTS_AS_INPUTS)) |
           when(recipe->no_kernel_shape, FEATURE(NO_KERNEL_SHAPE)) |
           when(recipe->explicit_defaults, FEATURE(EXPLICIT_DEFAULTS)) |
           when(recipe->long_values, FEATURE(LONG_VALUES)) | when(pointwise, FEATURE(POINTWISE)) |
           when(channels >= MANY_CHANNELS, FEATURE(MANY_CHANNELS));
}

Features features_without_implied(Features features) {
    Features implied = 0;
    for (Feature feature = 0; feature < FEATURE_FIRST_CORNER; feature++)
        implied |= when(has_feature(features, feature), FEATURES[feature].implies);
    return features & ~implied;
}

const char *feature_id(Feature feature) {
    return feature < FEATURE_FIRST_CORNER ? FEATURES[feature].id
                                          : warning_at(feature - FEATURE_FIRST_CORNER)->id;
}

const char *feature_text(Feature feature) {
    return feature < FEATURE_FIRST_CORNER ? FEATURES[feature].text : feature_id(feature);
}

const char *features_corner(Features features) {
    for (Feature feature = FEATURE_FIRST_CORNER; feature < FEATURE_COUNT; feature++)
        if (has_feature(features, feature))
            return feature_id(feature);
    return NULL;
}

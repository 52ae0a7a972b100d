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
    [FEATURE_POINTWISE] = {"pointwise", "a kernel of one tap", 0},
    [FEATURE_MANY_CHANNELS] = {"many_channels", "8 channels or more", 0},
    [FEATURE_LARGE_INPUT] = {"large_input", "an input of 16 or more on some axis", 0},
    [FEATURE_OLD_OPSET] = {"old_opset", "an opset below 13", 0},
    [FEATURE_NEW_OPSET] = {"new_opset", "an opset above 13", 0},
    [FEATURE_SIGNED_X] = {"int8_x", "int8 inputs", 0},
    [FEATURE_SIGNED_W] = {"int8_w", "int8 weights", 0},
    [FEATURE_X_ZERO] = {"x_zero", "X's zero point", 0},
    [FEATURE_W_ZERO] = {"w_zero", "W's zero point", 0},
    [FEATURE_Y_ZERO] = {"y_zero", "Y's zero point", 0},
    [FEATURE_CHANNEL_SCALES] = {"channel_scales", "per-channel scales", 0},
    [FEATURE_CHANNEL_ZEROS] = {"channel_zeros", "per-channel zero points", 0},
    [FEATURE_HIGH_ZEROS] = {"high_zeros", "a high zero point for X", 0},
    [FEATURE_MASK] = {"mask", "a mask", 0},
    [FEATURE_OFFSET_GROUPS] = {"offset_groups", "offset_group > 1", 0},
    [FEATURE_OF_FORM + FORM_INTEGER] = {"convinteger", "ConvInteger", 0},
    [FEATURE_OF_FORM + FORM_QLINEAR] = {"qlinearconv", "QLinearConv", 0},
    [FEATURE_OF_FORM + FORM_QDQ] = {"qdq", "QDQ", 0},
    [FEATURE_OF_FORM + FORM_DEFORM] = {"deformconv", "DeformConv", 0},
    [FEATURE_OF_VALUES + VALUES_LONG] = {"long_values", "12-bit values", 0},
    [FEATURE_OF_VALUES + VALUES_DENSE] = {"long_sums", "sums that the type cannot hold", 0},
    [FEATURE_OF_VALUES + VALUES_FRACTIONS] = {"fractions", "fractional weights", 0},
    [FEATURE_OF_VALUES + VALUES_WIDE_INPUT] = {"wide_input", "inputs of many bits", 0},
    [FEATURE_OF_VALUES + VALUES_WIDE_WEIGHTS] = {"wide_weights", "weights of many bits", 0},
    [FEATURE_OF_VALUES + VALUES_WIDE_BIAS] = {"wide_bias", "a bias of many bits", 0},
    [FEATURE_OF_VALUES + VALUES_CANCELLING] = {"cancelling", "large sums that cancel", 0},
    [FEATURE_OF_VALUES + VALUES_HUGE_INPUT] = {"huge_input", "huge inputs and tiny weights", 0},
    [FEATURE_OF_VALUES + VALUES_HUGE_WEIGHTS] = {"huge_weights", "tiny inputs and huge weights", 0},
    [FEATURE_OF_VALUES + VALUES_HUGE] = {"huge", "huge values", 0},
    [FEATURE_OF_VALUES + VALUES_TINY] = {"tiny", "tiny values", 0},
    [FEATURE_OF_VALUES + VALUES_SPARSE] = {"sparse", "many zeros", 0},
    [FEATURE_OF_VALUES + VALUES_NON_FINITE] = {"non_finite", "NaN and infinite inputs", 0},
    [FEATURE_OF_VALUES + VALUES_EXTREME] = {"extreme", "the largest products", 0},
    [FEATURE_OF_VALUES + VALUES_TIES] = {"ties", "exact ties", 0},
    [FEATURE_OF_LEAD + LEAD_PAD_ZEROS] = {"pad_zeros", "after a Pad of zeros", 0},
    [FEATURE_OF_LEAD + LEAD_PAD_VALUE] = {"pad_value", "after a Pad with a value", 0},
    [FEATURE_OF_LEAD + LEAD_PAD_REFLECT] = {"pad_reflect", "after a reflecting Pad", 0},
    [FEATURE_OF_LEAD + LEAD_PAD_EDGE] = {"pad_edge", "after an edge Pad", 0},
    [FEATURE_OF_LEAD + LEAD_PAD_WRAP] = {"pad_wrap", "after a wrapping Pad", 0},
    [FEATURE_OF_LEAD + LEAD_PAD_CHANNELS] = {"pad_channels", "after a Pad of channels", 0},
    [FEATURE_OF_LEAD + LEAD_NORM] = {"norm_before", "after BatchNormalization", 0},
    [FEATURE_OF_LEAD + LEAD_OFFSET] = {"offset_before", "after a per-channel Sub", 0},
    [FEATURE_OF_LEAD + LEAD_RELU] = {"relu_before", "after Relu", 0},
    [FEATURE_OF_STEP + STEP_NORM] = {"norm", "then BatchNormalization", 0},
    [FEATURE_OF_STEP + STEP_DEFAULT_NORM] = {"default_norm",
                                             "then BatchNormalization with the default epsilon", 0},
    [FEATURE_OF_STEP + STEP_RESIDUAL] = {"residual", "then Add of an input", 0},
    [FEATURE_OF_STEP + STEP_RESIDUAL_FIRST] = {"residual_first", "then Add to an input", 0},
    [FEATURE_OF_STEP +
        STEP_BROADCAST_RESIDUAL] = {"broadcast_residual", "then Add of a broadcast input", 0},
    [FEATURE_OF_STEP + STEP_SKIP] = {"skip", "then Add of X", 0},
    [FEATURE_OF_STEP + STEP_CHANNEL_ADD] = {"channel_add", "then a per-channel Add", 0},
    [FEATURE_OF_STEP + STEP_ROW_ADD] = {"row_add", "then a per-column Add", 0},
    [FEATURE_OF_STEP + STEP_CHANNEL_MUL] = {"channel_mul", "then a per-channel Mul", 0},
    [FEATURE_OF_STEP + STEP_SUBTRACTED] = {"subtracted", "then Sub from a constant", 0},
    [FEATURE_OF_STEP + STEP_RELU] = {"relu", "then Relu", 0},
    [FEATURE_OF_STEP + STEP_RELU6] = {"relu6", "then Clip to [0, 6]", 0},
    [FEATURE_OF_STEP + STEP_CLIP] = {"clip", "then Clip", 0},
    [FEATURE_OF_STEP + STEP_CLIP_ABOVE] = {"clip_above", "then Clip without a min", 0},
    [FEATURE_OF_STEP + STEP_LEAKY_RELU] = {"leaky_relu", "then LeakyRelu", 0},
    [FEATURE_OF_STEP +
        STEP_STEEP_LEAKY_RELU] = {"steep_leaky_relu", "then LeakyRelu with alpha > 1", 0},
    [FEATURE_OF_STEP + STEP_HARD_SIGMOID] = {"hard_sigmoid", "then HardSigmoid", 0},
    [FEATURE_OF_STEP + STEP_PRELU] = {"prelu", "then PRelu", 0},
    [FEATURE_OF_STEP + STEP_HARD_SWISH] = {"hard_swish", "then HardSwish", 0},
    [FEATURE_OF_STEP + STEP_SILU] = {"silu", "then Sigmoid and Mul", 0},
    [FEATURE_OF_STEP + STEP_POINTWISE] = {"then_pointwise", "then a pointwise Conv", 0},
    [FEATURE_OF_STEP + STEP_SIBLING] = {"sibling", "beside a conv of the same shapes", 0},
    [FEATURE_OF_STEP +
        STEP_DILATED_SIBLING] = {"dilated_sibling", "beside a conv with other dilations", 0},
    [FEATURE_OF_STEP + STEP_SHARED] = {"shared_weights", "beside a conv with the same weights", 0},
    [FEATURE_OF_STEP + STEP_REUSED] = {"reused", "the conv's output read twice", 0},
    [FEATURE_OF_STEP + STEP_EXPOSED] = {"exposed", "the conv's output is the graph's too", 0},
    [FEATURE_OF_STEP + STEP_CONCAT] = {"concat", "then Concat of channels", 0},
    [FEATURE_OF_SERIES + SERIES_VALUES] = {"new_values", "run again with new values", 0},
    [FEATURE_OF_SERIES + SERIES_WEIGHTS] = {"new_weights", "run again with new weights", 0},
    [FEATURE_OF_SERIES + SERIES_SIZES] = {"new_sizes", "run again with new sizes", 0},
    [FEATURE_OF_SERIES +
        SERIES_SIDES] = {"swapped_sides", "run again with height and width swapped", 0},
    [FEATURE_OF_SERIES + SERIES_BATCH] = {"new_batch", "run again with another batch", 0},
    [FEATURE_OF_SERIES + SERIES_BIAS] = {"new_bias", "the bias alone as a changing input", 0},
    [FEATURE_OF_SERIES + SERIES_RANGE] = {"new_range", "X's quantization as changing inputs", 0},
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

static Features member(Feature range, unsigned value) {
    return when(value, (Features)1 << (range + value));
}

static Features model_features(const Recipe *recipe) {
    Features features =
        member(FEATURE_OF_FORM, recipe->form) | member(FEATURE_OF_VALUES, recipe->values) |
        member(FEATURE_OF_LEAD, recipe->lead) | member(FEATURE_OF_SERIES, recipe->series);
    for (size_t i = 0; i < MAX_STEPS; i++)
        features |= member(FEATURE_OF_STEP, recipe->steps[i]);
    return features | when(recipe->opset && recipe->opset < USUAL_OPSET, FEATURE(OLD_OPSET)) |
           when(recipe->opset > USUAL_OPSET, FEATURE(NEW_OPSET)) |
           when(recipe->signed_x, FEATURE(SIGNED_X)) | when(recipe->signed_w, FEATURE(SIGNED_W)) |
           when(recipe->x_zero, FEATURE(X_ZERO)) | when(recipe->w_zero, FEATURE(W_ZERO)) |
           when(recipe->y_zero, FEATURE(Y_ZERO)) |
           when(recipe->channel_scales, FEATURE(CHANNEL_SCALES)) |
           when(recipe->channel_zeros, FEATURE(CHANNEL_ZEROS)) |
           when(recipe->high_zeros, FEATURE(HIGH_ZEROS)) | when(recipe->mask, FEATURE(MASK)) |
           when(recipe->offset_groups, FEATURE(OFFSET_GROUPS));
}

Features recipe_features(const Recipe *recipe) {
    Features features =
        (Features)recipe_corners(recipe) << FEATURE_FIRST_CORNER | model_features(recipe);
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
           when(pointwise, FEATURE(POINTWISE)) |
           when(channels >= MANY_CHANNELS, FEATURE(MANY_CHANNELS));
}

Features features_without_implied(Features features) {
    Features implied = 0;
    for (Feature feature = 0; feature < FEATURE_FIRST_CORNER; feature++)
        implied |= when(has_feature(features, feature), FEATURES[feature].implies);
    return features & ~implied;
}

Features features_by_kin(Features features) {
    static const Feature KIN[][2] = {
        {FEATURE_SAME_UPPER, FEATURE_SAME_LOWER},
        {FEATURE_OF_FORM + FORM_INTEGER, FEATURE_OF_FORM + FORM_QDQ},
        {FEATURE_OF_VALUES + VALUES_LONG, FEATURE_OF_VALUES + VALUES_TINY},
        {FEATURE_OF_LEAD + LEAD_PAD_ZEROS, FEATURE_OF_LEAD + LEAD_PAD_CHANNELS},
        {FEATURE_OF_STEP + STEP_NORM, FEATURE_OF_STEP + STEP_DEFAULT_NORM},
        {FEATURE_OF_STEP + STEP_RESIDUAL, FEATURE_OF_STEP + STEP_ROW_ADD},
        {FEATURE_OF_STEP + STEP_LEAKY_RELU, FEATURE_OF_STEP + STEP_STEEP_LEAKY_RELU},
        {FEATURE_OF_STEP + STEP_SIBLING, FEATURE_OF_STEP + STEP_DILATED_SIBLING},
        {FEATURE_OF_STEP + STEP_RELU6, FEATURE_OF_STEP + STEP_CLIP_ABOVE},
        {FEATURE_OF_SERIES + SERIES_VALUES, FEATURE_OF_SERIES + SERIES_RANGE}};
    for (size_t i = 0; i < COUNT_OF(KIN); i++) {
        Features first = (Features)1 << KIN[i][0], all = ((Features)2 << KIN[i][1]) - first;
        features = (features & ~all) | when(features & all, first);
    }
    return features;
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

// What sets a conv apart from the plainest one: the terms in which cases are made, named and
// grouped.
#ifndef CONVCHECK_SUITE_FEATURES_H
#define CONVCHECK_SUITE_FEATURES_H

#include "conv/warnings.h"
#include "suite/recipe.h"

typedef enum {
    FEATURE_GROUPS,
    FEATURE_DEPTHWISE,
    FEATURE_MULTIPLIER,
    FEATURE_STRIDES,
    FEATURE_DILATIONS,
    FEATURE_PADS,
    FEATURE_ASYMMETRIC_PADS,
    FEATURE_VALID,
    FEATURE_SAME_UPPER,
    FEATURE_SAME_LOWER,
    FEATURE_OUTPUT_PADDING,
    FEATURE_OUTPUT_SHAPE,
    FEATURE_BIAS,
    FEATURE_BATCH,
    PAIRED_FEATURES, // the suite has every possible pair of those above
    FEATURE_WEIGHTS_AS_INPUTS = PAIRED_FEATURES,
    FEATURE_NO_KERNEL_SHAPE,
    FEATURE_EXPLICIT_DEFAULTS,
    FEATURE_POINTWISE,
    FEATURE_MANY_CHANNELS,
    FEATURE_LARGE_INPUT,
    FEATURE_OLD_OPSET,
    FEATURE_NEW_OPSET,
    FEATURE_SIGNED_X,
    FEATURE_SIGNED_W,
    FEATURE_X_ZERO,
    FEATURE_W_ZERO,
    FEATURE_Y_ZERO,
    FEATURE_CHANNEL_SCALES,
    FEATURE_CHANNEL_ZEROS,
    FEATURE_HIGH_ZEROS,
    FEATURE_MASK,
    FEATURE_OFFSET_GROUPS,
    // To each of the next five, add a member of its enum other than the plain one.
    FEATURE_OF_FORM = FEATURE_OFFSET_GROUPS,
    FEATURE_OF_VALUES = FEATURE_OF_FORM + FORM_COUNT - 1,
    FEATURE_OF_LEAD = FEATURE_OF_VALUES + VALUES_COUNT - 1,
    FEATURE_OF_STEP = FEATURE_OF_LEAD + LEAD_COUNT - 1,
    FEATURE_OF_SERIES = FEATURE_OF_STEP + STEP_COUNT - 1,
    FEATURE_FIRST_CORNER =
        FEATURE_OF_SERIES + SERIES_COUNT, // then one for each, in the order of WarningId
    FEATURE_COUNT = FEATURE_FIRST_CORNER + CORNER_COUNT,
} Feature;

// A bit for each Feature.
__extension__ typedef unsigned __int128 Features;
_Static_assert(FEATURE_COUNT <= 128, "Features has a bit for each");
#define FEATURE(name) ((Features)1 << FEATURE_##name)

static inline bool has_feature(Features features, Feature feature) {
    return features >> feature & 1;
}

static inline int feature_count(Features features) {
    return __builtin_popcountll((uint64_t)features) +
           __builtin_popcountll((uint64_t)(features >> 64));
}

// A special case also has the general feature: asymmetric pads are pads.
Features recipe_features(const Recipe *recipe);

// Leaves out the general feature where a special case of it is there.
Features features_without_implied(Features features);

// Makes one feature of those that a single bug tends to strike together, such as the modes of Pad.
Features features_by_kin(Features features);

// "asymmetric_pads" for a case's name, and "asymmetric pads" for a reader. A corner's are its id.
const char *feature_id(Feature feature);
const char *feature_text(Feature feature);

// The id of the first corner among them, or NULL.
const char *features_corner(Features features);

#endif

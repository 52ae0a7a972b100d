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
    FEATURE_LONG_VALUES,
    FEATURE_POINTWISE,
    FEATURE_MANY_CHANNELS,
    FEATURE_LARGE_INPUT,
    FEATURE_FIRST_CORNER, // then one for each, in the order of WarningId
    FEATURE_COUNT = FEATURE_FIRST_CORNER + CORNER_COUNT,
} Feature;

// A bit for each Feature.
typedef uint32_t Features;
#define FEATURE(name) ((Features)1 << FEATURE_##name)

static inline bool has_feature(Features features, Feature feature) {
    return features >> feature & 1;
}

// A special case also has the general feature: asymmetric pads are pads.
Features recipe_features(const Recipe *recipe);

// Leaves out the general feature where a special case of it is there.
Features features_without_implied(Features features);

// "asymmetric_pads" for a case's name, and "asymmetric pads" for a reader. A corner's are its id.
const char *feature_id(Feature feature);
const char *feature_text(Feature feature);

// The id of the first corner among them, or NULL.
const char *features_corner(Features features);

#endif

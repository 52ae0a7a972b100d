#include "diagnose/trace/attributes.h"

#include "base/text.h"

// Optimisers write defaults out. These are the common ones that are not 0 or NOTSET.
static const struct {
    const char *op, *name; // any operator, if NULL
    float number;
    const char *text;
} DEFAULTS[] = {
    {NULL, "strides", .number = 1},
    {NULL, "dilations", .number = 1},
    {NULL, "group", .number = 1},
    {NULL, "keepdims", .number = 1},
    {NULL, "saturate", .number = 1},
    {NULL, "stash_type", .number = 1},
    {NULL, "epsilon", .number = 1e-5F},
    {"BatchNormalization", "momentum", .number = 0.9F},
    {"Gemm", "alpha", .number = 1},
    {"Gemm", "beta", .number = 1},
    {"Flatten", "axis", .number = 1},
    {"LayerNormalization", "axis", .number = -1},
    {"LeakyRelu", "alpha", .number = 0.01F},
    {"Elu", "alpha", .number = 1},
    {"HardSigmoid", "alpha", .number = 0.2F},
    {"HardSigmoid", "beta", .number = 0.5F},
    {"Pad", "mode", .text = "constant"},
    {"Resize", "mode", .text = "nearest"},
    {"Resize", "nearest_mode", .text = "round_prefer_floor"},
    {"Resize", "coordinate_transformation_mode", .text = "half_pixel"},
    {"Resize", "keep_aspect_ratio_policy", .text = "stretch"},
    {"Resize", "cubic_coeff_a", .number = -0.75F},
};

// Whether leaving the attribute out says the same.
static bool is_default(const char *op, const Attribute *attribute) {
    float number = 0;
    const char *text = "NOTSET";
    for (size_t i = 0; i < COUNT_OF(DEFAULTS); i++)
        if (text_equal(DEFAULTS[i].name, attribute->name) &&
            (!DEFAULTS[i].op || text_equal(DEFAULTS[i].op, op))) {
            number = DEFAULTS[i].number;
            text = DEFAULTS[i].text ? DEFAULTS[i].text : text;
        }
    if (attribute->type == ATTRIBUTE_STRING)
        return text_equal(attribute->strings[0], text);
    if (attribute->floats)
        return attribute->count == 1 && number != 0 && *attribute->floats == number;
    bool same = attribute->type == ATTRIBUTE_INT || attribute->type == ATTRIBUTE_INTS;
    for (size_t i = 0; same && i < attribute->count; i++)
        same = attribute->ints[i] == (int64_t)number;
    return same || text_equal(attribute->name, "kernel_shape");
}

bool attributes_equal(const char *op, const Attribute *a, const Attribute *b) {
    if (!a || !b)
        return is_default(op, a ? a : b);
    bool same = a->type == b->type && a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->ints      ? a->ints[i] == b->ints[i]
               : a->floats  ? a->floats[i] == b->floats[i]
               : a->strings ? text_equal(a->strings[i], b->strings[i])
                            : true;
    return same;
}

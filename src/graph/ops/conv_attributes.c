#include "graph/ops/conv_attributes.h"

#include <string.h>

typedef struct {
    const char *name;
    AttributeType type;
    unsigned only; // the kinds that have it; 0 for all
} KnownAttribute;

static const KnownAttribute KNOWN[] = {
    {.name = "auto_pad", .type = ATTRIBUTE_STRING, .only = ~(unsigned)KIND_DEFORMABLE},
    {.name = "dilations", .type = ATTRIBUTE_INTS},
    {.name = "group", .type = ATTRIBUTE_INT},
    {.name = "kernel_shape", .type = ATTRIBUTE_INTS},
    {.name = "pads", .type = ATTRIBUTE_INTS},
    {.name = "strides", .type = ATTRIBUTE_INTS},
    {.name = "output_padding", .type = ATTRIBUTE_INTS, .only = KIND_TRANSPOSED},
    {.name = "output_shape", .type = ATTRIBUTE_INTS, .only = KIND_TRANSPOSED},
    {.name = "offset_group", .type = ATTRIBUTE_INT, .only = KIND_DEFORMABLE},
    {.name = "activation", .type = ATTRIBUTE_STRING, .only = KIND_FUSED},
    {.name = "activation_params", .type = ATTRIBUTE_FLOATS, .only = KIND_FUSED},
};

static bool belongs(const KnownAttribute *known, ConvKind kind) {
    return !known->only || known->only & kind;
}

static bool check_attribute(Scope *scope, const Node *node, const Attribute *attribute,
                            ConvKind kind) {
    if (strncmp(attribute->name, "__", 2) == 0) // ONNX leaves these names to tools
        return true;
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        if (!belongs(&KNOWN[i], kind) || !text_equal(KNOWN[i].name, attribute->name))
            continue;
        if (node_attribute(node, attribute->name) != attribute)
            return fail(scope, ERROR_INVALID, "%s is given twice, but may be given only once",
                        attribute->name);
        return attribute->type == KNOWN[i].type ||
               fail(scope, ERROR_INVALID, "%s is %s, but must be %s", attribute->name,
                    attribute_type_text(attribute->type), attribute_type_text(KNOWN[i].type));
    }
    Snippet names = {""};
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++)
        if (belongs(&KNOWN[i], kind))
            snippet_add(&names, "%s%s", *names.text ? ", " : "", KNOWN[i].name);
    return fail(scope, ERROR_INVALID, "the attribute \"%.80s\" is unknown: %s has only %s",
                attribute->name, node->op, names.text);
}

static AxisList list_of(const Node *node, const char *name) {
    const Attribute *attribute = node_attribute(node, name);
    return attribute ? (AxisList){true, attribute->count, attribute->ints} : (AxisList){0};
}

bool conv_read_attributes(Scope *scope, const Node *node, ConvKind kind,
                          ConvAttributes *attributes) {
    for (size_t i = 0; i < node->attribute_count; i++)
        if (!check_attribute(scope, node, &node->attributes[i], kind))
            return false;
    const Attribute *auto_pad = node_attribute(node, "auto_pad");
    AxisList group = list_of(node, "group");
    *attributes = (ConvAttributes){
        .transposed = kind == KIND_TRANSPOSED,
        .auto_pad = auto_pad && auto_pad->count ? auto_pad->strings[0] : NULL,
        .group = group.count ? group.values[0] : 1,
        .kernel_shape = list_of(node, "kernel_shape"),
        .strides = list_of(node, "strides"),
        .dilations = list_of(node, "dilations"),
        .pads = list_of(node, "pads"),
        .output_padding = list_of(node, "output_padding"),
        .output_shape = list_of(node, "output_shape"),
    };
    return true;
}

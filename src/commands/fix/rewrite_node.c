// A node that is no conv: the attributes and operands that a mistake's rules give it.
#include "commands/fix/rewrite.h"

#include "graph/attribute_text.h"
#include <string.h>

enum { NEVER = 1000 };

// What ONNX allows only in some opsets. `value` is optional.
static const struct {
    const char *op, *attribute, *value;
    int first, last;
} VERSIONED[] = {
    {"AveragePool", "count_include_pad", NULL, 7, NEVER},
    {"AveragePool", "ceil_mode", NULL, 10, NEVER},
    {"AveragePool", "dilations", NULL, 19, NEVER},
    {"MaxPool", "ceil_mode", NULL, 10, NEVER},
    {"MaxPool", "dilations", NULL, 10, NEVER},
    {"LpPool", "ceil_mode", NULL, 18, NEVER},
    {"LpPool", "dilations", NULL, 18, NEVER},
    {"Resize", "antialias", NULL, 18, NEVER},
    {"Resize", "coordinate_transformation_mode", "half_pixel_symmetric", 19, NEVER},
    {"Resize", "coordinate_transformation_mode", "tf_half_pixel_for_nn", 11, 12},
    {"DepthToSpace", "mode", NULL, 11, NEVER},
    {"SpaceToDepth", "mode", NULL, NEVER, NEVER},
};

static bool require_in_opset(Rewrite *rewrite, const Attribute *attribute) {
    const Node *node = rewrite->node;
    for (size_t i = 0; i < COUNT_OF(VERSIONED); i++) {
        const char *value = VERSIONED[i].value;
        if (node_is(node, VERSIONED[i].op) && text_equal(attribute->name, VERSIONED[i].attribute) &&
            (!value || text_equal(attribute->strings[0], value)) &&
            (node->opset < VERSIONED[i].first || node->opset > VERSIONED[i].last))
            return rewrite_refuse(rewrite, "the %s of opset %d has no %s", node->op, node->opset,
                                  value ? value : attribute->name);
    }
    return true;
}

static bool rewrite_attributes(Rewrite *rewrite, const Node *after) {
    NodeEdit *edit = &rewrite->edit;
    const Node *before = rewrite->node;
    for (size_t i = 0; i < after->attribute_count; i++) {
        const Attribute *attribute = &after->attributes[i];
        const Attribute *old = node_attribute(before, attribute->name);
        Snippet text = attribute_text(attribute);
        if (old && text_equal(attribute_text(old).text, text.text))
            continue;
        if (!require_in_opset(rewrite, attribute))
            return false;
        edit->dropped[edit->dropped_count++] = attribute->name;
        edit->attributes[edit->attribute_count++] = *attribute;
        text_sentence(&rewrite->said, "%s=%s", attribute->name, text.text);
    }
    for (size_t i = 0; i < before->attribute_count; i++)
        if (!node_attribute(after, before->attributes[i].name)) {
            edit->dropped[edit->dropped_count++] = before->attributes[i].name;
            text_sentence(&rewrite->said, "without %s", before->attributes[i].name);
        }
    return true;
}

// The position at which the old call has the tensor, or its count of inputs.
static size_t old_position(const OpCall *before, const Tensor *tensor) {
    size_t position = 0;
    while (position < before->input_count && before->in[position] != tensor)
        position++;
    return position;
}

static bool reorder_operands(Rewrite *rewrite, const OpCall *before, const OpCall *after) {
    size_t *order = scope_alloc(rewrite->rewriter->scope, after->input_count, sizeof *order);
    for (size_t i = 0; order && i < after->input_count; i++)
        order[i] = old_position(before, after->in[i]);
    rewrite->edit.order = order;
    text_sentence(&rewrite->said, "its inputs reordered");
    return order != NULL;
}

// Before this opset, Resize's scales must be there, if only as an empty tensor.
enum { SCALES_OPTIONAL = 13 };

static bool rewrite_inputs(Rewrite *rewrite, const OpCall *before, const OpCall *after) {

    InputEdit *next = rewrite->edit.inputs;
    for (size_t i = 0; i < after->input_count; i++) {
        const Tensor *old = op_input(before, i), *tensor = after->in[i];
        if (old == tensor)
            continue;
        if (tensor && old_position(before, tensor) < before->input_count)
            return reorder_operands(rewrite, before, after);
        if (old && rewrite->rewriter->schedule.values[rewrite->node->inputs[i]].from_data)
            return rewrite_refuse(rewrite, "it changes the node's input itself");
        *next = (InputEdit){i, .fate = tensor ? INPUT_KEPT : INPUT_REMOVED};
        if (tensor) {
            next->constant = *tensor;
        } else if (rewrite->node->opset < SCALES_OPTIONAL) {
            *next = (InputEdit){i, .constant = *old};
            next->constant.shape = SHAPE(0);
        }
        next++;
        text_sentence(&rewrite->said, "input %zu %s", i, tensor ? "replaced" : "removed");
    }
    return true;
}

bool rewrite_node(Rewrite *rewrite, const OpCall *before, const OpCall *after) {

    const Node *node = rewrite->node;
    if (after->node->opset != node->opset)
        return rewrite_refuse(rewrite, "the %s of opset %d has no attribute for it", node->op,
                              node->opset);
    for (size_t i = after->output_count; i < node->output_count; i++)
        if (node->outputs[i] != ABSENT && rewrite->rewriter->uses[node->outputs[i]])
            return rewrite_refuse(rewrite, "its output %zu would go, but is in use", i);
    rewrite->edit.outputs_dropped = node->output_count - after->output_count;
    return rewrite_attributes(rewrite, after->node) && rewrite_inputs(rewrite, before, after) &&
           (rewrite->said.length || rewrite->said.failed ||
            rewrite_refuse(rewrite, "no attribute of this %s says it", node->op));
}

// Mistakes in an axis, or in the order of blocks or operands.
#include "mistakes/nodes/node.h"

static const char *const BLOCK_ORDERS[] = {"CRD", "DCR"};

static int block_variants(const Target *target) {
    const Node *node = target->call->node;
    return node_is(node, "DepthToSpace") || node_is(node, "SpaceToDepth") ? 2 : 0;
}

static bool change_block_order(Edit *edit) {
    const char *before = node_string(edit->call->node, "mode", "DCR");
    const char *after = BLOCK_ORDERS[edit->variant->number];
    if (text_equal(before, after))
        return decline(edit);
    return tell(edit, "the blocks in %s order (the model has %s)", after, before) &&
           set_string(edit, "mode", after);
}

// Before this opset, Softmax runs over its axis and all later ones together.
enum { FIRST_WITH_ONE_AXIS = 13 };

// An even variant is one axis, and the odd one after it runs from that axis on.
static int axis_variants(const Target *target) {
    static const char *const SOFTMAXES[] = {"Softmax", "LogSoftmax", NULL};
    const OpCall *call = target->call;
    return node_is_any(call->node, SOFTMAXES) ? 2 * call->in[0]->shape.rank - 1 : 0;
}

static int axis_rarity(const Target *target, int variant) {
    (void)target;
    return variant % 2;
}

static Snippet axes_text(int variant) {
    return snippet_format(variant % 2 ? "axis %d and all later ones together" : "axis %d",
                          variant / 2);
}

static bool change_axis(Edit *edit) {
    int64_t last = edit->call->in[0]->shape.rank - 1;
    bool old = edit->call->node->opset < FIRST_WITH_ONE_AXIS;
    int64_t axis = node_int(edit->call->node, "axis", old && last > 0 ? 1 : -1);
    axis += axis < 0 ? last + 1 : 0;
    int variant = edit->variant->number;
    if (axis < 0 || axis > last || variant == 2 * axis + (old && axis < last))
        return decline(edit);
    tell(edit, "%s over %s of %s (the model has %s)", edit->call->node->op, axes_text(variant).text,
         shape_text(&edit->call->in[0]->shape).text,
         axes_text(2 * (int)axis + (old && axis < last)).text);
    Node *node = own_node(edit);
    if (node && variant / 2 < last && old != variant % 2) {
        node->opset = FIRST_WITH_ONE_AXIS - variant % 2;
        if (variant / 2 == axis)
            edit->origin =
                "Before opset 13, Softmax ran over its axis and all later ones together.";
    }
    return node && set_int(edit, "axis", variant / 2);
}

// Variant 0 reverses all operands. The others exchange two: 0 and 1, 0 and 2, 1 and 2, and so on.
static int swap_variants(const Target *target) {
    static const char *const ORDERED[] = {"Sub", "Div", "Concat", NULL};
    enum { MOST_EXCHANGED = 8 };
    const OpCall *call = target->call;
    int count = (int)min_i64((int64_t)call->input_count, MOST_EXCHANGED);
    if (!node_is_any(call->node, ORDERED) || count < 2 ||
        !target->at->schedule->values[call->node->outputs[0]].from_data)
        return 0;
    return count == 2 ? 1 : 1 + count * (count - 1) / 2;
}

// Nobody divides a constant by a tensor in error.
static int swap_rarity(const Target *target, int variant) {
    const Node *node = target->call->node;
    int second = node->inputs[1];
    return (variant > 0) + (second != ABSENT && !target->at->schedule->values[second].from_data);
}

static bool swap_operands(Edit *edit) {
    OpCall *call = edit->call;
    size_t count = call->input_count, first = 0, second = 1;
    for (int i = 1; i < edit->variant->number; i++)
        if (++first == second)
            first = 0, second++;
    const Tensor **in = scope_alloc(edit->scope, count + 1, sizeof(const Tensor *));
    int *values = scope_alloc(edit->scope, count, sizeof *values);
    Node *node = in && values ? own_node(edit) : NULL;
    if (!node)
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t from = !edit->variant->number ? count - 1 - i
                      : i == first           ? second
                      : i == second          ? first
                                             : i;
        in[i] = call->in[from];
        values[i] = node->inputs[from];
    }
    call->in = in;
    node->inputs = values;
    if (edit->variant->number)
        return tell(edit, "the operands %zu and %zu of %s exchanged", first, second, node->op);
    return tell(edit, "the operands of %s in reverse order", node->op);
}

static const Cause ROWS[] = {
    {.id = "depth-to-space-order",
     .rules[AT_NODE] = &(const Rule){.variants = block_variants, .apply = change_block_order},
     .summary = "DepthToSpace or SpaceToDepth takes DCR for CRD, or the reverse",
     .usually = "PyTorch's pixel shuffle is CRD; TensorFlow's, and ONNX's default, are DCR.",
     .example = "Of the channels 0 to 7 with blocksize 2, the first block is [0,2;4,6] in DCR and "
                "[0,1;2,3] in CRD."},
    {.id = "softmax-axis",
     .rules[AT_NODE] = &(
         const Rule){.variants = axis_variants, .extra_rarity = axis_rarity, .apply = change_axis},
     .summary = "a Softmax normalises over another axis",
     .usually =
         "The layout changed between channels-first and channels-last, and the axis did not.",
     .example = "[0,0;1,1] gives [0.5,0.5;0.5,0.5] over axis 1, and [0.27,0.27;0.73,0.73] over "
                "axis 0."},
    {.id = "operands-swapped",
     .rules[AT_NODE] = &(const Rule){.variants = swap_variants,
                                     .extra_rarity = swap_rarity,
                                     .apply = swap_operands},
     .summary = "the operands of a Sub, Div or Concat are exchanged",
     .usually = "A port or an optimiser treated the operator as if order did not matter.",
     .example = "Sub of [5,7] and [1,2] gives [4,5]; exchanged, [-4,-5]."},
};

const CauseFamily ORDER_CAUSES = {ROWS, COUNT_OF(ROWS)};

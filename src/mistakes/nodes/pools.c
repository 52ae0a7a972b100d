// Mistakes in a pool's windows.
#include "mistakes/effect.h"
#include "mistakes/nodes/node.h"

static bool is_pool(const Target *target) {
    static const char *const POOLS[] = {"MaxPool", "AveragePool", "LpPool", NULL};
    const OpCall *call = target->call;
    return node_is_any(call->node, POOLS) && shape_known(&call->in[0]->shape) &&
           call->in[0]->shape.rank > 2;
}

// False if the list is malformed, which the operator will report.
static bool read_list(const Node *node, const char *name, int count, int64_t least,
                      int64_t *values) {
    const Attribute *list = node_attribute(node, name);
    if (!list || !list->count)
        return true;
    bool valid = list->type == ATTRIBUTE_INTS && list->count == (size_t)count;
    for (int i = 0; valid && i < count; i++) {
        values[i] = list->ints[i];
        valid = values[i] >= least && values[i] <= INT32_MAX;
    }
    return valid;
}

// The conv with the same windows, but for ceil_mode. It has no data.
static bool conv_of_pool(const Target *target, ConvProblem *problem) {
    if (!is_pool(target))
        return false;
    const Node *node = target->call->node;
    Tensor x = tensor_declare(DTYPE_FLOAT32, target->call->in[0]->shape), w = x;
    int rank = x.shape.rank - 2;
    ConvSpec spec = conv_spec_default(false, rank);
    int64_t pads[2 * MAX_SPATIAL] = {0};
    if (!read_list(node, "kernel_shape", rank, 1, w.shape.dim + 2) ||
        !read_list(node, "strides", rank, 1, spec.strides) ||
        !read_list(node, "dilations", rank, 1, spec.dilations) ||
        !read_list(node, "pads", 2 * rank, 0, pads))
        return false;
    for (AutoPad auto_pad = AUTO_PAD_VALID; auto_pad <= AUTO_PAD_SAME_LOWER; auto_pad++)
        if (text_equal(node_string(node, "auto_pad", ""), auto_pad_name(auto_pad)))
            spec.auto_pad = auto_pad;
    for (int i = 0; spec.auto_pad == AUTO_PAD_NOTSET && i < rank; i++) {
        spec.pads_begin[i] = pads[i];
        spec.pads_end[i] = pads[rank + i];
    }
    *problem = conv_problem(&spec, &x, &w, NULL);
    return true;
}

int pool_variants(const Cause *cause, const Target *target, bool inverse) {
    ConvProblem problem;
    return conv_of_pool(target, &problem) ? conv_variants(cause, &problem, inverse) : 0;
}

int pool_rarity(const Variant *variant, const Target *target) {
    ConvProblem problem;
    return conv_of_pool(target, &problem) ? conv_rarity(variant, &problem) : 0;
}

// A pool cannot crop, and each of its windows must meet the input.
static bool pool_can_have(const ConvPlan *plan) {
    for (int i = 0; i < plan->rank; i++) {
        const ConvAxis *axis = &plan->axis[i];
        if (min_i64(axis->pad_begin, axis->pad_end) < 0 ||
            max_i64(axis->pad_begin, axis->pad_end) >= conv_span(axis))
            return false;
    }
    return true;
}

static bool set_windows(Edit *edit, const ConvProblem *before, const ConvPlan *plan) {
    int64_t strides[MAX_SPATIAL], dilations[MAX_SPATIAL], pads[2 * MAX_SPATIAL];
    size_t rank = (size_t)plan->rank;
    bool dilated = node_attribute(edit->call->node, "dilations") != NULL;
    for (size_t i = 0; i < rank; i++) {
        strides[i] = plan->axis[i].stride;
        dilations[i] = plan->axis[i].dilation;
        pads[i] = plan->axis[i].pad_begin;
        pads[rank + i] = plan->axis[i].pad_end;
        dilated |= dilations[i] > 1;
    }
    return drop_attribute(edit, "auto_pad") && set_ints(edit, "pads", pads, 2 * rank) &&
           set_ints(edit, "strides", strides, rank) &&
           (!dilated || set_ints(edit, "dilations", dilations, rank)) &&
           (!conv_is_same(&before->spec) || drop_attribute(edit, "ceil_mode"));
}

bool move_pool_windows(Edit *edit) {
    ConvProblem problem;
    MistakenConv conv;
    Mistake mistake = mistake_of(edit->variant->cause, edit->variant->number);
    if (!conv_of_pool(edit->target, &problem))
        return decline(edit);
    if (!mistake_prepare(edit->scope, &mistake, &problem, &conv))
        return false;
    if (!conv.possible || conv_is_unchanged(&conv, &problem) || !pool_can_have(&conv.problem.plan))
        return decline(edit);
    edit->said = conv.said[0];
    edit->origin = conv.origin[0];
    edit->fitted = conv.fitted;
    return set_windows(edit, &problem, &conv.problem.plan);
}

static int border_variants(const Target *target) {
    ConvProblem problem;
    return conv_of_pool(target, &problem) && plan_has_pads(&problem.plan) ? BORDER_WRAP + 1 : 0;
}

// An AveragePool with a zero border is one that counts its padding.
static bool fill_border(Edit *edit) {
    ConvProblem problem;
    Border border = (Border)edit->variant->number;
    if (!conv_of_pool(edit->target, &problem) ||
        (border == BORDER_CONSTANT && !node_is(edit->call->node, "MaxPool")))
        return decline(edit);
    tell(edit, "a %s border in pads=%s (the model's windows leave the border out)",
         border_name(border), conv_pads_text(&problem.plan).text);
    edit->origin = "The padding was done by a step of its own before the pool.";
    int64_t begin[MAX_RANK] = {0}, end[MAX_RANK] = {0};
    ConvPlan plan = problem.plan;
    Tensor x = *edit->call->in[0];
    x.data = edit->with_data ? x.data : NULL;
    for (int i = 0; i < plan.rank; i++) {
        begin[i + 2] = plan.axis[i].pad_begin;
        end[i + 2] = max_i64(plan.axis[i].pad_end, 0);
        plan.axis[i].pad_begin = plan.axis[i].pad_end = 0;
    }
    return tensor_pad(edit->scope, &x, begin, end, border, 0, &x) && set_operand(edit, 0, &x) &&
           set_windows(edit, &problem, &plan);
}

const Rule POOL_BORDER_RULE = {.variants = border_variants, .apply = fill_border};

// An even variant sets the flag, and an odd one clears it.
static bool change_flag(Edit *edit, const char *name, const char *const meanings[2]) {
    int flag = edit->variant->number % 2 == 0;
    if ((node_int(edit->call->node, name, 0) != 0) == flag)
        return decline(edit);
    tell(edit, "%s=%d (%s; the model has %d)", name, flag, meanings[flag], !flag);
    return set_int(edit, name, flag);
}

static int ceil_variants(const Target *target) {
    ConvProblem problem;
    if (!conv_of_pool(target, &problem) || conv_is_same(&problem.spec))
        return 0;
    for (int i = 0; i < problem.plan.rank; i++)
        if (conv_left_over(&problem.plan.axis[i]))
            return 2 + (node_int(target->call->node, "count_include_pad", 0) != 0);
    return 0;
}

// Runtimes disagree on whether the added window's overhang counts, so the third variant takes the
// other side.
static bool change_ceil_mode(Edit *edit) {
    if (edit->variant->number == 2 && !node_int(edit->call->node, "ceil_mode", 0))
        edit->call->other_readings |= DISPUTE_POOL_OVERHANG;
    const Node *node = edit->call->node;
    bool disputed = node_int(node, "count_include_pad", 0) && node->opset < FIRST_WITH_ONE_COUNT;
    const char *up = disputed ? "the size rounded up, with a last window that onnxruntime averages "
                                "otherwise than PyTorch at this opset"
                              : "the size rounded up";
    return change_flag(edit, "ceil_mode", (const char *[]){"the size rounded down", up});
}

static int counting_variants(const Target *target) {
    ConvProblem problem;
    return node_is(target->call->node, "AveragePool") && conv_of_pool(target, &problem) &&
                   plan_has_pads(&problem.plan)
               ? 2
               : 0;
}

static bool change_counting(Edit *edit) {
    return change_flag(edit, "count_include_pad",
                       (const char *[]){"the padding left out of each average",
                                        "the padding counted in each average"});
}

static const Cause ROWS[] = {
    {.id = "pool-ceil-mode",
     .rules[AT_NODE] = &(const Rule){.variants = ceil_variants, .apply = change_ceil_mode},
     .summary = "a pool rounds its output size the other way (ceil_mode)",
     .usually = "Caffe rounds a pool's size up; PyTorch and ONNX round it down by default.",
     .example = "A MaxPool of 2 at stride 2 turns [1,2,3] into [2]; with ceil_mode, [2,3]."},
    {.id = "pool-counts-padding",
     .rules[AT_NODE] = &(const Rule){.variants = counting_variants, .apply = change_counting},
     .summary = "an AveragePool counts its padding where the model does not, or the reverse "
                "(count_include_pad)",
     .usually = "PyTorch counts the padding by default; ONNX and TensorFlow do not.",
     .example = "An AveragePool of 2 with pads=[1,0] turns [2,4] into [2,3]; counting, [1,3]."},
};

const CauseFamily POOL_CAUSES = {ROWS, COUNT_OF(ROWS)};

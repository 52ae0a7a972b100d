// A node that only one side has.
#include "graph/ops/activation.h"
#include "mistakes/nodes/node.h"

static const char *const ACTIVATIONS[] = {
    "Relu",     "LeakyRelu", "PRelu", "Clip",    "Sigmoid",    "HardSigmoid", "HardSwish",
    "Swish",    "Tanh",      "Elu",   "Selu",    "Celu",       "Gelu",        "QuickGelu",
    "FastGelu", "Softplus",  "Mish",  "Softmax", "LogSoftmax", NULL};

// In x * sigmoid(x) and its hard kin, the position of x; else ABSENT.
static int gated_operand(const Graph *graph, const Node *node) {
    for (int i = 0; node_is(node, "Mul") && i < 2; i++) {
        int gate = graph_made_by(graph, node->inputs[!i], "Sigmoid");
        gate = gate != ABSENT ? gate : graph_made_by(graph, node->inputs[!i], "HardSigmoid");
        if (gate != ABSENT && node_input(&graph->nodes[gate], 0) == node->inputs[i])
            return i;
    }
    return ABSENT;
}

// A variant is the position of the operand that goes on.
static int skip_variants(const Target *target) {
    const Node *node = target->call->node;
    if (!computes_data(target) || OUTPUT_ACTIVATION_RULE.variants(target))
        return 0;
    if (node_is(node, "Add") || gated_operand(target->at->graph, node) != ABSENT)
        return 2;
    return node_is_any(node, ACTIVATIONS) || node_is_any(node, NORMS);
}

static bool may_go_on(const Edit *edit) {
    const OpCall *call = edit->call;
    int position = edit->variant->number;
    int gated = gated_operand(edit->target->at->graph, call->node);
    return edit->target->at->schedule->values[call->node->inputs[position]].from_data &&
           (gated == ABSENT || gated == position);
}

// What the model may lack, the most common first.
static const struct {
    const char *op, *name;
    size_t parameter_count;
    double parameters[2];
} LACKED[] = {
    {.op = "Relu", .name = "Relu"},
    {"Clip", "Clip to [0, 6]", 2, {0, 6}},
    {.op = "Swish", .name = "SiLU"},
    {.op = "Sigmoid", .name = "Sigmoid"},
    {.op = "Tanh", .name = "Tanh"},
    {.op = "Gelu", .name = "Gelu"},
    {.op = "HardSwish", .name = "HardSwish"},
    {"LeakyRelu", "LeakyRelu of 0.01", 1, {0.01F}},
    {"LeakyRelu", "LeakyRelu of 0.1", 1, {0.1F}},
    {"LeakyRelu", "LeakyRelu of 0.2", 1, {0.2F}},
};

// The inverse variants after those add the value from so many nodes back.
enum { FIRST_SHORTCUT = FIRST_INVERSE + COUNT_OF(LACKED), LONGEST_SHORTCUT = 24 };

static const char *const LAYERS[] = {"Conv", "ConvTranspose", "Gemm", "MatMul", NULL};

static int first_computed_input(const Graph *graph, const Node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] != ABSENT && !graph->values[node->inputs[i]].initializer &&
            graph_made_by(graph, node->inputs[i], "Constant") == ABSENT)
            return node->inputs[i];
    return ABSENT;
}

// A shortcut passes by at least one layer, and parts from the branch before a layer or a norm.
static int shortcut_source(const Graph *graph, int node, int variant) {
    int value = ABSENT;
    bool passes_layer = false;
    for (int steps = FIRST_SHORTCUT; steps <= variant && node != ABSENT; steps++) {
        const Node *reader = &graph->nodes[node];
        passes_layer |= node_is_any(reader, LAYERS);
        value = first_computed_input(graph, reader);
        if (steps == variant)
            return passes_layer && !node_is_any(reader, ACTIVATIONS) && !node_is(reader, "Add")
                       ? value
                       : ABSENT;
        node = value == ABSENT ? ABSENT : graph->values[value].producer;
    }
    return ABSENT;
}

static const Tensor *shortcut_at(const Target *target, int variant) {
    int value = shortcut_source(target->at->graph, target->place.index, variant);
    const Tensor *tensor = value == ABSENT ? NULL : &target->at->slots[value].tensor;
    const Shape *own = &target->call->out->shape; // has no rank before the call is inferred
    return tensor && (own->rank == UNKNOWN || shape_equal(&tensor->shape, own)) ? tensor : NULL;
}

static bool is_followed_by(const Target *target, const char *const *ops) {
    for (const Node *reader = NULL;
         (reader = next_reader(target->at, target->call->node->outputs[0], reader));)
        if (node_is_any(reader, ops))
            return true;
    return false;
}

static bool ends_layer(const Node *node) {
    return node_is_any(node, LAYERS) || node_is(node, "Add") || node_is_any(node, NORMS);
}

// An activation belongs after a layer that has none.
static bool may_lack_activation(const Target *target) {
    return ends_layer(target->call->node) && !is_followed_by(target, ACTIVATIONS);
}

// Nothing is lacking where a normalisation is still to come.
static int lacked_variants(const Target *target) {
    if (!computes_data(target) || !target->call->op->compute ||
        is_followed_by(target, (const char *const[]){"BatchNormalization", NULL}))
        return 0;
    int end = FIRST_SHORTCUT + LONGEST_SHORTCUT;
    while (end > FIRST_SHORTCUT && !shortcut_at(target, end - 1))
        end--;
    return end > FIRST_SHORTCUT || may_lack_activation(target) ? end - FIRST_INVERSE : 0;
}

static bool is_lacked(const Target *target, int variant) {
    return variant < FIRST_SHORTCUT ? may_lack_activation(target) : !!shortcut_at(target, variant);
}

// Those that do not apply here are kept out of the commoner ranks.
static int skip_rarity(const Target *target, int variant) {
    if (variant < FIRST_INVERSE)
        return 0;
    if (!is_lacked(target, variant))
        return RAREST - 1;
    bool is_usual = variant < FIRST_SHORTCUT
                        ? variant == FIRST_INVERSE
                        : ends_layer(target->call->node) && !node_is(target->call->node, "Add") &&
                              !is_followed_by(target, (const char *const[]){"Add", NULL});
    return is_usual ? 1 : 2;
}

// A shortcut's value is only held for one node.
static bool can_restore(const Edit *edit) {
    int variant = edit->variant->number;
    return is_lacked(edit->target, variant) &&
           (variant < FIRST_SHORTCUT ||
            (edit->variant->place.kind == AT_NODE &&
             (!edit->with_data || shortcut_at(edit->target, variant)->data)));
}

static bool describe_lack(Edit *edit) {
    const Graph *graph = edit->target->at->graph;
    const char *op = edit->call->node->op;
    int variant = edit->variant->number;
    if (variant < FIRST_SHORTCUT) {
        edit->origin = "The exporter or an optimiser lost an activation.";
        return tell(edit, "a %s after this %s (the model has none)",
                    LACKED[variant - FIRST_INVERSE].name, op);
    }
    edit->origin = "The port or the exporter lost a residual connection.";
    return tell(edit, "%.100s added to this %s's output (the model has no such Add)",
                graph->values[shortcut_source(graph, edit->target->place.index, variant)].name, op);
}

static bool describe_skip(Edit *edit) {
    const Node *node = edit->call->node;
    const Graph *graph = edit->target->at->graph;
    if (variant_is_inverse(edit->variant))
        return can_restore(edit) ? describe_lack(edit) : decline(edit);
    if (!may_go_on(edit))
        return decline(edit);
    if (node_is(node, "BatchNormalization"))
        edit->origin =
            "A BatchNorm that was folded into the weights, and also kept, looks like this.";
    if (node_is(node, "Add"))
        return tell(edit, "this Add left out, so that only %.100s goes on",
                    graph->values[node->inputs[edit->variant->number]].name);
    return tell(edit, "this %s left out", node_is(node, "Mul") ? "activation" : node->op);
}

static bool skip_or_restore(Edit *edit) {
    OpCall *call = edit->call;
    int variant = edit->variant->number;
    if (!variant_is_inverse(edit->variant))
        return !may_go_on(edit) || pass_operand(edit, (size_t)variant);
    if (!can_restore(edit))
        return true;
    if (!call->out->data && !operator_compute(call))
        return false;
    double *y = (double *)call->out->data;
    size_t count = tensor_count(call->out);
    if (variant < FIRST_SHORTCUT) {
        int row = variant - FIRST_INVERSE;
        return activation_apply(edit->scope, LACKED[row].op, LACKED[row].parameters,
                                LACKED[row].parameter_count, y, count);
    }
    const double *shortcut = tensor_values(edit->scope, shortcut_at(edit->target, variant));
    for (size_t i = 0; shortcut && i < count; i++)
        y[i] += shortcut[i];
    return shortcut != NULL;
}

static const Cause ROWS[] = {
    {.id = "node-skipped",
     .rules[AT_NODE] = &(const Rule){.variants = skip_variants,
                                     .inverse_variants = lacked_variants,
                                     .extra_rarity = skip_rarity,
                                     .apply = describe_skip,
                                     .finish = skip_or_restore,
                                     .earlier_value = shortcut_source},
     .summary = "an activation, an Add or a normalisation is left out, or the model lacks an "
                "activation or a residual Add",
     .usually = "An optimiser took the node for fused, or a port forgot it.",
     .example = "Relu turns [-1,2] into [0,2]; left out, [-1,2] goes on."},
};

const CauseFamily SKIPPED_CAUSES = {ROWS, COUNT_OF(ROWS)};

// A node that the other side leaves out.
#include "mistakes/nodes/skipped.h"

const char *const ACTIVATIONS[] = {"Relu",        "LeakyRelu", "PRelu",   "Clip",       "Sigmoid",
                                   "HardSigmoid", "HardSwish", "Swish",   "Tanh",       "Elu",
                                   "Selu",        "Celu",      "Gelu",    "QuickGelu",  "FastGelu",
                                   "Softplus",    "Mish",      "Softmax", "LogSoftmax", NULL};

bool is_computed(const Graph *graph, int value) {
    return value != ABSENT && !graph->values[value].initializer &&
           graph_made_by(graph, value, "Constant") == ABSENT;
}

enum { MOST_PATHS = 4, MOST_PARTS = 12 };

// Values on the way back from a node, none twice.
typedef struct {
    size_t count;
    int values[MOST_PATHS];
} Paths;

static bool add_operands(const Graph *graph, const Node *node, Paths *paths) {
    for (size_t i = 0; i < node->input_count; i++) {
        bool known = !is_computed(graph, node->inputs[i]);
        for (size_t j = 0; j < paths->count; j++)
            known |= paths->values[j] == node->inputs[i];
        if (!known && paths->count == MOST_PATHS)
            return false;
        if (!known)
            paths->values[paths->count++] = node->inputs[i];
    }
    return true;
}

// If the node ends an activation that is spelled out, such as x * sigmoid(x), gives that x: the
// value at which paths through elementwise nodes meet again. Otherwise ABSENT.
static int spelled_out_source(const Graph *graph, const Node *node) {
    static const char *const PARTS[] = {"Mul", "Div", "Add", "Pow", "Erf", NULL};
    Paths paths = {0};
    bool forked = false;
    if (!node_is(node, "Mul") && !node_is(node, "Div"))
        return ABSENT;
    for (int parts = 0; parts < MOST_PARTS; parts++) {
        if (!(node_is_any(node, PARTS) || node_is_any(node, ACTIVATIONS)) ||
            !add_operands(graph, node, &paths) || !paths.count)
            return ABSENT;
        if (forked && paths.count == 1)
            return paths.values[0];
        forked |= paths.count > 1;
        size_t latest = 0;
        for (size_t i = 1; i < paths.count; i++)
            if (graph->values[paths.values[i]].producer >
                graph->values[paths.values[latest]].producer)
                latest = i;
        int producer = graph->values[paths.values[latest]].producer;
        if (producer == ABSENT)
            return ABSENT;
        node = &graph->nodes[producer];
        paths.values[latest] = paths.values[--paths.count];
    }
    return ABSENT;
}

// A variant of an Add is the position of the operand that goes on.
static int skip_variants(const Target *target) {
    const Node *node = target->call->node;
    if (!computes_data(target) || OUTPUT_ACTIVATION_RULE.variants(target))
        return 0;
    if (node_is(node, "Add"))
        return 2;
    return node_is_any(node, ACTIVATIONS) || node_is_any(node, NORMS) ||
           spelled_out_source(target->at->graph, node) != ABSENT;
}

static int skip_rarity(const Target *target, int variant) {
    return variant < FIRST_INVERSE ? 0 : lacked_rarity(target, variant);
}

static int earlier_value(const Graph *graph, int index, int variant) {
    const Node *node = &graph->nodes[index];
    if (variant >= FIRST_INVERSE)
        return shortcut_source(graph, index, variant);
    int source = spelled_out_source(graph, node);
    return source == node_input(node, 0) || source == node_input(node, 1) ? ABSENT : source;
}

// What goes on in the node's place, or NULL.
static const Tensor *passed_on(const Edit *edit) {
    const Evaluation *at = edit->target->at;
    const OpCall *call = edit->call;
    int source = spelled_out_source(at->graph, call->node);
    int value = source != ABSENT ? source : call->node->inputs[edit->variant->number];
    if (!at->schedule->values[value].from_data)
        return NULL;
    for (size_t i = 0; i < call->input_count; i++)
        if (call->node->inputs[i] == value)
            return call->in[i];
    const Tensor *held = &at->slots[value].tensor;
    return edit->variant->place.kind == AT_NODE && (held->data || !edit->with_data) ? held : NULL;
}

static bool describe_skip(Edit *edit) {
    const Node *node = edit->call->node;
    const Graph *graph = edit->target->at->graph;
    if (variant_is_inverse(edit->variant))
        return describe_lack(edit);
    if (!passed_on(edit))
        return decline(edit);
    if (node_is(node, "BatchNormalization"))
        edit->origin =
            "A BatchNorm that was folded into the weights, and also kept, looks like this.";
    if (node_is(node, "Add"))
        return tell(edit, "this Add left out, so that only %.100s goes on",
                    graph->values[node->inputs[edit->variant->number]].name);
    return tell(edit, "this %s left out",
                spelled_out_source(graph, node) != ABSENT ? "activation" : node->op);
}

static bool skip_or_restore(Edit *edit) {
    if (variant_is_inverse(edit->variant))
        return restore_lacked(edit);
    const Tensor *passed = passed_on(edit);
    return !passed || copy_to_output(edit, passed);
}

static const Cause ROWS[] = {
    {.id = "node-skipped",
     .rules[AT_NODE] = &(const Rule){.variants = skip_variants,
                                     .inverse_variants = lacked_variants,
                                     .extra_rarity = skip_rarity,
                                     .apply = describe_skip,
                                     .finish = skip_or_restore,
                                     .earlier_value = earlier_value},
     .summary = "an activation, an Add or a normalisation is left out, or the model lacks an "
                "activation (Relu, Clip to 6, LeakyRelu, Elu, Selu, Gelu, SiLU, Mish, Softplus, "
                "Sigmoid, Tanh or a hard one) or a residual Add",
     .usually = "An optimiser took the node for fused, or a port forgot it.",
     .example = "Relu turns [-1,2] into [0,2]; left out, [-1,2] goes on."},
};

const CauseFamily SKIPPED_CAUSES = {ROWS, COUNT_OF(ROWS)};

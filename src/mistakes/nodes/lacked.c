// The inverse variants of node-skipped: guesses at an activation or an Add that the model lacks.
#include "graph/ops/activation.h"
#include "mistakes/nodes/skipped.h"

// What the model may lack, the most common first.
static const struct {
    const char *op, *name;
    size_t parameter_count;
    double parameters[2];
    const char *part; // stands for it where it is spelled out
} LACKED[] = {
    {.op = "Relu", .name = "Relu"},
    {"Clip", "Clip to [0, 6]", 2, .parameters = {0, 6}},
    {.op = "Swish", .name = "SiLU", .part = "Sigmoid"},
    {.op = "Sigmoid", .name = "Sigmoid"},
    {.op = "Tanh", .name = "Tanh"},
    {.op = "Gelu", .name = "Gelu", .part = "Erf"},
    {.op = "HardSwish", .name = "HardSwish", .part = "HardSigmoid"},
    {"LeakyRelu", "LeakyRelu of 0.01", 1, .parameters = {0.01F}},
    {"LeakyRelu", "LeakyRelu of 0.1", 1, .parameters = {0.1F}},
    {"LeakyRelu", "LeakyRelu of 0.2", 1, .parameters = {0.2F}},
    {"Gelu", "Gelu by tanh", 1, {1}, "Tanh"},
    {.op = "Mish", .name = "Mish", .part = "Softplus"},
    {.op = "Elu", .name = "Elu"},
    {.op = "Selu", .name = "Selu"},
    {.op = "Softplus", .name = "Softplus"},
    {"HardSigmoid", "HardSigmoid as PyTorch's", 2, .parameters = {1.0F / 6, 0.5}},
};

// The inverse variants after those add the value from so many nodes back.
enum { FIRST_SHORTCUT = FIRST_INVERSE + COUNT_OF(LACKED), LONGEST_SHORTCUT = 24 };

static const char *const LAYERS[] = {"Conv", "ConvTranspose", "Gemm", "MatMul", NULL};

static int first_computed_input(const Graph *graph, const Node *node) {
    for (size_t i = 0; i < node->input_count; i++)
        if (is_computed(graph, node->inputs[i]))
            return node->inputs[i];
    return ABSENT;
}

// A shortcut passes by at least one layer, and parts from the branch before a layer or a norm.
int shortcut_source(const Graph *graph, int node, int variant) {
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

static bool adds(const Node *node, int value) {
    return node && node_is(node, "Add") &&
           (value == node_input(node, 0) || value == node_input(node, 1));
}

static const Tensor *shortcut_at(const Target *target, int variant) {
    int value = shortcut_source(target->at->graph, target->place.index, variant);
    const Tensor *tensor = value == ABSENT ? NULL : &target->at->slots[value].tensor;
    const Node *node = target->call->node;
    if (adds(node, value) || adds(next_reader(target->at, node->outputs[0], NULL), value))
        return NULL;                              // the model has that shortcut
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

// An activation belongs after a layer that has none, and no normalisation still to come.
static bool may_lack_activation(const Target *target) {
    return ends_layer(target->call->node) && !is_followed_by(target, ACTIVATIONS) &&
           !is_followed_by(target, (const char *const[]){"BatchNormalization", NULL});
}

int lacked_variants(const Target *target) {
    if (!computes_data(target) || !target->call->op->compute)
        return 0;
    int end = FIRST_SHORTCUT + LONGEST_SHORTCUT;
    while (end > FIRST_SHORTCUT && !shortcut_at(target, end - 1))
        end--;
    return end > FIRST_SHORTCUT || may_lack_activation(target) ? end - FIRST_INVERSE : 0;
}

// A Sigmoid that ends the model is output-activation.
static bool is_lacked(const Target *target, int variant) {
    if (variant >= FIRST_SHORTCUT)
        return shortcut_at(target, variant) != NULL;
    return may_lack_activation(target) &&
           !(text_equal(LACKED[variant - FIRST_INVERSE].op, "Sigmoid") &&
             output_fed_by(target) != ABSENT);
}

static bool joins_paths(const Graph *graph, const Node *node) {
    return node_is(node, "Add") && is_computed(graph, node_input(node, 0)) &&
           is_computed(graph, node_input(node, 1));
}

// Most shortcuts pass by one block, which has none of its own.
static bool passes_join(const Target *target, int variant) {
    const Graph *graph = target->at->graph;
    const Node *node = target->call->node;
    for (int steps = FIRST_SHORTCUT; steps < variant && !joins_paths(graph, node); steps++)
        node = &graph->nodes[graph->values[first_computed_input(graph, node)].producer];
    return joins_paths(graph, node);
}

static bool is_made_by(const Graph *graph, int value, const Node *like) {
    int producer = value == ABSENT ? ABSENT : graph->values[value].producer;
    return producer != ABSENT && node_is(&graph->nodes[producer], like->op);
}

// Whether the same operators lead from `source` to `end` as the variant's shortcut would pass by.
static bool spans_alike(const Target *target, int variant, int source, int end) {
    const Graph *graph = target->at->graph;
    int own = target->call->node->outputs[0];
    for (int steps = FIRST_SHORTCUT; steps <= variant; steps++) {
        const Node *node = &graph->nodes[graph->values[own].producer];
        if (!is_made_by(graph, end, node))
            return false;
        own = first_computed_input(graph, node);
        end = first_computed_input(graph, &graph->nodes[graph->values[end].producer]);
    }
    return end == source;
}

typedef enum { UNLIKE, SAME_OPERATOR, SAME_SETTING } Resemblance;

// How much another node is like the one that the variant would restore.
static Resemblance resemblance_of(const Target *target, int variant, const Node *other) {
    const Graph *graph = target->at->graph;
    int first = node_input(other, 0), second = node_input(other, 1);
    if (variant >= FIRST_SHORTCUT)
        return joins_paths(graph, other) && (spans_alike(target, variant, first, second) ||
                                             spans_alike(target, variant, second, first))
                   ? SAME_SETTING
                   : UNLIKE;
    int row = variant - FIRST_INVERSE;
    if (!node_is(other, LACKED[row].op) && !(LACKED[row].part && node_is(other, LACKED[row].part)))
        return UNLIKE;
    if (!other->output_count || other->outputs[0] == ABSENT)
        return SAME_OPERATOR;
    const Node *own_reader = next_reader(target->at, target->call->node->outputs[0], NULL),
               *reader = next_reader(target->at, other->outputs[0], NULL);
    return is_made_by(graph, first, target->call->node) && own_reader && reader &&
                   node_is(reader, own_reader->op)
               ? SAME_SETTING
               : SAME_OPERATOR;
}

// A network repeats its blocks, so what one has lost is likely to be found a block or two away.
static Resemblance resemblance_nearby(const Target *target, int variant) {
    enum { NEARBY = 48 };
    const Graph *graph = target->at->graph;
    Resemblance best = UNLIKE;
    int64_t end = min_i64(target->place.index + NEARBY, (int64_t)graph->node_count);
    for (int64_t i = max_i64(target->place.index - NEARBY, 0); i < end; i++)
        best = (Resemblance)max_i64(best, resemblance_of(target, variant, &graph->nodes[i]));
    return best;
}

// Those that do not apply here are kept out of the commoner ranks.
int lacked_rarity(const Target *target, int variant) {
    if (!is_lacked(target, variant))
        return RAREST - 1;
    Resemblance resemblance = resemblance_nearby(target, variant);
    if (resemblance == SAME_SETTING)
        return 0;
    if (variant < FIRST_SHORTCUT)
        return variant == FIRST_INVERSE || resemblance == SAME_OPERATOR ? 1 : 2;
    const Node *node = target->call->node,
               *reader = next_reader(target->at, node->outputs[0], NULL);
    bool ends_in_add =
        reader && node_is(reader, "Add") && !next_reader(target->at, node->outputs[0], reader);
    return ends_layer(node) && !ends_in_add && !passes_join(target, variant) ? 1 : 2;
}

// A shortcut's value is only held for one node.
static bool can_restore(const Edit *edit) {
    int variant = edit->variant->number;
    return is_lacked(edit->target, variant) &&
           (variant < FIRST_SHORTCUT ||
            (edit->variant->place.kind == AT_NODE &&
             (!edit->with_data || shortcut_at(edit->target, variant)->data)));
}

bool describe_lack(Edit *edit) {
    const Graph *graph = edit->target->at->graph;
    const char *op = edit->call->node->op;
    int variant = edit->variant->number;
    if (!can_restore(edit))
        return decline(edit);
    if (variant < FIRST_SHORTCUT) {
        edit->origin = "The exporter or an optimiser lost an activation.";
        return tell(edit, "a %s after this %s (the model has none)",
                    LACKED[variant - FIRST_INVERSE].name, op);
    }
    edit->origin = "The port or the exporter lost a residual connection.";
    return tell(edit, "%.100s added to this %s's output (the model has no such Add)",
                graph->values[shortcut_source(graph, edit->target->place.index, variant)].name, op);
}

bool restore_lacked(Edit *edit) {
    OpCall *call = edit->call;
    int variant = edit->variant->number;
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

// Warnings that need only a conv's weights and bias.
#include "base/random.h"
#include "graph/ops/conv.h"
#include "judge/findings.h"

struct BiasUse {
    uint64_t weights; // a hash of their first values
    const Node *node;
};

// Exporters share a tensor through Identity, and convert it through Cast.
static int origin_of(const Graph *graph, int value) {
    for (int producer; (producer = graph->values[value].producer) != ABSENT;) {
        const Node *node = &graph->nodes[producer];
        if ((!node_is(node, "Identity") && !node_is(node, "Cast")) || node_input(node, 0) == ABSENT)
            break;
        value = node->inputs[0];
    }
    return value;
}

static uint64_t hash_start(const Tensor *w) {
    enum { HASHED = 64 }; // two convs that share so many weights share all
    double values[HASHED];
    size_t count = (size_t)min_i64((int64_t)tensor_count(w), HASHED);
    tensor_read(w, 0, count, values);
    return hash_bytes(tensor_count(w), values, count * sizeof values[0]);
}

static bool inspect_sharing(Findings *findings, const Node *node, int bias, const Tensor *w) {
    const Graph *graph = findings->graph;
    if (!findings->biases &&
        !(findings->biases = scope_alloc(findings->scratch, graph->value_count, sizeof(BiasUse))))
        return false;
    int origin = origin_of(graph, bias);
    BiasUse *first = &findings->biases[origin];
    if (!first->node)
        *first = (BiasUse){hash_start(w), node};
    return first->weights == hash_start(w) ||
           warn(findings, WARNING_SHARED_BIAS, node,
                text_format(findings->scratch,
                            "its bias %s is also that of %s, whose weights differ; %s",
                            graph->values[origin].name, first->node->name,
                            warning_at(WARNING_SHARED_BIAS)->elsewhere));
}

static bool warn_about_values(Findings *findings, WarningId id, const Node *node, size_t position,
                              const char *what) {
    return warn(findings, id, node,
                text_format(findings->scratch, "%s %s; usually %s",
                            findings->graph->values[node->inputs[position]].name, what,
                            warning_at(id)->elsewhere));
}

static bool inspect_finite(Findings *findings, const OpCall *call, size_t position) {
    const Tensor *tensor = op_input(call, position);
    if (!tensor || !tensor->data || tensor_is_finite(call->scope, tensor))
        return true;
    findings->non_finite_weights = true;
    return warn_about_values(findings, WARNING_NON_FINITE_WEIGHTS, call->node, position,
                             "holds NaN or an infinity");
}

bool inspect_weights(Findings *findings, const OpCall *call) {
    ConvInputs at = conv_inputs(call->op);
    const Tensor *w = op_input(call, at.w), *b = op_input(call, at.b);
    if (!inspect_finite(findings, call, at.w) || !inspect_finite(findings, call, at.b))
        return false;
    if (!w || !w->data || !tensor_count(w))
        return true;
    bool zero = dtype_is_float(w->type) && tensor_is_zeros(w);
    if (zero && !warn_about_values(findings, WARNING_ZERO_WEIGHTS, call->node, at.w,
                                   "is all zeros, so the output ignores the input"))
        return false;
    return !b || !b->data || tensor_is_constant(b) ||
           inspect_sharing(findings, call->node, call->node->inputs[at.b], w);
}

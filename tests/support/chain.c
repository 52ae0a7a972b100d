#include "support/chain.h"

Chain chain_build(Scope *scope, ChainShape shape) {
    Chain chain = {.network = network_start(scope)};
    Network *network = &chain.network;
    Random random = {shape.input_seed + 1};
    int64_t channels = 3;
    int value = chain.input = network_input(
        network, "x",
        random_tensor(scope, &random, DTYPE_FLOAT32,
                      SHAPE(max_i64(shape.batch, 1), channels, shape.side, shape.side)));
    for (int i = 0; i < shape.layers; i++, channels = shape.channels) {
        int w = network_weights(network, "w", DTYPE_FLOAT32, SHAPE(shape.channels, channels, 3, 3));
        int b = network_weights(network, "b", DTYPE_FLOAT32, SHAPE(shape.channels));
        chain.w[i] = network->graph->values[w].declared;
        chain.b[i] = network->graph->values[b].declared;
        for (int64_t j = 0; j < shape.channels; j++) // so that no channel is always off
            values_of(chain.b[i])[j] /= 8;
        if (i)
            value = PLAIN_NODE(network, text_format(scope, "relu%d", i), "Relu", INPUTS(value));
        value = chain.convs[i] = NODE(network, text_format(scope, "c%d", i), "Conv",
                                      INPUTS(value, w, b), WITH_INTS("pads", 1, 1, 1, 1));
    }
    if (shape.classes) {
        int w = network_weights(network, "w", DTYPE_FLOAT32, SHAPE(shape.classes, channels, 1, 1));
        value = PLAIN_NODE(network, "last_relu", "Relu", INPUTS(value));
        value = PLAIN_NODE(network, "pool", "GlobalAveragePool", INPUTS(value));
        value = PLAIN_NODE(network, "head", "Conv", INPUTS(value, w));
    }
    network_output(network, chain.output = value);
    return chain;
}

void chain_expect(Chain *chain, Chain *other) {
    network_store(&chain->network, chain->output, network_compute(&other->network, other->output));
}

void flip_kernels(Tensor w) {
    size_t taps = (size_t)shape_product(&w.shape, 2, w.shape.rank);
    for (size_t first = 0; first < tensor_count(&w); first += taps)
        for (double *a = values_of(w) + first, *b = a + taps - 1; a < b; a++, b--) {
            double moved = *a;
            *a = *b;
            *b = moved;
        }
}

Chain chain_with_flip(Scope *scope, ChainShape shape, int layer) {
    Chain right = chain_build(scope, shape), wrong = chain_build(scope, shape);
    flip_kernels(wrong.w[layer]);
    chain_expect(&right, &wrong);
    return right;
}

void perturb(Tensor tensor, double deviation, uint64_t seed) {
    Random random = {seed};
    for (size_t i = 0; i < tensor_count(&tensor); i++)
        values_of(tensor)[i] *= 1 + deviation * random_normal(&random);
}

Snippet first_explanation(const CaseResult *result) {
    assert_verdict(*result, VERDICT_FAIL);
    if (!result->explanation_count)
        return (Snippet){"unexplained"};
    const Explanation *explanation = &result->explanations[0];
    Snippet text = snippet_format("%s", explanation->causes[0]);
    snippet_add(&text, "%s%s:", explanation->cause_count > 1 ? "+" : "",
                explanation->cause_count > 1 ? explanation->causes[1] : "");
    for (size_t i = 0; i < explanation->nodes.count; i++)
        snippet_add(&text, " %s", explanation->nodes.items[i]);
    return text;
}

void check_explained(Network *network, const char *expected, const char *file, int line) {
    CaseResult result = network_judge(network, NULL);
    if (!text_equal(first_explanation(&result).text, expected))
        test_failed(file, line, snippet_format("wanted %s: %s", expected, result.message).text);
}

Outputs compare_chain(Scope *scope, const Chain *chain) {
    const Case *test_case = &chain->network.test_case;
    JudgeOptions options = judge_defaults();
    Survey *survey = scope_alloc(scope, 1, sizeof *survey);
    Setup *setup = scope_alloc(scope, 1, sizeof *setup);
    Outputs outputs = {0};
    *setup = (Setup){test_case->graph, survey, scope_copy(scope, &options, 1, sizeof options),
                     test_case->inputs, .stored = test_case->stored};
    assert_ok(scope, graph_survey(scope, test_case->graph, &test_case->inputs, survey) &&
                         setup_prepare(scope, setup) &&
                         outputs_compute(scope, setup, NULL, NULL, &outputs) &&
                         outputs_compare(scope, &outputs, PRECISION_DECLARED));
    return outputs;
}

#include "graph/evaluation.h"
#include "support/network.h"

// [1,2,3] with the kernel [1,10] gives [21,32].
static int add_small_conv(Network *network, const char *name, int x) {
    int w = network_constant(network, "w", FLOATS(SHAPE(1, 1, 2), 1, 10));
    return PLAIN_NODE(network, name, "Conv", INPUTS(x, w));
}

static int add_small_input(Network *network) {
    return network_input(network, "x", FLOATS(SHAPE(1, 1, 3), 1, 2, 3));
}

static void a_value_that_is_still_needed_is_not_overwritten(void **state) {
    Network network = network_start(*state);
    int y = add_small_conv(&network, "conv", add_small_input(&network));
    int view = PLAIN_NODE(&network, "view", "Identity", INPUTS(y));
    int negated = PLAIN_NODE(&network, "negated", "Neg", INPUTS(view));
    int square = PLAIN_NODE(&network, "square", "Mul", INPUTS(negated, negated));
    int sum = PLAIN_NODE(&network, "sum", "Add", INPUTS(square, y));
    assert_tensor(network_compute(&network, sum),
                  FLOATS(SHAPE(1, 1, 2), 21 * 21 + 21, 32 * 32 + 32), 0);
}

static bool replace_second_output(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    (void)state, (void)at;
    return moment != MOMENT_FINISHED || tensor_detach(call->scope, &call->out[1]);
}

static void an_output_that_is_listed_twice_stays_borrowed(void **state) {
    Scope *scope = *state;
    Network network = network_start(scope);
    int x = network_input(&network, "x", counting_tensor(scope, SHAPE(3)));
    network_output(&network, x);
    network_output(&network, x);
    Bindings wanted = {1, &(Binding){.value = x}}, *inputs = &network.test_case.inputs;
    Schedule schedule;
    Evaluation evaluation;
    assert_ok(scope,
              schedule_make(scope, network.graph, inputs, &wanted, false, &schedule) &&
                  evaluation_start(&evaluation, scope->context, &schedule, inputs,
                                   (EvaluationOptions){.hooks = {{replace_second_output, NULL}}}) &&
                  evaluation_finish(&evaluation));
    require(!evaluation.slots[x].owned);
    evaluation_close(&evaluation);
}

static void values_are_freed_after_their_last_use(void **state) {
    enum { SIZE = 1 << 14, LAYERS = 100 };
    Scope *scope = *state;
    Network network = network_start(scope);
    Tensor x = random_tensor(scope, &network.random, DTYPE_FLOAT32, SHAPE(1, 1, SIZE));
    int value = network_input(&network, "x", x);
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), -1));
    for (int i = 0; i < LAYERS; i++)
        value = PLAIN_NODE(&network, "conv", "Conv", INPUTS(value, w));
    scope->context->plain = true;
    scope->context->max_memory = scope->context->used_memory + sizeof(double) * SIZE * 4;
    assert_tensor(network_compute(&network, value), x, 0);
}

static void arithmetic_on_shapes_rounds_as_a_runtime_does(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(10), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0));
    int shape = PLAIN_NODE(&network, "shape", "Shape", INPUTS(x));
    int size = NODE(&network, "size", "Cast", INPUTS(shape), WITH_INT("to", DTYPE_FLOAT32));
    int scale = network_constant(&network, "scale", FLOATS(SHAPE(1), 0.7F));
    int scaled = PLAIN_NODE(&network, "scaled", "Mul", INPUTS(size, scale));
    // 10 * 0.7F is 6.99999988, but 7 once rounded to float32.
    assert_tensor(network_compute(&network, PLAIN_NODE(&network, "floor", "Floor", INPUTS(scaled))),
                  FLOATS(SHAPE(1), 7), 0);
}

static void an_unsupported_operator_holds_up_only_what_depends_on_it(void **state) {
    Network network = network_start(*state);
    int y = add_small_conv(&network, "conv", add_small_input(&network));
    int odd = PLAIN_NODE(&network, "odd", "Mystery", INPUTS(y));
    network_store(&network, y, FLOATS(SHAPE(1, 1, 2), 21, 32));
    CaseResult result = network_judge(&network, NULL);
    assert_verdict(result, VERDICT_PASS);
    network_store(&network, odd, FLOATS(SHAPE(1), 0));
    result = network_judge(&network, NULL);
    assert_verdict(result, VERDICT_UNCHECKED);
    assert_contains(result.message, "odd: the operator Mystery is not supported");
    network_store(&network, y, FLOATS(SHAPE(1, 1, 2), 21, 33));
    result = network_judge(&network, NULL);
    assert_verdict(result, VERDICT_FAIL);
}

static void judging_resumes_from_a_stored_tensor(void **state) {
    Network network = network_start(*state);
    int odd = PLAIN_NODE(&network, "odd", "Mystery", INPUTS(add_small_input(&network)));
    int y = add_small_conv(&network, "conv", odd);
    network_output(&network, y);
    network_store(&network, odd, FLOATS(SHAPE(1, 1, 3), 4, 5, 7));
    network_store(&network, y, FLOATS(SHAPE(1, 1, 2), 4 + 50, 5 + 70));
    CaseResult result = network_judge(&network, NULL);
    require(!result.outputs[0].judged && result.outputs[1].judged && !result.outputs[1].mismatched);
    network_store(&network, y, FLOATS(SHAPE(1, 1, 2), 40 + 5, 50 + 7));
    result = network_judge(&network, NULL);
    assert_verdict(result, VERDICT_FAIL);
    assert_contains(result.message, "kernel-flipped in conv");
}

static void convs_past_an_unsupported_operator_are_validated(void **state) {
    Network network = network_start(*state);
    int odd = PLAIN_NODE(&network, "odd", "Mystery", INPUTS(add_small_input(&network)));
    network.graph->values[odd].declared = tensor_declare(DTYPE_FLOAT32, SHAPE(1, 2, UNKNOWN));
    add_small_conv(&network, "conv", PLAIN_NODE(&network, "relu", "Relu", INPUTS(odd)));
    CaseResult result = network_judge(&network, NULL);
    assert_verdict(result, VERDICT_INVALID);
    assert_contains(result.message, "conv: X has 2 channels");
}

static void enter_branch(Network *network, int condition, bool when) {
    Graph *graph = network->graph;
    Branch *branch = APPEND(network->scope, graph->branches, graph->branch_count);
    assert_ok(network->scope, branch);
    *branch = (Branch){ABSENT, condition, when};
    network->branch = (int)graph->branch_count - 1;
}

static void only_the_branch_that_runs_must_fit_the_input(void **state) {
    for (int taken = 0; taken <= 1; taken++) {
        Network network = network_start(*state);
        int x = add_small_input(&network);
        network.graph->values[x].declared.shape.dim[2] = UNKNOWN;
        int condition =
            network_input(&network, "long", tensor_wrap(DTYPE_BOOL, (Shape){0}, (double[]){taken}));
        enter_branch(&network, condition, true);
        int wide = network_weights(&network, "wide", DTYPE_FLOAT32, SHAPE(1, 1, 5));
        int if_long = PLAIN_NODE(&network, "then", "Conv", INPUTS(x, wide));
        enter_branch(&network, condition, false);
        int if_short = add_small_conv(&network, "else", x);
        network.branch = ABSENT;
        int y = PLAIN_NODE(&network, "if", "If", INPUTS(condition, if_long, if_short));
        network_store(&network, y, FLOATS(SHAPE(1, 1, 2), 21, 32));
        CaseResult result = network_judge(&network, NULL);
        assert_verdict(result, taken ? VERDICT_INVALID : VERDICT_PASS);
    }
}

static void a_tiny_model_cannot_ask_for_terabytes_or_hours(void **state) {
    const int64_t pads[] = {1 << 20, 1 << 12};
    const int64_t kernels[] = {1, 400};
    const char *expected[] = {"--max-memory", "--max-work"};
    for (size_t i = 0; i < COUNT_OF(pads); i++) {
        Scope *scope = *state;
        Network network = network_start(scope);
        scope->context->max_memory = (size_t)1 << 30;
        int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 1, 1), 1));
        int w = network_weights(&network, "w", DTYPE_FLOAT32, SHAPE(1, 1, kernels[i], kernels[i]));
        int y = NODE(&network, "conv", "Conv", INPUTS(x, w),
                     WITH_INTS("pads", pads[i], pads[i], pads[i], pads[i]));
        network_store(&network, y, FLOATS(SHAPE(1), 0));
        CaseResult result = network_judge(&network, NULL);
        assert_verdict(result, VERDICT_ERROR);
        assert_contains(result.message, expected[i]);
    }
}

static void a_model_is_skipped_only_without_any_kind_of_conv(void **state) {
    const char *ops[] = {"Relu", "NchwcConv"};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        Network network = network_start(*state);
        PLAIN_NODE(&network, "node", ops[i], INPUTS(add_small_input(&network)));
        CaseResult result = network_judge(&network, NULL);
        assert_verdict(result, i ? VERDICT_UNCHECKED : VERDICT_SKIPPED);
    }
}

static void an_empty_batch_gives_an_empty_output(void **state) {
    Network network = network_start(*state);
    int y =
        add_small_conv(&network, "conv", network_input(&network, "x", FLOATS(SHAPE(0, 1, 3), 0)));
    network_store(&network, y, FLOATS(SHAPE(0, 1, 2), 0));
    CaseResult result = network_judge(&network, NULL);
    require(result.verdict == VERDICT_UNCHECKED && !result.outputs->mismatched);
    network_store(&network, y, FLOATS(SHAPE(0, 1, 3), 0));
    result = network_judge(&network, NULL);
    assert_verdict(result, VERDICT_FAIL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_value_that_is_still_needed_is_not_overwritten),
        SCOPED_TEST(an_output_that_is_listed_twice_stays_borrowed),
        SCOPED_TEST(values_are_freed_after_their_last_use),
        SCOPED_TEST(arithmetic_on_shapes_rounds_as_a_runtime_does),
        SCOPED_TEST(an_unsupported_operator_holds_up_only_what_depends_on_it),
        SCOPED_TEST(judging_resumes_from_a_stored_tensor),
        SCOPED_TEST(convs_past_an_unsupported_operator_are_validated),
        SCOPED_TEST(only_the_branch_that_runs_must_fit_the_input),
        SCOPED_TEST(a_tiny_model_cannot_ask_for_terabytes_or_hours),
        SCOPED_TEST(a_model_is_skipped_only_without_any_kind_of_conv),
        SCOPED_TEST(an_empty_batch_gives_an_empty_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

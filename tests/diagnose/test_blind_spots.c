// What a pass cannot prove, and what weights alone give away.
#include "support/network.h"

#include <math.h>

static bool is_blind(const CaseResult *result, const char *cause, const char *node) {
    for (size_t i = 0; i < result->blind_spot_count; i++) {
        const BlindSpot *spot = &result->blind_spots[i];
        for (size_t j = 0; j < spot->nodes.count; j++)
            if (text_equal(spot->cause, cause) && text_equal(spot->nodes.items[j], node))
                return true;
    }
    return false;
}

static Network passing_conv(Scope *scope, Tensor x, Tensor w, Tensor b) {
    Network network = network_start(scope);
    int input = network_input(&network, "x", x), weights = network_constant(&network, "w", w);
    int y = PLAIN_NODE(&network, "conv", "Conv",
                       INPUTS(input, weights, network_constant(&network, "b", b)));
    network_store(&network, y, network_compute(&network, y));
    return network;
}

static void a_symmetric_kernel_or_constant_input_is_noted_by_default(void **state) {
    Tensor ramp = FLOATS(SHAPE(1, 1, 4), 1, 2, 4, 8), flat = FLOATS(SHAPE(1, 1, 4), 2, 2, 2, 2);
    Tensor even = FLOATS(SHAPE(1, 1, 3), 1, 5, 1), uneven = FLOATS(SHAPE(1, 1, 3), 1, 5, 2);
    const Tensor *examples[][2] = {{&ramp, &even}, {&flat, &uneven}, {&ramp, &uneven}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        Network network =
            passing_conv(*state, *examples[i][0], *examples[i][1], FLOATS(SHAPE(1), 1));
        CaseResult result = network_judge(&network, NULL);
        assert_verdict(result, VERDICT_PASS);
        require(is_blind(&result, "kernel-flipped", "conv") == (i < 2));
    }
}

static void the_full_list_holds_only_causes_that_apply(void **state) {
    Network network = passing_conv(*state, FLOATS(SHAPE(1, 1, 4), 1, 2, 4, 8),
                                   FLOATS(SHAPE(1, 1, 3), 1, 5, 2), FLOATS(SHAPE(1), 0));
    JudgeOptions options = judge_defaults();
    options.blind_spots = true;
    CaseResult result = network_judge(&network, &options);
    require(is_blind(&result, "bias-dropped", "conv") &&
            is_blind(&result, "bias-repeated", "conv"));
    assert_int_equal(result.blind_spot_count, 2);
}

static void a_later_node_can_hide_a_cause(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 4), 1, 2, 4, 8));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 2), 1, 10));
    int full = NODE(&network, "conv", "Conv", INPUTS(x, w), WITH_INTS("pads", 1, 1));
    int mean = PLAIN_NODE(&network, "mean", "GlobalAveragePool", INPUTS(full));
    // Every input meets every tap once, in whichever order.
    network_store(&network, mean, FLOATS(SHAPE(1, 1, 1), 15 * 11 / 5.0));
    JudgeOptions options = judge_defaults();
    options.blind_spots = true;
    CaseResult result = network_judge(&network, &options);
    require(is_blind(&result, "kernel-flipped", "conv") && !is_blind(&result, "pad-mode", "conv"));
}

// Replays of every cause in 400 convs would be far past the budget, so gradients must decide.
static void the_list_of_a_deep_network_is_complete(void **state) {
    Network network = network_start(*state);
    int y = network_input(&network, "x",
                          random_tensor(*state, &network.random, DTYPE_FLOAT32, SHAPE(1, 2, 16)));
    for (int i = 0; i < 400; i++) {
        bool faint = i == 399;
        int w = network_weights(&network, "w", DTYPE_FLOAT32, SHAPE(2, 2, 3));
        int conv =
            NODE(&network, faint ? "faint" : "conv", "Conv", INPUTS(y, w), WITH_INTS("pads", 1, 1));
        Tensor scale = SCALAR(DTYPE_FLOAT32, faint ? 1e-15 : 0.05);
        assert_ok(*state, tensor_detach(*state, &scale));
        int scaled = PLAIN_NODE(&network, "scaled", "Mul",
                                INPUTS(conv, network_constant(&network, "scale", scale)));
        y = PLAIN_NODE(&network, "sum", "Add", INPUTS(y, scaled));
    }
    network_store(&network, y, network_compute(&network, y));
    JudgeOptions options = judge_defaults();
    options.blind_spots = true;
    CaseResult result = network_judge(&network, &options);
    require(is_blind(&result, "kernel-flipped", "faint") && !result.search_cut_short);
    for (size_t i = 0; i < result.blind_spot_count; i++)
        require(!is_blind(&result, result.blind_spots[i].cause, "conv"));
}

static void a_case_fails_if_it_could_not_detect_what_it_should_catch(void **state) {
    const char *causes[] = {"bias-dropped", "kernel-flipped", "stride-ignored"};
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        Network network = passing_conv(*state, FLOATS(SHAPE(1, 1, 4), 1, 2, 4, 8),
                                       FLOATS(SHAPE(1, 1, 3), 1, 5, 1), FLOATS(SHAPE(1), 3));
        network.test_case.catch_count = 1;
        network.test_case.catches = &causes[i];
        CaseResult result = network_judge(&network, NULL);
        assert_verdict(result, i ? VERDICT_FAIL : VERDICT_PASS);
        assert_contains(result.message, i ? causes[i] : "agree");
    }
}

static CaseResult judge_two_convs(Scope *scope, Tensor first, Tensor second, Tensor bias) {
    Network network = network_start(scope);
    int x = network_input(&network, "x", tensor_declare(DTYPE_FLOAT32, SHAPE(1, 1, 4)));
    int b = network_constant(&network, "b", bias);
    PLAIN_NODE(&network, "first", "Conv", INPUTS(x, network_constant(&network, "w1", first), b));
    int same = PLAIN_NODE(&network, "same", "Identity", INPUTS(b));
    int negated =
        PLAIN_NODE(&network, "negated", "Neg", INPUTS(network_constant(&network, "w2", second)));
    PLAIN_NODE(&network, "second", "Conv", INPUTS(x, negated, same));
    return network_judge(&network, NULL);
}

static void weights_alone_give_warnings(void **state) {
    Shape w = SHAPE(2, 1, 1), b = SHAPE(2);
    const struct {
        Tensor second, bias;
        const char *warning;
    } examples[] = {
        {FLOATS(w, 3, 4), FLOATS(b, 5, 6), "shared-bias"},
        {FLOATS(w, -1, -2), FLOATS(b, 5, 6), NULL}, // one layer, used twice
        {FLOATS(w, 3, 4), FLOATS(b, 5, 5), NULL},
        {FLOATS(w, 3, NAN), FLOATS(b, 0, 0), "non-finite-weights"},
        {FLOATS(w, 0, 0), FLOATS(b, 0, 0), "zero-weights"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        CaseResult result =
            judge_two_convs(*state, FLOATS(w, 1, 2), examples[i].second, examples[i].bias);
        assert_verdict(result, VERDICT_VALID);
        assert_int_equal(result.finding_count, examples[i].warning != NULL);
        const Finding *finding =
            examples[i].warning ? find_finding(&result, examples[i].warning) : NULL;
        require(!examples[i].warning || (finding && text_equal(finding->node, "second")));
    }
}

static void a_conv_that_is_vouched_for_may_still_hide_a_small_cause(void **state) {
    Network network = passing_conv(*state, FLOATS(SHAPE(1, 1, 4), 1, 2, 4, 8),
                                   FLOATS(SHAPE(1, 1, 3), 1, 5, 2), FLOATS(SHAPE(1), 0x1p-24));
    JudgeOptions options = judge_defaults();
    options.blind_spots = true;
    CaseResult result = network_judge(&network, &options);
    require(result.coverage.vouched && is_blind(&result, "bias-dropped", "conv"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_symmetric_kernel_or_constant_input_is_noted_by_default),
        SCOPED_TEST(the_full_list_holds_only_causes_that_apply),
        SCOPED_TEST(a_later_node_can_hide_a_cause),
        SCOPED_TEST(the_list_of_a_deep_network_is_complete),
        SCOPED_TEST(a_case_fails_if_it_could_not_detect_what_it_should_catch),
        SCOPED_TEST(weights_alone_give_warnings),
        SCOPED_TEST(a_conv_that_is_vouched_for_may_still_hide_a_small_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

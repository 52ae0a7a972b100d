// Honest rounding passes, and the smallest kinds of fault do not.
#include "support/network.h"

#include <math.h>

static JudgeOptions without_search(void) {
    JudgeOptions options = judge_defaults();
    options.search_seconds = 0;
    return options;
}

static Verdict verdict_for(Network *network, int value, Tensor stored) {
    JudgeOptions options = without_search();
    network_store(network, value, stored);
    return network_judge(network, &options).verdict;
}

static void non_finite_values_agree_only_with_their_like(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 3), NAN, INFINITY, 1));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 2));
    int y = PLAIN_NODE(&network, "conv", "Conv", INPUTS(x, w));
    int negated = PLAIN_NODE(&network, "negated", "Neg", INPUTS(y));
    const double wrong[][3] = {
        {0, INFINITY, 2}, {NAN, -INFINITY, 2}, {NAN, 1e38, 2}, {NAN, INFINITY, NAN}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        Shape shape = SHAPE(1, 1, 3);
        verdict_for(&network, y, FLOATS(shape, NAN, INFINITY, 2));
        require(verdict_for(&network, negated, FLOATS(shape, NAN, -INFINITY, -2)) == VERDICT_PASS);
        require(verdict_for(&network, negated,
                            FLOATS(shape, -wrong[i][0], -wrong[i][1], -wrong[i][2])) ==
                VERDICT_FAIL);
        verdict_for(&network, negated, FLOATS(shape, NAN, -INFINITY, -2));
        require(verdict_for(&network, y, tensor_wrap(DTYPE_FLOAT32, shape, wrong[i])) ==
                VERDICT_FAIL);
    }
}

static void an_infinite_weight_over_padding_may_be_multiplied_or_skipped(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 2), 2, 3));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 2), INFINITY, 10));
    int y = NODE(&network, "conv", "Conv", INPUTS(x, w), WITH_INTS("pads", 1, 0));
    require(verdict_for(&network, y, FLOATS(SHAPE(1, 1, 2), NAN, INFINITY)) == VERDICT_PASS);
    require(verdict_for(&network, y, FLOATS(SHAPE(1, 1, 2), 20, INFINITY)) == VERDICT_PASS);
    require(verdict_for(&network, y, FLOATS(SHAPE(1, 1, 2), 21, INFINITY)) == VERDICT_FAIL);
}

// Two convs, the last with one channel a million times the size of the other.
static int build_detector(Network *network, DType type, double large) {
    Tensor input = random_tensor(network->scope, &network->random, type, SHAPE(1, 4, 12, 12));
    int x = network_input(network, "x", input);
    int w1 = network_weights(network, "w1", type, SHAPE(8, 4, 3, 3));
    int hidden = PLAIN_NODE(network, "relu", "Relu",
                            INPUTS(PLAIN_NODE(network, "conv1", "Conv", INPUTS(x, w1))));
    int w2 = network_weights(network, "w2", type, SHAPE(2, 8, 1, 1));
    for (int i = 0; i < 8; i++)
        values_of(network->graph->values[w2].declared)[i] *= large;
    return PLAIN_NODE(network, "conv2", "Conv", INPUTS(hidden, w2));
}

static void a_small_channel_is_not_hidden_by_a_large_one(void **state) {
    Network network = network_start(*state);
    int y = build_detector(&network, DTYPE_FLOAT32, 0x1p20);
    Tensor stored = network_compute(&network, y);
    require(verdict_for(&network, y, stored) == VERDICT_PASS);
    for (size_t i = 100; i < 200; i++)
        values_of(stored)[i] += 1e-3;
    network_store(&network, y, stored);
    JudgeOptions options = without_search();
    CaseResult result = network_judge(&network, &options);
    assert_verdict(result, VERDICT_FAIL);
    assert_string_equal(result.outputs[0].where, "only in channel 1");
}

static void one_wild_element_fails(void **state) {
    const DType types[] = {DTYPE_FLOAT64, DTYPE_FLOAT32, DTYPE_FLOAT16};
    const double errors[] = {1e-12, 1e-3, 0.05};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        Network network = network_start(*state);
        int y = build_detector(&network, types[i], 1);
        Tensor stored = network_compute(&network, y);
        require(verdict_for(&network, y, stored) == VERDICT_PASS);
        values_of(stored)[57] += errors[i];
        require(verdict_for(&network, y, stored) == VERDICT_FAIL);
    }
}

static void a_pass_that_would_mean_nothing_is_unchecked(void **state) {
    Network network = network_start(*state);
    int y = build_detector(&network, DTYPE_FLOAT32, 1);
    Tensor stored = network_compute(&network, y);
    int offset = network_constant(&network, "offset", FLOATS(SHAPE(1), 0x1p23));
    int sum = PLAIN_NODE(&network, "sum", "Add", INPUTS(y, offset));
    int cancelled = PLAIN_NODE(&network, "cancelled", "Sub", INPUTS(sum, offset));
    for (size_t i = 0; i < tensor_count(&stored); i++)
        values_of(stored)[i] = (float)(values_of(stored)[i] + 0x1p23) - 0x1p23;
    network_store(&network, cancelled, stored);
    CaseResult result = network_judge(&network, NULL);
    assert_verdict(result, VERDICT_UNCHECKED);
}

static void another_class_is_accepted_only_near_a_tie(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 3, 2), 1, 1, 0, 2, 1 + 0x1p-23, 1.9));
    int w = network_constant(&network, "w", FLOATS(SHAPE(3, 1, 1), 3, 3, 3));
    int scores = NODE(&network, "conv", "Conv", INPUTS(x, w), WITH_INT("group", 3));
    int y = NODE(&network, "class", "ArgMax", INPUTS(scores), WITH_INT("axis", 1));
    const double stored[][2] = {{2, 1}, {0, 1}, {2, 0}, {2, 2}};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        require(verdict_for(&network, y, tensor_wrap(DTYPE_INT64, SHAPE(1, 1, 2), stored[i])) ==
                (i < 2 ? VERDICT_PASS : VERDICT_FAIL));
}

static void a_fixed_tolerance_replaces_the_derived_one(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 1), 10));
    int y = PLAIN_NODE(&network, "conv", "Conv", INPUTS(x, x));
    JudgeOptions options = {.fixed_tolerance = true, .rtol = 0.01, .atol = 0.5};
    network_store(&network, y, FLOATS(SHAPE(1, 1, 1), 101.4)); // 0.5 + 0.01 * 100 is allowed
    require(network_judge(&network, &options).verdict == VERDICT_PASS);
    network_store(&network, y, FLOATS(SHAPE(1, 1, 1), 101.6));
    require(network_judge(&network, &options).verdict == VERDICT_FAIL);
}

static void says_where_the_mismatches_lie(void **state) {
    Network network = network_start(*state);
    int y = build_detector(&network, DTYPE_FLOAT32, 1);
    const char *expected[] = {"only in the last row", "only at the border, 1 deep",
                              "the stored values are all zeros"};
    JudgeOptions options = without_search();
    for (size_t kind = 0; kind < COUNT_OF(expected); kind++) {
        Tensor stored = network_compute(&network, y);
        for (size_t i = 0; i < tensor_count(&stored); i++) {
            size_t row = i / 10 % 10, column = i % 10;
            bool wrong = kind ? row % 9 == 0 || column % 9 == 0 : row == 9;
            values_of(stored)[i] = kind == 2 ? 0 : values_of(stored)[i] + wrong;
        }
        network_store(&network, y, stored);
        assert_contains(network_judge(&network, &options).outputs[0].where, expected[kind]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(non_finite_values_agree_only_with_their_like),
        SCOPED_TEST(an_infinite_weight_over_padding_may_be_multiplied_or_skipped),
        SCOPED_TEST(a_small_channel_is_not_hidden_by_a_large_one),
        SCOPED_TEST(one_wild_element_fails),
        SCOPED_TEST(a_pass_that_would_mean_nothing_is_unchecked),
        SCOPED_TEST(another_class_is_accepted_only_near_a_tie),
        SCOPED_TEST(a_fixed_tolerance_replaces_the_derived_one),
        SCOPED_TEST(says_where_the_mismatches_lie),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

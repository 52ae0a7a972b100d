// Honest rounding passes, and the smallest kinds of fault do not.
#include "support/comparing.h"

#include <math.h>

#include <string.h>

static JudgeOptions without_search(void) {
    JudgeOptions options = judge_defaults();
    options.search_seconds = 0;
    options.no_coverage = true;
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

static int quantize_to(Network *network, int real, double scale) {
    int step = network_constant(network, "scale", SCALAR(DTYPE_FLOAT32, scale));
    return PLAIN_NODE(network, "levels", "QuantizeLinear",
                      INPUTS(real, step, network_constant(network, "zero", SCALAR(DTYPE_INT8, 0))));
}

static void a_quantized_conv_may_differ_only_at_a_tie(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x",
                          tensor_wrap(DTYPE_INT8, SHAPE(1, 1, 3), (const double[]){10, 11, 15}));
    int w = network_constant(&network, "w",
                             tensor_wrap(DTYPE_INT8, SHAPE(1, 1, 1), (const double[]){1}));
    int one = network_constant(&network, "one", SCALAR(DTYPE_FLOAT32, 1)),
        four = network_constant(&network, "four", SCALAR(DTYPE_FLOAT32, 4));
    int zero = network_constant(&network, "zero", SCALAR(DTYPE_INT8, 0));
    int y =
        PLAIN_NODE(&network, "conv", "QLinearConv", INPUTS(x, one, zero, w, one, zero, four, zero));
    // The levels are 2.5, 2.75 and 3.75: rounded to even, rounded up, truncated, and one astray.
    const double stored[][3] = {{2, 3, 4}, {3, 3, 4}, {2, 2, 3}, {2, 3, 5}};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        require(network_accepts(&network, y, tensor_wrap(DTYPE_INT8, SHAPE(1, 1, 3), stored[i])) ==
                (i < 2));
}

// The slip is 8 * 2 * 255 roundoffs, or 0.000243 of a level.
static void a_tie_is_as_wide_as_a_quantizers_arithmetic_is_rough(void **state) {
    Network network = network_start(*state);
    int y = quantize_to(
        &network,
        network_input(&network, "x", FLOATS(SHAPE(4), 0.50024, 0.49976, 0.50025, 0.49975)), 1);
    const double stored[][4] = {{0, 1, 1, 0}, {1, 0, 0, 0}, {1, 0, 1, 1}};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        require(network_accepts(&network, y, tensor_wrap(DTYPE_INT8, SHAPE(4), stored[i])) ==
                (i == 0));
}

static void a_quantized_softmax_may_round_its_number_of_levels_down(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 2), log(9), 0));
    // 0.9 / 0.01011 is 89.02, and 0.9 * 98 is 88.2.
    int y = quantize_to(&network, PLAIN_NODE(&network, "softmax", "Softmax", INPUTS(x)), 0.01011);
    require(network_accepts(&network, y,
                            tensor_wrap(DTYPE_INT8, SHAPE(1, 2), (const double[]){88, 10})));
    require(!network_accepts(&network, y,
                             tensor_wrap(DTYPE_INT8, SHAPE(1, 2), (const double[]){88, 9})));
}

static void equal_scores_may_come_in_any_order(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 8), -1, -2, -3, 5, -4, -5, -6, -7));
    int scores = PLAIN_NODE(
        &network, "relu", "Relu",
        INPUTS(PLAIN_NODE(&network, "conv", "Conv",
                          INPUTS(x, network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 3))))));
    int order = graph_add_value(*state, network.graph, "order");
    int best = NODE(&network, "best", "TopK", INPUTS(scores), WITH_INT("k", 2));
    Node *node = &network.graph->nodes[network.graph->node_count - 1];
    node->outputs = (const int[]){best, order};
    node->output_count = 2;
    network.graph->values[order].producer = network.graph->values[best].producer;
    const double stored[][2] = {{3, 0}, {3, 6}, {0, 3}};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        require(network_accepts(&network, order,
                                tensor_wrap(DTYPE_INT64, SHAPE(1, 1, 2), stored[i])) == (i < 2));
}

static void a_mask_or_an_offset_hides_nothing(void **state) {
    for (int masked = 0; masked <= 1; masked++) {
        Network network = network_start(*state);
        int real = build_detector(&network, DTYPE_FLOAT32, 1);
        Tensor added = filled_tensor(*state, DTYPE_FLOAT32, SHAPE(10), masked ? 0 : 1013);
        values_of(added)[0] = values_of(added)[1] = masked ? -1e9 : 1013;
        int y = PLAIN_NODE(&network, "sum", "Add",
                           INPUTS(real, network_constant(&network, "added", added)));
        Tensor stored = network_compute(&network, y);
        require(verdict_for(&network, y, stored) == VERDICT_PASS);
        values_of(stored)[5] += 0.002;
        require(verdict_for(&network, y, stored) == VERDICT_FAIL);
    }
}

static void a_value_beyond_its_type_may_be_infinite_or_not(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x",
                          tensor_wrap(DTYPE_FLOAT16, SHAPE(1, 1, 3), (const double[]){300, 2, 3}));
    int y = PLAIN_NODE(&network, "conv", "Conv",
                       INPUTS(x, network_constant(&network, "w",
                                                  tensor_wrap(DTYPE_FLOAT16, SHAPE(1, 1, 1),
                                                              (const double[]){1}))));
    network_store(&network, y, network_compute(&network, y));
    CaseResult result = network_judge(&network, NULL);
    require(!find_finding(&result, "overflow"));
    network.test_case.stored.count = 0;
    y = PLAIN_NODE(&network, "root", "Sqrt",
                   INPUTS(PLAIN_NODE(&network, "square", "Mul", INPUTS(y, y))));
    const double stored[][3] = {
        {300, 2, 3}, {INFINITY, 2, 3}, {NAN, 2, 3}, {200, 2, 3}, {INFINITY, INFINITY, 3}};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        require(network_accepts(&network, y,
                                tensor_wrap(DTYPE_FLOAT16, SHAPE(1, 1, 3), stored[i])) == (i < 2));
    network_store(&network, y, tensor_wrap(DTYPE_FLOAT16, SHAPE(1, 1, 3), stored[0]));
    result = network_judge(&network, NULL);
    const Finding *overflow = find_finding(&result, "overflow");
    require(overflow && text_equal(overflow->node, "square"));
}

static void a_cast_may_be_dropped(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(2), 70000, 2049));
    int narrow = NODE(&network, "narrow", "Cast", INPUTS(x), WITH_INT("to", DTYPE_FLOAT16));
    int y = NODE(&network, "wide", "Cast", INPUTS(narrow), WITH_INT("to", DTYPE_FLOAT32));
    const double stored[][2] = {{INFINITY, 2048}, {70000, 2049}, {70000, 2080}};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        require(network_accepts(&network, y, tensor_wrap(DTYPE_FLOAT32, SHAPE(2), stored[i])) ==
                (i < 2));
}

// e⁻²⁰⁰ is below float32, so its logarithm may be that of 0 or of the least normal number.
static void a_value_below_its_type_may_be_zero(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(2), -200, -80));
    int y =
        PLAIN_NODE(&network, "log", "Log", INPUTS(PLAIN_NODE(&network, "exp", "Exp", INPUTS(x))));
    const double stored[][2] = {
        {-200, -80}, {-INFINITY, -80}, {-87.4, -80}, {-70, -80}, {-200, -INFINITY}};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        require(network_accepts(&network, y, tensor_wrap(DTYPE_FLOAT32, SHAPE(2), stored[i])) ==
                (i < 3));
}

// 300² is beyond float16, which ends at 65504, whose root is 255.94.
static void a_clip_without_a_bound_may_keep_an_overflow(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", filled_tensor(*state, DTYPE_FLOAT16, SHAPE(1), 300));
    int y = PLAIN_NODE(&network, "square", "Mul", INPUTS(x, x));
    y = PLAIN_NODE(&network, "root", "Sqrt",
                   INPUTS(PLAIN_NODE(&network, "clip", "Clip", INPUTS(y))));
    const double stored[] = {300, INFINITY, 256, 200};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        require(network_accepts(&network, y, tensor_wrap(DTYPE_FLOAT16, SHAPE(1), &stored[i])) ==
                (i < 3));
}

// Sigmoid may be off by 8 · 2 · 2^-24 = 9.5e-7, which lies between its values at -14 and -13.
static void a_sigmoid_may_reach_its_limits(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(4), -14, -13, 13, 14));
    int y = PLAIN_NODE(&network, "sigmoid", "Sigmoid", INPUTS(x));
    int one = network_constant(&network, "one", FLOATS(SHAPE(1), 1));
    int logarithm = PLAIN_NODE(&network, "log", "Log", INPUTS(y));
    int is_one = PLAIN_NODE(&network, "equal", "Equal", INPUTS(y, one));
    for (size_t i = 0; i < 2; i++) {
        Tensor logs = network_reference(&network, logarithm);
        double ones[4] = {0};
        values_of(logs)[i] = -INFINITY;
        ones[3 - i] = 1;
        require(network_accepts(&network, logarithm, logs) == (i == 0));
        require(network_accepts(&network, is_one, tensor_wrap(DTYPE_BOOL, SHAPE(4), ones)) ==
                (i == 0));
    }
}

static void a_quantizer_gives_nan_the_lowest_level(void **state) {
    Network network = network_start(*state);
    int y = quantize_to(&network, network_input(&network, "x", FLOATS(SHAPE(2), NAN, 6)), 2);
    const double *levels = values_of(network_reference(&network, y));
    require(levels[0] == -128 && levels[1] == 3);
    for (int all = 0; all <= 1; all++) {
        network = network_start(*state);
        int x = network_input(&network, "x", FLOATS(SHAPE(2), NAN, all ? NAN : 510));
        int scale = graph_add_value(*state, network.graph, "scale");
        y = PLAIN_NODE(&network, "levels", "DynamicQuantizeLinear", INPUTS(x));
        Node *node = &network.graph->nodes[network.graph->node_count - 1];
        node->outputs = (const int[]){y, scale};
        node->output_count = 2;
        network.graph->values[scale].producer = network.graph->values[y].producer;
        double found = *values_of(network_reference(&network, scale));
        require(all ? isnan(found) : found == 510 / 255.0);
    }
}

// The last window of each pool overhangs by one, which is counted or not.
static void each_disputed_node_takes_its_own_reading(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 3), 2, 4, 8));
    int conv = PLAIN_NODE(&network, "conv", "Conv",
                          INPUTS(x, network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 1))));
    int pools[2];
    for (size_t i = 0; i < COUNT_OF(pools); i++) {
        pools[i] = NODE(&network, "pool", "AveragePool", INPUTS(conv), WITH_INTS("kernel_shape", 2),
                        WITH_INTS("strides", 2), WITH_INT("ceil_mode", 1),
                        WITH_INT("count_include_pad", 1));
        network.graph->nodes[network.graph->node_count - 1].opset = 11;
    }
    int y = NODE(&network, "both", "Concat", INPUTS(pools[0], pools[1]), WITH_INT("axis", 2));
    const double stored[][4] = {
        {3, 8, 3, 8}, {3, 4, 3, 4}, {3, 8, 3, 4}, {3, 4, 3, 8}, {3, 6, 3, 8}};
    for (size_t i = 0; i < COUNT_OF(stored); i++)
        require(verdict_for(&network, y, tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, 4), stored[i])) ==
                (i < 4 ? VERDICT_PASS : VERDICT_FAIL));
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
                              "the expected values are all zeros"};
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

static void most_of_an_axis_is_not_called_its_two_ends(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", counting_tensor(*state, SHAPE(1, 1, 20)));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 1));
    int y = PLAIN_NODE(&network, "conv", "Conv", INPUTS(x, w));
    JudgeOptions options = without_search();
    for (size_t depth = 5; depth <= 6; depth++) {
        Tensor stored = network_compute(&network, y);
        for (size_t i = 0; i < 20; i++)
            values_of(stored)[i] += i < depth || i >= 20 - depth;
        network_store(&network, y, stored);
        const char *where = network_judge(&network, &options).outputs[0].where;
        require((where && strstr(where, "the first")) == (depth == 5));
    }
}

static void a_decision_on_exact_values_has_no_ties(void **state) {
    for (int computed = 0; computed <= 1; computed++) {
        Network network = network_start(*state);
        int x = network_input(&network, "x", FLOATS(SHAPE(3), 0, -1, 0));
        int scores = PLAIN_NODE(&network, "scores", computed ? "Add" : "Max", INPUTS(x, x));
        int y = PLAIN_NODE(&network, "class", "ArgMax", INPUTS(scores));
        require(
            network_accepts(&network, y, tensor_wrap(DTYPE_INT64, SHAPE(1), (const double[]){2})) ==
            computed);
    }
}

static void quantizers_in_a_row_are_counted(void **state) {
    Network network = network_start(*state);
    int levels = quantize_to(&network, network_input(&network, "x", FLOATS(SHAPE(1), 3)), 1);
    int again = quantize_to(
        &network,
        PLAIN_NODE(&network, "real", "DequantizeLinear",
                   INPUTS(levels, network_constant(&network, "one", SCALAR(DTYPE_FLOAT32, 1)))),
        1);
    assert_int_equal(network_compare(&network, levels, network_compute(&network, levels),
                                     PRECISION_DECLARED, false)
                         .history.quantized,
                     1);
    assert_int_equal(network_compare(&network, again, network_compute(&network, again),
                                     PRECISION_DECLARED, false)
                         .history.quantized,
                     2);
}

// The pool gives [3, 8] or [3, 4], and the Resize copies that or reads it at 0 and 1 / 1.25.
static void two_disputes_are_read_apart(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 3), 2, 4, 8));
    int conv = PLAIN_NODE(&network, "conv", "Conv",
                          INPUTS(x, network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 1))));
    int pool =
        NODE(&network, "pool", "AveragePool", INPUTS(conv), WITH_INTS("kernel_shape", 2),
             WITH_INTS("strides", 2), WITH_INT("ceil_mode", 1), WITH_INT("count_include_pad", 1));
    network.graph->nodes[1].opset = 11;
    int y = NODE(
        &network, "y", "Resize",
        INPUTS(pool, ABSENT, network_constant(&network, "scales", FLOATS(SHAPE(3), 1, 1, 1.25))),
        WITH_STRING("mode", "linear"), WITH_STRING("coordinate_transformation_mode", "asymmetric"));
    const double last[] = {8, 4, 3 + 0.8 * 5, 3 + 0.8 * 1, 5};
    for (size_t i = 0; i < COUNT_OF(last); i++)
        require(verdict_for(&network, y, FLOATS(SHAPE(1, 1, 2), 3, last[i])) ==
                (i < 4 ? VERDICT_PASS : VERDICT_FAIL));
}

// 301.25 / 3 is 100.42, which float16 holds only to a sixteenth; 30.25 / 3 is far from a tie.
static void a_quantizer_may_work_in_the_16_bits_of_its_operands(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x",
                          tensor_wrap(DTYPE_FLOAT16, SHAPE(2), (const double[]){301.25, 30.25}));
    int y = PLAIN_NODE(&network, "levels", "QuantizeLinear",
                       INPUTS(x, network_constant(&network, "scale", SCALAR(DTYPE_FLOAT16, 3))));
    require(network_accepts(&network, y,
                            tensor_wrap(DTYPE_UINT8, SHAPE(2), (const double[]){101, 10})));
    require(!network_accepts(&network, y,
                             tensor_wrap(DTYPE_UINT8, SHAPE(2), (const double[]){100, 11})));
}

// The difference is 0.0001, and noise can take it below zero.
static void a_nan_that_only_rounding_explains_is_no_pass(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 4), 1000.0001, 1004, 1009, 1016));
    int conv = PLAIN_NODE(&network, "conv", "Conv",
                          INPUTS(x, network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 1))));
    int less =
        PLAIN_NODE(&network, "less", "Sub",
                   INPUTS(conv, network_constant(&network, "offset", FLOATS(SHAPE(1), 1000))));
    int y = PLAIN_NODE(&network, "root", "Sqrt", INPUTS(less));
    require(verdict_for(&network, y, FLOATS(SHAPE(1, 1, 4), 0.01, 2, 3, 4)) == VERDICT_PASS);
    require(verdict_for(&network, y, FLOATS(SHAPE(1, 1, 4), NAN, 2, 3, 4)) == VERDICT_UNCHECKED);
    require(verdict_for(&network, y, FLOATS(SHAPE(1, 1, 4), 0.01, NAN, 3, 4)) == VERDICT_FAIL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(non_finite_values_agree_only_with_their_like),
        SCOPED_TEST(an_infinite_weight_over_padding_may_be_multiplied_or_skipped),
        SCOPED_TEST(a_small_channel_is_not_hidden_by_a_large_one),
        SCOPED_TEST(one_wild_element_fails),
        SCOPED_TEST(a_pass_that_would_mean_nothing_is_unchecked),
        SCOPED_TEST(another_class_is_accepted_only_near_a_tie),
        SCOPED_TEST(a_quantized_conv_may_differ_only_at_a_tie),
        SCOPED_TEST(a_tie_is_as_wide_as_a_quantizers_arithmetic_is_rough),
        SCOPED_TEST(a_quantized_softmax_may_round_its_number_of_levels_down),
        SCOPED_TEST(equal_scores_may_come_in_any_order),
        SCOPED_TEST(a_mask_or_an_offset_hides_nothing),
        SCOPED_TEST(a_value_beyond_its_type_may_be_infinite_or_not),
        SCOPED_TEST(a_cast_may_be_dropped),
        SCOPED_TEST(a_value_below_its_type_may_be_zero),
        SCOPED_TEST(a_clip_without_a_bound_may_keep_an_overflow),
        SCOPED_TEST(a_sigmoid_may_reach_its_limits),
        SCOPED_TEST(a_quantizer_gives_nan_the_lowest_level),
        SCOPED_TEST(each_disputed_node_takes_its_own_reading),
        SCOPED_TEST(a_fixed_tolerance_replaces_the_derived_one),
        SCOPED_TEST(says_where_the_mismatches_lie),
        SCOPED_TEST(most_of_an_axis_is_not_called_its_two_ends),
        SCOPED_TEST(a_decision_on_exact_values_has_no_ties),
        SCOPED_TEST(quantizers_in_a_row_are_counted),
        SCOPED_TEST(two_disputes_are_read_apart),
        SCOPED_TEST(a_quantizer_may_work_in_the_16_bits_of_its_operands),
        SCOPED_TEST(a_nan_that_only_rounding_explains_is_no_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

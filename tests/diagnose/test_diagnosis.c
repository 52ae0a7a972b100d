// Mistakes are planted by building a second, wrong network, never through the table of causes.
#include "support/chain.h"

enum {
    FLIP_FIRST = 1,
    FLIP_SECOND = 2,
    FLIP_UP = 4,
    PAD_AT_BEGIN = 8,
    NO_BIAS = 16,
    SHIFT_FIRST = 32,
    TF32 = 64,
    NO_OUTPUT_PADDING = 128,
};

typedef struct {
    Network network;
    int first, second, output;
} Model;

static void round_to_tf32(Tensor tensor) {
    for (size_t i = 0; i < tensor_count(&tensor); i++)
        values_of(tensor)[i] = round_to_bits(values_of(tensor)[i], 11);
}

static int add_kernel(Network *network, const char *name, Shape shape, bool flipped, bool tf32) {
    int w = network_weights(network, name, DTYPE_FLOAT32, shape);
    Tensor tensor = network->graph->values[w].declared;
    if (flipped)
        flip_kernels(tensor);
    if (tf32)
        round_to_tf32(tensor);
    return w;
}

// Conv, Relu, Pad, Conv, Relu, ConvTranspose, Tanh.
static Model build(Scope *scope, unsigned mistakes) {
    Model model = {.network = network_start(scope)};
    Network *network = &model.network;
    bool tf32 = mistakes & TF32;
    int64_t shift = mistakes & SHIFT_FIRST ? 1 : 0;
    double early = mistakes & PAD_AT_BEGIN ? 1 : 0;
    int x = network_input(
        network, "x", random_tensor(scope, &network->random, DTYPE_FLOAT32, SHAPE(1, 3, 16, 12)));
    int w1 = add_kernel(network, "w1", SHAPE(4, 3, 3, 3), mistakes & FLIP_FIRST, tf32);
    int w2 = add_kernel(network, "w2", SHAPE(6, 4, 3, 3), mistakes & FLIP_SECOND, tf32);
    int w3 = add_kernel(network, "w3", SHAPE(6, 2, 3, 3), mistakes & FLIP_UP, tf32);
    int b2 = network_weights(network, "b2", DTYPE_FLOAT32, SHAPE(6));
    int pads =
        network_constant(network, "pads",
                         tensor_wrap(DTYPE_INT64, SHAPE(8),
                                     (double[]){0, 0, early, early, 0, 0, 1 - early, 1 - early}));
    model.first = NODE(network, "first", "Conv", INPUTS(x, w1), WITH_INTS("strides", 2, 2),
                       WITH_INTS("pads", 1 - shift, 1 - shift, 1, 1));
    int value = PLAIN_NODE(network, "relu1", "Relu", INPUTS(model.first));
    value = PLAIN_NODE(network, "pad", "Pad", INPUTS(value, pads));
    model.second =
        NODE(network, "second", "Conv", INPUTS(value, w2, mistakes & NO_BIAS ? ABSENT : b2),
             WITH_INTS("strides", 2, 2));
    value = PLAIN_NODE(network, "relu2", "Relu", INPUTS(model.second));
    int64_t extra = !(mistakes & NO_OUTPUT_PADDING);
    value = NODE(network, "up", "ConvTranspose", INPUTS(value, w3), WITH_INTS("strides", 2, 2),
                 WITH_INTS("pads", 1, 1, 1, 1), WITH_INTS("output_padding", extra, extra));
    model.output = PLAIN_NODE(network, "tanh", "Tanh", INPUTS(value));
    network_output(network, model.output);
    return model;
}

static Model with_wrong_output(Scope *scope, unsigned mistakes) {
    Model right = build(scope, 0), wrong = build(scope, mistakes);
    network_store(&right.network, right.output, network_compute(&wrong.network, wrong.output));
    return right;
}

static void names_node_and_cause_from_the_final_output(void **state) {
    const struct {
        unsigned mistakes;
        const char *expected;
    } examples[] = {
        {FLIP_SECOND, "kernel-flipped: second"},
        {FLIP_UP, "kernel-flipped: up"},
        {FLIP_FIRST | FLIP_SECOND, "kernel-flipped: first second"},
        {FLIP_FIRST | FLIP_SECOND | FLIP_UP, "kernel-flipped: first second up"},
        {PAD_AT_BEGIN, "pads-ends-swapped: second"},
        {NO_BIAS, "bias-dropped: second"},
        {SHIFT_FIRST, "pads-shifted: first"},
        {NO_OUTPUT_PADDING, "output-padding-ignored: up"},
        {TF32, "precision-tf32: first second up"},
        {TF32 | FLIP_SECOND, "kernel-flipped+precision-tf32: second"},
        {FLIP_FIRST | NO_BIAS, "kernel-flipped+bias-dropped: first second"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        Model model = with_wrong_output(*state, examples[i].mistakes);
        assert_explained(&model.network, examples[i].expected);
    }
}

static void says_it_in_the_nodes_own_numbers(void **state) {
    Model model = with_wrong_output(*state, SHIFT_FIRST);
    CaseResult result = network_judge(&model.network, NULL);
    require(result.explanation_count == 1);
    assert_contains(result.explanations[0].message, "pads=[0,0,1,1]");
    assert_contains(result.explanations[0].message, "the model has [1,1,1,1]");
}

static void precision_accepts_narrow_arithmetic_but_no_wrong_convention(void **state) {
    JudgeOptions options = judge_defaults();
    options.precision = PRECISION_TF32;
    Model honest = with_wrong_output(*state, TF32),
          wrong = with_wrong_output(*state, TF32 | NO_BIAS);
    CaseResult accepted = network_judge(&honest.network, &options);
    CaseResult refused = network_judge(&wrong.network, &options);
    assert_verdict(accepted, VERDICT_PASS);
    assert_contains(first_explanation(&refused).text, "bias-dropped: second");
}

static void stored_intermediates_single_out_the_first_wrong_node(void **state) {
    unsigned mistakes = NO_BIAS | FLIP_UP;
    Model model = with_wrong_output(*state, mistakes), wrong = build(*state, mistakes);
    network_store(&model.network, model.second, network_compute(&wrong.network, wrong.second));
    network_store(&model.network, model.first, network_compute(&wrong.network, wrong.first));
    CaseResult result = network_judge(&model.network, NULL);
    const Finding *divergence = find_finding(&result, "first-divergence");
    require(divergence && text_equal(divergence->node, "second"));
    assert_contains(first_explanation(&result).text, "bias-dropped: second");
}

static void a_search_that_runs_out_of_time_says_so(void **state) {
    Model model = with_wrong_output(*state, FLIP_SECOND);
    JudgeOptions options = judge_defaults();
    options.search_seconds = 1e-12;
    CaseResult result = network_judge(&model.network, &options);
    require(result.search_cut_short && !result.explanation_count);
    assert_contains(result.message, "cut short");
}

static void noise_is_never_given_a_cause(void **state) {
    Random random = {3};
    for (int trial = 0; trial < 6; trial++) {
        Model model = build(*state, 0);
        int value = trial % 2 ? model.first : model.output;
        Tensor stored = network_compute(&model.network, value);
        for (size_t i = 0; i < tensor_count(&stored); i++)
            values_of(stored)[i] += random_normal(&random) / (1 << trial);
        network_store(&model.network, value, stored);
        assert_explained(&model.network, "unexplained");
    }
}

static void an_output_of_zeros_is_given_no_cause(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 1), 3));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 3), 1, 10, 100));
    // At dilation 3 and stride 1, all three taps would fall in the padding.
    int y = NODE(&network, "conv", "Conv", INPUTS(x, w), WITH_INTS("pads", 1, 1),
                 WITH_INTS("strides", 3));
    network_store(&network, y, FLOATS(SHAPE(1, 1, 1), 0));
    assert_explained(&network, "unexplained");
}

static void a_single_node_may_have_two_causes(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 4), 3, 1, 4, 7));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 2), 1, 10));
    int b = network_constant(&network, "b", FLOATS(SHAPE(1), 100));
    int y = PLAIN_NODE(&network, "conv", "Conv", INPUTS(x, w, b));
    network_store(&network, y, FLOATS(SHAPE(1, 1, 3), 30 + 1, 10 + 4, 40 + 7));
    assert_explained(&network, "kernel-flipped+bias-dropped: conv");
}

static void a_wrong_border_is_found_at_the_end_of_an_axis(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 3), 3, 1, 4));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 2), 1, 10));
    int y = NODE(&network, "conv", "Conv", INPUTS(x, w), WITH_INTS("pads", 0, 2));
    // Reflected, the input is [3,1,4,1,3].
    network_store(&network, y, FLOATS(SHAPE(1, 1, 4), 3 + 10, 1 + 40, 4 + 10, 1 + 30));
    assert_explained(&network, "pad-mode: conv");
}

static void each_group_of_a_transposed_conv_gets_its_own_scale(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 2, 4), 3, 1, 4, 7, 2, 8, 5, 6));
    int w = network_constant(&network, "w", FLOATS(SHAPE(2, 1, 1), 1, 10));
    int y = NODE(&network, "conv", "ConvTranspose", INPUTS(x, w), WITH_INT("group", 2));
    // [3,1,4,7] times 2 plus 1, and [20,80,50,60] times 3.
    network_store(&network, y, FLOATS(SHAPE(1, 2, 4), 7, 3, 9, 15, 60, 240, 150, 180));
    assert_explained(&network, "channels-rescaled: conv");
}

static int add_typed(Network *network, DType type, Shape shape, const double *values) {
    return network_constant(network, "constant", tensor_wrap(type, shape, values));
}

static void quantized_mistakes_are_named(void **state) {
    Network network = network_start(*state);
    Shape one = {0}, shape = SHAPE(1, 2, 3);
    int x = network_input(&network, "x", TYPED(DTYPE_UINT8, SHAPE(1, 1, 3), 11, 13, 17));
    int unit = add_typed(&network, DTYPE_FLOAT32, one, (double[]){1});
    int y = NODE(&network, "conv", "QLinearConv",
                 INPUTS(x, unit, add_typed(&network, DTYPE_UINT8, one, (double[]){10}),
                        add_typed(&network, DTYPE_INT8, SHAPE(2, 1, 2), (double[]){1, 2, 3, 1}),
                        add_typed(&network, DTYPE_FLOAT32, SHAPE(2), (double[]){1, 3}),
                        add_typed(&network, DTYPE_INT8, SHAPE(2), (double[]){0, 0}), unit,
                        add_typed(&network, DTYPE_UINT8, one, (double[]){100})),
                 WITH_INTS("pads", 1, 0));
    // X stands for [0,1,3,7] with its border, so the sums are [2,7,17] and 3 * [1,6,16].
    network_store(&network, y, TYPED(DTYPE_UINT8, shape, 102, 107, 117, 103, 118, 148));
    CaseResult result = network_judge(&network, NULL);
    assert_verdict(result, VERDICT_PASS);
    // A border of 0 stands for -10: the first sums become -8 and 3 * -29.
    network_store(&network, y, TYPED(DTYPE_UINT8, shape, 92, 107, 117, 13, 118, 148));
    assert_explained(&network, "zero-point-padding: conv");
    network_store(&network, y, TYPED(DTYPE_UINT8, shape, 102, 107, 117, 101, 106, 116));
    assert_explained(&network, "per-channel-scale-ignored: conv");
    // With X as [0,11,13,17], the sums are [22,37,47] and 3 * [11,46,56], which saturates.
    network_store(&network, y, TYPED(DTYPE_UINT8, shape, 122, 137, 147, 133, 238, 255));
    assert_explained(&network, "zero-point-ignored: conv");
}

// Its pads of 1 are also what SAME gives at stride 1.
static void a_model_without_its_output_padding_is_not_said_to_use_same(void **state) {
    Model model = build(*state, NO_OUTPUT_PADDING), right = build(*state, 0);
    network_store(&model.network, model.output, network_compute(&right.network, right.output));
    assert_explained(&model.network, "output-padding-ignored: up");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_model_without_its_output_padding_is_not_said_to_use_same),
        SCOPED_TEST(names_node_and_cause_from_the_final_output),
        SCOPED_TEST(says_it_in_the_nodes_own_numbers),
        SCOPED_TEST(precision_accepts_narrow_arithmetic_but_no_wrong_convention),
        SCOPED_TEST(stored_intermediates_single_out_the_first_wrong_node),
        SCOPED_TEST(a_search_that_runs_out_of_time_says_so),
        SCOPED_TEST(noise_is_never_given_a_cause),
        SCOPED_TEST(an_output_of_zeros_is_given_no_cause),
        SCOPED_TEST(a_single_node_may_have_two_causes),
        SCOPED_TEST(a_wrong_border_is_found_at_the_end_of_an_axis),
        SCOPED_TEST(each_group_of_a_transposed_conv_gets_its_own_scale),
        SCOPED_TEST(quantized_mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

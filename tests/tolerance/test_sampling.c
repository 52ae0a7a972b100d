// How many evaluations of the whole graph a verdict takes.
#include "support/comparing.h"

enum { COUNT = 256, DEPTH = 5 };

// A value that loses digits at the start, and then passes through convs that add little.
static int build_chain(Network *network, double offset) {
    int y = network_input(
        network, "x",
        random_tensor(network->scope, &network->random, DTYPE_FLOAT32, SHAPE(1, 1, COUNT)));
    int shift = network_constant(network, "offset", FLOATS(SHAPE(1), offset));
    y = PLAIN_NODE(network, "back", "Sub",
                   INPUTS(PLAIN_NODE(network, "away", "Add", INPUTS(y, shift)), shift));
    int one = network_constant(network, "w",
                               filled_tensor(network->scope, DTYPE_FLOAT32, SHAPE(1, 1, 1), 1));
    for (int i = 0; i < DEPTH; i++)
        y = PLAIN_NODE(network, "conv", "Conv", INPUTS(y, one));
    return y;
}

static Compared with_errors(Network *network, int y, size_t count, double error) {
    Tensor stored = network_reference(network, y);
    for (size_t i = 0; i < count; i++)
        values_of(stored)[i] += error;
    return network_compare(network, y, stored, PRECISION_DECLARED, false);
}

static const double NOISE = 0.6 * U * 4096; // of adding 4096

#define assert_sampled(compared, agrees, samples)                  \
    (require(((compared).comparison.mismatched == 0) == (agrees)), \
     assert_int_equal((compared).whole_samples, samples))

static void the_last_layers_settle_an_error_that_they_cover(void **state) {
    Network network = network_start(*state);
    int y = network_input(&network, "x", filled_tensor(*state, DTYPE_FLOAT32, SHAPE(1, 1, 1), 1));
    int one = network_constant(&network, "one", FLOATS(SHAPE(1, 1, 1), 1));
    int shift = network_constant(&network, "offset", FLOATS(SHAPE(1), 4096.125));
    for (int i = 0; i < DEPTH; i++)
        y = PLAIN_NODE(&network, "earlier", "Conv", INPUTS(y, one));
    y = PLAIN_NODE(&network, "back", "Sub",
                   INPUTS(PLAIN_NODE(&network, "away", "Add", INPUTS(y, shift)), shift));
    // The noise lies 0, 1, 2 and then 3 convs before the output.
    for (int convs = 0; convs <= 3; convs++) {
        Compared compared = with_errors(&network, y, 1, 4 * NOISE);
        assert_sampled(compared, true, convs == 3);
        y = PLAIN_NODE(&network, "later", "Conv", INPUTS(y, one));
    }
}

static void being_thorough_takes_four_samples(void **state) {
    Network network = network_start(*state);
    int y = build_chain(&network, 4096);
    Compared compared =
        network_compare(&network, y, network_reference(&network, y), PRECISION_DECLARED, true);
    assert_sampled(compared, true, 4);
    assert_near(compared.comparison.noise[0], NOISE);
}

static void a_gross_fault_takes_three_samples_and_a_slight_one_twelve(void **state) {
    const struct {
        size_t count; // a 64th is 4
        double allowances;
        int samples;
    } examples[] = {{4, 17, 3}, {3, 17, 12}, {4, 15, 12}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        Network network = network_start(*state);
        Compared compared = with_errors(&network, build_chain(&network, 4096), examples[i].count,
                                        examples[i].allowances * 8 * NOISE);
        assert_sampled(compared, false, examples[i].samples);
    }
}

static void too_large_an_rms_takes_eight_samples_with_the_gain_and_eight_without(void **state) {
    Network network = network_start(*state);
    Compared compared = with_errors(&network, build_chain(&network, 4096), COUNT, 3 * NOISE);
    assert_sampled(compared, false, 8 + 8);
}

// With the gain, a sign changes no more than without it, so an eighth of that move is too little.
static void a_saturated_noise_is_measured_without_the_gain(void **state) {
    Network network = network_start(*state);
    int tiny =
        network_input(&network, "tiny", filled_tensor(*state, DTYPE_FLOAT32, SHAPE(COUNT), 1e-9));
    int shift = network_constant(&network, "offset", FLOATS(SHAPE(1), 4096));
    int noisy = PLAIN_NODE(&network, "back", "Sub",
                           INPUTS(PLAIN_NODE(&network, "away", "Add", INPUTS(tiny, shift)), shift));
    int gain = network_constant(&network, "gain", FLOATS(SHAPE(1), 0x1p20));
    int y = PLAIN_NODE(&network, "y", "Softsign",
                       INPUTS(PLAIN_NODE(&network, "large", "Mul", INPUTS(noisy, gain))));
    Tensor stored = network_reference(&network, y);
    for (size_t i = 0; i < COUNT; i++)
        values_of(stored)[i] = random_bits(&network.random) % 2 ? 0.9 : -0.9;
    Compared compared = network_compare(&network, y, stored, PRECISION_DECLARED, false);
    assert_sampled(compared, true, 8 + 1);
}

static void errors_that_are_not_finite_are_never_gross(void **state) {
    Network network = network_start(*state);
    Compared compared = with_errors(&network, build_chain(&network, 4096), COUNT, NAN);
    assert_sampled(compared, false, 12);
}

static int quantize(Network *network, int real) {
    int scale = network_constant(network, "scale", SCALAR(DTYPE_FLOAT32, 1));
    return PLAIN_NODE(network, "levels", "QuantizeLinear", INPUTS(real, scale));
}

static void two_samples_try_both_sides_of_a_tie(void **state) {
    for (int before = 0; before < 8; before++) {
        Network network = network_start(*state);
        int x = network_input(&network, "x", FLOATS(SHAPE(2), 0.5, 1.5));
        for (int i = 0; i < before; i++)
            x = PLAIN_NODE(&network, "same", "Identity", INPUTS(x));
        Tensor stored = tensor_wrap(DTYPE_UINT8, SHAPE(2), (const double[]){1, 1});
        Compared compared =
            network_compare(&network, quantize(&network, x), stored, PRECISION_DECLARED, false);
        assert_sampled(compared, true, 2);
    }
}

static void a_gross_fault_behind_a_jump_takes_eight_samples(void **state) {
    Network network = network_start(*state);
    int y = quantize(&network, network_input(&network, "x", FLOATS(SHAPE(1), 0.5)));
    Compared compared = with_errors(&network, y, 1, 100);
    assert_sampled(compared, false, 8);
}

// Each element sums four noises, which go one way in one sample of eight.
static void sampling_goes_on_while_outliers_dwindle(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x",
                          random_tensor(*state, &network.random, DTYPE_FLOAT32, SHAPE(COUNT, 4)));
    int shift = network_constant(&network, "offset", FLOATS(SHAPE(1), 4096));
    int noisy = PLAIN_NODE(&network, "back", "Sub",
                           INPUTS(PLAIN_NODE(&network, "away", "Add", INPUTS(x, shift)), shift));
    int y = NODE(&network, "sum", "ReduceSum", INPUTS(noisy), WITH_INTS("axes", 1));
    Compared compared = with_errors(&network, y, COUNT / 32, 3.9 * 8 * NOISE);
    require(!compared.comparison.mismatched && compared.whole_samples > 12);
}

// Noise takes some of the roots below zero in every sample, and the sum passes the NaN on.
static void samples_that_are_all_spoilt_judge_nothing(void **state) {
    Network network = network_start(*state);
    Tensor small = filled_tensor(*state, DTYPE_FLOAT32, SHAPE(COUNT), 0);
    for (size_t i = 0; i < COUNT; i++)
        values_of(small)[i] = (double)i + 0.001;
    int shift = network_constant(&network, "offset", FLOATS(SHAPE(1), 4096));
    int away =
        PLAIN_NODE(&network, "away", "Add", INPUTS(network_input(&network, "x", small), shift));
    int whole = PLAIN_NODE(&network, "whole", "Round", INPUTS(away));
    int roots = PLAIN_NODE(&network, "roots", "Sqrt",
                           INPUTS(PLAIN_NODE(&network, "rest", "Sub", INPUTS(away, whole))));
    Compared compared =
        with_errors(&network, PLAIN_NODE(&network, "sum", "ReduceSum", INPUTS(roots)), 1, 0.1);
    require(!compared.comparison.mismatched && compared.comparison.meaningless);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(the_last_layers_settle_an_error_that_they_cover),
        SCOPED_TEST(being_thorough_takes_four_samples),
        SCOPED_TEST(a_gross_fault_takes_three_samples_and_a_slight_one_twelve),
        SCOPED_TEST(too_large_an_rms_takes_eight_samples_with_the_gain_and_eight_without),
        SCOPED_TEST(a_saturated_noise_is_measured_without_the_gain),
        SCOPED_TEST(errors_that_are_not_finite_are_never_gross),
        SCOPED_TEST(two_samples_try_both_sides_of_a_tie),
        SCOPED_TEST(a_gross_fault_behind_a_jump_takes_eight_samples),
        SCOPED_TEST(sampling_goes_on_while_outliers_dwindle),
        SCOPED_TEST(samples_that_are_all_spoilt_judge_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

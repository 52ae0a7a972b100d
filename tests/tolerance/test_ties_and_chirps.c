// Both sides of the constants for drowned elements, a DFT's angles and a cell's gates.
#include "support/network.h"
#include "tolerance/allowance.h"

// The output varies by 1. Noise moves that many elements by 100, and they are off by half of it.
static bool is_meaningless_with(Scope *scope, size_t drowned) {
    enum { COUNT = 512 }; // a sixteenth is fewer than FEW_TIES
    double reference[COUNT], stored[COUNT], sample[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        reference[i] = i % 2 ? 1 : -1;
        stored[i] = reference[i] + (i < drowned ? 50 : 0);
        sample[i] = reference[i] + (i < drowned ? 100 : 0);
    }
    Pair pair = {DTYPE_FLOAT32, SHAPE(COUNT), COUNT, reference, stored};
    Allowance allowance;
    Comparison comparison;
    assert_true(allowance_start(scope, &pair, (History){0}, DTYPE_FLOAT32, &allowance));
    assert_true(allowance_add(scope, &allowance, sample, 8));
    assert_true(allowance_conclude(scope, &allowance, true, &comparison));
    assert_int_equal(comparison.mismatched, 0);
    return comparison.meaningless;
}

static void a_few_drowned_elements_leave_a_pass(void **state) {
    assert_false(is_meaningless_with(*state, 64));
    assert_true(is_meaningless_with(*state, 65));
}

// The line is an impulse, whose norm is 1, and one zero of its spectrum is off by that many n·w.
static Verdict judge_spectrum(Scope *scope, int64_t length, double off) {
    Network network = network_start(scope);
    Tensor x = counting_tensor(scope, SHAPE(1, 1, length));
    for (int64_t i = 0; i < length; i++)
        values_of(x)[i] = i == 1;
    int conv = PLAIN_NODE(&network, "conv", "Conv",
                          INPUTS(network_input(&network, "x", x),
                                 network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 1))));
    int line = NODE(&network, "line", "Transpose", INPUTS(conv), WITH_INTS("perm", 0, 2, 1));
    int y = PLAIN_NODE(&network, "y", "DFT", INPUTS(line));
    Tensor stored = network_compute(&network, y);
    values_of(stored)[1] += off * (double)length * 0x1p-24;
    network_store(&network, y, stored);
    return network_judge(&network, NULL).verdict;
}

static void only_an_uneven_dft_may_err_with_its_length(void **state) {
    assert_int_equal(judge_spectrum(*state, 400, 12), VERDICT_PASS);
    assert_int_equal(judge_spectrum(*state, 400, 24), VERDICT_FAIL);
    assert_int_equal(judge_spectrum(*state, 512, 12), VERDICT_FAIL);
}

// A GRU of one unit on ones, whose update gate is z = sigmoid(9) and whose candidate is tanh(1),
// ends at tanh(1)·(1 - z^steps). The stored side's gate is that many roundings lower at each step.
static Verdict judge_long_memory(Scope *scope, DType type, double roundings) {
    enum { STEPS = 1000 };
    Network network = network_start(scope);
    Tensor x = counting_tensor(scope, SHAPE(STEPS, 1, 1)),
           stored = counting_tensor(scope, SHAPE(STEPS, 1, 1, 1));
    double gate = 1 / (1 + exp(-9)) - roundings * dtype_roundoff(type);
    x.type = stored.type = type;
    for (int i = 0; i < STEPS; i++) {
        values_of(x)[i] = 1;
        values_of(stored)[i] = tanh(1) * (1 - pow(gate, i + 1));
    }
    int conv = PLAIN_NODE(&network, "conv", "Conv",
                          INPUTS(network_input(&network, "x", x),
                                 network_constant(&network, "w", TYPED(type, SHAPE(1, 1, 1), 1))));
    int y = PLAIN_NODE(
        &network, "y", "GRU",
        INPUTS(conv, network_constant(&network, "W", TYPED(type, SHAPE(1, 3, 1), 9, 0, 1)),
               network_constant(&network, "R", TYPED(type, SHAPE(1, 3, 1), 0, 0, 0))));
    network_store(&network, y, stored);
    return network_judge(&network, NULL).verdict;
}

static void a_long_memory_adds_up_the_errors_of_its_gates(void **state) {
    assert_int_equal(judge_long_memory(*state, DTYPE_FLOAT32, 1), VERDICT_PASS);
    assert_int_equal(judge_long_memory(*state, DTYPE_FLOAT32, 40), VERDICT_FAIL);
    assert_int_equal(judge_long_memory(*state, DTYPE_FLOAT64, 1), VERDICT_PASS);
    assert_int_equal(judge_long_memory(*state, DTYPE_FLOAT64, 1000), VERDICT_FAIL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_few_drowned_elements_leave_a_pass),
        SCOPED_TEST(only_an_uneven_dft_may_err_with_its_length),
        SCOPED_TEST(a_long_memory_adds_up_the_errors_of_its_gates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// The noise of operators that work out positions or angles on the side.
#include "support/network.h"

// An impulse at 0 has a spectrum of ones. One bin is off by that many float32 roundings.
static Verdict judge_spectrum(Scope *scope, int64_t length, double roundings) {
    Network network = network_start(scope);
    Tensor x = counting_tensor(scope, SHAPE(1, length, 1)),
           y = counting_tensor(scope, SHAPE(1, length, 2));
    JudgeOptions options = judge_defaults();
    for (int64_t i = 0; i < 2 * length; i++) {
        values_of(x)[i / 2] = i < 2;
        values_of(y)[i] = i % 2 == 0;
    }
    values_of(y)[3] = (float)(roundings * 0x1p-24);
    network_store(&network,
                  PLAIN_NODE(&network, "y", "DFT", INPUTS(network_input(&network, "x", x))), y);
    options.all = true;
    return network_judge(&network, &options).verdict;
}

static void only_an_awkward_length_may_lose_digits(void **state) {
    assert_int_equal(judge_spectrum(*state, 400, 12 * 400), VERDICT_PASS);
    assert_int_equal(judge_spectrum(*state, 400, 24 * 400), VERDICT_FAIL);
    assert_int_equal(judge_spectrum(*state, 512, 30), VERDICT_PASS);
    assert_int_equal(judge_spectrum(*state, 512, 512), VERDICT_FAIL);
}

// X is the row less the column, so equal slips along both axes would cancel. The positions are
// worked out in float32, as PyTorch does.
static void the_slips_of_two_axes_do_not_cancel(void **state) {
    enum { IN = 60, OUT = 102 };
    Network network = network_start(*state);
    Tensor x = counting_tensor(*state, SHAPE(IN, IN)), y = counting_tensor(*state, SHAPE(OUT, OUT));
    JudgeOptions options = judge_defaults();
    double positions[OUT];
    for (int i = 0; i < OUT; i++)
        positions[i] = fminf((float)i * (float)(1 / 1.7), IN - 1);
    for (int row = 0; row < OUT; row++)
        for (int column = 0; column < OUT; column++) {
            values_of(x)[row % IN * IN + column % IN] = row % IN - column % IN;
            values_of(y)[row * OUT + column] = (float)(positions[row] - positions[column]);
        }
    int resized = NODE(&network, "y", "Resize",
                       INPUTS(network_input(&network, "x", x), ABSENT,
                              network_constant(&network, "scales", VECTOR(1.7F, 1.7F))),
                       WITH_STRING("mode", "linear"),
                       WITH_STRING("coordinate_transformation_mode", "asymmetric"));
    network_store(&network, resized, y);
    options.all = true;
    CaseResult result = network_judge(&network, &options);
    assert_verdict(result, VERDICT_PASS);
}

// A quarter of the angles are so large that float32's rounding decides their sine.
static void a_drowned_part_may_leave_an_output_meaningless(void **state) {
    for (int count = 128; count <= 512; count *= 4) {
        Network network = network_start(*state);
        Tensor x = counting_tensor(*state, SHAPE(count)), y = counting_tensor(*state, SHAPE(count));
        JudgeOptions options = judge_defaults();
        for (int i = 0; i < count; i++) {
            values_of(x)[i] = i % 4 ? 0 : (float)(i + 100.3);
            values_of(y)[i] = (float)sin((double)(float)(values_of(x)[i] * 12345677));
        }
        int angles = PLAIN_NODE(&network, "angles", "Mul",
                                INPUTS(network_input(&network, "x", x),
                                       network_constant(&network, "rate", VECTOR(12345677))));
        network_store(&network, PLAIN_NODE(&network, "y", "Sin", INPUTS(angles)), y);
        options.all = true;
        CaseResult result = network_judge(&network, &options);
        assert_verdict(result, count == 128 ? VERDICT_PASS : VERDICT_UNCHECKED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(only_an_awkward_length_may_lose_digits),
        SCOPED_TEST(a_drowned_part_may_leave_an_output_meaningless),
        SCOPED_TEST(the_slips_of_two_axes_do_not_cancel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// What a quantizer hides, and what it erases.
#include "support/coverage.h"

static int quantized(Network *network, int x, double step) {
    int scale = constant(network, step),
        zero =
            network_constant(network, "zero", (Tensor){DTYPE_INT8, {0}, "\0", DTYPE_INT8, false});
    int levels = PLAIN_NODE(network, "quantize", "QuantizeLinear", INPUTS(x, scale, zero));
    return PLAIN_NODE(network, "dequantize", "DequantizeLinear", INPUTS(levels, scale, zero));
}

// The inner conv's output has an rms near 1, and the step is 0.05.
static void a_quantizer_hides_what_is_below_its_step(void **state) {
    for (int hidden = 0; hidden < 2; hidden++) {
        Network network = network_start(*state);
        int block = scaled_block(&network, conv(&network, "first", image(&network, 4), 3),
                                 hidden ? 1e-7 : 0.5);
        CaseResult result = judge_own_output(&network, quantized(&network, block, 0.05), NULL);
        expect(result, hidden ? 1 : 2, hidden ? "coarse rounding" : NULL);
        // About a step, in an output of 1 or in one that counts half.
        double size = 0.05 * (hidden ? 1 : 2);
        require(result.coverage.hidden_error > size / 2 && result.coverage.hidden_error < size * 2);
    }
}

// Boxes of about 100 need a step of 4. Scores below 1 are erased; those of about 10 are not.
static void a_shared_scale_may_erase_a_part(void **state) {
    enum { KEPT, IN_OUTPUT, INSIDE };
    for (int kind = KEPT; kind <= INSIDE; kind++) {
        Network network = network_start(*state);
        int x = image(&network, 4);
        int boxes = with_constant(&network, "Mul", conv(&network, "boxes", x, 3), 100);
        int scores =
            with_constant(&network, "Mul", conv(&network, "scores", x, 3), kind == KEPT ? 10 : 0.1);
        int y = quantized(
            &network, NODE(&network, "both", "Concat", INPUTS(boxes, scores), WITH_INT("axis", 3)),
            4);
        CaseResult result =
            judge_own_output(&network, kind == INSIDE ? conv(&network, "after", y, 1) : y, NULL);
        assert_verdict(result, kind == IN_OUTPUT ? VERDICT_UNCHECKED : VERDICT_PASS);
        require(!find_finding(&result, "scale-too-coarse") == (kind == KEPT));
    }
}

// Of eight channels, the first `small` are below half a step.
static bool warns_of_channels(Scope *scope, int64_t small, int64_t length, bool inside,
                              double offset) {
    Network network = network_start(scope);
    Tensor x = random_tensor(scope, &network.random, F32, SHAPE(1, 8, 1, length));
    for (int64_t i = 0; i < small * length; i++)
        values_of(x)[i] = (float)(values_of(x)[i] * 1e-3 + offset);
    int y = quantized(&network, network_input(&network, "x", x), 0.125);
    JudgeOptions options = judge_defaults();
    options.all = true;
    CaseResult result = judge_own_output(
        &network, inside ? PLAIN_NODE(&network, "neg", "Neg", INPUTS(y)) : y, &options);
    return find_finding(&result, "scale-too-coarse") != NULL;
}

static void a_channel_counts_if_it_is_large_and_varied(void **state) {
    require(warns_of_channels(*state, 1, 16, false, 0) &&
            !warns_of_channels(*state, 1, 15, false, 0));
    require(warns_of_channels(*state, 2, 16, true, 0) &&
            !warns_of_channels(*state, 1, 16, true, 0));
    // Its values span about 0.004.
    require(warns_of_channels(*state, 1, 16, false, 1) &&
            !warns_of_channels(*state, 1, 16, false, 10));
}

// A flat or sparse map that happens to lie near a level has lost nothing to speak of.
static void a_channel_that_is_mostly_flat_does_not_count(void **state) {
    for (size_t varied = 7; varied < 9; varied++) {
        Network network = network_start(*state);
        Tensor x = random_tensor(*state, &network.random, F32, SHAPE(1, 2, 1, 16));
        for (size_t i = 0; i < 16; i++)
            values_of(x)[i] = i < varied ? ldexp((double)i + 1, -10) : 0;
        JudgeOptions options = judge_defaults();
        options.all = true;
        int y = quantized(&network, network_input(&network, "x", x), 0.125);
        CaseResult result = judge_own_output(&network, y, &options);
        require(!find_finding(&result, "scale-too-coarse") == (varied == 7));
    }
}

// At a step of 4, levels up to 127 of 0.01 each all become 0, and those of 0.1 do not.
static void a_quantized_concat_may_erase_an_input(void **state) {
    for (int erased = 0; erased < 2; erased++) {
        Network network = network_start(*state);
        int x = network_input(&network, "x", TYPED(DTYPE_UINT8, SHAPE(1, 4), 0, 50, 100, 127));
        int step = network_constant(&network, "step", SCALAR(F32, 4));
        int fine = network_constant(&network, "fine", SCALAR(F32, erased ? 0.01 : 0.1));
        int zero = network_constant(&network, "zero", SCALAR(DTYPE_UINT8, 0));
        int y = NODE(&network, "both", "QLinearConcat",
                     INPUTS(step, zero, x, step, zero, x, fine, zero), WITH_INT("axis", 1));
        network.graph->nodes[0].domain = "com.microsoft";
        JudgeOptions options = judge_defaults();
        options.all = true;
        CaseResult result = judge_own_output(&network, y, &options);
        const Finding *finding = find_finding(&result, "scale-too-coarse");
        require(!finding == !erased);
        if (finding)
            assert_contains(finding->message, "runs from 0 to 1.27, but the scale is 4");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_quantizer_hides_what_is_below_its_step),
        SCOPED_TEST(a_shared_scale_may_erase_a_part),
        SCOPED_TEST(a_channel_counts_if_it_is_large_and_varied),
        SCOPED_TEST(a_channel_that_is_mostly_flat_does_not_count),
        SCOPED_TEST(a_quantized_concat_may_erase_an_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

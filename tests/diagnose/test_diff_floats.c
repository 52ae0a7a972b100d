// A model with 8-bit float weights against the one that it was made from.
#include "commands/diff/diff.h"
#include "support/network.h"
#include "tensor/tiny_types.h"

static const DType E4M3 = (DType)17, E2M1 = (DType)23; // ONNX's numbers for them

// E4M3 has three bits of fraction, and its normal values begin at 2^-6; E2M1 has one, from 1.
static void spacing_grows_with_the_value(void **state) {
    (void)state;
    require(tiny_type_spacing(E4M3, 1.875) == 0.125 && tiny_type_spacing(E4M3, -2) == 0.25);
    require(tiny_type_spacing(E4M3, 0) == 0x1p-9);
    require(tiny_type_spacing(E2M1, 0.5) == 0.5 && tiny_type_spacing(E2M1, 4) == 2);
    require(tiny_type_spacing(DTYPE_FLOAT16, 1) == 0);
}

static Network conv_of(Scope *scope, bool narrow, double gain) {
    Network net = network_start(scope);
    int x = network_input(&net, "x",
                          random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(1, 8, 6, 6)));
    Tensor weights = random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(8, 8, 3, 3));
    for (size_t i = 0; narrow && i < tensor_count(&weights); i++) {
        int exponent = 0;
        double fraction = frexp(64 * values_of(weights)[i], &exponent);
        values_of(weights)[i] = ldexp(round(16 * fraction) / 16, exponent);
    }
    weights.type = narrow ? E4M3 : weights.type;
    int w = network_constant(&net, "w", weights);
    if (narrow)
        w = PLAIN_NODE(
            &net, "dq", "DequantizeLinear",
            INPUTS(w, network_constant(&net, "scale", SCALAR(DTYPE_FLOAT32, gain / 64))));
    network_output(&net, PLAIN_NODE(&net, "conv", "Conv", INPUTS(x, w)));
    return net;
}

static void their_rounding_passes_and_a_wrong_scale_does_not(void **state) {
    for (int wrong = 0; wrong < 2; wrong++) {
        Network a = conv_of(*state, false, 1), b = conv_of(*state, true, wrong ? 1.25 : 1);
        JudgeOptions options = judge_defaults();
        CaseResult result;
        assert_ok(*state, diff_models(*state, &a.test_case, b.graph, 0, &options, &result));
        assert_verdict(result, wrong ? VERDICT_FAIL : VERDICT_PASS);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(spacing_grows_with_the_value),
        SCOPED_TEST(their_rounding_passes_and_a_wrong_scale_does_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

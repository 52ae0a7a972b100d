// What each operator may be off by: worked values, and sums that are really made in float32.
#include "support/comparing.h"
#include "tolerance/products.h"

static int lone_node(Network *network, const char *op, Tensor x) {
    return PLAIN_NODE(network, "y", op, INPUTS(network_input(network, "x", x)));
}

static int lone_conv(Network *network, const char *op, Tensor x, Tensor w, const Tensor *b) {
    int input = network_input(network, "x", x), weights = network_constant(network, "w", w);
    return PLAIN_NODE(network, "y", op,
                      INPUTS(input, weights, b ? network_constant(network, "b", *b) : ABSENT));
}

static double allowance_of(Network *network, int value, size_t element) {
    return network_allowance(network, value, element, PRECISION_DECLARED);
}

static void an_output_has_a_rounding_and_a_formula_of_its_own(void **state) {
    Network network = network_start(*state);
    int y = lone_node(&network, "Neg", FLOATS(SHAPE(1), 10));
    assert_near(allowance_of(&network, y, 0), 8 * (0.6 + 2) * U * 10);
}

static void an_inner_rounding_counts_unless_the_value_is_short(void **state) {
    // 1024 + 1/8 has 14 digits, and 1024 + 1 has 11: half of float32's are 12.
    const double steps[] = {0.125, 1}, expected[] = {8 * 0.6 * U * 1024.125, 8 * 2.6 * U};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        Network network = network_start(*state);
        int x = network_input(&network, "x", FLOATS(SHAPE(1), steps[i]));
        int offset = network_constant(&network, "offset", FLOATS(SHAPE(1), 1024));
        int sum = PLAIN_NODE(&network, "sum", "Add", INPUTS(x, offset));
        int y = PLAIN_NODE(&network, "y", "Sub", INPUTS(sum, offset));
        assert_near(allowance_of(&network, y, 0), expected[i]);
    }
}

static void a_conv_is_allowed_what_the_formula_says(void **state) {
    Network network = network_start(*state);
    int y = lone_conv(&network, "Conv", FLOATS(SHAPE(1, 1, 4), 1, -2, 3, -4),
                      FLOATS(SHAPE(1, 1, 4), 1, 1, 1, 1), (Tensor[]){FLOATS(SHAPE(1), 5)});
    // y = 3, b = 5 and Q = √30. The weights all repeat, and lean by 4 / √4.
    double roundings = 2 + 0.3 * 2 + 0.08 * 4, partial_sum = 3 + 5 + 2 * sqrt(30);
    assert_near(allowance_of(&network, y, 0), 8 * U * (roundings * partial_sum + 0.6 * sqrt(30)));
}

static void weights_that_differ_and_cancel_neither_drift_nor_lean(void **state) {
    Network network = network_start(*state);
    int y = lone_conv(&network, "Conv", FLOATS(SHAPE(1, 1, 4), 1, 1, 1, 1),
                      FLOATS(SHAPE(1, 1, 4), 1, -2, 3, -4), NULL);
    assert_near(allowance_of(&network, y, 0), 8 * U * (2 + 0.3 * 2) * (2 + sqrt(30)));
}

static void weights_lean_in_either_order_of_summing(void **state) {
    enum { CHANNELS = 16 };
    Network network = network_start(*state);
    Tensor w = filled_tensor(*state, DTYPE_FLOAT32, SHAPE(1, CHANNELS, 2), 1);
    for (size_t i = 1; i < 2 * CHANNELS; i += 2)
        values_of(w)[i] = -1;
    int y = lone_conv(&network, "Conv",
                      filled_tensor(*state, DTYPE_FLOAT32, SHAPE(1, CHANNELS, 2), 1), w, NULL);
    // Tap by tap, the partial sum reaches 16 before it returns to 0.
    assert_near(allowance_of(&network, y, 0), 8 * U * (2 + 0.3 * sqrt(32) + 0.08 * 32) * 16);
}

static void a_folded_bias_is_like_a_weight_within_bounds(void **state) {
    const double inputs[] = {0, 0x1p-10, 0.25}, sizes[] = {1, 16 * 0x1p-10, 1};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        Network network = network_start(*state);
        int y = lone_conv(&network, "Conv", FLOATS(SHAPE(1, 1, 1), inputs[i]),
                          FLOATS(SHAPE(1, 1, 1), 1), (Tensor[]){FLOATS(SHAPE(1), 0)});
        assert_near(allowance_of(&network, y, 0), 8 * U * (2.3 * 2 * inputs[i] + 0.6 * sizes[i]));
    }
}

static void winograd_blurs_a_large_term_over_seven_positions(void **state) {
    for (int64_t rows = 3; rows >= 2; rows--) {
        Network network = network_start(*state);
        Tensor x = filled_tensor(*state, DTYPE_FLOAT32, SHAPE(1, 1, rows, 16), 0);
        values_of(x)[0] = 1000;
        int conv = lone_conv(&network, "Conv", x,
                             FLOATS(SHAPE(1, 1, rows, 3), 1, 2, 3, 4, 5, 6, 7, 8, 9), NULL);
        int y = PLAIN_NODE(&network, "abs", "Abs", INPUTS(conv));
        if (rows == 3)
            assert_near(allowance_of(&network, y, 7), 8 * U * (64 + 3 * 3) * 1000);
        // Beyond them is only an FFT's noise: Q and y both have an rms of 1000 / √14.
        assert_near(allowance_of(&network, y, rows == 3 ? 8 : 1), 8 * U * 2 * 2000 / sqrt(14));
    }
}

// The outputs are X's first value, three of 1, and then zeros.
static void an_fft_blurs_a_map_but_no_huge_value_excuses_the_rest(void **state) {
    const struct {
        double first;
        int64_t stride, dilation;
        double noise;
    } rows[] = {{1, 1, 1, 2 * 2 * sqrt(4.0 / 16)},
                {0x1p32, 1, 1, 64 * 0x1p8},
                {1, 2, 1, 2 * 2 * sqrt(2.0 / 8)},
                {1, 3, 1, 0},
                {1, 1, 2, 0}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Network network = network_start(*state);
        Tensor x = filled_tensor(*state, DTYPE_FLOAT32, SHAPE(1, 1, 17), 0);
        for (size_t j = 0; j < 4; j++)
            values_of(x)[j] = j ? 1 : rows[i].first;
        int y =
            NODE(&network, "y", "Conv",
                 INPUTS(network_input(&network, "x", x),
                        network_constant(&network, "w", FLOATS(SHAPE(1, 1, 2), 1, 0))),
                 WITH_INTS("strides", rows[i].stride), WITH_INTS("dilations", rows[i].dilation));
        require(fabs(allowance_of(&network, y, 5) / (8 * U) - rows[i].noise) <
                1e-3 * (1 + rows[i].noise));
    }
}

static void a_16_bit_transposed_conv_rounds_once_for_each_tap(void **state) {
    for (int transposed = 0; transposed <= 1; transposed++) {
        Network network = network_start(*state);
        Tensor x = tensor_wrap(DTYPE_FLOAT16, SHAPE(1, 1, 4), (const double[]){1, 1, 1, 1});
        Tensor w = tensor_wrap(DTYPE_FLOAT16, SHAPE(1, 1, 4), (const double[]){1, -2, 3, -2});
        int y = lone_conv(&network, transposed ? "ConvTranspose" : "Conv", x, w, NULL);
        double allowed = allowance_of(&network, y, transposed ? 3 : 0); // where y = 0 and Q = √18
        if (transposed)
            assert_near(allowed, 8 * 0.3 * 2 * 0x1p-11 * sqrt(18));
        else
            require(allowed < 1e-5);
    }
}

static void a_matrix_product_leans_only_as_far_as_both_factors_do(void **state) {
    const Tensor columns[] = {FLOATS(SHAPE(4, 1), 2, 2, 2, 2), FLOATS(SHAPE(4, 1), 1, -2, 3, -4)};
    const double expected[] = {(2.6 + 0.08 * 4) * (8 + 2 * 4), 2.6 * (2 + sqrt(30))};
    for (size_t i = 0; i < 2 * COUNT_OF(columns); i++) {
        Network network = network_start(*state);
        Tensor column = columns[i / 2];
        column.shape = i % 2 ? SHAPE(1, 4) : column.shape;
        int a = network_input(&network, "a", FLOATS(SHAPE(1, 4), 1, 1, 1, 1)),
            b = network_constant(&network, "b", column);
        int y = i % 2 ? NODE(&network, "y", "Gemm", INPUTS(a, b), WITH_INT("transB", 1),
                             WITH_FLOAT("alpha", 4))
                      : PLAIN_NODE(&network, "y", "MatMul", INPUTS(a, b));
        assert_near(allowance_of(&network, y, 0), 8 * U * expected[i / 2] * (i % 2 ? 4 : 1));
    }
}

static void narrow_arithmetic_may_truncate_both_factors(void **state) {
    Network network = network_start(*state);
    // 3597 has 12 digits, one more than TF32; the weight is short.
    int y =
        lone_conv(&network, "Conv", FLOATS(SHAPE(1, 1, 1), 3597), FLOATS(SHAPE(1, 1, 1), 2), NULL);
    assert_near(network_allowance(&network, y, 0, PRECISION_TF32), 8 * 0.6 * 0x1p-11 * 7194);
    require(allowance_of(&network, y, 0) < 0.02);
}

static void a_16_bit_constant_may_have_been_rounded(void **state) {
    Network network = network_start(*state);
    int x =
        network_input(&network, "x", tensor_wrap(DTYPE_FLOAT16, SHAPE(1), (const double[]){1001}));
    int offset = network_constant(&network, "offset",
                                  tensor_wrap(DTYPE_FLOAT16, SHAPE(1), (const double[]){1001}));
    assert_near(allowance_of(&network, PLAIN_NODE(&network, "y", "Sub", INPUTS(x, offset)), 0),
                8 * 0.6 * 0x1p-11 * 1001);
}

static void approximations_have_an_absolute_error(void **state) {
    const char *ops[] = {"Sigmoid", "Gelu", "Exp"};
    // Gelu's is multiplied by 1 + |x|. Exp has none, but its argument is rounded.
    const double expected[] = {8 * 2 * U, 8 * 2 * U * 41, 8 * U * (0.6 + 2 + 0.6 * 40) * exp(-40)};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        Network network = network_start(*state);
        assert_near(allowance_of(&network, lone_node(&network, ops[i], FLOATS(SHAPE(1), -40)), 0),
                    expected[i]);
    }
}

static void a_float64_model_holds_its_attributes_in_float32(void **state) {
    Network network = network_start(*state);
    int x =
        network_input(&network, "x", tensor_wrap(DTYPE_FLOAT64, SHAPE(1), (const double[]){-1}));
    int y = NODE(&network, "y", "LeakyRelu", INPUTS(x), WITH_FLOAT("alpha", 0.1F));
    assert_near(allowance_of(&network, y, 0), 8 * 0.6 * U * 0.1);
    require(allowance_of(&network,
                         NODE(&network, "half", "LeakyRelu", INPUTS(x), WITH_FLOAT("alpha", 0.5)),
                         0) < 1e-14);
}

enum { LONG = 1 << 16 };

static double float32_sum(Tensor x, size_t count, size_t lanes) {
    float sums[8] = {0}, total = 0;
    for (size_t i = 0; i < count; i++)
        sums[i % lanes] += (float)tensor_at(&x, i);
    for (size_t i = 0; i < lanes; i++)
        total += sums[i];
    return total;
}

typedef enum { FLAT, TWO_VALUED, NEARLY_FLAT, VARIED, KINDS } Kind;

static Tensor terms_of(Network *network, Kind kind) {
    double a = 0.5 + random_unit(&network->random), b = random_unit(&network->random);
    Tensor x = filled_tensor(network->scope, DTYPE_FLOAT32, SHAPE(1, 1, LONG), a);
    for (size_t i = 0; kind != FLAT && i < LONG; i++) {
        double unit = random_unit(&network->random);
        values_of(x)[i] = (float)(kind == VARIED        ? unit
                                  : kind == NEARLY_FLAT ? a + 1e-5 * unit
                                  : unit < 0.5          ? a
                                                        : b);
    }
    return x;
}

// Repeated terms drift by up to 0.24 n u, which is 0.09%. Varied ones stay within 0.65 √n u.
static void long_sums_may_drift_only_as_their_terms_allow(void **state) {
    for (uint64_t trial = 0; trial < 6 * KINDS; trial++) {
        Network network = network_start(*state);
        network.random = (Random){trial};
        Kind kind = (Kind)(trial % KINDS);
        Tensor x = terms_of(&network, kind);
        int y = lone_node(&network, "GlobalAveragePool", x);
        for (size_t lanes = 1; lanes <= 8; lanes *= 8)
            require(network_accepts(&network, y,
                                    FLOATS(SHAPE(1, 1, 1), float32_sum(x, LONG, lanes) / LONG)));
        Tensor wrong = network_reference(&network, y);
        values_of(wrong)[0] *= kind == VARIED ? 1.0002 : 1.01;
        require(!network_accepts(&network, y, wrong));
    }
}

static void a_measured_drift_counts_by_a_quarter(void **state) {
    Network network = network_start(*state);
    Tensor x = filled_tensor(*state, DTYPE_FLOAT32, SHAPE(LONG + 1), 0x1p-27);
    values_of(x)[0] = 1; // it absorbs each of the rest, which come to 2⁻¹¹
    int y = lone_node(&network, "ReduceSum", x);
    assert_near(allowance_of(&network, y, 0), 8 * (0x1p-11 / 4 + U * (2 + 0.3 * 256)));
}

static void windows_and_running_sums_drift_too(void **state) {
    Network network = network_start(*state);
    Tensor x = filled_tensor(*state, DTYPE_FLOAT32, SHAPE(1, 1, LONG), 0.7), running = x;
    int input = network_input(&network, "x", x);
    int pool =
        NODE(&network, "pool", "AveragePool", INPUTS(input), WITH_INTS("kernel_shape", LONG));
    require(
        network_accepts(&network, pool, FLOATS(SHAPE(1, 1, 1), float32_sum(x, LONG, 1) / LONG)));
    require(!network_accepts(&network, pool, FLOATS(SHAPE(1, 1, 1), 0.707)));
    int axis = network_constant(&network, "axis", SCALAR(DTYPE_INT64, 2));
    for (int reverse = 0; reverse <= 1; reverse++) {
        int y = NODE(&network, "sums", "CumSum", INPUTS(input, axis), WITH_INT("reverse", reverse));
        double *sums = tensor_alloc(*state, &running);
        float sum = 0;
        for (size_t i = 0; sums && i < LONG; i++)
            sums[reverse ? LONG - 1 - i : i] = sum += 0.7F;
        require(sums && network_accepts(&network, y, running));
        sums[reverse ? LONG - 11 : 10] += 1e-3;
        require(!network_accepts(&network, y, running));
    }
}

// 4,096 has half of float32's digits. Each sum cancels, so only its terms' noise is left.
static void counts_add_up_exactly(void **state) {
    static const double TERMS[] = {2048, 2049, 0.5};
    for (size_t i = 0; i < COUNT_OF(TERMS); i++) {
        Network network = network_start(*state);
        int x = network_input(&network, "x", VECTOR(TERMS[i], -TERMS[i]));
        int axis = network_constant(&network, "axis", INDICES(0));
        int total = PLAIN_NODE(&network, "total", "ReduceSum", INPUTS(x, axis));
        int sums = PLAIN_NODE(&network, "sums", "CumSum", INPUTS(x, axis));
        require((allowance_of(&network, total, 0) < U) == (i == 0));
        require((allowance_of(&network, sums, 1) < U) == (i == 0));
    }
}

static void a_range_may_add_its_step_up(void **state) {
    Network network = network_start(*state);
    int start = network_input(&network, "start", SCALAR(DTYPE_FLOAT32, 0));
    int end = network_constant(&network, "end", SCALAR(DTYPE_FLOAT32, 1000));
    int y = PLAIN_NODE(
        &network, "y", "Range",
        INPUTS(start, end, network_constant(&network, "step", SCALAR(DTYPE_FLOAT32, 0.1F))));
    Tensor stored = network_reference(&network, y);
    float value = 0;
    for (size_t i = 0; i < tensor_count(&stored); i++) {
        values_of(stored)[i] = value;
        value += 0.1F;
    }
    require(network_accepts(&network, y, stored));
    int whole =
        PLAIN_NODE(&network, "whole", "Range",
                   INPUTS(start, end, network_constant(&network, "one", SCALAR(DTYPE_FLOAT32, 1))));
    assert_near(allowance_of(&network, whole, 999), 8 * 2.6 * U * 999);
}

// The variance as the mean square less the squared mean, in float32.
static void a_layer_norm_may_take_its_variance_in_one_pass(void **state) {
    enum { LENGTH = 768 };
    for (int offset = 0; offset <= 30; offset += 30) {
        Network network = network_start(*state);
        Tensor x = random_tensor(*state, &network.random, DTYPE_FLOAT32, SHAPE(1, LENGTH));
        float sum = 0, squares = 0;
        for (size_t i = 0; i < LENGTH; i++) {
            float value = (float)(values_of(x)[i] = (float)(values_of(x)[i] + offset));
            sum += value;
            squares += value * value;
        }
        int scale = network_constant(&network, "scale",
                                     filled_tensor(*state, DTYPE_FLOAT32, SHAPE(LENGTH), 1));
        int y = PLAIN_NODE(&network, "y", "LayerNormalization",
                           INPUTS(network_input(&network, "x", x), scale));
        Tensor stored = network_reference(&network, y);
        float mean = sum / LENGTH, deviation = sqrtf(squares / LENGTH - mean * mean + 1e-5F);
        for (size_t i = 0; i < LENGTH; i++)
            values_of(stored)[i] = ((float)values_of(x)[i] - mean) / deviation;
        require(network_accepts(&network, y, stored));
        for (size_t i = 0; i < LENGTH; i++)
            values_of(stored)[i] *= offset ? 1.02 : 1.00002;
        require(!network_accepts(&network, y, stored));
    }
}

static void a_softmax_may_lose_small_terms_but_keeps_small_results(void **state) {
    Network network = network_start(*state);
    Tensor x = filled_tensor(*state, DTYPE_FLOAT32, SHAPE(1, 4096), -18);
    values_of(x)[0] = 0;
    int y = lone_node(&network, "Softmax", x);
    Tensor stored = filled_tensor(*state, DTYPE_FLOAT32, x.shape, exp(-18)); // over a sum of 1
    values_of(stored)[0] = 1;
    require(network_accepts(&network, y, stored));
    values_of(stored)[7] *= 1.001;
    require(!network_accepts(&network, y, stored));
}

static void winograd_needs_a_stride_of_one_and_follows_the_dilation(void **state) {
    for (int64_t stride = 1; stride <= 2; stride++) {
        Network network = network_start(*state);
        Tensor x = filled_tensor(*state, DTYPE_FLOAT32, SHAPE(1, 1, 3, 37), 0);
        values_of(x)[36] = 1000; // meets only the last output, under the weight 3
        int input = network_input(&network, "x", x);
        int w =
            network_constant(&network, "w", FLOATS(SHAPE(1, 1, 3, 3), 1, 2, 3, 4, 5, 6, 7, 8, 9));
        int y = NODE(&network, "y", "Conv", INPUTS(input, w), WITH_INTS("strides", stride, 1),
                     WITH_INTS("dilations", 1, 2));
        require(allowance_of(&network, y, 31) < 1e-30);
        if (stride == 1)
            assert_near(allowance_of(&network, y, 32 - 14), 8 * U * (64 + 3 * 3) * 3000);
        else
            require(allowance_of(&network, y, 32 - 14) < 1e-30);
    }
}

// Two maps over four channels of ones: the first has equal weights, the second differing ones.
static void each_map_has_its_own_filter_unless_they_were_rearranged(void **state) {
    ConvSpec spec = conv_spec_default(true, 1);
    Tensor x = FLOATS(SHAPE(1, 4, 1), 1, 1, 1, 1),
           w = FLOATS(SHAPE(4, 2, 1), 2, 1, 2, -2, 2, 3, 2, -4);
    ConvProblem problem = conv_problem(&spec, &x, &w, NULL);
    Tensor y = FLOATS(SHAPE(1, 2, 1), 8, -2);
    const double *own = conv_noise(*state, &problem, &y, false),
                 *any = conv_noise(*state, &problem, &y, true);
    require(own && any);
    assert_near(own[0], U * (2.6 + 0.08 * 4) * (8 + 2 * 4));
    assert_near(own[1], U * 2.6 * (2 + sqrt(30)));
    assert_near(any[1], own[0]);
}

static void a_fused_activation_or_addend_keeps_its_noise(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 1), 0));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 1));
    int y = NODE(&network, "y", "FusedConv", INPUTS(x, w), WITH_STRING("activation", "Tanh"));
    network.graph->nodes[0].domain = "com.microsoft";
    assert_near(allowance_of(&network, y, 0), 8 * 2 * U);
    int a = network_input(&network, "a", FLOATS(SHAPE(1, 1), 0));
    int c = network_constant(&network, "c", FLOATS(SHAPE(1, 1), 1000.125));
    int sum = PLAIN_NODE(&network, "sum", "Gemm", INPUTS(a, a, c));
    // 2.3 roundings of C and of the sum, and 0.6 of the result, go the same way in some sample.
    require(allowance_of(&network, PLAIN_NODE(&network, "less", "Sub", INPUTS(sum, c)), 0) >
            8 * U * 4 * 1000);
}

static void narrow_arithmetic_rounds_its_inputs(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1), 1025));
    int y = PLAIN_NODE(&network, "y", "Sub",
                       INPUTS(x, network_constant(&network, "offset", FLOATS(SHAPE(1), 1024))));
    double allowed = network_allowance(&network, y, 0, PRECISION_FLOAT16);
    assert_near(allowed, 8 * 0.6 * 0x1p-11 * 1025);
    require(network_allowance(&network, y, 0, PRECISION_TF32) < 1e-5);
}

static void a_function_of_a_computed_value_still_sees_it(void **state) {
    Network network = network_start(*state);
    int y = PLAIN_NODE(&network, "gelu", "Gelu",
                       INPUTS(lone_node(&network, "Neg", FLOATS(SHAPE(1), 40))));
    assert_near(allowance_of(&network, y, 0), 8 * 2 * U * 41);
}

// 3 / 7 is the same float32 everywhere, and its logarithm is not.
static void arithmetic_on_shapes_is_exact_but_for_functions(void **state) {
    const char *ops[] = {"Sqrt", "Log"};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        Network network = network_start(*state);
        int size = NODE(&network, "size", "Cast",
                        INPUTS(lone_node(&network, "Size", FLOATS(SHAPE(3), 0, 0, 0))),
                        WITH_INT("to", DTYPE_FLOAT32));
        int share =
            PLAIN_NODE(&network, "share", "Div",
                       INPUTS(size, network_constant(&network, "seven", SCALAR(DTYPE_FLOAT32, 7))));
        int result = PLAIN_NODE(&network, "result", ops[i], INPUTS(share));
        Tensor exact = network_reference(&network, result);
        int y = PLAIN_NODE(&network, "error", "Sub",
                           INPUTS(result, network_input(&network, "exact", exact)));
        require(allowance_of(&network, y, 0) < (i ? 2e-6 : 1e-30) &&
                allowance_of(&network, y, 0) > (i ? 5e-7 : 0));
    }
}

static void a_sum_counts_the_terms_that_are_not_zero_and_their_wandering(void **state) {
    Network network = network_start(*state);
    int y = lone_node(&network, "ReduceSum", FLOATS(SHAPE(8), 1.5, -1.5, 0, 0, 1.5, -1.5, 0, 0));
    assert_near(allowance_of(&network, y, 0), 8 * U * (2.6 + 0.08 * 4) * 3); // 3 is √(4 * 1.5²)
}

static void a_float64_sum_may_always_drift(void **state) {
    Network network = network_start(*state);
    int y =
        lone_node(&network, "ReduceSum", filled_tensor(*state, DTYPE_FLOAT64, SHAPE(1024), 0.5));
    assert_near(allowance_of(&network, y, 0), 8 * 0x1p-53 * (2 + 0.3 * 32 + 0.08 * 1024) * 512);
}

// Sixteen terms make 2 + 1.2 + 1.28 roundings of their sum.
static void a_root_or_a_logarithm_scales_a_sums_noise(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", filled_tensor(*state, DTYPE_FLOAT32, SHAPE(16), 4));
    int root = PLAIN_NODE(&network, "root", "ReduceL2", INPUTS(x));
    int less = PLAIN_NODE(&network, "less", "Sub",
                          INPUTS(root, network_constant(&network, "16", FLOATS(SHAPE(1), 16))));
    assert_near(allowance_of(&network, less, 0), 8 * U * 4.48 * 16 / 2);
    assert_near(allowance_of(&network, PLAIN_NODE(&network, "log", "ReduceLogSum", INPUTS(x)), 0),
                8 * U * (4.48 + 2.6 * log(64)));
    // A Softmax's own rounding, its sum of two terms, and its argument.
    int share = PLAIN_NODE(&network, "share", "Softmax",
                           INPUTS(network_input(&network, "pair", FLOATS(SHAPE(2), 0, -30))));
    assert_near(allowance_of(&network, share, 1),
                8 * U * (2.6 + 2 + 0.3 * sqrt(2) + 0.16 + 30) * exp(-30));
}

static void terms_that_cancel_in_a_window_leave_their_noise(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 2), 1000.125, -1000.125));
    int y = NODE(&network, "y", "AveragePool", INPUTS(x), WITH_INTS("kernel_shape", 2));
    require(network_accepts(&network, y, FLOATS(SHAPE(1, 1, 1), 1e-3)));
    require(
        !network_accepts(&network, y, FLOATS(SHAPE(1, 1, 1), 2e-3))); // 8 * 2.6 U * 1000 is 1.2e-3
}

// Rows of 32 values, `offset` ± 1 but for a pair at `offset`, with an epsilon of 0.
static double norm_allowance(Scope *scope, const char *op, double offset, size_t element) {
    Network network = network_start(scope);
    Tensor x = filled_tensor(scope, DTYPE_FLOAT32, SHAPE(1, 1, 32), offset);
    for (size_t i = 2; i < 32; i++)
        values_of(x)[i] += i % 2 ? 1 : -1;
    int input = network_input(&network, "x", x),
        scale = network_constant(&network, "scale", FLOATS(SHAPE(1), 1));
    int bias = network_constant(&network, "bias", FLOATS(SHAPE(1), 0));
    return allowance_of(
        &network, NODE(&network, "y", op, INPUTS(input, scale, bias), WITH_FLOAT("epsilon", 0)),
        element);
}

// The mean of 100 makes 2 + 0.3 √32 + 0.08 * 32 = 6.26 roundings, and so does the mean square of
// 10⁴.
static void a_norms_mean_and_variance_are_off_for_a_whole_row(void **state) {
    double at_mean = norm_allowance(*state, "InstanceNormalization", 100, 0) / (8 * U * 100);
    require(at_mean > 6.26 - 2 && at_mean < 1.04 * (6.26 + 2));
    // In one pass the variance is off by 6.26 squared means, and twice that for the mean.
    double in_one_pass = norm_allowance(*state, "LayerNormalization", 100, 3) / (8 * U * 1e4 / 2);
    require(norm_allowance(*state, "InstanceNormalization", 100, 3) < 8 * U * 100 * 9);
    require(in_one_pass > 3 * 6.26 && in_one_pass < 3.7 * 6.26);
}

static void the_largest_constant_stays_finite(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", filled_tensor(*state, DTYPE_FLOAT16, SHAPE(1), 1024));
    int largest = network_constant(&network, "largest",
                                   filled_tensor(*state, DTYPE_FLOAT16, SHAPE(1), 65504));
    int y = PLAIN_NODE(&network, "y", "Div", INPUTS(x, largest));
    require(allowance_of(&network, y, 0) < 8 * 2 * 0.6 * 0x1p-11 / 63);
}

// The terms cancel, so only the weights' own rounding can show.
static void short_weights_are_rounded_once_a_scale_is_folded_into_them(void **state) {
    const char *ops[] = {"Mul", "Add"};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        Network network = network_start(*state);
        Tensor x = tensor_wrap(DTYPE_FLOAT16, SHAPE(1, 1, 2), (const double[]){3, 1});
        Tensor w = tensor_wrap(DTYPE_FLOAT16, SHAPE(1, 1, 2), (const double[]){1, -3});
        int conv = lone_conv(&network, "Conv", x, w, NULL);
        int other = network_constant(&network, "other",
                                     filled_tensor(*state, DTYPE_FLOAT16, SHAPE(1), i ? 0 : 0.7));
        int y = PLAIN_NODE(&network, "after", ops[i], INPUTS(conv, other));
        // 0.7 is 0.7002 in float16, and three times that rounds to 2.1016, not 2.1006.
        Tensor folded = filled_tensor(*state, DTYPE_FLOAT16, SHAPE(1, 1, 1), -0x1p-10);
        require(network_accepts(&network, y, folded) == (i == 0));
    }
}

// Each factor loses 0.72 roundoffs on average, so 200 layers shrink the output by 14%.
static void truncation_to_tf32_adds_up_along_a_network(void **state) {
    enum { LAYERS = 200 };
    Network network = network_start(*state);
    int y = network_input(&network, "x", FLOATS(SHAPE(1, 1, 1), 1.3F));
    float truncated = 1.3F;
    for (int i = 0; i < LAYERS; i++) {
        float weight = i % 2 ? 0.9999F : 1.0009F;
        y = PLAIN_NODE(&network, "conv", "Conv",
                       INPUTS(y, network_constant(&network, "w",
                                                  filled_tensor(*state, DTYPE_FLOAT32,
                                                                SHAPE(1, 1, 1), weight))));
        truncated = floorf(truncated * 1024) / 1024 *
                    (floorf(weight * (i % 2 ? 2048 : 1024)) / (i % 2 ? 2048 : 1024));
    }
    double exact = tensor_at((Tensor[]){network_reference(&network, y)}, 0);
    require(!network_compare(&network, y, FLOATS(SHAPE(1, 1, 1), truncated), PRECISION_TF32, false)
                 .comparison.mismatched);
    require(network_compare(&network, y, FLOATS(SHAPE(1, 1, 1), exact / 2), PRECISION_TF32, false)
                .comparison.mismatched);
}

// Where the sums are a few times their terms' root, the steady loss and the random one are alike.
static void truncation_to_tf32_passes_however_the_weights_lean(void **state) {
    for (int trial = 0; trial < 24; trial++) {
        Network networks[] = {network_start(*state), network_start(*state)};
        int y[2];
        for (int cut = 0; cut < 2; cut++) {
            Random random = {(uint64_t)trial};
            Tensor factors[] = {random_tensor(*state, &random, DTYPE_FLOAT32, SHAPE(1, 64, 200)),
                                random_tensor(*state, &random, DTYPE_FLOAT32, SHAPE(4, 64, 3))};
            for (size_t i = 0; i < 2; i++)
                for (size_t j = 0; j < tensor_count(&factors[i]); j++) {
                    double *value = &values_of(factors[i])[j];
                    int exponent = 0;
                    *value = (float)(i ? *value + 0.025 * trial : fabs(*value));
                    double digits = trunc(ldexp(frexp(*value, &exponent), 11));
                    *value = cut ? ldexp(digits, exponent - 11) : *value;
                }
            y[cut] = lone_conv(&networks[cut], "Conv", factors[0], factors[1], NULL);
        }
        require(!network_compare(&networks[0], y[0], network_compute(&networks[1], y[1]),
                                 PRECISION_TF32, false)
                     .comparison.mismatched);
    }
}

// As above, of sixteen terms that are 4, 16 and 1 once the largest is taken out. Runtimes
// approximate the last, which adds 2.
static void other_reductions_have_the_noise_of_their_terms(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", filled_tensor(*state, DTYPE_FLOAT32, SHAPE(16), -4));
    assert_near(allowance_of(&network, PLAIN_NODE(&network, "l1", "ReduceL1", INPUTS(x)), 0),
                8 * U * 4.48 * 64);
    assert_near(
        allowance_of(&network, PLAIN_NODE(&network, "squares", "ReduceSumSquare", INPUTS(x)), 0),
        8 * U * 4.48 * 256);
    assert_near(
        allowance_of(&network, PLAIN_NODE(&network, "soft", "ReduceLogSumExp", INPUTS(x)), 0),
        8 * U * (4.48 + 2.6 * (4 - log(16)) + 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(an_output_has_a_rounding_and_a_formula_of_its_own),
        SCOPED_TEST(an_inner_rounding_counts_unless_the_value_is_short),
        SCOPED_TEST(a_conv_is_allowed_what_the_formula_says),
        SCOPED_TEST(weights_that_differ_and_cancel_neither_drift_nor_lean),
        SCOPED_TEST(weights_lean_in_either_order_of_summing),
        SCOPED_TEST(a_folded_bias_is_like_a_weight_within_bounds),
        SCOPED_TEST(winograd_blurs_a_large_term_over_seven_positions),
        SCOPED_TEST(an_fft_blurs_a_map_but_no_huge_value_excuses_the_rest),
        SCOPED_TEST(a_16_bit_transposed_conv_rounds_once_for_each_tap),
        SCOPED_TEST(a_matrix_product_leans_only_as_far_as_both_factors_do),
        SCOPED_TEST(narrow_arithmetic_may_truncate_both_factors),
        SCOPED_TEST(a_16_bit_constant_may_have_been_rounded),
        SCOPED_TEST(approximations_have_an_absolute_error),
        SCOPED_TEST(a_float64_model_holds_its_attributes_in_float32),
        SCOPED_TEST(long_sums_may_drift_only_as_their_terms_allow),
        SCOPED_TEST(a_measured_drift_counts_by_a_quarter),
        SCOPED_TEST(windows_and_running_sums_drift_too),
        SCOPED_TEST(counts_add_up_exactly),
        SCOPED_TEST(a_range_may_add_its_step_up),
        SCOPED_TEST(a_layer_norm_may_take_its_variance_in_one_pass),
        SCOPED_TEST(a_softmax_may_lose_small_terms_but_keeps_small_results),
        SCOPED_TEST(winograd_needs_a_stride_of_one_and_follows_the_dilation),
        SCOPED_TEST(each_map_has_its_own_filter_unless_they_were_rearranged),
        SCOPED_TEST(a_fused_activation_or_addend_keeps_its_noise),
        SCOPED_TEST(narrow_arithmetic_rounds_its_inputs),
        SCOPED_TEST(a_function_of_a_computed_value_still_sees_it),
        SCOPED_TEST(arithmetic_on_shapes_is_exact_but_for_functions),
        SCOPED_TEST(a_sum_counts_the_terms_that_are_not_zero_and_their_wandering),
        SCOPED_TEST(a_float64_sum_may_always_drift),
        SCOPED_TEST(a_root_or_a_logarithm_scales_a_sums_noise),
        SCOPED_TEST(terms_that_cancel_in_a_window_leave_their_noise),
        SCOPED_TEST(a_norms_mean_and_variance_are_off_for_a_whole_row),
        SCOPED_TEST(the_largest_constant_stays_finite),
        SCOPED_TEST(short_weights_are_rounded_once_a_scale_is_folded_into_them),
        SCOPED_TEST(truncation_to_tf32_adds_up_along_a_network),
        SCOPED_TEST(truncation_to_tf32_passes_however_the_weights_lean),
        SCOPED_TEST(other_reductions_have_the_noise_of_their_terms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

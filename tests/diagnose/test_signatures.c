// Precisions in models whose exporter has folded a scale for each map into the weights, so that
// the other side rounded other numbers.
#include "support/chain.h"

enum { LAYERS = 5, CHANNELS = 8, CLASSES = 40, NEVER = LAYERS };

typedef struct {
    bool pooled;         // the outputs are a few scores, not maps
    bool bright;         // the input is an 8-bit image, from 128/255 up
    DType type;          // what the other side rounds to
    int first_rounded;   // the first conv whose factors it rounds; with NEVER, all weights but no
                         // data
    bool rounds_outputs; // too
    double fault;        // the deviation of its weights
} Stack;

static Tensor input_of(Scope *scope, Stack stack) {
    Random random = {1};
    int64_t side = stack.pooled ? 8 : 32;
    Tensor x = random_tensor(scope, &random, DTYPE_FLOAT32, SHAPE(1, 3, side, side));
    for (size_t i = 0; stack.bright && i < tensor_count(&x); i++)
        values_of(x)[i] = (float)random_between(&random, 128, 255) / 255;
    return x;
}

static int cast_through(Network *network, int value, DType type) {
    value = NODE(network, "narrow", "Cast", INPUTS(value), WITH_INT("to", type));
    return NODE(network, "wide", "Cast", INPUTS(value), WITH_INT("to", DTYPE_FLOAT32));
}

static int add_conv(Network *network, int value, Shape shape, const Stack *other) {
    int w = network_weights(network, "w", DTYPE_FLOAT32, shape);
    Tensor weights = network->graph->values[w].declared;
    size_t filter = tensor_count(&weights) / (size_t)shape.dim[0];
    if (other)
        perturb(weights, other->fault, filter + tensor_count(&weights));
    for (size_t i = 0; other && i < tensor_count(&weights); i++) {
        size_t map = i / filter;
        double scale = 1.1 + 0.0213 * (double)map;
        values_of(weights)[i] = scale * dtype_round(other->type, values_of(weights)[i] / scale);
    }
    return PLAIN_NODE(network, "conv", "Conv", INPUTS(value, w));
}

static int build(Network *network, Stack stack, const Stack *other) {
    int value = network_input(network, "x", input_of(network->scope, stack));
    for (int i = 0; i < LAYERS; i++) {
        bool is_head = stack.pooled && i == LAYERS - 1;
        int64_t kernel = i < 2 ? 3 : 1;
        if (i)
            value = PLAIN_NODE(network, "tanh", "Tanh", INPUTS(value));
        if (is_head)
            value = PLAIN_NODE(network, "pool", "GlobalAveragePool", INPUTS(value));
        if (other && i >= other->first_rounded)
            value = cast_through(network, value, other->type);
        Shape shape = SHAPE(is_head ? CLASSES : CHANNELS, i ? CHANNELS : 3, kernel, kernel);
        value = add_conv(network, value, shape,
                         other && i >= other->first_rounded % NEVER ? other : NULL);
    }
    value = other && other->rounds_outputs ? cast_through(network, value, other->type) : value;
    network_output(network, value);
    return value;
}

static const char *judge_stack(Scope *scope, Stack stack) {
    Network model = network_start(scope), other = network_start(scope);
    int output = build(&model, stack, NULL), expected = build(&other, stack, &stack);
    JudgeOptions options = judge_defaults();
    options.search_effort = 0.02;
    network_store(&model, output, network_compute(&other, expected));
    CaseResult result = network_judge(&model, &options);
    assert_verdict(result, VERDICT_FAIL);
    return result.message;
}

// cuDNN takes TF32 only for some shapes, and seldom for the first conv.
static void the_first_rounded_data_is_a_signature(void **state) {
    for (int first = 0; first <= NEVER; first++)
        if (first != LAYERS - 1)
            assert_contains(
                judge_stack(*state, (Stack){.type = DTYPE_FLOAT16, .first_rounded = first}),
                first == NEVER ? "tf32's rounding, but lacks its signature"
                               : "Cause: precision-tf32");
}

static void outputs_on_a_narrow_grid_are_a_signature(void **state) {
    Stack stack = {.pooled = true, .type = DTYPE_FLOAT16, .rounds_outputs = true};
    assert_contains(judge_stack(*state, stack), "Cause: precision-float16");
    stack.type = DTYPE_BFLOAT16;
    assert_contains(judge_stack(*state, stack), "Cause: precision-bfloat16");
    stack.rounds_outputs = false;
    assert_contains(judge_stack(*state, stack), "unexplained");
    stack.type = DTYPE_FLOAT16;
    assert_contains(judge_stack(*state, stack), "allow_tf32 = False");
}

// Rounding to float16 moves a value by 2⁻¹² or so, and the fault is 8 times that.
static void no_signature_covers_errors_beyond_the_arithmetic(void **state) {
    for (int form = 0; form < 3; form++) {
        Stack stack = {form == 0, .type = DTYPE_FLOAT16, .rounds_outputs = form < 2,
                       .fault = 0x1p-9};
        assert_contains(judge_stack(*state, stack), "unexplained");
    }
}

static void the_grid_is_no_signature_if_only_the_outputs_were_rounded(void **state) {
    Stack stack = {.type = DTYPE_FLOAT16, .first_rounded = NEVER, .rounds_outputs = true};
    assert_contains(judge_stack(*state, stack), "unexplained");
    stack.first_rounded = 0;
    assert_contains(judge_stack(*state, stack), "Cause: precision-float16");
}

// From k = 128 on, bfloat16 rounds k/255 to (k + 1)/256, which is only another scale and offset.
static void the_rounding_of_an_8_bit_image_is_no_signature(void **state) {
    Stack stack = {.type = DTYPE_BFLOAT16};
    assert_contains(judge_stack(*state, stack), "Cause: precision-bfloat16");
    stack.bright = true;
    assert_contains(judge_stack(*state, stack), "unexplained");
}

// Truncating to 11 bits shrinks a weight by 2⁻¹¹·ln 2 = 3.4e-4 on average, and three layers by
// 1e-3.
static void a_scale_that_mimics_truncation_is_named(void **state) {
    for (int told = 0; told < 2; told++) {
        ChainShape shape = {.layers = 3, .channels = 8, .side = 16};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        size_t filter = tensor_count(&wrong.w[1]) / 8;
        for (size_t i = 0; i < tensor_count(&wrong.w[1]); i++) {
            size_t map = i / filter;
            values_of(wrong.w[1])[i] *= 1 - 1e-3 * (1 + 0.3 * sin((double)map));
        }
        chain_expect(&right, &wrong);
        JudgeOptions options = judge_defaults();
        options.precision = told ? PRECISION_TF32 : PRECISION_DECLARED;
        CaseResult result = network_judge(&right.network, &options);
        assert_string_equal(first_explanation(&result).text, "channels-rescaled: c1");
    }
}

// As another epsilon in folded BatchNorms gives. The shrinkage passes TF32's and bfloat16's.
static void a_scale_in_every_layer_is_no_truncation(void **state) {
    JudgeOptions options = judge_defaults();
    options.search_effort = 0.02;
    for (int turn = 0; turn < 12; turn++) {
        ChainShape shape = {.layers = 6, .channels = 8, .side = 12, .classes = turn % 2};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        double shrinkage = ldexp(2e-4, turn / 2);
        for (int layer = 0; layer < shape.layers; layer++)
            for (size_t i = 0, count = tensor_count(&wrong.w[layer]); i < count; i++) {
                size_t map = i * 8 / count;
                values_of(wrong.w[layer])[i] *= 1 - shrinkage * (1 + 0.3 * sin((double)map));
            }
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, &options);
        assert_string_equal(first_explanation(&result).text, "unexplained");
    }
}

static void outputs_that_were_saved_in_16_bits_are_named(void **state) {
    for (int flipped = 0; flipped < 2; flipped++) {
        ChainShape shape = {.layers = 3, .channels = 4, .side = 16};
        Chain model = chain_build(*state, shape), other = chain_build(*state, shape);
        if (flipped)
            flip_kernels(other.w[1]);
        Tensor saved = network_compute(&other.network, other.output);
        saved.type = DTYPE_FLOAT16;
        for (size_t i = 0; i < tensor_count(&saved); i++)
            values_of(saved)[i] = dtype_round(saved.type, values_of(saved)[i]);
        network_store(&model.network, model.output, saved);
        assert_explained(&model.network, flipped ? "kernel-flipped+precision-float16: c1"
                                                 : "precision-float16: c0 c1 c2");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(outputs_that_were_saved_in_16_bits_are_named),
        SCOPED_TEST(a_scale_in_every_layer_is_no_truncation),
        SCOPED_TEST(the_first_rounded_data_is_a_signature),
        SCOPED_TEST(a_scale_that_mimics_truncation_is_named),
        SCOPED_TEST(outputs_on_a_narrow_grid_are_a_signature),
        SCOPED_TEST(no_signature_covers_errors_beyond_the_arithmetic),
        SCOPED_TEST(the_grid_is_no_signature_if_only_the_outputs_were_rounded),
        SCOPED_TEST(the_rounding_of_an_8_bit_image_is_no_signature),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

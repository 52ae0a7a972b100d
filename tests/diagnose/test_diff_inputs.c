// Changes that only other inputs show, and models with masks.
#include "commands/diff/diff.h"
#include "diagnose/trace/sketch.h"
#include "support/network.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { TOKENS = 12, LAYERS = 5 };

static Tensor filled(Scope *scope, DType type, Shape shape, double value) {
    Tensor tensor = tensor_declare(type, shape);
    double *values = tensor_alloc(scope, &tensor);
    for (size_t i = 0; i < tensor_count(&tensor); i++)
        values[i] = value;
    return tensor;
}

static int scalar(Network *net, DType type, double value) {
    return network_constant(net, text_format(net->scope, "c%zu", net->graph->value_count),
                            filled(net->scope, type, (Shape){0}, value));
}

static int add_signal(Network *net, DType type, Shape shape) {
    Tensor x = random_tensor(net->scope, &net->random, DTYPE_FLOAT16, shape);
    x.type = type;
    return network_input(net, "x", x);
}

static CaseResult diff(Network first, Network second) {
    JudgeOptions options = judge_defaults();
    CaseResult result;
    assert_ok(first.scope,
              diff_models(first.scope, &first.test_case, second.graph, 0, &options, &result));
    return result;
}

// x and a second input that is all ones.
static Network joining_network(Scope *scope, const char *op, DType type, Shape shape) {
    Network net = network_start(scope);
    int x = add_signal(&net, DTYPE_FLOAT32, SHAPE(1, TOKENS));
    int other = network_input(&net, "other", filled(scope, type, shape, 1));
    other = NODE(&net, "cast", "Cast", INPUTS(other), WITH_INT("to", DTYPE_FLOAT32));
    network_output(&net, PLAIN_NODE(&net, "join", op, INPUTS(x, other)));
    return net;
}

static void a_mask_and_a_gain_are_varied(void **state) {
    const struct {
        DType type;
        Shape shape;
    } rows[] = {{DTYPE_INT64, SHAPE(1, TOKENS)},
                {DTYPE_FLOAT32, SHAPE(1, TOKENS)},
                {DTYPE_FLOAT32, SHAPE(1)}};
    for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
        DType type = rows[i / 2].type;
        CaseResult result =
            diff(joining_network(*state, "Mul", type, rows[i / 2].shape),
                 joining_network(*state, i % 2 ? "Div" : "Mul", type, rows[i / 2].shape));
        assert_verdict(result, i % 2 ? VERDICT_FAIL : VERDICT_PASS);
    }
}

// Its input's largest value is 1.
static Network peak_network(Scope *scope, bool divides) {
    Network net = network_start(scope);
    int x = network_input(&net, "x", FLOATS(SHAPE(1, 8), 1, 0.5, -0.25, 0, 0.75, -1, 0.125, -0.5));
    if (divides)
        x = PLAIN_NODE(&net, "div", "Div",
                       INPUTS(x, PLAIN_NODE(&net, "max", "ReduceMax", INPUTS(x))));
    network_output(&net, PLAIN_NODE(&net, "tanh", "Tanh", INPUTS(x)));
    return net;
}

static void a_node_that_only_repeats_the_input_is_tried_again(void **state) {
    CaseResult result = diff(peak_network(*state, true), peak_network(*state, false));
    assert_verdict(result, VERDICT_FAIL);
    assert_contains(result.message, "The Div div is gone");
}

// A pool of 2. With a skip around it, the image's sides must be even.
static Network pooling_network(Scope *scope, int64_t ceil_mode, bool skips) {
    Network net = network_start(scope);
    int x = add_signal(&net, DTYPE_FLOAT32, SHAPE(1, 4, 8, 8));
    net.graph->values[x].declared.shape = SHAPE(1, 4, UNKNOWN, UNKNOWN);
    int y = NODE(&net, "pool", "MaxPool", INPUTS(x), WITH_INTS("kernel_shape", 2, 2),
                 WITH_INTS("strides", 2, 2), WITH_INT("ceil_mode", ceil_mode));
    if (skips)
        y = PLAIN_NODE(
            &net, "add", "Add",
            INPUTS(y, NODE(&net, "fold", "SpaceToDepth",
                           INPUTS(NODE(
                               &net, "mean", "ReduceMean",
                               INPUTS(x, network_constant(&net, "axes",
                                                          filled(scope, DTYPE_INT64, SHAPE(1), 1))),
                               WITH_INT("keepdims", 1))),
                           WITH_INT("blocksize", 2))));
    network_output(&net, y);
    return net;
}

static void other_sizes_are_odd_and_oblong_if_the_model_takes_that(void **state) {
    CaseResult result = diff(pooling_network(*state, 1, false), pooling_network(*state, 0, false));
    assert_verdict(result, VERDICT_FAIL);
    assert_contains(result.message, "x of the shape [1,4,17,25]");
    result = diff(pooling_network(*state, 1, true), pooling_network(*state, 0, true));
    assert_verdict(result, VERDICT_PASS);
    assert_contains(result.trace.summary, "also agree on x of the shape [1,4,16,8]");
}

// Whether the sum of |x|, about 10, exceeds the threshold, once for each of two readers.
static Network threshold_network(Scope *scope, double threshold) {
    Network net = network_start(scope);
    int x = add_signal(&net, DTYPE_FLOAT32, SHAPE(1, TOKENS));
    int size = PLAIN_NODE(&net, "size", "ReduceL1", INPUTS(x));
    for (int i = 0; i < 2; i++) {
        int above = PLAIN_NODE(&net, text_format(scope, "above%d", i), "Greater",
                               INPUTS(size, scalar(&net, DTYPE_FLOAT32, threshold)));
        above = NODE(&net, text_format(scope, "cast%d", i), "Cast", INPUTS(above),
                     WITH_INT("to", DTYPE_FLOAT32));
        x = PLAIN_NODE(&net, text_format(scope, "gate%d", i), "Mul", INPUTS(x, above));
    }
    network_output(&net, PLAIN_NODE(&net, "tanh", "Tanh", INPUTS(x)));
    return net;
}

static void a_threshold_that_no_input_crosses_is_compared(void **state) {
    CaseResult result = diff(threshold_network(*state, 0.001), threshold_network(*state, 0.1));
    assert_verdict(result, VERDICT_FAIL);
    assert_contains(result.message, "at worst it is 0.1, expected 0.001");
}

// Small values, whose Tanh is within a level of themselves.
static Network curve_network(Scope *scope, bool curved, bool quantized) {
    Network net = network_start(scope);
    int x = PLAIN_NODE(&net, "shrink", "Softsign",
                       INPUTS(add_signal(&net, DTYPE_FLOAT32, SHAPE(1, 40))));
    x = PLAIN_NODE(&net, "scale", "Mul", INPUTS(x, scalar(&net, DTYPE_FLOAT32, 0.375)));
    x = curved ? PLAIN_NODE(&net, "tanh", "Tanh", INPUTS(x)) : x;
    x = PLAIN_NODE(&net, "neg", "Neg", INPUTS(x));
    int step = scalar(&net, DTYPE_FLOAT32, 1.0 / 64), zero = scalar(&net, DTYPE_INT8, 0);
    if (quantized)
        x = PLAIN_NODE(
            &net, "dq", "DequantizeLinear",
            INPUTS(PLAIN_NODE(&net, "q", "QuantizeLinear", INPUTS(x, step, zero)), step, zero));
    network_output(&net, x);
    return net;
}

static void levels_do_not_hide_a_lost_curve(void **state) {
    CaseResult result = diff(curve_network(*state, true, false), curve_network(*state, true, true));
    assert_verdict(result, VERDICT_PASS);
    result = diff(curve_network(*state, true, false), curve_network(*state, false, true));
    assert_verdict(result, VERDICT_FAIL);
    assert_contains(result.message, "The Tanh tanh is gone. On these inputs");
}

// Layers of attention that hide the last third of the tokens. The first has its weights times
// `gain`.
static Network attending_network(Scope *scope, DType type, double masked, double gain) {
    Network net = network_start(scope);
    int x = add_signal(&net, type, SHAPE(TOKENS, TOKENS));
    Tensor kept = filled(scope, DTYPE_BOOL, SHAPE(1, TOKENS), 1);
    memset(values_of(kept) + 2 * TOKENS / 3, 0, TOKENS / 3 * sizeof(double));
    int mask = PLAIN_NODE(&net, "mask", "Where",
                          INPUTS(network_input(&net, "kept", kept), scalar(&net, type, 0),
                                 scalar(&net, type, masked)));
    for (int i = 0; i < LAYERS; i++) {
        Tensor w = random_tensor(scope, &net.random, DTYPE_FLOAT16, SHAPE(TOKENS, TOKENS));
        w.type = type;
        for (size_t j = 0; j < tensor_count(&w); j++)
            values_of(w)[j] *= i ? 2 : gain;
        int y = PLAIN_NODE(&net, text_format(scope, "scores%d", i), "MatMul",
                           INPUTS(x, network_constant(&net, text_format(scope, "w%d", i), w)));
        y = PLAIN_NODE(&net, text_format(scope, gain < 0 ? "add%d" : "hide%d", i), "Add",
                       INPUTS(y, mask));
        x = PLAIN_NODE(&net, text_format(scope, "softmax%d", i), "Softmax", INPUTS(y));
    }
    network_output(&net, x);
    return net;
}

static void masked_scores_keep_to_their_layers(void **state) {
    CaseResult result = diff(attending_network(*state, DTYPE_FLOAT32, -FLT_MAX, 0.5),
                             attending_network(*state, DTYPE_FLOAT32, -FLT_MAX, -0.5));
    require(result.trace.divergence_count == 1);
    assert_string_equal(result.trace.divergences->node, "scores0");
    require(result.trace.layer_count == result.trace.tensor_count);
    for (size_t i = 0; i < result.trace.layer_count; i++) {
        const LayerResult *layer = &result.trace.layers[i];
        require(layer->node[strlen(layer->node) - 1] == layer->tensor[strlen(layer->tensor) - 1]);
        if (text_equal(layer->node, "add0")) // -s is off from s by twice its size
            require(fabs(layer->error - 2) < 1e-6);
    }
}

// The first scores have a deviation of 220, so many masked ones fall below -65520.
static void a_mask_may_be_clamped_and_overflow_in_float16(void **state) {
    CaseResult result = diff(attending_network(*state, DTYPE_FLOAT32, -FLT_MAX, 64),
                             attending_network(*state, DTYPE_FLOAT16, -65504, 64));
    assert_verdict(result, VERDICT_PASS);
    result = diff(attending_network(*state, DTYPE_FLOAT32, -1e9, 64),
                  attending_network(*state, DTYPE_FLOAT32, -1e4, 64));
    assert_verdict(result, VERDICT_PASS);
    result = diff(attending_network(*state, DTYPE_FLOAT32, -FLT_MAX, 64),
                  attending_network(*state, DTYPE_FLOAT16, -10, 64));
    assert_verdict(result, VERDICT_FAIL);
}

static void only_values_beyond_a_gap_are_masked(void **state) {
    (void)state;
    const struct {
        Tensor tensor;
        Masking masking;
    } rows[] = {{FLOATS(SHAPE(3), -9001, -999, 1), MASKS_SCORES},
                {FLOATS(SHAPE(3), -8999, -999, 1), MASKS_NOTHING},
                {FLOATS(SHAPE(3), -9001, -1001, 1), MASKS_NOTHING},
                {FLOATS(SHAPE(3), -9001, 0, 0), MASKS_ALONE},
                {FLOATS(SHAPE(2), -9001, -9002), MASKS_NOTHING}};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_int_equal(masking_of(&rows[i].tensor), rows[i].masking);
}

// A product, whose output is rounded if it has a step, and a bias far below that step.
static Network biased_network(Scope *scope, double step) {
    Network net = network_start(scope);
    int x = add_signal(&net, DTYPE_FLOAT32, SHAPE(TOKENS, TOKENS));
    Tensor w = random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(TOKENS, TOKENS));
    for (size_t i = 0; step && i < tensor_count(&w); i++)
        values_of(w)[i] = round(values_of(w)[i] / step);
    w.type = step ? DTYPE_INT8 : w.type;
    int weights = network_constant(&net, "w", w);
    if (step)
        weights = PLAIN_NODE(&net, "dq", "DequantizeLinear",
                             INPUTS(weights, scalar(&net, DTYPE_FLOAT32, step)));
    x = PLAIN_NODE(&net, "product", "MatMul", INPUTS(x, weights));
    for (int i = 0; i < 2; i++)
        x = PLAIN_NODE(&net, text_format(scope, "bias%d", i), "Sub",
                       INPUTS(x, scalar(&net, DTYPE_FLOAT32, 1e-3)));
    network_output(&net, PLAIN_NODE(&net, "tanh", "Tanh", INPUTS(x)));
    return net;
}

static void a_name_decides_what_rounding_cannot(void **state) {
    for (int levels = 8; levels <= 32; levels += 4) {
        CaseResult result = diff(biased_network(*state, 0), biased_network(*state, 1.0 / levels));
        assert_verdict(result, VERDICT_PASS);
    }
}

static Network scaled_network(Scope *scope, double gain) {
    Network net = network_start(scope);
    int x = add_signal(&net, DTYPE_FLOAT32, SHAPE(1, 3, 8, 8));
    int w = network_weights(&net, "w", DTYPE_FLOAT32, SHAPE(4, 3, 3, 3));
    for (size_t i = 0; i < 108; i++)
        values_of(net.graph->values[w].declared)[i] *= gain;
    network_output(&net, PLAIN_NODE(&net, "conv", "Conv", INPUTS(x, w)));
    return net;
}

static void changed_weights_are_not_laid_to_the_input(void **state) {
    CaseResult result = diff(scaled_network(*state, 1), scaled_network(*state, 0.5));
    assert_contains(result.message, "The constant w of conv differs");
    require(!strstr(result.message, "input-rescaled"));
}

// Tokens that are not kept get the constant. It may be written once for all.
static Network selecting_network(Scope *scope, double constant, bool once) {
    Network net = network_start(scope);
    int x = add_signal(&net, DTYPE_FLOAT32, SHAPE(1, TOKENS));
    int kept = network_input(&net, "kept", filled(scope, DTYPE_BOOL, SHAPE(1, TOKENS), 1));
    int rest = network_constant(
        &net, "rest", filled(scope, DTYPE_FLOAT32, once ? SHAPE(1) : SHAPE(1, TOKENS), constant));
    network_output(&net, PLAIN_NODE(&net, "where", "Where", INPUTS(kept, x, rest)));
    return net;
}

static void the_second_run_judges_what_the_first_left_idle(void **state) {
    for (int differs = 0; differs < 2; differs++) {
        CaseResult result =
            diff(selecting_network(*state, 2, false), selecting_network(*state, 2 + differs, true));
        assert_verdict(result, differs ? VERDICT_FAIL : VERDICT_PASS);
    }
}

static void a_sketch_sees_past_the_mask(void **state) {
    Tensor tensors[] = {FLOATS(SHAPE(8), 1, -2, 3, -1, 2, -3, -FLT_MAX, -FLT_MAX),
                        FLOATS(SHAPE(8), 1, -2, 3, -1, 2, -3, -1e4, -1e4),
                        FLOATS(SHAPE(8), -1, 2, -3, 1, -2, 3, -FLT_MAX, -FLT_MAX)};
    Sketch sketches[COUNT_OF(tensors)];
    for (size_t i = 0; i < COUNT_OF(tensors); i++)
        assert_ok(*state, sketch_make(*state, &tensors[i], 1, 1, 0, &sketches[i]));
    require(sketch_distance(&sketches[0], LAYOUT_SAME, &sketches[1]) == 0);
    // Values of mean 0 are twice their deviation from their negatives.
    require(fabs(sketch_distance(&sketches[0], LAYOUT_SAME, &sketches[2]) - 2) < 1e-9);
}

// The first two values are one in float16, where the first of equals wins.
static Network deciding_network(Scope *scope, DType type, const char *op) {
    Network net = network_start(scope);
    Tensor given = FLOATS(SHAPE(1, 8), 1.5, 1.5009765625, 0, 0.25, -1, 0.5, 0.75, -0.5);
    given.type = type;
    int x = PLAIN_NODE(&net, "tanh", "Tanh", INPUTS(network_input(&net, "x", given)));
    network_output(&net, NODE(&net, "decide", op, INPUTS(x), WITH_INT("axis", 1)));
    return net;
}

// tanh gives 0.90515 and 0.90532, which both round to 0.90527.
static void a_decision_in_float16_may_meet_a_tie(void **state) {
    for (int wrong = 0; wrong < 2; wrong++) {
        CaseResult result =
            diff(deciding_network(*state, DTYPE_FLOAT32, "ArgMax"),
                 deciding_network(*state, DTYPE_FLOAT16, wrong ? "ArgMin" : "ArgMax"));
        assert_verdict(result, wrong ? VERDICT_FAIL : VERDICT_PASS);
    }
}

static Network softmax_network(Scope *scope, double step) {
    Network net = network_start(scope);
    int x = add_signal(&net, DTYPE_FLOAT32, SHAPE(1, TOKENS));
    x = PLAIN_NODE(&net, "widen", "Mul", INPUTS(x, scalar(&net, DTYPE_FLOAT32, 40)));
    int size = scalar(&net, DTYPE_FLOAT32, step), zero = scalar(&net, DTYPE_INT8, 0);
    if (step)
        x = PLAIN_NODE(
            &net, "dq", "DequantizeLinear",
            INPUTS(PLAIN_NODE(&net, "q", "QuantizeLinear", INPUTS(x, size, zero)), size, zero));
    network_output(&net, PLAIN_NODE(&net, "softmax", "Softmax", INPUTS(x)));
    return net;
}

static void scores_in_coarse_levels_are_erased(void **state) {
    CaseResult result = diff(softmax_network(*state, 0), softmax_network(*state, 4));
    assert_verdict(result, VERDICT_PASS);
    result = diff(softmax_network(*state, 0), softmax_network(*state, 4.25));
    assert_verdict(result, VERDICT_FAIL);
    assert_contains(result.message, "This Softmax reads levels of 4.25");
}

// The sum of the logarithms of a flat input, over their number or over 12.
static Network logarithm_network(Scope *scope, const char *op, bool baked) {
    Network net = network_start(scope);
    int x = network_input(&net, "x", filled(scope, DTYPE_FLOAT32, SHAPE(1, TOKENS), 0.5));
    net.graph->values[x].declared.shape.dim[1] = UNKNOWN;
    x = PLAIN_NODE(&net, "reduce", op, INPUTS(PLAIN_NODE(&net, "log", "Log", INPUTS(x))));
    network_output(
        &net,
        baked ? PLAIN_NODE(&net, "div", "Div", INPUTS(x, scalar(&net, DTYPE_FLOAT32, TOKENS))) : x);
    return net;
}

static void positive_inputs_stay_so_if_the_model_needs_that(void **state) {
    Network mean = logarithm_network(*state, "ReduceMean", false);
    CaseResult result = diff(mean, logarithm_network(*state, "ReduceMax", false));
    assert_contains(result.message, "shows on seeded ones");
    result = diff(mean, logarithm_network(*state, "ReduceSum", true));
    assert_contains(result.message, "shows on x of the shape [1,25]");
}

// One value is huge, and a later node removes it. The others are below half of its level.
static Network outlier_network(Scope *scope, double step) {
    Network net = network_start(scope);
    int x = network_input(&net, "x", FLOATS(SHAPE(1, 8), 1000, 1, -2, 3, -1, 2, -3, 0.5));
    x = PLAIN_NODE(&net, "neg", "Neg", INPUTS(x));
    DType type = step < 1 ? DTYPE_INT16 : DTYPE_INT8;
    int size = scalar(&net, DTYPE_FLOAT32, step), zero = scalar(&net, type, 0);
    if (step)
        x = PLAIN_NODE(
            &net, "dq", "DequantizeLinear",
            INPUTS(PLAIN_NODE(&net, "q", "QuantizeLinear", INPUTS(x, size, zero)), size, zero));
    int kept = network_constant(&net, "kept", FLOATS(SHAPE(1, 8), 0, 1, 1, 1, 1, 1, 1, 1));
    network_output(&net, PLAIN_NODE(&net, "mask", "Mul", INPUTS(x, kept)));
    return net;
}

static void an_output_that_rounding_has_erased_fails(void **state) {
    CaseResult result = diff(outlier_network(*state, 0), outlier_network(*state, 0.125));
    assert_verdict(result, VERDICT_PASS);
    result = diff(outlier_network(*state, 0), outlier_network(*state, 8));
    assert_contains(result.message, "A scale before it has erased this tensor");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(an_output_that_rounding_has_erased_fails),
        SCOPED_TEST(positive_inputs_stay_so_if_the_model_needs_that),
        SCOPED_TEST(scores_in_coarse_levels_are_erased),
        SCOPED_TEST(a_decision_in_float16_may_meet_a_tie),
        SCOPED_TEST(a_sketch_sees_past_the_mask),
        SCOPED_TEST(changed_weights_are_not_laid_to_the_input),
        SCOPED_TEST(the_second_run_judges_what_the_first_left_idle),
        SCOPED_TEST(a_mask_and_a_gain_are_varied),
        SCOPED_TEST(a_node_that_only_repeats_the_input_is_tried_again),
        SCOPED_TEST(other_sizes_are_odd_and_oblong_if_the_model_takes_that),
        SCOPED_TEST(a_threshold_that_no_input_crosses_is_compared),
        SCOPED_TEST(levels_do_not_hide_a_lost_curve),
        SCOPED_TEST(masked_scores_keep_to_their_layers),
        SCOPED_TEST(a_mask_may_be_clamped_and_overflow_in_float16),
        SCOPED_TEST(only_values_beyond_a_gap_are_masked),
        SCOPED_TEST(a_name_decides_what_rounding_cannot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

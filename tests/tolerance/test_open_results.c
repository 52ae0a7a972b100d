// Results that a runtime is free in: behind a sum out of range, a dropped NaN or an open order.
// Each expected output is worked out here in float32, as a plain runtime does.
#include "support/network.h"

#include <float.h>

enum { LENGTH = 16 };

typedef struct {
    Network net;
    int conv;
    float values[LENGTH]; // of the conv, as the other side has them
} Signal;

// A conv with the kernel [1, 0.5], which the other side may have flipped.
static Signal signal_of(Scope *scope, float size, bool flipped, int nan_at) {
    Signal signal = {.net = network_start(scope)};
    double x[LENGTH + 1];
    for (int i = 0; i <= LENGTH; i++)
        x[i] = i == nan_at ? NAN : size * cosf((float)(i * i));
    for (int i = 0; i < LENGTH; i++)
        signal.values[i] = (float)x[i + flipped] + 0.5F * (float)x[i + !flipped];
    int input =
        network_input(&signal.net, "x", tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, LENGTH + 1), x));
    int w = network_constant(&signal.net, "w", FLOATS(SHAPE(1, 1, 2), 1, 0.5));
    signal.conv = PLAIN_NODE(&signal.net, "conv", "Conv", INPUTS(input, w));
    return signal;
}

static void expect(Network *net, int value, const float *values, int count) {
    double y[LENGTH];
    for (int i = 0; i < count; i++)
        y[i] = values[i];
    network_output(net, value);
    network_store(net, value, tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, count), y));
}

static CaseResult judge(Network *net) {
    JudgeOptions options = judge_defaults();
    options.search_seconds = 0;
    return network_judge(net, &options);
}

typedef enum { NORM_L2, NORM_LP, NORM_POOL, NORM_DIVIDED, NORM_INSTANCE, NORM_LAYER, NORMS } Norm;

static int add_norm(Network *net, Norm norm, int x) {
    int one = network_constant(net, "one", VECTOR(1)),
        zero = network_constant(net, "zero", VECTOR(0));
    if (norm == NORM_LP)
        return PLAIN_NODE(net, "norm", "LpNormalization", INPUTS(x));
    if (norm == NORM_POOL)
        return NODE(net, "norm", "LpPool", INPUTS(x), WITH_INTS("kernel_shape", LENGTH));
    if (norm >= NORM_INSTANCE)
        return PLAIN_NODE(net, "norm",
                          norm == NORM_LAYER ? "LayerNormalization" : "InstanceNormalization",
                          INPUTS(x, one, zero));
    int length = PLAIN_NODE(net, "norm", "ReduceL2", INPUTS(x));
    return norm == NORM_L2 ? length : PLAIN_NODE(net, "div", "Div", INPUTS(x, length));
}

static CaseResult judge_norm(Scope *scope, Norm norm, float size, bool flipped) {
    Signal signal = signal_of(scope, size, flipped, ABSENT);
    float mean = 0, squares = 0, y[LENGTH];
    for (int i = 0; norm >= NORM_INSTANCE && i < LENGTH; i++)
        mean += signal.values[i] / LENGTH;
    for (int i = 0; i < LENGTH; i++)
        squares += (signal.values[i] - mean) * (signal.values[i] - mean);
    float root = sqrtf(norm >= NORM_INSTANCE ? squares / LENGTH + 1e-5F : squares);
    for (int i = 0; i < LENGTH; i++)
        y[i] = norm == NORM_LP && root == 0 ? 0 : (signal.values[i] - mean) / root;
    bool single = norm == NORM_L2 || norm == NORM_POOL;
    expect(&signal.net, add_norm(&signal.net, norm, signal.conv), single ? &root : y,
           single ? 1 : LENGTH);
    return judge(&signal.net);
}

// The squares of these values add up to about 10 times the size's, and float32 ends at 3.4e38.
static void squares_may_leave_the_range(void **state) {
    for (Norm norm = 0; norm < NORMS; norm++) {
        static const float FITTING[] = {1, 1e18F};
        for (size_t i = 0; i < COUNT_OF(FITTING); i++) {
            CaseResult result = judge_norm(*state, norm, FITTING[i], false);
            assert_verdict(result, VERDICT_PASS);
            require(!find_finding(&result, "overflow"));
            result = judge_norm(*state, norm, FITTING[i], true);
            assert_verdict(result, VERDICT_FAIL);
        }
        CaseResult result = judge_norm(*state, norm, 1e19F, false);
        assert_verdict(result, VERDICT_UNCHECKED);
        assert_contains(result.message, "the sums inside norm may overflow");
        require(find_finding(&result, "overflow"));
        result = judge_norm(*state, norm, 1e-25F, false);
        assert_verdict(result, norm < NORM_INSTANCE ? VERDICT_UNCHECKED : VERDICT_PASS);
    }
}

// Each of 64 lines holds two values. From 1e-19 down their squares are multiples of 1.4e-45: that
// of 1e-22 is 7 such steps, and that of 2e-23 is none. Differences of neighbours follow the norm.
static CaseResult judge_tiny_lines(Scope *scope, Norm norm, float size, bool flipped) {
    enum { LINES = 64, COUNT = 2 * LINES };
    Network net = network_start(scope);
    double x[COUNT], y[COUNT];
    float unit[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = size * (1 + 0.9F * cosf((float)(i * i)));
    for (int i = 0; i < COUNT; i++) {
        float a = (float)x[i % LINES], b = (float)x[LINES + i % LINES], root = sqrtf(a * a + b * b);
        unit[i] = norm == NORM_LP && root == 0 ? 0 : (float)x[i] / root;
    }
    for (int i = 0; i + 1 < LINES; i++)
        y[i] = (flipped ? -1.0F : 1.0F) *
               (unit[i] - unit[i + 1] + 0.5F * (unit[LINES + i] - unit[LINES + i + 1]));
    int value = network_input(&net, "x", tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 2, LINES), x));
    if (norm == NORM_LP) {
        value = NODE(&net, "norm", "LpNormalization", INPUTS(value), WITH_INT("axis", 1));
    } else {
        int axes = network_constant(&net, "axes", INDICES(1));
        int length = PLAIN_NODE(&net, "norm", "ReduceL2", INPUTS(value, axes));
        value = PLAIN_NODE(&net, "div", "Div", INPUTS(value, length));
    }
    int w = network_constant(&net, "w", FLOATS(SHAPE(1, 2, 2), 1, -1, 0.5, -0.5));
    value = PLAIN_NODE(&net, "conv", "Conv", INPUTS(value, w));
    network_output(&net, value);
    network_store(&net, value, tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, LINES - 1), y));
    return judge(&net);
}

static void subnormal_squares_round_coarsely(void **state) {
    static const float SIZES[] = {1e-20F, 1e-21F, 1e-22F, 3e-23F};
    for (size_t i = 0; i < 2 * COUNT_OF(SIZES); i++) {
        Norm norm = i % 2 ? NORM_LP : NORM_DIVIDED;
        require(judge_tiny_lines(*state, norm, SIZES[i / 2], false).verdict != VERDICT_FAIL);
        require(judge_tiny_lines(*state, norm, SIZES[i / 2], true).verdict != VERDICT_PASS);
    }
    CaseResult result = judge_tiny_lines(*state, NORM_DIVIDED, 1e-20F, true);
    assert_verdict(result, VERDICT_FAIL);
}

static void infinities_vouch_for_no_conv(void **state) {
    Signal signal = signal_of(*state, 1e30F, true, ABSENT);
    for (int i = 0; i < LENGTH; i++)
        signal.values[i] *= signal.values[i];
    expect(&signal.net, PLAIN_NODE(&signal.net, "square", "Mul", INPUTS(signal.conv, signal.conv)),
           signal.values, LENGTH);
    CaseResult result = judge(&signal.net);
    assert_verdict(result, VERDICT_UNCHECKED);
}

static void erf_and_max_pool_may_drop_a_nan(void **state) {
    static const char *const OPS[] = {"Erf", "MaxPool", "Tanh"};
    for (size_t i = 0; i < 2 * COUNT_OF(OPS); i++) {
        size_t op = i / 2;
        Signal signal = signal_of(*state, 1, i % 2, 5);
        float *y = signal.values;
        for (int j = 0; j < LENGTH - (op == 1); j++)
            y[j] = op == 1       ? (y[j] > y[j + 1] ? y[j] : y[j + 1])
                   : isnan(y[j]) ? 1
                                 : (op ? tanhf : erff)(y[j]);
        Attribute window[] = {WITH_INTS("kernel_shape", 2), {0}};
        expect(
            &signal.net,
            network_node(&signal.net, "y", OPS[op], INPUTS(signal.conv), op == 1 ? window : NULL),
            y, LENGTH - (op == 1));
        CaseResult result = judge(&signal.net);
        assert_verdict(result, i % 2 || op == 2 ? VERDICT_FAIL : VERDICT_PASS);
    }
}

// onnxruntime starts from the lowest float and the index -1, and keeps both if it meets only NaN.
// The conv has NaN at 4 and 5, so the window at 4 gives -3.4e38, and twice that is infinite.
static CaseResult judge_pool_indices(Scope *scope, bool exact, bool read, bool flipped,
                                     int wrong_at) {
    Signal signal = signal_of(scope, 1, flipped, 5);
    Network *net = &signal.net;
    double given[LENGTH], indices[LENGTH - 1];
    float y[LENGTH - 1];
    for (int i = 0; i < LENGTH; i++)
        given[i] = signal.values[i];
    for (int i = 0; i < LENGTH - 1; i++) {
        y[i] = -FLT_MAX;
        indices[i] = -1;
        for (int j = i; j < i + 2; j++)
            if (signal.values[j] > y[i]) {
                y[i] = signal.values[j];
                indices[i] = j + (i == wrong_at);
            }
        y[i] *= 2;
    }
    int x =
        exact ? network_input(net, "given", tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, LENGTH), given))
              : signal.conv;
    int pool = NODE(net, "pool", "MaxPool", INPUTS(x), WITH_INTS("kernel_shape", 2));
    int index = graph_add_value(scope, net->graph, "index");
    Node *node = &net->graph->nodes[net->graph->node_count - 1];
    const int outputs[] = {pool, index};
    node->outputs = outputs;
    node->output_count = 2;
    net->graph->values[index].producer = net->graph->values[pool].producer;
    int w = network_constant(net, "v", FLOATS(SHAPE(1, 1, 1), 2));
    expect(net, PLAIN_NODE(net, "y", "Conv", INPUTS(pool, w)), y, LENGTH - 1);
    if (read)
        index = PLAIN_NODE(net, "copy", "Identity", INPUTS(index));
    network_output(net, index);
    network_store(net, index, tensor_wrap(DTYPE_INT64, SHAPE(1, 1, LENGTH - 1), indices));
    return judge(net);
}

static void only_a_window_with_nan_may_give_any_index(void **state) {
    for (int i = 0; i < 4; i++) {
        CaseResult result = judge_pool_indices(*state, i % 2, i / 2, false, ABSENT);
        assert_verdict(result, VERDICT_PASS);
        result = judge_pool_indices(*state, i % 2, i / 2, false, 10);
        assert_verdict(result, VERDICT_FAIL);
    }
    CaseResult result = judge_pool_indices(*state, false, false, true, ABSENT);
    assert_verdict(result, VERDICT_FAIL);
}

// All values, in the order in which they came. Only that order, of 16!, gets past the Relu.
static CaseResult judge_after_top_k(Scope *scope, int taps, bool sorted, bool flipped) {
    Signal signal = signal_of(scope, 1, flipped, ABSENT);
    Network *net = &signal.net;
    double weights[LENGTH];
    float y[LENGTH], energy = 0;
    for (int i = 0; i < LENGTH; i++) {
        weights[i] = taps > 1 ? signal.values[i] : 2;
        energy += signal.values[i] * signal.values[i];
        y[i] = fmaxf(2 * signal.values[i], 0);
    }
    float bias = taps > 1 ? -0.99F * energy : 0;
    y[0] = taps > 1 ? energy + bias : y[0];
    int top =
        NODE(net, "top", "TopK", INPUTS(signal.conv, network_constant(net, "k", INDICES(LENGTH))),
             WITH_INT("sorted", sorted));
    int w = network_constant(net, "v", tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, taps), weights));
    int sum =
        PLAIN_NODE(net, "along", "Conv", INPUTS(top, w, network_constant(net, "b", VECTOR(bias))));
    expect(net, PLAIN_NODE(net, "y", "Relu", INPUTS(sum)), y, LENGTH + 1 - taps);
    return judge(net);
}

static void a_conv_along_an_open_order_cannot_be_judged(void **state) {
    CaseResult result = judge_after_top_k(*state, LENGTH, false, false);
    assert_verdict(result, VERDICT_UNCHECKED);
    assert_contains(result.message, "along depends on that order");
    result = judge_after_top_k(*state, LENGTH, true, false);
    assert_verdict(result, VERDICT_FAIL);
    result = judge_after_top_k(*state, 1, false, true);
    assert_verdict(result, VERDICT_FAIL);
}

// Adding 10⁹ and taking it off again leaves nothing of the second output.
static CaseResult judge_beside_drowned(Scope *scope, bool own_conv, bool flipped, bool all) {
    static const float ZEROS[LENGTH] = {0};
    Signal signal = signal_of(scope, 1, flipped, ABSENT);
    Network *net = &signal.net;
    int large = network_constant(net, "large", VECTOR(1e9)), x = signal.conv;
    if (own_conv)
        x = PLAIN_NODE(net, "second", "Conv",
                       INPUTS(x, network_constant(net, "v", FLOATS(SHAPE(1, 1, 1), 2))));
    x = PLAIN_NODE(net, "z", "Sub", INPUTS(PLAIN_NODE(net, "add", "Add", INPUTS(x, large)), large));
    expect(net, signal.conv, signal.values, LENGTH);
    expect(net, x, ZEROS, LENGTH);
    JudgeOptions options = judge_defaults();
    options.all = all;
    return network_judge(net, &options);
}

static void a_drowned_output_counts_only_if_a_conv_hangs_on_it(void **state) {
    CaseResult result = judge_beside_drowned(*state, false, false, false);
    assert_verdict(result, VERDICT_PASS);
    require(result.coverage.vouched == 1 && result.output_count == 2 && !result.outputs[1].judged);
    require(find_finding(&result, "output-left-out"));
    assert_contains(find_finding(&result, "output-left-out")->message, "can move z so far");
    result = judge_beside_drowned(*state, true, false, false);
    assert_verdict(result, VERDICT_UNCHECKED);
    assert_contains(result.message,
                    "1 of 2 convs went unjudged, as nothing else vouches for second");
    result = judge_beside_drowned(*state, false, true, false);
    assert_verdict(result, VERDICT_FAIL);
    result = judge_beside_drowned(*state, false, false, true);
    assert_verdict(result, VERDICT_UNCHECKED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(squares_may_leave_the_range),
        SCOPED_TEST(subnormal_squares_round_coarsely),
        SCOPED_TEST(infinities_vouch_for_no_conv),
        SCOPED_TEST(erf_and_max_pool_may_drop_a_nan),
        SCOPED_TEST(only_a_window_with_nan_may_give_any_index),
        SCOPED_TEST(a_conv_along_an_open_order_cannot_be_judged),
        SCOPED_TEST(a_drowned_output_counts_only_if_a_conv_hangs_on_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

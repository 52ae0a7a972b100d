// Changes between two models that their values do not show, and look-alikes that are none.
#include "commands/diff/diff.h"
#include "diagnose/trace/attributes.h"
#include "support/network.h"

#include <math.h>

static const DType INT4 = (DType)22; // ONNX's number for it
enum { CHANNELS = 8, WEIGHTS = CHANNELS * CHANNELS };

typedef enum { FORM_FLOAT, FORM_HALF, FORM_QDQ, FORM_QLINEAR, FORM_INT4 } Form;

typedef struct {
    Form form;
    double weight; // added to the one that reads the first channel, which is all zero
    double limit;  // of a Clip in place of the Relu, or 0
    double shift;  // added before a Softmax, or 0 for neither
} Recipe;

static const double STEP = 1.0 / 64; // of weights and activations alike

static int filled(Network *net, DType type, Shape shape, double value) {
    Tensor tensor = tensor_declare(type, shape);
    double *values = tensor_alloc(net->scope, &tensor);
    for (size_t i = 0; i < tensor_count(&tensor); i++)
        values[i] = value;
    return network_constant(net, text_format(net->scope, "c%zu", net->graph->value_count), tensor);
}

static int scalar(Network *net, DType type, double value) {
    return filled(net, type, (Shape){0}, value);
}

static int add_conv(Network *net, const Recipe *recipe, DType type, int x) {
    bool levels = recipe->form >= FORM_QDQ;
    DType held = recipe->form == FORM_INT4 ? INT4 : levels ? DTYPE_INT8 : type;
    double unit = held == INT4 ? 4 * STEP : STEP;
    int w = filled(net, held, SHAPE(CHANNELS, CHANNELS, 1, 1), 0);
    double *weights = values_of(net->graph->values[w].declared);
    for (size_t i = 0; i < WEIGHTS; i++) {
        double weight = 0.5 * cos((double)(i * i)) + (i ? 0 : recipe->weight);
        weights[i] =
            levels ? fmin(round(weight / unit), held == INT4 ? 7 : 127) : dtype_round(type, weight);
    }
    if (!levels)
        return PLAIN_NODE(net, "conv", "Conv", INPUTS(x, w));
    int step = scalar(net, type, unit), zero = scalar(net, held, 0);
    if (recipe->form != FORM_QLINEAR)
        return PLAIN_NODE(
            net, "conv", "Conv",
            INPUTS(x, PLAIN_NODE(net, "dq", "DequantizeLinear", INPUTS(w, step, zero))));
    int coarse = scalar(net, type, 4 * STEP);
    x = PLAIN_NODE(net, "q", "QuantizeLinear", INPUTS(x, coarse, zero));
    x = PLAIN_NODE(net, "conv", "QLinearConv",
                   INPUTS(x, coarse, zero, w, step, zero, coarse, zero));
    return PLAIN_NODE(net, "dq", "DequantizeLinear", INPUTS(x, coarse, zero));
}

// A conv and an activation. Its values stay below 8.
static Network build(Scope *scope, Recipe recipe) {
    Network net = network_start(scope);
    DType type = recipe.form == FORM_HALF ? DTYPE_FLOAT16 : DTYPE_FLOAT32;
    Tensor input = random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(1, CHANNELS, 6, 5));
    input.type = type;
    for (size_t i = 0; i < tensor_count(&input); i++)
        values_of(input)[i] = i < 30 ? 0 : dtype_round(DTYPE_FLOAT16, values_of(input)[i]);
    int x = add_conv(&net, &recipe, type, network_input(&net, "x", input));
    x = recipe.limit
            ? PLAIN_NODE(&net, "act", "Clip",
                         INPUTS(x, scalar(&net, type, 0), scalar(&net, type, recipe.limit)))
            : PLAIN_NODE(&net, "act", "Relu", INPUTS(x));
    if (recipe.shift) {
        x = PLAIN_NODE(&net, "add", "Add", INPUTS(x, scalar(&net, type, recipe.shift)));
        x = NODE(&net, "softmax", "Softmax", INPUTS(x), WITH_INT("axis", 1));
    }
    network_output(&net, x);
    return net;
}

static CaseResult diff_networks(Network first, Network second) {
    JudgeOptions options = judge_defaults();
    CaseResult result;
    options.search_seconds = 0;
    assert_ok(first.scope,
              diff_models(first.scope, &first.test_case, second.graph, 0, &options, &result));
    return result;
}

static CaseResult diff(Scope *scope, Recipe a, Recipe b) {
    return diff_networks(build(scope, a), build(scope, b));
}

static void a_change_that_the_inputs_miss_is_found(void **state) {
    static const struct {
        Recipe first, second;
        const char *node; // NULL for a pass
    } ROWS[] = {
        {{0}, {.weight = 0.006}, "conv"}, // the largest weight is 0.5, and a hundredth counts
        {{0}, {.weight = 0.004}, NULL},
        {{0}, {FORM_HALF, .weight = 0.006}, "conv"},
        {{0}, {FORM_HALF, .weight = 0}, NULL},
        {{0}, {FORM_QDQ, .weight = 5.0 / 64}, "conv"}, // four levels are allowed
        {{0}, {FORM_QDQ, .weight = 3.0 / 64}, NULL},
        {{0}, {FORM_QLINEAR, .weight = 5.0 / 64}, "conv"},
        {{0}, {FORM_QLINEAR, .weight = 3.0 / 64}, NULL},
        {{.weight = 3}, {FORM_QDQ, .weight = 95.0 / 64}, NULL}, // clipped to the last level, 127
        {{.weight = 3}, {FORM_QDQ, .weight = 94.0 / 64}, "conv"},
        {{0}, {FORM_INT4, .weight = 0}, NULL},
        {{.limit = 60}, {.limit = 30}, "act"},
        {{0}, {.limit = 60}, "act"},
        {{.limit = 60}, {0}, "act"},
        {{0}, {.limit = 1e4}, NULL}, // as good as no limit
        {{.limit = 1e30}, {FORM_HALF, .limit = 1e4}, NULL},
        {{.limit = 1e30}, {FORM_HALF, .limit = 9000}, "act"},
        {{.shift = 1}, {.shift = 2}, NULL}, // the Softmax undoes it
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        CaseResult result = diff(*state, ROWS[i].first, ROWS[i].second);
        assert_verdict(result, ROWS[i].node ? VERDICT_FAIL : VERDICT_PASS);
        if (!ROWS[i].node)
            continue;
        require(result.trace.divergence_count == 1);
        assert_string_equal(result.trace.divergences->node, ROWS[i].node);
        assert_contains(result.message, "On these inputs");
    }
}

static void only_the_largest_values_are_called_clamped(void **state) {
    // The first weight is 0.5 plus what is added.
    CaseResult result = diff(*state, (Recipe){0}, (Recipe){.weight = -0.25});
    assert_contains(result.message, "differs in 1 of 64 values");
    result = diff(*state, (Recipe){.weight = 2}, (Recipe){.weight = 1});
    assert_contains(result.message, "is clamped at 1.5 in 1 of 64 values");
}

static void the_narrower_model_may_come_first(void **state) {
    for (Form form = FORM_HALF; form <= FORM_QLINEAR; form++) {
        CaseResult result = diff(*state, (Recipe){.form = form}, (Recipe){0});
        assert_verdict(result, VERDICT_PASS);
        assert_contains(result.trace.summary, "is the narrower");
        result = diff(*state, (Recipe){.form = form}, (Recipe){.limit = 0.25});
        assert_verdict(result, VERDICT_FAIL);
    }
}

// Two convs around a Relu, with weights times `first` and `second`. A third may read the Relu too.
static Network scaled_network(Scope *scope, double first, double second, bool branches) {
    Network net = network_start(scope);
    int x = network_input(
        &net, "x", random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(1, CHANNELS, 6, 5)));
    for (int i = 0; i < 2 + branches; i++) {
        int w = network_weights(&net, text_format(scope, "w%d", i), DTYPE_FLOAT32,
                                SHAPE(CHANNELS, CHANNELS, 1, 1));
        for (size_t j = 0; j < WEIGHTS && i < 2; j++)
            values_of(net.graph->values[w].declared)[j] *= i ? second : first;
        int y = PLAIN_NODE(&net, text_format(scope, "conv%d", i), "Conv", INPUTS(x, w));
        if (i)
            network_output(&net, y);
        else
            x = PLAIN_NODE(&net, "relu", "Relu", INPUTS(y));
    }
    return net;
}

static void a_scale_that_moves_to_the_next_layer_is_no_change(void **state) {
    static const struct {
        double second;
        bool branches;
        Verdict verdict;
    } ROWS[] = {
        {0.8, false, VERDICT_PASS}, {0.801, false, VERDICT_FAIL}, {0.8, true, VERDICT_FAIL}};
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        CaseResult result =
            diff_networks(scaled_network(*state, 1, 1, ROWS[i].branches),
                          scaled_network(*state, 1.25, ROWS[i].second, ROWS[i].branches));
        assert_verdict(result, ROWS[i].verdict);
    }
}

typedef enum { DENSE_FLOAT, DENSE_QDQ, DENSE_QGEMM, DENSE_DYNAMIC, DENSE_COUNT } DenseForm;

enum { DENSE_LAYERS = 3, MAPS = 9 };

// Weights of up to 32 levels, in rows of maps unless `transposed`.
static int dense_weights(Network *net, DType type, int64_t channels, bool transposed) {
    int w = filled(net, type, transposed ? SHAPE(channels, MAPS) : SHAPE(MAPS, channels), 0);
    for (int64_t i = 0; i < MAPS * channels; i++)
        values_of(
            net->graph->values[w].declared)[transposed ? i % channels * MAPS + i / channels : i] =
            round(32 * cos((double)(i * i))) * (type == DTYPE_INT8 ? 1 : STEP);
    return w;
}

// Each bias is 1/4, and the first gets `more`.
static int dense_bias(Network *net, DType type, double unit, double more) {
    int b = filled(net, type, SHAPE(MAPS), 0.25 / unit);
    values_of(net->graph->values[b].declared)[0] += more / unit;
    return b;
}

static int add_dynamic(Network *net, const char *name, int x, int64_t channels, double more) {
    int levels = PLAIN_NODE(net, "q", "DynamicQuantizeLinear", INPUTS(x));
    int outputs[] = {levels, graph_add_value(net->scope, net->graph, "scale"),
                     graph_add_value(net->scope, net->graph, "zero")};
    Node *node = &net->graph->nodes[net->graph->node_count - 1];
    node->outputs = scope_copy(net->scope, outputs, node->output_count = 3, sizeof(int));
    for (size_t i = 1; i < 3; i++)
        net->graph->values[outputs[i]].producer = net->graph->values[levels].producer;
    int scale =
        PLAIN_NODE(net, "scales", "Mul", INPUTS(outputs[1], scalar(net, DTYPE_FLOAT32, STEP)));
    x = PLAIN_NODE(net, name, "MatMulInteger",
                   INPUTS(levels, dense_weights(net, DTYPE_INT8, channels, true), outputs[2]));
    x = NODE(net, "cast", "Cast", INPUTS(x), WITH_INT("to", DTYPE_FLOAT32));
    x = PLAIN_NODE(net, "mul", "Mul", INPUTS(x, scale));
    return PLAIN_NODE(net, "add", "Add", INPUTS(x, dense_bias(net, DTYPE_FLOAT32, 1, more)));
}

static int add_dense(Network *net, DenseForm form, const char *name, int x, int64_t channels,
                     double more) {
    static const double COARSE = 4 * STEP, FINE = COARSE * STEP;
    if (form == DENSE_DYNAMIC)
        return add_dynamic(net, name, x, channels, more);
    bool levels = form != DENSE_FLOAT;
    int w = dense_weights(net, levels ? DTYPE_INT8 : DTYPE_FLOAT32, channels, false);
    int b = dense_bias(net, levels ? DTYPE_INT32 : DTYPE_FLOAT32, levels ? FINE : 1, more);
    if (!levels)
        return NODE(net, name, "Gemm", INPUTS(x, w, b), WITH_INT("transB", 1));
    int step = scalar(net, DTYPE_FLOAT32, STEP), coarse = scalar(net, DTYPE_FLOAT32, COARSE);
    int zero = scalar(net, DTYPE_INT8, 0);
    if (form == DENSE_QDQ) {
        w = PLAIN_NODE(net, "w", "DequantizeLinear", INPUTS(w, step));
        b = PLAIN_NODE(net, "b", "DequantizeLinear", INPUTS(b, scalar(net, DTYPE_FLOAT32, FINE)));
        return NODE(net, name, "Gemm", INPUTS(x, w, b), WITH_INT("transB", 1));
    }
    x = PLAIN_NODE(net, "q", "QuantizeLinear", INPUTS(x, coarse, zero));
    x = NODE(net, name, "QGemm", INPUTS(x, coarse, zero, w, step, zero, b, coarse, zero),
             WITH_INT("transB", 1));
    net->graph->nodes[net->graph->node_count - 1].domain = "com.microsoft";
    return PLAIN_NODE(net, "dq", "DequantizeLinear", INPUTS(x, coarse, zero));
}

// Dense layers, of which the last `moved` have one bias that is off by `more`.
static Network dense_network(Scope *scope, DenseForm form, int moved, double more) {
    Network net = network_start(scope);
    int x = network_input(&net, "x",
                          random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(16, CHANNELS)));
    for (int i = 0; i < DENSE_LAYERS; i++)
        x = add_dense(&net, form, text_format(scope, "dense%d", i), x, i ? MAPS : CHANNELS,
                      i >= DENSE_LAYERS - moved ? more : 0);
    network_output(&net, x);
    return net;
}

// 1/128 is half a level of the weights, and 8 of the bias. Four of those are allowed.
static void a_quantized_bias_is_compared_unless_most_are_corrected(void **state) {
    static const struct {
        int moved;
        double more;
        Verdict verdict;
    } ROWS[] = {{0, 0, VERDICT_PASS},
                {1, 1.0 / 128, VERDICT_FAIL},
                {1, 1.0 / 512, VERDICT_PASS},
                {2, 1.0 / 128, VERDICT_PASS},
                {2, 1, VERDICT_FAIL}};
    for (DenseForm form = DENSE_QDQ; form < DENSE_COUNT; form++)
        for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
            CaseResult result =
                diff_networks(dense_network(*state, DENSE_FLOAT, 0, 0),
                              dense_network(*state, form, ROWS[i].moved, ROWS[i].more));
            assert_verdict(result, ROWS[i].verdict);
            if (ROWS[i].verdict == VERDICT_FAIL && ROWS[i].moved == 1)
                assert_contains(result.message, "of dense2 differs in 1 of 9 values");
        }
}

// Each bias of 1/4 becomes 1/4 + 1/128, as under a scale that is 1/32 too large.
static void a_wrong_scale_of_every_bias_is_no_correction(void **state) {
    for (DenseForm form = DENSE_QDQ; form < DENSE_COUNT; form++) {
        Network second = dense_network(*state, form, 0, 0);
        for (size_t i = 0; i < second.graph->value_count; i++) {
            Tensor bias = second.graph->values[i].declared;
            for (size_t j = 0; bias.data && bias.shape.rank == 1 && j < MAPS; j++)
                values_of(bias)[j] *= 1 + 1.0 / 32;
        }
        CaseResult result = diff_networks(dense_network(*state, DENSE_FLOAT, 0, 0), second);
        assert_verdict(result, VERDICT_FAIL);
        require(result.trace.divergence_count == DENSE_LAYERS);
    }
}

// A conv that hands a ramp from -1 to 1 on, with a bias unless that is NAN. With a
// `reach`, the input or the output is held in levels that end there.
static Network ramp_network(Scope *scope, double bias, double reach, bool at_input) {
    enum { LENGTH = 201 };
    Network net = network_start(scope);
    Tensor ramp = random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(1, 1, LENGTH));
    for (int i = 0; i < LENGTH; i++)
        values_of(ramp)[i] = dtype_round(DTYPE_FLOAT32, (i - 100) / 100.0);
    int x = network_input(&net, "x", ramp), zero = scalar(&net, DTYPE_INT8, 0);
    int w = filled(&net, DTYPE_FLOAT32, SHAPE(1, 1, 1), 1);
    for (int end = 0; end < 2; end++) {
        if (end)
            x = PLAIN_NODE(&net, "conv", "Conv",
                           isnan(bias) ? INPUTS(x, w)
                                       : INPUTS(x, w, filled(&net, DTYPE_FLOAT32, SHAPE(1), bias)));
        if (!reach || at_input == end)
            continue;
        int step = scalar(&net, DTYPE_FLOAT32, dtype_round(DTYPE_FLOAT32, reach / 127));
        x = PLAIN_NODE(&net, "q", "QuantizeLinear", INPUTS(x, step, zero));
        x = PLAIN_NODE(&net, "dq", "DequantizeLinear", INPUTS(x, step, zero));
    }
    network_output(&net, x);
    return net;
}

// Clipping the ramp at r costs (1 - r)^1.5 of its rms: 0.089 at 0.8, and 0.125 at 0.75. Rounding
// alone is allowed 4 * 0.29 * (r / 127) / 0.58 = 0.013.
static void any_quantizer_of_a_stretch_may_clip_a_tenth(void **state) {
    for (int at_input = 0; at_input < 2; at_input++) {
        CaseResult result = diff_networks(ramp_network(*state, NAN, 0, at_input),
                                          ramp_network(*state, NAN, 0.8, at_input));
        assert_verdict(result, VERDICT_PASS);
        result = diff_networks(ramp_network(*state, NAN, 0, at_input),
                               ramp_network(*state, NAN, 0.75, at_input));
        assert_contains(result.message, "the levels reach from -0.756 to 0.75, and the expected "
                                        "values from -1 to 1.");
        result = diff_networks(ramp_network(*state, NAN, 0, at_input),
                               ramp_network(*state, 0.03, 0.9, at_input));
        assert_verdict(result, VERDICT_FAIL); // the bias is 0.05 of the rms, and no clipping
    }
}

// A level is 1/127, so neither bias shows.
// Adds `offset` to channel 0 and 1 to channel 1, in levels of their own if there is a step.
static Network offset_network(Scope *scope, double offset, double step) {
    Network net = network_start(scope);
    Shape shape = SHAPE(1, 2, 1);
    int x =
        network_input(&net, "x", random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(1, 2, 40)));
    int c = filled(&net, step ? DTYPE_INT8 : DTYPE_FLOAT32, shape, step ? 1 / STEP : 1);
    *values_of(net.graph->values[c].declared) = step ? round(offset / step) : offset;
    if (step) {
        int steps = filled(&net, DTYPE_FLOAT32, SHAPE(2), STEP);
        *values_of(net.graph->values[steps].declared) = step;
        c = PLAIN_NODE(&net, "dq", "DequantizeLinear",
                       INPUTS(c, steps, filled(&net, DTYPE_INT8, SHAPE(2), 0)));
    }
    network_output(&net, PLAIN_NODE(&net, "add", "Add", INPUTS(x, c)));
    return net;
}

// Half a level of 1 would excuse the loss of 0.4.
static void the_step_of_a_lost_constant_excuses_nothing(void **state) {
    for (int lost = 0; lost <= 1; lost++) {
        CaseResult result = diff_networks(offset_network(*state, 0.4, 0),
                                          offset_network(*state, lost ? 0 : 0.4, lost ? 1 : STEP));
        assert_verdict(result, lost ? VERDICT_FAIL : VERDICT_PASS);
    }
}

// The mean of each row, or of all rows, which is the same for one.
static Network mean_network(Scope *scope, bool of_all, int64_t rows) {
    Network net = network_start(scope);
    int x =
        network_input(&net, "x", random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(1, 40)));
    net.graph->values[x].declared.shape = SHAPE(rows, 40);
    int axes = filled(&net, DTYPE_INT64, SHAPE(1), 1);
    int mean = PLAIN_NODE(&net, "mean", "ReduceMean", of_all ? INPUTS(x) : INPUTS(x, axes));
    network_output(&net, PLAIN_NODE(&net, "sub", "Sub", INPUTS(x, mean)));
    return net;
}

static void an_open_axis_is_tried_at_another_size(void **state) {
    const struct {
        bool of_all;
        int64_t rows;
        Verdict verdict;
        const char *said;
    } rows[] = {{true, UNKNOWN, VERDICT_FAIL, "it shows on x of the shape [2,40]"},
                {false, UNKNOWN, VERDICT_PASS, "also agree on x of the shape [2,40]"},
                {true, 1, VERDICT_PASS, "takes x only as [1,40]"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        CaseResult result = diff_networks(mean_network(*state, false, UNKNOWN),
                                          mean_network(*state, rows[i].of_all, rows[i].rows));
        assert_verdict(result, rows[i].verdict);
        assert_contains(result.trace.summary, rows[i].said);
    }
}

static void a_bias_that_is_left_out_is_found(void **state) {
    CaseResult result =
        diff_networks(ramp_network(*state, 1e-3, 0, false), ramp_network(*state, NAN, 1, false));
    assert_contains(result.message, "conv lacks a constant input");
    result = diff_networks(ramp_network(*state, 0, 0, false), ramp_network(*state, NAN, 1, false));
    assert_verdict(result, VERDICT_PASS);
}

// A conv between two operators, on a flat input or a random one. `last` may be NULL, and takes the
// constant unless that is 0.
static Network unary_network(Scope *scope, const char *first, const char *last, double constant,
                             bool flat) {
    Network net = network_start(scope);
    Tensor input = random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(1, 1, 40));
    for (size_t i = 0; flat && i < tensor_count(&input); i++)
        values_of(input)[i] = 0.5;
    int x = PLAIN_NODE(&net, "first", first, INPUTS(network_input(&net, "x", input)));
    x = NODE(&net, "conv", "Conv", INPUTS(x, filled(&net, DTYPE_FLOAT32, SHAPE(1, 1, 3), 0.25)),
             WITH_INTS("pads", 1, 1));
    int limit = scalar(&net, DTYPE_FLOAT32, constant);
    if (last)
        x = PLAIN_NODE(&net, "last", last, constant ? INPUTS(x, limit) : INPUTS(x));
    network_output(&net, x);
    return net;
}

static void another_operator_is_tried_on_other_inputs(void **state) {
    static const struct {
        const char *first[2], *last[2];
        double constant;
        bool flat;
        const char *said; // NULL for a pass
    } ROWS[] = {
        {{"Relu", "Abs"}, {0}, 0, true, "seeded ones"},
        {{"Relu", "Identity"}, {0}, 0, true, "seeded ones"},
        {{"Relu", "Relu"}, {"Abs", "Relu"}, 0, true, NULL}, // the conv gives nothing below 0
        {{"Relu", "Relu"}, {"Min", NULL}, 6, false, "times 128."},
        {{"Relu", "Relu"}, {NULL, "Min"}, 6, false, "times 128."},
        {{"Tanh", "Tanh"}, {"Min", NULL}, 6, false, NULL}, // nor here above 3/4
    };
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        Network sides[2];
        for (int side = 0; side < 2; side++)
            sides[side] = unary_network(*state, ROWS[i].first[side], ROWS[i].last[side],
                                        ROWS[i].constant, ROWS[i].flat);
        CaseResult result = diff_networks(sides[0], sides[1]);
        assert_verdict(result, ROWS[i].said ? VERDICT_FAIL : VERDICT_PASS);
        if (ROWS[i].said)
            assert_contains(result.message, ROWS[i].said);
    }
}

// An operator and a conv whose output is held in levels of `step`, unless that is 0.
static Network rounding_network(Scope *scope, const char *op, double step, bool flat) {
    Network net = unary_network(scope, op, NULL, 0, flat);
    int y = net.graph->outputs[0], zero = scalar(&net, DTYPE_INT8, 0);
    for (size_t i = 0; !flat && i < 40; i++) // so that it has no negative values either
        values_of(net.test_case.inputs.items->tensor)[i] = (double)i / 32;
    if (step) {
        int size = scalar(&net, DTYPE_FLOAT32, step);
        y = PLAIN_NODE(&net, "q", "QuantizeLinear", INPUTS(y, size, zero));
        net.graph->outputs[0] = PLAIN_NODE(&net, "dq", "DequantizeLinear", INPUTS(y, size, zero));
    }
    return net;
}

// Abs is Relu on positive inputs.
static void so_is_one_in_a_quantized_model(void **state) {
    for (int flat = 0; flat < 2; flat++) {
        CaseResult result = diff_networks(rounding_network(*state, "Relu", 0, flat),
                                          rounding_network(*state, "Abs", STEP, flat));
        assert_verdict(result, VERDICT_FAIL);
        assert_contains(result.message, "shows on seeded ones");
    }
}

// The conv makes at most 3/8 of the flat input, within levels that end at 127/320. Seeded values
// go far beyond. The second Relu changes nothing, but calls for the second run.
static void what_the_second_run_clips_is_no_fault(void **state) {
    Network first = unary_network(*state, "Relu", "Relu", 0, true);
    CaseResult result = diff_networks(first, rounding_network(*state, "Relu", 1.0 / 320, true));
    assert_verdict(result, VERDICT_PASS);
}

// Sums x + sin 1, of which every other is 0. With an `error`, the sine is a constant that has it.
static Network folding_network(Scope *scope, double error) {
    Network net = network_start(scope);
    Tensor input = random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(1, 1, 40));
    for (size_t i = 0; i < tensor_count(&input); i++)
        values_of(input)[i] = dtype_round(DTYPE_FLOAT32, i % 2 ? (double)i / 64 - sin(1) : -sin(1));
    int sine = error ? scalar(&net, DTYPE_FLOAT32, dtype_round(DTYPE_FLOAT32, sin(1) + error))
                     : PLAIN_NODE(&net, "sin", "Sin", INPUTS(scalar(&net, DTYPE_FLOAT32, 1)));
    int x = PLAIN_NODE(&net, "add", "Add", INPUTS(network_input(&net, "x", input), sine));
    x = PLAIN_NODE(&net, "conv", "Conv",
                   INPUTS(x, filled(&net, DTYPE_FLOAT32, SHAPE(1, 1, 40), 1)));
    network_output(&net, x);
    return net;
}

// The sum's rms is 0.255, so 1e-5 of it is 2.55e-6.
static void a_folded_constant_may_have_been_rounded(void **state) {
    CaseResult result = diff_networks(folding_network(*state, 0), folding_network(*state, 1e-6));
    assert_verdict(result, VERDICT_PASS);
    result = diff_networks(folding_network(*state, 0), folding_network(*state, 3e-6));
    assert_verdict(result, VERDICT_FAIL);
    result = diff_networks(folding_network(*state, 1e-9), folding_network(*state, 1e-6));
    assert_verdict(result, VERDICT_FAIL);
}

static void a_default_that_is_written_out_is_no_difference(void **state) {
    (void)state;
    require(attributes_equal("Flatten", (Attribute[]){WITH_INT("axis", 1)}, NULL));
    require(!attributes_equal("Flatten", (Attribute[]){WITH_INT("axis", 0)}, NULL));
    require(attributes_equal("Gather", NULL, (Attribute[]){WITH_INT("axis", 0)}));
    require(!attributes_equal("ReduceMean", NULL, (Attribute[]){WITH_INT("keepdims", 0)}));
}

// Such a graph's list of nodes is NULL.
static void a_graph_without_nodes_is_its_own_like(void **state) {
    Network net = network_start(*state);
    network_output(&net, network_input(&net, "x", tensor_declare(DTYPE_FLOAT32, SHAPE(3, 4))));
    CaseResult result = diff_networks(net, net);
    assert_verdict(result, VERDICT_PASS);
}

// A pointwise conv that sums its channels, and a mean. The levels end at 127 steps.
static Network summing_network(Scope *scope, Form form, double step, double weight, bool seeded) {
    Network net = network_start(scope);
    Tensor input = random_tensor(scope, &net.random, DTYPE_FLOAT32, SHAPE(1, CHANNELS, 12, 10));
    input.data = seeded ? NULL : input.data;
    int x = network_input(&net, "x", input), zero = scalar(&net, DTYPE_INT8, 0);
    int unit = scalar(&net, DTYPE_FLOAT32, STEP), wide = scalar(&net, DTYPE_FLOAT32, 2 * STEP);
    int narrow = scalar(&net, DTYPE_FLOAT32, step);
    bool levels = form == FORM_QLINEAR;
    int w = filled(&net, levels ? DTYPE_INT8 : DTYPE_FLOAT32, SHAPE(1, CHANNELS, 1, 1),
                   levels ? weight / STEP : weight);
    int v =
        filled(&net, levels ? DTYPE_INT8 : DTYPE_FLOAT32, SHAPE(1, 1, 2, 2), levels ? 16 : 0.25);
    if (levels) {
        x = PLAIN_NODE(&net, "q", "QuantizeLinear", INPUTS(x, wide, zero));
        x = PLAIN_NODE(&net, "conv", "QLinearConv",
                       INPUTS(x, wide, zero, w, unit, zero, narrow, zero));
        x = PLAIN_NODE(&net, "mean", "QLinearConv",
                       INPUTS(x, narrow, zero, v, unit, zero, narrow, zero));
        x = PLAIN_NODE(&net, "dq", "DequantizeLinear", INPUTS(x, narrow, zero));
    } else {
        x = PLAIN_NODE(&net, "conv", "Conv", INPUTS(x, w));
        if (form == FORM_QDQ)
            x = PLAIN_NODE(&net, "dq", "DequantizeLinear",
                           INPUTS(PLAIN_NODE(&net, "q", "QuantizeLinear", INPUTS(x, narrow, zero)),
                                  narrow, zero));
        x = PLAIN_NODE(&net, "mean", "Conv", INPUTS(x, v));
    }
    network_output(&net, x);
    return net;
}

// The sums' deviation is √8 = 2.8, and the levels reach 16, 2 or 0.06.
static void seeded_values_out_of_range_prove_no_fault(void **state) {
    static const struct {
        double step, weight;
        bool seeded;
        Verdict verdict;
    } ROWS[] = {{1.0 / 8, 1, true, VERDICT_PASS},         {1.0 / 64, 1, true, VERDICT_UNCHECKED},
                {1.0 / 2048, 1, true, VERDICT_UNCHECKED}, {1.0 / 64, 1, false, VERDICT_FAIL},
                {1.0 / 8, 0.5, true, VERDICT_FAIL},       {1.0 / 64, 0.5, true, VERDICT_FAIL}};
    for (Form form = FORM_QDQ; form <= FORM_QLINEAR; form++)
        for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
            CaseResult result = diff_networks(
                summing_network(*state, FORM_FLOAT, 1, 1, ROWS[i].seeded),
                summing_network(*state, form, ROWS[i].step, ROWS[i].weight, ROWS[i].seeded));
            assert_verdict(result, ROWS[i].verdict);
            if (ROWS[i].verdict == VERDICT_UNCHECKED)
                assert_contains(result.message, "The seeded inputs do not suit the levels of");
        }
}

static Network flattening_network(Scope *scope, Form form) {
    Network net = summing_network(scope, form, 1.0 / 2048, 1, true);
    net.graph->outputs[0] = PLAIN_NODE(&net, "flat", "Flatten", INPUTS(net.graph->outputs[0]));
    return net;
}

static void nor_does_a_reshaping_hide_the_last_range(void **state) {
    Network levels = flattening_network(*state, FORM_QLINEAR);
    // Only the mean is clipped, as the sums get levels that reach 16.
    int wide = scalar(&levels, DTYPE_FLOAT32, 1.0 / 8);
    ((int *)levels.graph->nodes[1].inputs)[6] = ((int *)levels.graph->nodes[2].inputs)[1] = wide;
    CaseResult result = diff_networks(flattening_network(*state, FORM_FLOAT), levels);
    assert_verdict(result, VERDICT_UNCHECKED);
}

// A sum with a deviation of 23, a Clip from 0 to 6, and a mean. With a `reach`, levels that end
// there stand for the Clip, and hold half the values, so that no tensor has a match before the
// last.
static Network relu6_network(Scope *scope, double reach) {
    Network net = network_start(scope);
    int x = network_input(&net, "x", tensor_declare(DTYPE_FLOAT32, SHAPE(1, CHANNELS, 12, 10)));
    int w = filled(&net, DTYPE_FLOAT32, SHAPE(1, CHANNELS, 1, 1), reach ? 4 : 8);
    int v = filled(&net, DTYPE_FLOAT32, SHAPE(1, 1, 2, 2), reach ? 0.5 : 0.25);
    int zero = scalar(&net, DTYPE_UINT8, 0);
    int steps[] = {scalar(&net, DTYPE_FLOAT32, (float)(reach / 255)),
                   scalar(&net, DTYPE_FLOAT32, 0.5)};
    for (int i = 0; i < 2; i++) {
        x = PLAIN_NODE(&net, i ? "mean" : "conv", "Conv", INPUTS(x, i ? v : w));
        if (reach) {
            x = PLAIN_NODE(&net, "q", "QuantizeLinear", INPUTS(x, steps[i], zero));
            x = PLAIN_NODE(&net, "dq", "DequantizeLinear", INPUTS(x, steps[i], zero));
        } else if (!i) {
            x = PLAIN_NODE(
                &net, "clip", "Clip",
                INPUTS(x, scalar(&net, DTYPE_FLOAT32, 0), scalar(&net, DTYPE_FLOAT32, 6)));
        }
    }
    network_output(&net, x);
    return net;
}

static void nor_do_they_in_levels_that_stand_for_a_clip(void **state) {
    CaseResult result = diff_networks(relu6_network(*state, 0), relu6_network(*state, 3));
    assert_verdict(result, VERDICT_PASS);
    result = diff_networks(relu6_network(*state, 0), relu6_network(*state, 1));
    assert_verdict(result, VERDICT_UNCHECKED);
    result = diff_networks(relu6_network(*state, 0), relu6_network(*state, 60));
    assert_verdict(result, VERDICT_FAIL); // nothing reaches the end, so the Clip is gone
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_change_that_the_inputs_miss_is_found),
        SCOPED_TEST(only_the_largest_values_are_called_clamped),
        SCOPED_TEST(a_scale_that_moves_to_the_next_layer_is_no_change),
        SCOPED_TEST(a_quantized_bias_is_compared_unless_most_are_corrected),
        SCOPED_TEST(a_wrong_scale_of_every_bias_is_no_correction),
        SCOPED_TEST(any_quantizer_of_a_stretch_may_clip_a_tenth),
        SCOPED_TEST(a_bias_that_is_left_out_is_found),
        SCOPED_TEST(the_step_of_a_lost_constant_excuses_nothing),
        SCOPED_TEST(an_open_axis_is_tried_at_another_size),
        SCOPED_TEST(another_operator_is_tried_on_other_inputs),
        SCOPED_TEST(so_is_one_in_a_quantized_model),
        SCOPED_TEST(what_the_second_run_clips_is_no_fault),
        SCOPED_TEST(a_folded_constant_may_have_been_rounded),
        SCOPED_TEST(a_default_that_is_written_out_is_no_difference),
        SCOPED_TEST(the_narrower_model_may_come_first),
        SCOPED_TEST(a_graph_without_nodes_is_its_own_like),
        SCOPED_TEST(seeded_values_out_of_range_prove_no_fault),
        SCOPED_TEST(nor_does_a_reshaping_hide_the_last_range),
        SCOPED_TEST(nor_do_they_in_levels_that_stand_for_a_clip),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

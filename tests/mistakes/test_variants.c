// Each cause's variants against outputs worked by hand, through the hook and beside it.
#include "graph/evaluate.h"
#include "mistakes/replay.h"
#include "support/network.h"

#include <string.h>

// The first operand is the graph's input, and the others are constants.
static Network network_of(Scope *scope, const Application *application) {
    Network network = network_start(scope);
    int inputs[MOST_INPUTS + 1] = {network_input(&network, "x", application->in[0])};
    size_t count = 1;
    for (size_t i = 1; i < MOST_INPUTS; i++) {
        const Tensor *operand = &application->in[i];
        inputs[i] = operand->type ? network_constant(&network, "c", *operand) : ABSENT;
        count = operand->type ? i + 1 : count;
    }
    inputs[count] = END_OF_INPUTS;
    network_output(&network,
                   network_node(&network, "y", application->op, inputs, application->attributes));
    if (application->opset)
        network.graph->nodes[0].opset = application->opset;
    return network;
}

static bool is_close(const Tensor *actual, const Tensor *expected) {
    static const double WORKED_DIGITS = 6e-6;
    bool close = actual->data && shape_equal(&actual->shape, &expected->shape);
    for (size_t i = 0; close && i < tensor_count(expected); i++)
        close = fabs(tensor_at(actual, i) - tensor_at(expected, i)) <=
                WORKED_DIGITS * fmax(1, fabs(tensor_at(expected, i)));
    return close;
}

static Bindings outputs_of(const Network *network) {
    Bindings outputs = {0};
    for (size_t i = 0; i < network->graph->output_count; i++)
        assert_true(
            bindings_add(network->scope, &outputs, network->graph->outputs[i], &(Tensor){0}));
    return outputs;
}

static Tensor replayed(const Network *network, const Mistake *mistake) {
    Bindings outputs = outputs_of(network);
    EvaluationOptions options = {.past_invalid = true, .hooks = {mistake_hook(mistake)}};
    assert_ok(network->scope, graph_evaluate_some(network->scope, network->graph,
                                                  &network->test_case.inputs, options, &outputs));
    return outputs.items[0].tensor;
}

typedef struct {
    const Network *network;
    const Cause *cause;
    Tensor expected;
    Snippet said;
    int rarity; // of the variant that said it
    size_t possible;
} Hunt;

// Wherever the change is the output itself, both ways of making it must agree.
static void hunt_at(Hunt *hunt, const Evaluation *at, Place place) {
    Scope *scope = hunt->network->scope;
    Target target;
    assert_ok(scope, target_open(scope, at, place, &target));
    for (VariantCursor c = {RAREST - 1, .only = hunt->cause}; next_variant(&target, &c);) {
        Mistake mistake = mistake_with((Mistake){0}, c.variant);
        Change change, bare;
        assert_ok(scope, target_change(scope, &target, &mistake, true, &change) &&
                             target_change(scope, &target, &mistake, false, &bare));
        if (!change.possible)
            continue;
        hunt->possible++;
        assert_true(bare.possible && shape_equal(&bare.tensor.shape, &change.tensor.shape));
        Tensor y = replayed(hunt->network, &mistake);
        if (change.value == at->graph->outputs[0])
            assert_true(tensor_equal(&change.tensor, &y));
        if (!*hunt->said.text && is_close(&y, &hunt->expected)) {
            hunt->said = change.said[0];
            hunt->rarity = c.rarity;
        }
    }
}

static Hunt hunt_for(const Network *network, const char *id, Tensor expected) {
    Scope *scope = network->scope;
    const Graph *graph = network->graph;
    Hunt hunt = {network, cause_find(id), .expected = expected};
    Bindings outputs = outputs_of(network);
    Schedule schedule;
    Evaluation at;
    assert_non_null(hunt.cause);
    assert_ok(scope,
              schedule_make(scope, graph, &network->test_case.inputs, &outputs, false, &schedule) &&
                  evaluation_start(&at, scope->context, &schedule, &network->test_case.inputs,
                                   (EvaluationOptions){0}));
    hunt_at(&hunt, &at, (Place){AT_INPUT, .index = graph->inputs[0]});
    for (size_t node = 0; node < graph->node_count; node++) {
        assert_ok(scope, evaluation_advance(&at, node));
        hunt_at(&hunt, &at, node_place(node));
    }
    assert_ok(scope, evaluation_finish(&at));
    for (size_t i = 0; i < graph->output_count; i++)
        hunt_at(&hunt, &at, (Place){AT_OUTPUT, .index = graph->outputs[i]});
    evaluation_close(&at);
    return hunt;
}

// The first variant that gives the expected output says these words.
#define assert_variant(network, id, expected, words) \
    assert_contains(snippet_format("%s", hunt_for(network, id, expected).said.text).text, words)
#define ONE(scope, ...) ((Network[]){network_of(scope, &(Application){.op = __VA_ARGS__})})
#define ROW(...) FLOATS(SHAPE(1, 1, COUNT_OF(((double[]){__VA_ARGS__}))), __VA_ARGS__)
#define PIXEL(...) FLOATS(SHAPE(1, 3, 1, 1), __VA_ARGS__)

static void inputs_are_converted_between_encodings(void **state) {
    // One deviation above ImageNet's mean, at it, and one below.
    const Network *unit = ONE(*state, "Identity", {PIXEL(0.714, 0.456, 0.181)});
    assert_variant(unit, "input-rescaled", PIXEL(1, 0, -1), "0 to 1 to ImageNet's normalisation");
    assert_variant(unit, "input-rescaled", PIXEL(182.07, 116.28, 46.155), "scaled by [255]");
    assert_variant(unit, "input-rescaled", PIXEL(0.428, -0.088, -0.638), "-1 to 1");
    assert_variant(unit, "input-rescaled", PIXEL(182.07 / 256, 116.28 / 256, 46.155 / 256), "256");
    assert_variant(unit, "input-rescaled",
                   PIXEL(46.155 - 103.939, 116.28 - 116.779, 182.07 - 123.68), "Caffe's form");
    assert_variant(unit, "input-rescaled",
                   PIXEL((0.714 - 0.48145466) / 0.26862954, (0.456 - 0.4578275) / 0.26130258,
                         (0.181 - 0.40821073) / 0.27577711),
                   "CLIP");
    assert_variant(unit, "input-channels-reversed", PIXEL(0.181, 0.456, 0.714), "reverse order");
    const Network *normal = ONE(*state, "Neg", {PIXEL(1, 0, -1)});
    assert_variant(normal, "input-rescaled", PIXEL(-0.714, -0.456, -0.181),
                   "from ImageNet's normalisation to the range 0 to 1");
    assert_variant(normal, "input-channels-reversed",
                   PIXEL((0.485 - 0.181) / 0.229, 0, (0.406 - 0.714) / 0.225), "before ImageNet's");
    // (1,2,3) is reversed, scaled to (3,20,100), and reversed again.
    assert_variant(ONE(*state, "Mul", {PIXEL(1, 2, 3), PIXEL(1, 10, 100)}),
                   "input-channels-reversed", PIXEL(100, 20, 3), "the output's too");
    assert_variant(ONE(*state, "Identity", {FLOATS(SHAPE(1, 2, 3), 1, 2, 3, 4, 5, 6)}),
                   "input-channels-last", FLOATS(SHAPE(1, 2, 3), 1, 3, 5, 2, 4, 6), "read in");
}

static void one_mistake_holds_fits_at_two_places(void **state) {
    const Network *network = ONE(*state, "Conv", {ROW(1, 2, 3), ROW(1, 10)});
    const Fit doubled = {1, (double[]){2}, (double[]){1}};
    Variant input = {cause_find("input-rescaled"),
                     .place = {AT_INPUT, .index = network->graph->inputs[0]}};
    Evaluation at = {.graph = network->graph};
    Target target = {input.place, &at, .tensor = &network->test_case.inputs.items[0].tensor};
    FitShape shape;
    while (!target_fit_shape(&target, &input, &shape))
        input.number++;
    assert_true(shape.channels == 1 && shape.axis == 1 && shape.with_scale);
    input.fit = doubled;
    Mistake mistake = mistake_with((Mistake){0}, input);
    assert_tensor(replayed(network, &mistake), ROW(3 + 50, 5 + 70), 0);
    mistake = mistake_with(mistake, (Variant){cause_find("channels-rescaled"), .fit = doubled});
    assert_tensor(replayed(network, &mistake), ROW(2 * 53 + 1, 2 * 75 + 1), 0);
}

static void outputs_are_reordered_and_activated(void **state) {
    Network *network = ONE(*state, "Neg", {VECTOR(0, -1)});
    assert_variant(network, "output-activation", VECTOR(0.5, M_E / (1 + M_E)), "a Sigmoid");
    assert_variant(network, "output-activation", VECTOR(1 / (1 + M_E), M_E / (1 + M_E)), "Softmax");
    network_output(network, PLAIN_NODE(network, "z", "Exp", INPUTS(network->graph->inputs[0])));
    assert_variant(network, "outputs-swapped", VECTOR(1, 1 / M_E), "in the order z, y");
    network = ONE(*state, "Softmax", {VECTOR(3, 4)});
    assert_variant(network, "output-activation", VECTOR(3, 4), "before its Softmax");
}

static void pools_move_their_windows(void **state) {
    Attribute two = WITH_INTS("kernel_shape", 2), stride = WITH_INTS("strides", 2);
    Attribute left = WITH_INTS("pads", 1, 0), ceil = WITH_INT("ceil_mode", 1);
    assert_variant(ONE(*state, "MaxPool", {ROW(1, 2, 3)}, {two, stride}), "pool-ceil-mode",
                   ROW(2, 3), "ceil_mode=1");
    assert_variant(ONE(*state, "MaxPool", {ROW(1, 2, 3)}, {two, stride, ceil}), "pool-ceil-mode",
                   ROW(2), "ceil_mode=0");
    // The added window holds 4, a pad and the overhang, which onnxruntime counts before opset 19.
    assert_variant(ONE(*state, "AveragePool", {ROW(1, 2, 3, 4)},
                       {WITH_INTS("kernel_shape", 3), stride, WITH_INTS("pads", 1, 1),
                        WITH_INT("count_include_pad", 1)},
                       .opset = 17),
                   "pool-ceil-mode", ROW(1, 3, 4.0 / 3), "ceil_mode=1");
    const Network *average = ONE(*state, "AveragePool", {ROW(2, 4)}, {two, left});
    assert_variant(average, "pool-counts-padding", ROW(1, 3), "count_include_pad=1");
    assert_variant(average, "pads-ends-swapped", ROW(3, 4), "pads=[0,1]");
    assert_variant(average, "pads-ignored", ROW(3), "no padding");
    assert_variant(average, "pad-mode", ROW(3, 3), "a reflected border");
    assert_variant(ONE(*state, "MaxPool", {ROW(-2, -4)}, {two, left}), "pad-mode", ROW(0, -2),
                   "a zero border");
    // SAME_UPPER's windows are (1,2,3) and (3,4); with one pad at each end, (1,2) and (2,3,4).
    assert_variant(
        ONE(*state, "MaxPool", {ROW(1, 2, 3, 4)},
            {WITH_INTS("kernel_shape", 3), stride, WITH_STRING("auto_pad", "SAME_UPPER")}),
        "same-ignores-stride", ROW(2, 4), "pads=[1,1]");
}

static void resizes_place_and_weigh_their_samples(void **state) {
    Tensor x = ROW(0, 12), twice = VECTOR(1, 1, 2);
    Attribute linear = WITH_STRING("mode", "linear");
    const Network *network = ONE(*state, "Resize", {x, NO_INPUT, twice}, {linear});
    assert_variant(network, "resize-coordinates", ROW(0, 4, 8, 12), "align_corners coordinates (");
    assert_variant(network, "resize-coordinates", ROW(0, 6, 12, 12), "asymmetric coordinates (");
    assert_variant(network, "resize-mode", ROW(0, 0, 12, 12), "mode=nearest and");
    // With a = -0.5, the weights at distances 0.75, 1.25 and 1.75 are 29, -9 and -3 in 128ths.
    assert_variant(network, "resize-mode",
                   ROW(12 * -9 / 128.0, 12 * 26 / 128.0, 12 - 12 * 26 / 128.0, 12 + 12 * 9 / 128.0),
                   "cubic_coeff_a=-0.5 and");
    network = ONE(*state, "Upsample", {x, twice}, .opset = 9);
    assert_variant(network, "resize-mode", ROW(0, 3, 9, 12), "mode=linear and half_pixel");
    // Halving: the triangle weighs (0,0,12,24) as 3,3,1,0 and 0,1,3,3, in sevenths.
    network = ONE(*state, "Resize", {ROW(0, 0, 12, 24), NO_INPUT, VECTOR(1, 1, 0.5)}, {linear});
    assert_variant(network, "resize-mode", ROW(12 / 7.0, 108 / 7.0), "antialias=1");
    // 3 * 0.5 rounds up to 2 samples, at 0.25 and 1.75.
    network = ONE(*state, "Resize", {ROW(0, 4, 8), NO_INPUT, VECTOR(1, 1, 0.5)}, {linear});
    assert_variant(network, "resize-coordinates", ROW(1, 7), "the size [1,1,2]");
    // 90 * 0.7 is 63 in float32, and 62.99999999999999 in float64.
    Tensor zeros = tensor_wrap(DTYPE_FLOAT32, SHAPE(1, 1, 90), (double[90]){0}), shorter = zeros;
    shorter.shape.dim[2] = 62;
    assert_variant(ONE(*state, "Resize", {zeros, NO_INPUT, VECTOR(1, 1, 0.7F)}),
                   "resize-coordinates", shorter, "in float64");
}

// The levels -2 and 1, a step of 0.5 apart each, interpolate to -2, -1.25, 0.25 and 1.
static void a_quantized_resize_may_drop_its_fractions(void **state) {
    Network network = network_start(*state);
    int x =
        network_input(&network, "x", tensor_wrap(DTYPE_INT8, SHAPE(1, 1, 2), (double[]){-2, 1}));
    int step = network_constant(&network, "step", FLOATS(SHAPE(1), 0.5));
    int zero =
        network_constant(&network, "zero", tensor_wrap(DTYPE_INT8, SHAPE(1), (double[]){-4}));
    int twice = network_constant(&network, "twice", VECTOR(1, 1, 2));
    x = PLAIN_NODE(&network, "real", "DequantizeLinear", INPUTS(x, step, zero));
    network_output(&network, NODE(&network, "y", "Resize", INPUTS(x, ABSENT, twice),
                                  WITH_STRING("mode", "linear")));
    assert_variant(&network, "resize-truncated", ROW(1, 1, 2, 2.5), "rounded down"); // -2,-2,0,1
    assert_variant(&network, "resize-truncated", ROW(1, 1.5, 2, 2.5), "towards 0");  // -2,-1,0,1
    const Network *in_float = ONE(*state, "Resize", {ROW(0, 12), NO_INPUT, VECTOR(1, 1, 2)},
                                  {WITH_STRING("mode", "linear")});
    assert_int_equal(hunt_for(in_float, "resize-truncated", ROW(0)).possible, 0);
}

static void axes_blocks_and_operands_change_order(void **state) {
    Tensor eight = counting_tensor(*state, SHAPE(1, 8, 1, 1));
    assert_variant(ONE(*state, "DepthToSpace", {eight}, {WITH_INT("blocksize", 2)}),
                   "depth-to-space-order", counting_tensor(*state, SHAPE(1, 2, 2, 2)), "in CRD");
    assert_variant(ONE(*state, "SpaceToDepth", {counting_tensor(*state, SHAPE(1, 2, 2, 2))},
                       {WITH_INT("blocksize", 2)}),
                   "depth-to-space-order", eight, "in CRD");
    const Network *softmax = ONE(*state, "Softmax", {FLOATS(SHAPE(2, 2), 0, 0, log(3), log(3))});
    assert_variant(softmax, "softmax-axis", FLOATS(SHAPE(2, 2), 0.25, 0.25, 0.75, 0.75),
                   "axis 0 of");
    assert_variant(softmax, "softmax-axis", FLOATS(SHAPE(2, 2), 0.125, 0.125, 0.375, 0.375),
                   "axis 0 and all later ones");
    assert_variant(ONE(*state, "Sub", {VECTOR(5, 7), VECTOR(1, 2)}), "operands-swapped",
                   VECTOR(-4, -5), "reverse order");
    assert_variant(ONE(*state, "Concat", {VECTOR(1), VECTOR(2), VECTOR(3)}, {WITH_INT("axis", 0)}),
                   "operands-swapped", VECTOR(1, 3, 2), "1 and 2");
}

static void norms_take_other_epsilons_and_statistics(void **state) {
    Tensor one = VECTOR(1), zero = VECTOR(0);
    assert_variant(ONE(*state, "BatchNormalization", {ROW(1), one, zero, zero, VECTOR(0.003)}),
                   "norm-epsilon", ROW(1 / sqrt(0.004)), "epsilon=0.001");
    assert_variant(ONE(*state, "LayerNormalization", {ROW(-0.003, 0.003), VECTOR(1, 1)}),
                   "norm-epsilon", ROW(-3 / sqrt(10), 3 / sqrt(10)), "epsilon=1e-06");
    Network network = network_start(*state);
    int sum = PLAIN_NODE(&network, "sum", "Add",
                         INPUTS(network_input(&network, "x", VECTOR(0.009)),
                                network_constant(&network, "epsilon", VECTOR(1e-5))));
    network_output(&network, PLAIN_NODE(&network, "root", "Sqrt", INPUTS(sum)));
    assert_variant(&network, "norm-epsilon", VECTOR(0.1), "epsilon=0.001 (the model has 1e-05)");
    Attribute exact = WITH_FLOAT("epsilon", 0), training = WITH_INT("training_mode", 1);
    assert_variant(ONE(*state, "BatchNormalization", {ROW(1, 5), one, zero, zero, one}, {exact}),
                   "batch-statistics", ROW(-1, 1), "the batch's own mean");
    assert_variant(
        ONE(*state, "BatchNormalization", {ROW(1, 5), one, zero, zero, one}, {exact, training}),
        "batch-statistics", ROW(1, 5), "the stored mean");
}

// One plus the function of `slope` times the argument.
static Network spelled_out(Scope *scope, const char *op, double argument, double slope) {
    Network network = network_start(scope);
    int x = network_input(
        &network, "x",
        tensor_wrap(DTYPE_FLOAT32, SHAPE(1), scope_copy(scope, &argument, 1, sizeof argument)));
    Tensor factor =
        tensor_wrap(DTYPE_FLOAT32, SHAPE(1), scope_copy(scope, &slope, 1, sizeof slope));
    static const double ONE_MORE = 1;
    x = PLAIN_NODE(&network, "scaled", "Mul",
                   INPUTS(x, network_constant(&network, "slope", factor)));
    x = PLAIN_NODE(&network, "heart", op, INPUTS(x));
    // As exporters write it, the constant comes after the function.
    int one = network_constant(&network, "stored", tensor_wrap(DTYPE_FLOAT32, SHAPE(1), &ONE_MORE));
    one = PLAIN_NODE(&network, "one", "Abs", INPUTS(one));
    network_output(&network, PLAIN_NODE(&network, "y", "Add", INPUTS(x, one)));
    return network;
}

// At 2, one plus erf or tanh is GELU itself.
static void gelu_has_three_formulas(void **state) {
    double cubic = 2 + 0.044715 * 8, slope = sqrt(2 / M_PI);
    Tensor by_erf = VECTOR(1 + erf(M_SQRT2)), by_tanh = VECTOR(1 + tanh(slope * cubic));
    Tensor by_sigmoid = VECTOR(2 / (1 + exp(-3.404)));
    const Network *gelu = ONE(*state, "Gelu", {VECTOR(2)});
    assert_variant(gelu, "gelu-approximation", by_tanh, "by the tanh");
    assert_variant(gelu, "gelu-approximation", by_sigmoid, "by x * sigmoid");
    gelu = ONE(*state, "Gelu", {VECTOR(2)}, {WITH_STRING("approximate", "tanh")});
    assert_variant(gelu, "gelu-approximation", by_erf, "by erf");
    Network network = spelled_out(*state, "Erf", 2, M_SQRT1_2);
    assert_variant(&network, "gelu-approximation", by_tanh, "by the tanh");
    network = spelled_out(*state, "Tanh", cubic, slope);
    assert_variant(&network, "gelu-approximation", by_erf, "by erf");
    network = spelled_out(*state, "Sigmoid", 2, 1.702);
    assert_variant(&network, "gelu-approximation", VECTOR(1 + (1 + erf(M_SQRT2)) / 2), "by erf");
    network = spelled_out(*state, "Sigmoid", 2, 1.71);
    assert_int_equal(hunt_for(&network, "gelu-approximation", by_erf).possible, 0);
}

static void either_side_may_lack_a_node(void **state) {
    assert_variant(ONE(*state, "Relu", {VECTOR(-1, 2)}), "node-skipped", VECTOR(-1, 2),
                   "Relu left");
    const Network *add = ONE(*state, "Add", {VECTOR(-3, 9), VECTOR(1)});
    assert_variant(add, "node-skipped", VECTOR(-3, 9), "only x goes on");
    assert_variant(add, "node-skipped", VECTOR(0, 6), "a Clip to [0, 6] after this Add");
    assert_variant(ONE(*state, "Conv", {ROW(-1, 2), ROW(10)}), "node-skipped", ROW(0, 20),
                   "a Relu after this Conv");
}

// C multiplies by -2 and R is a Relu. An A adds the value from before the latest C.
static Network chain_of(Scope *scope, const char *steps) {
    Network network = network_start(scope);
    int value = network_input(&network, "x", ROW(-1, 2)), before = value;
    int w = network_constant(&network, "w", ROW(-2));
    for (const char *step = steps; *step; step++) {
        const char *op = *step == 'C' ? "Conv" : *step == 'A' ? "Add" : "Relu";
        int other = *step == 'C' ? w : *step == 'A' ? before : END_OF_INPUTS;
        before = *step == 'C' ? value : before;
        value = PLAIN_NODE(&network, step, op, INPUTS(value, other));
    }
    network_output(&network, value);
    return network;
}

static void what_the_other_blocks_have_is_the_likeliest_loss(void **state) {
    const struct {
        const char *steps, *said;
        Tensor expected;
        int rarity;
    } rows[] = {
        {"CAC", "added to this Conv", ROW(-1, 2), 0},     // -2(x - 2x) + (x - 2x) = x
        {"C", "added to this Conv", ROW(1, -2), 1},       // -2x + x
        {"CAC", "x added to this Conv", ROW(-3, 6), 2},   // -2(x - 2x) + x
        {"CRCC", "a Relu after this Conv", ROW(0, 0), 0}, // [2,-4], [2,0], [-4,0], [0,0]
        {"CC", "a Relu after this Conv", ROW(-4, 0), 1},  // [2,-4], [2,0], [-4,0]
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        Network network = chain_of(*state, rows[i].steps);
        Hunt hunt = hunt_for(&network, "node-skipped", rows[i].expected);
        assert_contains(hunt.said.text, rows[i].said);
        assert_int_equal(hunt.rarity, rows[i].rarity);
    }
}

static void convs_have_these_variants_too(void **state) {
    Tensor x = ROW(1, 2), w = ROW(1, 10, 100);
    Attribute stride = WITH_INTS("strides", 2), pads = WITH_INTS("pads", 1, 1);
    // [1,12,120,200] sums 1, 2, 2 and 1 products.
    assert_variant(ONE(*state, "ConvTranspose", {x, w, VECTOR(1000)}), "bias-repeated",
                   ROW(1001, 2012, 2120, 1200), "with every product");
    assert_variant(ONE(*state, "ConvTranspose", {x, w}, {stride, pads}), "transpose-pads-added",
                   ROW(0, 0, 1, 10, 102, 20, 200, 0, 0), "around the input");
    assert_variant(
        ONE(*state, "ConvTranspose", {x, w}, {stride, pads, WITH_INTS("output_padding", 1)}),
        "output-padding-scaled", ROW(10, 102, 20, 200, 0), "output_padding=[2]");
    assert_variant(ONE(*state, "ConvTranspose", {x, w},
                       {WITH_INTS("strides", 3), WITH_INTS("output_padding", 2)}),
                   "output-padding-at-begin", ROW(0, 1, 10, 100, 2, 20, 200, 0),
                   "shared between both ends");
    // Of 0 to 8 as 3x3, the corners of the rows 0 and 1, and of the rows 1 and 2.
    assert_variant(
        ONE(*state, "Conv",
            {counting_tensor(*state, SHAPE(1, 1, 3, 3)), FLOATS(SHAPE(1, 1, 2, 2), 1, 1, 1, 1)},
            {WITH_INTS("dilations", 2, 2)}),
        "dilation-ignored", FLOATS(SHAPE(1, 1, 2, 1), 0 + 2 + 3 + 5, 3 + 5 + 6 + 8),
        "dilations=[1,2]");
}

static void the_model_may_be_the_side_that_lost_a_number(void **state) {
    Tensor x = ROW(1, 2, 3, 4), two = ROW(1, 10), three = ROW(1, 10, 100);
    Attribute stride = WITH_INTS("strides", 2), pads = WITH_INTS("pads", 1, 1);
    const Network *plain = ONE(*state, "Conv", {x, two});
    assert_variant(plain, "stride-ignored", ROW(21, 43), "strides=[2]");
    assert_variant(plain, "dilation-ignored", ROW(31, 42), "dilations=[2]");
    assert_variant(plain, "auto-pad-ignored", ROW(21, 32, 43, 4), "SAME_UPPER");
    assert_variant(ONE(*state, "Conv", {x, three}), "pads-ignored", ROW(210, 321, 432, 43),
                   "[1,1]");
    const Network *padded = ONE(*state, "Conv", {x, two}, {pads});
    assert_variant(padded, "pads-symmetrised", ROW(10, 21, 32, 43), "pads=[1,0]");
    assert_variant(padded, "dilation-ignored", ROW(20, 31, 42, 3), "dilations=[2]");
    assert_variant(ONE(*state, "Conv", {x, three}, {pads}), "dilation-ignored",
                   ROW(310, 420, 31, 42), "pads to match");
    assert_variant(ONE(*state, "Conv", {x, three}, {pads, WITH_INTS("dilations", 2)}),
                   "same-ignores-dilation", ROW(310, 420, 31, 42), "pads=[2,2]");
    const Network *transposed = ONE(*state, "ConvTranspose", {ROW(1, 2), three}, {stride, pads});
    assert_variant(transposed, "output-padding-ignored", ROW(10, 102, 20, 200),
                   "output_padding=[1]");
    assert_variant(transposed, "same-ignores-stride", ROW(1, 10, 102, 20), "SAME_UPPER");
    assert_variant(ONE(*state, "ConvInteger",
                       {TYPED(DTYPE_UINT8, SHAPE(1, 1, 2), 129, 130),
                        TYPED(DTYPE_INT8, SHAPE(1, 1, 2), 1, 10)}),
                   "zero-point-ignored", ROW(21), "a zero point of 128");
}

static void pairs_of_products_saturate(void **state) {
    Tensor x = TYPED(DTYPE_UINT8, SHAPE(1, 2, 2), 255, 1, 255, 1);
    Tensor w = TYPED(DTYPE_INT8, SHAPE(1, 2, 2), 127, -1, 127, -1);
    // The first tap's two channels give 64770, and the second's -2.
    assert_variant(ONE(*state, "ConvInteger", {x, w}), "products-saturated", ROW(32767 - 2),
                   "along the channels");
    // The zero point is taken off afterwards: 10 * (127 + 127).
    assert_variant(ONE(*state, "ConvInteger",
                       {TYPED(DTYPE_UINT8, SHAPE(1, 1, 2), 255, 255),
                        TYPED(DTYPE_INT8, SHAPE(1, 1, 2), 127, 127), SCALAR(DTYPE_UINT8, 10)}),
                   "products-saturated", ROW(32767 - 2540), "along the taps");
    // The second column's weights cancel, so only the first saturates.
    assert_variant(ONE(*state, "MatMulInteger",
                       {TYPED(DTYPE_UINT8, SHAPE(1, 2), 255, 255),
                        TYPED(DTYPE_INT8, SHAPE(2, 2), -127, 127, -127, -126)}),
                   "products-saturated", FLOATS(SHAPE(1, 2), -32768, 255), "saturated at 16 bits");
    w.type = DTYPE_UINT8;
    assert_int_equal(hunt_for(ONE(*state, "ConvInteger", {x, w}), "products-saturated", x).possible,
                     0);
}

static void a_model_in_training_mode_gets_a_warning(void **state) {
    for (int training = 0; training <= 1; training++) {
        Network *network = ONE(*state, "Conv", {ROW(1, 2), ROW(1)});
        int ratio = network_constant(network, "ratio", SCALAR(DTYPE_FLOAT32, 0.5));
        int mode = network_constant(network, "mode", SCALAR(DTYPE_BOOL, training));
        PLAIN_NODE(network, "drop", "Dropout", INPUTS(network->graph->outputs[0], ratio, mode));
        CaseResult result = network_judge(network, NULL);
        assert_int_equal(find_finding(&result, "training-mode") != NULL, training);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(inputs_are_converted_between_encodings),
        SCOPED_TEST(one_mistake_holds_fits_at_two_places),
        SCOPED_TEST(outputs_are_reordered_and_activated),
        SCOPED_TEST(pools_move_their_windows),
        SCOPED_TEST(resizes_place_and_weigh_their_samples),
        SCOPED_TEST(a_quantized_resize_may_drop_its_fractions),
        SCOPED_TEST(axes_blocks_and_operands_change_order),
        SCOPED_TEST(norms_take_other_epsilons_and_statistics),
        SCOPED_TEST(gelu_has_three_formulas),
        SCOPED_TEST(either_side_may_lack_a_node),
        SCOPED_TEST(what_the_other_blocks_have_is_the_likeliest_loss),
        SCOPED_TEST(convs_have_these_variants_too),
        SCOPED_TEST(the_model_may_be_the_side_that_lost_a_number),
        SCOPED_TEST(pairs_of_products_saturate),
        SCOPED_TEST(a_model_in_training_mode_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

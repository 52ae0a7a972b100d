// Each backward step is held to <J d, r> = <d, J' r>, where J d comes from evaluating the graph
// on both sides of the input.
#include "graph/evaluate.h"
#include "graph/tape.h"
#include "support/network.h"

#include <string.h>

typedef struct {
    Scope *scope;
    Gradient *of; // for each value
} Gradients;

static bool collect(void *state, const Gradient *gradient) {
    Gradients *gradients = state;
    Gradient *copy = &gradients->of[gradient->value];
    size_t count = (size_t)shape_count(gradient->shape);
    require(!copy->shape);
    *copy = *gradient;
    if (gradient->values)
        copy->values = scope_copy(gradients->scope, gradient->values, count, sizeof(double));
    if (gradient->at_sum)
        copy->at_sum = scope_copy(gradients->scope, gradient->at_sum, count, sizeof(double));
    return true;
}

static Tape *record_blurred(Network *network, const Bindings *wanted, TapeReach reach,
                            size_t most_bytes, double blur) {
    Scope *scope = network->scope;
    const Bindings *inputs = &network->test_case.inputs;
    Schedule *schedule = scope_alloc(scope, 1, sizeof *schedule);
    assert_ok(scope, schedule_make(scope, network->graph, inputs, wanted, false, schedule));
    Tape *tape = tape_create(scope, schedule, reach, most_bytes);
    Evaluation evaluation;
    assert_ok(scope, tape);
    tape_blur(tape, blur);
    assert_ok(scope, evaluation_start(&evaluation, scope->context, schedule, inputs,
                                      (EvaluationOptions){.hooks = {tape_hook(tape)}}) &&
                         evaluation_finish(&evaluation));
    evaluation_close(&evaluation);
    return tape;
}

static Tape *record(Network *network, const Bindings *wanted, TapeReach reach, size_t most_bytes) {
    return record_blurred(network, wanted, reach, most_bytes, 0);
}

static const Gradient *sweep(Network *network, const Tape *tape, const Bindings *seeds) {
    Scope *scope = network->scope;
    Gradients gradients = {scope,
                           scope_alloc(scope, network->graph->value_count, sizeof(Gradient))};
    assert_ok(scope, tape_sweep(scope->context, tape, seeds, collect, &gradients));
    return gradients.of;
}

static const Gradient *gradients_from(Network *network, int y, Tensor seed, size_t most_bytes) {
    Bindings seeds = {1, &(Binding){y, seed}};
    return sweep(network, record(network, &seeds, BACK_TO_INPUTS, most_bytes), &seeds);
}

static double dot(const double *a, const Tensor *b) {
    double sum = 0;
    for (size_t i = 0; a && i < tensor_count(b); i++)
        sum += a[i] * tensor_at(b, i);
    return sum;
}

static double seen_after_moving(Network *network, Binding *input, Tensor direction, double step,
                                const Binding *seed) {
    Tensor original = input->tensor;
    double *moved = tensor_detach(network->scope, &input->tensor);
    for (size_t i = 0; i < tensor_count(&original); i++)
        moved[i] += step * tensor_at(&direction, i);
    Bindings wanted = {1, &(Binding){.value = seed->value}};
    assert_ok(network->scope,
              graph_evaluate(network->scope, network->graph, &network->test_case.inputs, &wanted));
    input->tensor = original;
    return dot(seed->tensor.data, &wanted.items->tensor);
}

// For every input. The tape holds float32, so the two sides agree to about 1e-6.
static void check_adjoint(Network *network, int y) {
    const double step = 1e-6, tolerance = 1e-5;
    Scope *scope = network->scope;
    Shape shape = network_compute(network, y).shape;
    Binding seed = {y, random_tensor(scope, &network->random, DTYPE_FLOAT64, shape)};
    const Gradient *of = gradients_from(network, y, seed.tensor, SIZE_MAX);
    for (size_t i = 0; i < network->test_case.inputs.count; i++) {
        Binding *input = &network->test_case.inputs.items[i];
        Tensor d = random_tensor(scope, &network->random, DTYPE_FLOAT64, input->tensor.shape);
        double forward = (seen_after_moving(network, input, d, step, &seed) -
                          seen_after_moving(network, input, d, -step, &seed)) /
                         (2 * step);
        double backward = dot(of[input->value].values, &d);
        const Node *last = &network->graph->nodes[network->graph->node_count - 1];
        if (of[input->value].partial || forward == 0 ||
            !(fabs(forward - backward) <= tolerance * fmax(fabs(forward), 1)))
            test_failed(__FILE__, __LINE__,
                        text_format(scope, "%s, input %zu: %g forward, %g backward", last->op, i,
                                    forward, backward));
    }
}

// An input without data gets random values and a gradient; the others are constants.
static void check_application(Scope *scope, const Application *application) {
    Network network = network_start(scope);
    int inputs[MOST_INPUTS + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < MOST_INPUTS; i++) {
        Tensor in = application->in[i];
        count = in.type ? i + 1 : count;
        inputs[i] = ABSENT;
        if (in.data)
            inputs[i] = network_constant(&network, "constant", in);
        else if (in.type)
            inputs[i] = network_input(&network, "x",
                                      random_tensor(scope, &network.random, in.type, in.shape));
    }
    inputs[count] = END_OF_INPUTS;
    int y = network_node(&network, "y", application->op, inputs, application->attributes);
    Node *node = network.graph->nodes;
    node->opset = application->opset ? application->opset : node->opset;
    node->domain = application->domain ? application->domain : "";
    check_adjoint(&network, y);
}

#define CHECK(...) check_application(*state, &(Application){.op = __VA_ARGS__})
#define X WITHOUT_DATA
#define IMAGE X(2, 4, 5, 6)
#define FIXED(...) random_tensor(*state, &(Random){7}, DTYPE_FLOAT32, SHAPE(__VA_ARGS__))
#define WITH(...) .attributes = {__VA_ARGS__}

static void functions_of_one_element(void **state) {
    static const char *const NAMES[] = {"Relu", "Abs",  "Atan",      "Celu",     "Cos",       "Elu",
                                        "Erf",  "Exp",  "Gelu",      "Mish",     "HardSwish", "Neg",
                                        "Selu", "Tanh", "LeakyRelu", "Softplus", "Sigmoid"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        CHECK(NAMES[i], {IMAGE});
    CHECK("Clip", {IMAGE, SCALAR(DTYPE_FLOAT32, -0.5), SCALAR(DTYPE_FLOAT32, 1)});
    CHECK("HardSigmoid", {X(64)}, WITH(WITH_FLOAT("alpha", 0.5)));
    CHECK("Relu", {X(70001)}); // past one thread's share, and not a whole word of bits
}

static void arithmetic_with_broadcasting(void **state) {
    static const char *const NAMES[] = {"Add", "Sub", "Mul", "PRelu", "Max", "Min", "Sum", "Mean"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        CHECK(NAMES[i], {IMAGE, IMAGE});
        CHECK(NAMES[i], {IMAGE, X(4, 1, 1)});
        CHECK(NAMES[i], {X(2, 1, 5, 1), X(4, 1, 6)});
    }
    CHECK("Div", {X(3, 4), X(4)});
    CHECK("Pow", {IMAGE, SCALAR(DTYPE_FLOAT32, 2)});
    CHECK("Pow", {IMAGE, SCALAR(DTYPE_FLOAT32, 3)});
    CHECK("Pow", {VECTOR(2, 3), X(2)});
    CHECK("Mean", {IMAGE, X(6), IMAGE});
    CHECK("Add", {IMAGE, X(4)}, WITH(WITH_INT("axis", 1)), .opset = 6);
    CHECK("Where", {LIST(DTYPE_BOOL, 1, 0, 0, 1, 1, 0), IMAGE, X(5, 1)});
}

static void operators_that_move_elements(void **state) {
    CHECK("Transpose", {IMAGE}, WITH(WITH_INTS("perm", 2, 0, 3, 1)));
    CHECK("Reshape", {IMAGE, INDICES(8, -1)});
    CHECK("Expand", {X(4, 1), INDICES(2, 4, 3)});
    CHECK("Tile", {X(2, 3), INDICES(2, 3)});
    CHECK("DepthToSpace", {IMAGE}, WITH(WITH_INT("blocksize", 2)));
    CHECK("Slice", {IMAGE, INDICES(4), INDICES(0), INDICES(3), INDICES(-2)});
    CHECK("Concat", {X(2, 3), FIXED(2, 40), X(2, 1)}, WITH(WITH_INT("axis", 1)));
    CHECK("Pad", {X(3, 4), INDICES(1, 0, 2, 1), SCALAR(DTYPE_FLOAT32, 1)});
    CHECK("Pad", {X(3, 4), INDICES(1, 2, 2, 1)}, WITH(WITH_STRING("mode", "reflect")));
    CHECK("Gather", {IMAGE, INDICES(1, 1, -1)}, WITH(WITH_INT("axis", 2)));
    CHECK("ScatterElements", {X(5), INDICES(3, 0), X(2)});
    CHECK("Trilu", {IMAGE});
}

static void pools_and_resizing(void **state) {
    CHECK("MaxPool", {IMAGE}, WITH(WITH_INTS("kernel_shape", 3, 2), WITH_INTS("pads", 1, 0, 1, 1)));
    CHECK("AveragePool", {IMAGE},
          WITH(WITH_INTS("kernel_shape", 2, 3), WITH_INTS("strides", 3, 2),
               WITH_INTS("dilations", 1, 2), WITH_INTS("pads", 1, 1, 0, 1)));
    static const char *const MODES[] = {"nearest", "linear", "cubic"};
    for (size_t i = 0; i < COUNT_OF(MODES); i++)
        CHECK("Resize", {IMAGE, NO_INPUT, VECTOR(1, 1, 2.5, 0.5)},
              WITH(WITH_STRING("mode", MODES[i])));
    CHECK("GlobalAveragePool", {IMAGE});
    CHECK("GlobalMaxPool", {IMAGE});
}

static void reductions_and_lines(void **state) {
    static const char *const NAMES[] = {"ReduceSum",       "ReduceMean",     "ReduceMax",
                                        "ReduceMin",       "ReduceL1",       "ReduceL2",
                                        "ReduceSumSquare", "ReduceLogSumExp"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        CHECK(NAMES[i], {IMAGE, INDICES(1, 3)}, WITH(WITH_INT("keepdims", 0)));
    for (int axis = 1; axis < 4; axis += 2) {
        CHECK("Softmax", {IMAGE}, WITH(WITH_INT("axis", axis)));
        CHECK("LogSoftmax", {IMAGE}, WITH(WITH_INT("axis", axis)));
        CHECK("LpNormalization", {IMAGE},
              WITH(WITH_INT("axis", axis), WITH_INT("p", 1 + axis / 2)));
    }
    CHECK("CumSum", {IMAGE, SCALAR(DTYPE_INT64, 2)}, WITH(WITH_INT("exclusive", 1)));
}

static void norms(void **state) {
    CHECK("BatchNormalization", {IMAGE, FIXED(4), FIXED(4), FIXED(4), VECTOR(1, 2, 0.1, 4)});
    CHECK("InstanceNormalization", {IMAGE, FIXED(4), FIXED(4)});
    CHECK("GroupNormalization", {IMAGE, FIXED(4), FIXED(4)}, WITH(WITH_INT("num_groups", 2)));
    CHECK("LayerNormalization", {IMAGE, FIXED(5, 6), FIXED(6)},
          WITH(WITH_INT("axis", 2), WITH_FLOAT("epsilon", 0.5)));
    CHECK("RMSNormalization", {IMAGE, FIXED(6)});
    CHECK("LRN", {IMAGE}, WITH(WITH_INT("size", 2), WITH_FLOAT("alpha", 0.5)));
}

static void products(void **state) {
    CHECK("MatMul", {X(2, 3, 4), X(4, 5)});
    CHECK("MatMul", {X(2, 1, 3, 4), X(3, 4, 5)});
    CHECK("MatMul", {X(2, 3, 4), X(2, 4, 5)});
    CHECK("MatMul", {X(4), X(2, 4, 5)});
    CHECK("MatMul", {X(3, 4), X(4)});
    for (int a = 0; a < 2; a++)
        for (int b = 0; b < 2; b++)
            CHECK("Gemm", {a ? X(4, 3) : X(3, 4), b ? X(5, 4) : X(4, 5), X(5)},
                  WITH(WITH_INT("transA", a), WITH_INT("transB", b), WITH_FLOAT("alpha", 2),
                       WITH_FLOAT("beta", 3)));
    CHECK("FusedGemm", {X(3, 4), FIXED(4, 5), FIXED(5)}, WITH(WITH_STRING("activation", "Tanh")),
          .domain = "com.microsoft");
}

static void composed_and_spreading_operators(void **state) {
    CHECK("Attention", {X(1, 4, 3, 5), X(1, 2, 6, 5), X(1, 2, 6, 2)},
          WITH(WITH_INT("is_causal", 1), WITH_FLOAT("softcap", 2)));
    CHECK("RotaryEmbedding", {IMAGE, FIXED(2, 5, 2), FIXED(2, 5, 2)},
          WITH(WITH_INT("rotary_embedding_dim", 4)));
    CHECK("Einsum", {X(2, 3, 4), IMAGE}, WITH(WITH_STRING("equation", "bqc,bchw->bqh")));
    CHECK("SkipLayerNormalization", {X(2, 6), X(2, 6), FIXED(6)}, .domain = "com.microsoft");
    CHECK("DFT", {X(2, 4, 2)}, WITH(WITH_INT("inverse", 1), WITH_INT("onesided", 1)));
    CHECK("STFT", {X(2, 12, 1), SCALAR(DTYPE_INT64, 3), FIXED(5)});
    CHECK("RoiAlign", {IMAGE, FLOATS(SHAPE(1, 4), 0.3, 1, 5, 4.2), INDICES(1)},
          WITH(WITH_INT("output_width", 2)));
    CHECK("Col2Im", {X(2, 4, 3), INDICES(4), INDICES(2)});
    CHECK("AffineGrid", {X(2, 2, 3), INDICES(2, 1, 3, 4)});
    CHECK("Compress", {IMAGE, LIST(DTYPE_BOOL, 0, 1, 1)}, WITH(WITH_INT("axis", 1)));
}

static void grids_and_recurrent_layers(void **state) {
    static const char *const MODES[] = {"linear", "cubic"}, *const OUTSIDES[] = {"zeros", "border",
                                                                                 "reflection"};
    for (size_t i = 0; i < 6; i++)
        CHECK("GridSample", {IMAGE, X(2, 3, 2, 2)},
              WITH(WITH_STRING("mode", MODES[i % 2]), WITH_STRING("padding_mode", OUTSIDES[i % 3]),
                   WITH_INT("align_corners", i / 3)));
    CHECK("GridSample", {IMAGE, FIXED(2, 3, 2, 2)}, WITH(WITH_STRING("mode", "nearest")));
    CHECK("RNN", {X(3, 2, 4), FIXED(1, 2, 4), FIXED(1, 2, 2)});
    for (int first = 0; first < 2; first++)
        CHECK("GRU", {X(2, 3, 4), FIXED(1, 6, 4), FIXED(1, 6, 2), FIXED(1, 12)},
              WITH(WITH_INT("linear_before_reset", first), WITH_INT("layout", first)));
    CHECK("LSTM",
          {X(3, 2, 4), FIXED(2, 8, 4), FIXED(2, 8, 2), FIXED(2, 16), LIST(DTYPE_INT32, 3, 2),
           X(2, 2, 2), X(2, 2, 2)},
          WITH(WITH_STRING("direction", "bidirectional")));
}

static void convs(void **state) {
    CHECK("Conv", {IMAGE, FIXED(6, 2, 3, 2), FIXED(6)},
          WITH(WITH_INT("group", 2), WITH_INTS("strides", 2, 3), WITH_INTS("pads", 1, 0, 0, 2)));
    CHECK("ConvTranspose", {IMAGE, FIXED(4, 3, 3, 2)},
          WITH(WITH_INTS("strides", 2, 3), WITH_INTS("output_padding", 1, 1)));
    CHECK("FusedConv", {IMAGE, FIXED(3, 4, 1, 1), FIXED(3), X(2, 3, 5, 6)},
          WITH(WITH_STRING("activation", "Relu")), .domain = "com.microsoft");
    CHECK("FusedConv", {IMAGE, FIXED(3, 4, 1, 1)}, .domain = "com.microsoft");
    CHECK("DeformConv", {X(1, 4, 3, 4), FIXED(2, 2, 2, 1), X(1, 8, 2, 4), FIXED(2), X(1, 4, 2, 4)},
          WITH(WITH_INT("group", 2), WITH_INT("offset_group", 2)));
}

static int random_input(Network *network, Shape shape) {
    return network_input(network, "x",
                         random_tensor(network->scope, &network->random, DTYPE_FLOAT32, shape));
}

#define CONSTANT(tensor) network_constant(&network, "constant", tensor)

static void paths_that_part_and_meet(void **state) {
    Network network = network_start(*state);
    int x = random_input(&network, SHAPE(1, 4, 6, 6));
    // The weights are large, and freed after use, so the sweep has to make them again.
    int w = NODE(&network, "w", "Transpose",
                 INPUTS(network_weights(&network, "stored", DTYPE_FLOAT32, SHAPE(3, 3, 4, 4))),
                 WITH_INTS("perm", 3, 2, 0, 1));
    int conv = NODE(&network, "conv", "Conv", INPUTS(x, w), WITH_INTS("pads", 1, 1, 1, 1));
    int gate = PLAIN_NODE(&network, "gate", "Sigmoid", INPUTS(conv));
    int square = PLAIN_NODE(&network, "square", "Mul", INPUTS(conv, conv));
    int logs = PLAIN_NODE(&network, "logs", "ReduceLogSum", INPUTS(gate, CONSTANT(INDICES(1))));
    int shape = PLAIN_NODE(&network, "shape", "Shape", INPUTS(conv));
    int wide = PLAIN_NODE(&network, "wide", "Expand", INPUTS(logs, shape));
    check_adjoint(&network, PLAIN_NODE(&network, "y", "Sum", INPUTS(wide, square, x)));
}

static void sequences_pass_gradients_on(void **state) {
    Network network = network_start(*state);
    int x = random_input(&network, SHAPE(3, 4)), z = random_input(&network, SHAPE(2, 4));
    int rows = PLAIN_NODE(&network, "rows", "SplitToSequence", INPUTS(x));
    int last = PLAIN_NODE(&network, "last", "SequenceAt", INPUTS(rows, CONSTANT(INDICES(-1))));
    int fewer = PLAIN_NODE(&network, "fewer", "SequenceErase", INPUTS(rows, CONSTANT(INDICES(0))));
    int more = PLAIN_NODE(&network, "more", "SequenceInsert", INPUTS(fewer, z));
    int all = NODE(&network, "all", "ConcatFromSequence", INPUTS(more), WITH_INT("axis", 0));
    int listed = PLAIN_NODE(&network, "listed", "SequenceConstruct", INPUTS(last, all, last));
    check_adjoint(&network,
                  NODE(&network, "y", "ConcatFromSequence", INPUTS(listed), WITH_INT("axis", 0)));
}

static void a_recurrent_layer_is_followed_from_its_last_state(void **state) {
    for (int clipped = 0; clipped < 2; clipped++) {
        Network network = network_start(*state);
        int x = random_input(&network, SHAPE(3, 1, 2));
        int all = NODE(&network, "all", "LSTM",
                       INPUTS(x, CONSTANT(FIXED(1, 8, 2)), CONSTANT(FIXED(1, 8, 2))),
                       WITH_FLOAT("clip", clipped ? 1 : INFINITY));
        int outputs[] = {all, graph_add_value(*state, network.graph, "hidden"),
                         graph_add_value(*state, network.graph, "cell")};
        network.graph->nodes->outputs = outputs;
        network.graph->nodes->output_count = COUNT_OF(outputs);
        for (size_t i = 1; i < COUNT_OF(outputs); i++)
            network.graph->values[outputs[i]].producer = 0;
        int y = PLAIN_NODE(&network, "y", "Mul", INPUTS(outputs[1], outputs[2]));
        if (clipped)
            require(gradients_from(&network, y, network_compute(&network, y), SIZE_MAX)[x].partial);
        else
            check_adjoint(&network, y);
    }
}

// With steps of 0.5, the gradient at the levels is half the seed. 1000 and -1000 saturate.
static void quantizers_pass_gradients_where_they_do_not_saturate(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", VECTOR(1.1, 1000, -3, -1000));
    int scale = CONSTANT(SCALAR(DTYPE_FLOAT32, 0.5)), zero = CONSTANT(SCALAR(DTYPE_INT8, 3));
    int q = PLAIN_NODE(&network, "q", "QuantizeLinear", INPUTS(x, scale, zero));
    int y = PLAIN_NODE(&network, "y", "DequantizeLinear", INPUTS(q, scale, zero));
    const Gradient *of = gradients_from(&network, y, VECTOR(2, 4, 6, 8), SIZE_MAX);
    assert_tensor(tensor_wrap(DTYPE_FLOAT32, SHAPE(4), of[q].values), VECTOR(1, 2, 3, 4), 0);
    assert_tensor(tensor_wrap(DTYPE_FLOAT32, SHAPE(4), of[x].values), VECTOR(2, 0, 6, 0), 0);
}

// The conv's level is x * 0.5 * (7 - 1) * 0.25 / 2, and 2 * 0.5 / 4 of it reaches the sum's level.
static void quantized_operators_count_in_levels(void **state) {
    Network network = network_start(*state);
    Shape one = SHAPE(1, 1, 1);
    int x = network_input(&network, "x", TYPED(DTYPE_UINT8, one, 8));
    int zero = CONSTANT(SCALAR(DTYPE_UINT8, 1)), two = CONSTANT(SCALAR(DTYPE_FLOAT32, 2));
    int half = CONSTANT(SCALAR(DTYPE_FLOAT32, 0.5));
    int conv = PLAIN_NODE(&network, "conv", "QLinearConv",
                          INPUTS(x, half, zero, CONSTANT(TYPED(DTYPE_UINT8, one, 7)),
                                 CONSTANT(SCALAR(DTYPE_FLOAT32, 0.25)), zero, two, zero));
    int y = PLAIN_NODE(&network, "y", "QLinearMul",
                       INPUTS(conv, two, zero, CONSTANT(SCALAR(DTYPE_UINT8, 2)), half, zero,
                              CONSTANT(SCALAR(DTYPE_FLOAT32, 4)), zero));
    network.graph->nodes[1].domain = "com.microsoft";
    const Gradient *of = gradients_from(&network, y, FLOATS(one, 1), SIZE_MAX);
    require(*of[conv].values == 0.25 && *of[conv].at_sum == 0.125);
    require(*of[x].values == 0.125 * 0.5 * 6 * 0.25);
}

static void a_path_without_a_step_makes_gradients_partial(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", VECTOR(1.5, 2.5));
    int negated = PLAIN_NODE(&network, "negated", "Neg", INPUTS(x));
    int floor = PLAIN_NODE(&network, "floor", "Floor", INPUTS(negated));
    int y = PLAIN_NODE(&network, "y", "Add", INPUTS(floor, x));
    const Gradient *of = gradients_from(&network, y, VECTOR(3, 4), SIZE_MAX);
    require(!of[floor].partial && of[negated].partial && !of[negated].values && of[x].partial);
    assert_tensor(tensor_wrap(DTYPE_FLOAT32, SHAPE(2), of[x].values), VECTOR(3, 4), 0);
}

static void a_full_tape_or_sweep_fails_nothing(void **state) {
    Network network = network_start(*state);
    int x = random_input(&network, SHAPE(10000));
    int shuffled = PLAIN_NODE(&network, "shuffled", "Transpose", INPUTS(x));
    int gate = PLAIN_NODE(&network, "gate", "Sigmoid", INPUTS(shuffled));
    int y = PLAIN_NODE(&network, "y", "Mul", INPUTS(gate, shuffled));
    check_adjoint(&network, y);
    Tensor seed = network_compute(&network, y);
    require(gradients_from(&network, y, seed, 39000)[x].partial); // both steps share 40,000 bytes
    require(!gradients_from(&network, y, seed, 42000)[x].partial);
    Bindings seeds = {1, &(Binding){y, seed}};
    const Tape *tape = record(&network, &seeds, BACK_TO_INPUTS, SIZE_MAX);
    Context *context = network.scope->context;
    context->max_memory = context->used_memory + 10000;
    require(sweep(&network, tape, &seeds)[x].partial);
}

static void a_tape_is_swept_again_and_ends_where_it_is_asked_to(void **state) {
    Network network = network_start(*state);
    Shape shape = SHAPE(1, 1, 2);
    int x = network_input(&network, "x", FLOATS(shape, 1, -1));
    int conv = PLAIN_NODE(&network, "conv", "Conv", INPUTS(x, CONSTANT(FLOATS(SHAPE(1, 1, 1), 3))));
    int y = PLAIN_NODE(&network, "y", "Relu", INPUTS(conv));
    Bindings seeds = {1, &(Binding){y, FLOATS(shape, 5, 7)}};
    const Tape *tape = record(&network, &seeds, BACK_TO_CONVS, SIZE_MAX);
    for (int round = 0; round < 2; round++) {
        const Gradient *of = sweep(&network, tape, &seeds);
        assert_tensor(tensor_wrap(DTYPE_FLOAT32, shape, of[conv].at_sum), FLOATS(shape, 5, 0), 0);
        require(of[conv].node == 0 && !of[x].shape);
    }
}

static void an_if_passes_gradients_to_the_branch_taken(void **state) {
    for (int holds = 0; holds < 2; holds++) {
        Network network = network_start(*state);
        int x = random_input(&network, SHAPE(5)), condition = CONSTANT(SCALAR(DTYPE_BOOL, holds));
        network.graph->branches = (Branch[]){{ABSENT, condition, true}, {ABSENT, condition, false}};
        network.graph->branch_count = 2;
        network.branch = 0;
        int yes = PLAIN_NODE(&network, "yes", "Exp", INPUTS(x));
        network.branch = 1;
        int no = PLAIN_NODE(&network, "no", "Sin", INPUTS(x));
        network.branch = ABSENT;
        check_adjoint(&network, PLAIN_NODE(&network, "y", "If", INPUTS(condition, yes, no)));
    }
}

// From -1 to 254 the step is 1. Dequantizing by the quantizer's own scale loses no path.
static void a_dynamic_scale_counts_as_a_constant(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", VECTOR(-1, 7, 254));
    int q = PLAIN_NODE(&network, "q", "DynamicQuantizeLinear", INPUTS(x));
    int outputs[] = {q, graph_add_value(*state, network.graph, "scale"),
                     graph_add_value(*state, network.graph, "zero")};
    network.graph->nodes->outputs = outputs;
    network.graph->nodes->output_count = 3;
    network.graph->values[outputs[1]].producer = network.graph->values[outputs[2]].producer = 0;
    int y = PLAIN_NODE(&network, "y", "DequantizeLinear", INPUTS(q, outputs[1], outputs[2]));
    const Gradient *of = gradients_from(&network, y, VECTOR(2, 3, 4), SIZE_MAX);
    require(!of[x].partial && of[x].values[1] == 3);
}

// The channels' deviations are 5 and 50, so a blur of 0.4 averages over 2 and 20 on either side.
// Of [-3, 1], a quarter passes Relu; of [5, 9] and [-10, 30], a quarter and 0.15 pass Clip.
static void a_blurred_slope_is_the_share_of_its_surroundings_that_pass(void **state) {
    const double wanted[2][8] = {{0, 0.25, 0.75, 1, 0, 0.25, 0.75, 1},
                                 {0, 0.25, 0.75, 0.25, 0, 0.15, 0.15, 0}};
    for (int clips = 0; clips < 2; clips++) {
        Network network = network_start(*state);
        Tensor values = VECTOR(-7, -1, 1, 7, -70, -10, 10, 70),
               ones = VECTOR(1, 1, 1, 1, 1, 1, 1, 1);
        values.shape = ones.shape = SHAPE(1, 2, 4);
        int x = network_input(&network, "x", values);
        int y = clips ? NODE(&network, "y", "Clip", INPUTS(x), WITH_FLOAT("min", 0),
                             WITH_FLOAT("max", 6))
                      : PLAIN_NODE(&network, "y", "Relu", INPUTS(x));
        Bindings seeds = {1, &(Binding){y, ones}};
        const Gradient *of = sweep(
            &network, record_blurred(&network, &seeds, BACK_TO_INPUTS, SIZE_MAX, 0.4), &seeds);
        for (size_t i = 0; i < 8; i++)
            assert_float_equal(of[x].values[i], wanted[clips][i], 1e-6);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(functions_of_one_element),
        SCOPED_TEST(arithmetic_with_broadcasting),
        SCOPED_TEST(operators_that_move_elements),
        SCOPED_TEST(pools_and_resizing),
        SCOPED_TEST(reductions_and_lines),
        SCOPED_TEST(norms),
        SCOPED_TEST(products),
        SCOPED_TEST(composed_and_spreading_operators),
        SCOPED_TEST(convs),
        SCOPED_TEST(a_blurred_slope_is_the_share_of_its_surroundings_that_pass),
        SCOPED_TEST(grids_and_recurrent_layers),
        SCOPED_TEST(a_recurrent_layer_is_followed_from_its_last_state),
        SCOPED_TEST(paths_that_part_and_meet),
        SCOPED_TEST(sequences_pass_gradients_on),
        SCOPED_TEST(quantizers_pass_gradients_where_they_do_not_saturate),
        SCOPED_TEST(quantized_operators_count_in_levels),
        SCOPED_TEST(a_path_without_a_step_makes_gradients_partial),
        SCOPED_TEST(a_full_tape_or_sweep_fails_nothing),
        SCOPED_TEST(a_tape_is_swept_again_and_ends_where_it_is_asked_to),
        SCOPED_TEST(an_if_passes_gradients_to_the_branch_taken),
        SCOPED_TEST(a_dynamic_scale_counts_as_a_constant),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

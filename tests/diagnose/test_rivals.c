// Faults in no table that a listed cause can mimic, and their neighbours that it cannot.
#include "support/chain.h"

#include <string.h>

static Tensor normal(Network *network, Shape shape) {
    return random_tensor(network->scope, &network->random, DTYPE_FLOAT32, shape);
}

static int conv(Network *network, const char *name, int x, Shape shape) {
    int w = network_weights(network, "w", DTYPE_FLOAT32, shape);
    return PLAIN_NODE(network, name, "Conv", INPUTS(x, w));
}

static void expect_other(Network *network, Network *other) {
    network_store(network, network->graph->outputs[0],
                  network_compute(other, other->graph->outputs[0]));
}

// y = head(features * gate(mean(features))). Without a head, a depthwise conv ends the graph.
static Network gated(Scope *scope, int64_t batch, const char *gate, bool has_head) {
    Network network = network_start(scope), *n = &network;
    int x = network_input(n, "x", normal(n, SHAPE(batch, 3, 10, 10)));
    int features = PLAIN_NODE(n, "relu", "Relu", INPUTS(conv(n, "features", x, SHAPE(4, 3, 3, 3))));
    int mean = PLAIN_NODE(n, "mean", "GlobalAveragePool", INPUTS(features));
    int share = PLAIN_NODE(n, "share", gate, INPUTS(conv(n, "gate", mean, SHAPE(4, 4, 1, 1))));
    int y = PLAIN_NODE(n, "scaled", "Mul", INPUTS(features, share));
    int w = network_weights(n, "w", DTYPE_FLOAT32, SHAPE(4, has_head ? 4 : 1, 3, 3));
    network_output(n, NODE(n, "head", "Conv", INPUTS(y, w), WITH_INT("group", has_head ? 1 : 4)));
    return network;
}

static void a_fault_in_a_gate_is_not_called_a_scale_of_channels(void **state) {
    for (int has_head = 0; has_head < 2; has_head++) {
        Network model = gated(*state, 1, "Sigmoid", has_head),
                other = gated(*state, 1, "HardSigmoid", has_head);
        expect_other(&model, &other);
        CaseResult result = network_judge(&model, NULL);
        assert_string_equal(first_explanation(&result).text, "unexplained");
        assert_contains(result.remark, "would also fit any fault in gate");
    }
}

// With two images, the gate has values that no scale of channels can follow.
static void a_scale_beside_a_gate_is_named_from_two_images(void **state) {
    Network model = gated(*state, 2, "Sigmoid", true), other = gated(*state, 2, "Sigmoid", true);
    Tensor w = other.graph->values[other.graph->nodes[0].inputs[1]].declared;
    for (size_t i = 0; i < tensor_count(&w); i++)
        values_of(w)[i] *= (double[]){1.25, 0.75, 1.5, 1.125}[i / 27];
    expect_other(&model, &other);
    assert_explained(&model, "channels-rescaled: features");
}

static Network two_convs(Scope *scope, int64_t side, int64_t dilation, bool flat) {
    Network network = network_start(scope), *n = &network;
    int w = network_weights(n, "w", DTYPE_FLOAT32, SHAPE(8, 3, 3, 3));
    int v = network_weights(n, "v", DTYPE_FLOAT32, SHAPE(8, 8, 3, 3));
    Tensor image = normal(n, SHAPE(1, 3, side, side));
    for (int64_t i = 0; flat && i < 3 * side * side; i++)
        values_of(image)[i] = (double[]){0.25, 0.5, 1}[i / side / side];
    int y = NODE(n, "first", "Conv", INPUTS(network_input(n, "x", image), w),
                 WITH_INTS("dilations", dilation, dilation));
    y = PLAIN_NODE(n, "tanh", "Tanh", INPUTS(y));
    network_output(n, NODE(n, "second", "Conv", INPUTS(y, v), WITH_INTS("pads", 1, 1, 1, 1)));
    return network;
}

// A dilation of 2 takes two more rows and columns away, as does an input of 10 for 12.
static void a_lost_dilation_is_named_unless_the_input_is_flat(void **state) {
    Network model = two_convs(*state, 12, 1, false), other = two_convs(*state, 12, 2, false);
    expect_other(&model, &other);
    assert_explained(&model, "dilation-ignored: first");
    model = two_convs(*state, 12, 1, true);
    other = two_convs(*state, 10, 1, true);
    expect_other(&model, &other);
    CaseResult result = network_judge(&model, NULL);
    assert_string_equal(first_explanation(&result).text, "unexplained");
    assert_contains(result.remark, "The input is flat");
}

static void a_flat_input_is_not_fitted(void **state) {
    Network model = two_convs(*state, 12, 1, true), other = two_convs(*state, 12, 1, true);
    Tensor image = other.test_case.inputs.items[0].tensor;
    for (size_t i = 0; i < tensor_count(&image); i++)
        values_of(image)[i] = pow(values_of(image)[i], 2.2);
    expect_other(&model, &other);
    assert_explained(&model, "unexplained");
}

// x * (1 + erf(x / √2)) * 0.5, as PyTorch spells it. Nothing holds x until the last product.
static Network with_gelu(Scope *scope, bool present) {
    Network network = network_start(scope), *n = &network;
    int x =
        conv(n, "first", network_input(n, "x", normal(n, SHAPE(1, 3, 8, 8))), SHAPE(4, 3, 3, 3));
    int root = network_constant(n, "root", SCALAR(DTYPE_FLOAT32, (float)M_SQRT2));
    int one = network_constant(n, "one", SCALAR(DTYPE_FLOAT32, 1));
    int half = network_constant(n, "half", SCALAR(DTYPE_FLOAT32, 0.5));
    if (present) {
        int y = PLAIN_NODE(n, "erf", "Erf", INPUTS(PLAIN_NODE(n, "div", "Div", INPUTS(x, root))));
        y = PLAIN_NODE(n, "twice", "Mul", INPUTS(x, PLAIN_NODE(n, "add", "Add", INPUTS(y, one))));
        x = PLAIN_NODE(n, "gelu", "Mul", INPUTS(y, half));
    }
    network_output(n, conv(n, "second", x, SHAPE(4, 4, 3, 3)));
    return network;
}

static void a_spelled_out_activation_is_missed_on_either_side(void **state) {
    for (int present = 0; present < 2; present++) {
        Network model = with_gelu(*state, present), other = with_gelu(*state, !present);
        expect_other(&model, &other);
        assert_explained(&model, present ? "node-skipped: gelu" : "node-skipped: first");
    }
}

static Network stereo(Scope *scope, double scale) {
    Network network = network_start(scope), *n = &network;
    int sides[2];
    for (int i = 0; i < 2; i++) {
        Tensor image = normal(n, SHAPE(1, 3, 6, 6));
        for (size_t j = 0; j < tensor_count(&image); j++)
            values_of(image)[j] = (float)(scale * (double)((j * 97 + 31 * (size_t)i) % 256));
        sides[i] = network_input(n, i ? "right" : "left", image);
    }
    int y = conv(n, "first", PLAIN_NODE(n, "difference", "Sub", INPUTS(sides[0], sides[1])),
                 SHAPE(4, 3, 3, 3));
    network_output(n,
                   conv(n, "second", PLAIN_NODE(n, "tanh", "Tanh", INPUTS(y)), SHAPE(4, 4, 1, 1)));
    return network;
}

static void one_preparation_is_found_in_two_inputs(void **state) {
    Network model = stereo(*state, 1), other = stereo(*state, 1.0 / 255);
    expect_other(&model, &other);
    assert_explained(&model, "input-rescaled: left right");
}

// A Relu does not care where an element lies, so the two layouts cannot be told apart.
static void a_layout_between_two_convs_is_laid_to_both(void **state) {
    Network networks[2];
    for (int wrong = 0; wrong < 2; wrong++) {
        Network *n = &networks[wrong];
        *n = network_start(*state);
        int y = conv(n, "first", network_input(n, "x", normal(n, SHAPE(1, 3, 42, 42))),
                     SHAPE(16, 3, 3, 3));
        y = PLAIN_NODE(n, "relu", "Relu", INPUTS(y));
        if (wrong) {
            y = PLAIN_NODE(n, "bytes", "Reshape",
                           INPUTS(y, network_constant(n, "s", INDICES(1, 40, 40, 16))));
            y = NODE(n, "read", "Transpose", INPUTS(y), WITH_INTS("perm", 0, 3, 1, 2));
        }
        network_output(n, conv(n, "second", y, SHAPE(64, 16, 5, 5)));
    }
    expect_other(&networks[0], &networks[1]);
    CaseResult result = network_judge(&networks[0], NULL);
    assert_string_equal(first_explanation(&result).text, "input-channels-last: second");
    require(result.explanation_count == 2);
    assert_string_equal(result.explanations[1].causes[0], "output-channels-last");
}

static void a_last_sigmoid_is_the_outputs_also_beside_another_mistake(void **state) {
    Network model = two_convs(*state, 12, 1, false), other = two_convs(*state, 12, 1, false);
    flip_kernels(other.graph->values[other.graph->nodes[0].inputs[1]].declared);
    int y = PLAIN_NODE(&other, "sigmoid", "Sigmoid", INPUTS(other.graph->outputs[0]));
    network_store(&model, model.graph->outputs[0], network_compute(&other, y));
    CaseResult result = network_judge(&model, NULL);
    assert_contains(first_explanation(&result).text, "kernel-flipped+output-activation");
    require(result.explanation_count == 1);
}

// Runtimes compute a Sigmoid to about one rounding of 1, however small its value.
static void a_sigmoid_on_the_output_may_err_as_any_other_does(void **state) {
    Network networks[2];
    for (int i = 0; i < 2; i++) {
        Network *n = &networks[i];
        *n = two_convs(*state, 12, 1, false);
        int low = network_constant(n, "low", SCALAR(DTYPE_FLOAT32, -9));
        n->graph->outputs[0] = PLAIN_NODE(n, "logits", "Add", INPUTS(n->graph->outputs[0], low));
    }
    Tensor y = network_compute(&networks[1], PLAIN_NODE(&networks[1], "y", "Sigmoid",
                                                        INPUTS(networks[1].graph->outputs[0])));
    for (size_t i = 0; i < tensor_count(&y); i++)
        values_of(y)[i] = round(values_of(y)[i] * 0x1p24) / 0x1p24;
    network_store(&networks[0], networks[0].graph->outputs[0], y);
    assert_explained(&networks[0], "output-activation: logits");
}

// The input lies near 5 and two filters are negative, so without their bias those channels are
// dead.
static void a_lost_bias_is_fitted_in_channels_that_it_leaves_dead(void **state) {
    Network networks[2];
    for (int biased = 0; biased < 2; biased++) {
        Network *n = &networks[biased];
        *n = network_start(*state);
        Tensor image = normal(n, SHAPE(1, 1, 12, 12)), w = VECTOR(-1, 1, -2, 0.5);
        for (size_t i = 0; i < tensor_count(&image); i++)
            values_of(image)[i] = (float)(5 + values_of(image)[i] / 2);
        w.shape = SHAPE(4, 1, 1, 1);
        int x = network_input(n, "x", image), weights = network_constant(n, "w", w);
        int y = PLAIN_NODE(
            n, "first", "Conv",
            INPUTS(x, weights,
                   biased ? network_constant(n, "b", VECTOR(5.25, -4.75, 9.5, -2.5)) : ABSENT));
        network_output(
            n, conv(n, "second", PLAIN_NODE(n, "relu", "Relu", INPUTS(y)), SHAPE(4, 4, 3, 3)));
    }
    expect_other(&networks[0], &networks[1]);
    CaseResult result = network_judge(&networks[0], NULL);
    assert_string_equal(first_explanation(&result).text, "bias-extra: first");
    assert_float_equal(result.explanations[0].mistake.variants[0].fit.offset[2], 9.5, 1e-4);
}

static void a_mistake_at_the_outputs_goes_by_their_names(void **state) {
    Network swapped = two_convs(*state, 12, 1, false), squashed = two_convs(*state, 12, 1, false);
    int second = swapped.graph->outputs[0];
    int negated = swapped.graph->outputs[0] =
        PLAIN_NODE(&swapped, "negated", "Neg", INPUTS(second));
    int magnitudes = PLAIN_NODE(&swapped, "magnitudes", "Abs", INPUTS(second));
    network_output(&swapped, magnitudes);
    network_store(&swapped, negated, network_compute(&swapped, magnitudes));
    network_store(&swapped, magnitudes, network_compute(&swapped, negated));
    CaseResult result = network_judge(&swapped, NULL);
    assert_contains(first_explanation(&result).text, "outputs-swapped");
    require(result.explanations->nodes.count == 2);
    assert_string_equal(result.explanations->nodes.items[1], "magnitudes");

    int y = squashed.graph->outputs[0] =
        PLAIN_NODE(&squashed, "sigmoid", "Sigmoid", INPUTS(second));
    squashed.graph->values[y].name = "scores";
    network_store(&squashed, y, network_compute(&squashed, second));
    assert_explained(&squashed, "output-activation: scores");
}

static void outputs_that_feed_each_other_may_have_changed_places(void **state) {
    for (int pooled = 0; pooled < 2; pooled++) {
        Network network = two_convs(*state, 12, 1, false), *n = &network;
        int features = n->graph->outputs[0];
        int scores =
            PLAIN_NODE(n, "scores", pooled ? "GlobalAveragePool" : "Tanh", INPUTS(features));
        network_output(n, scores);
        Tensor of_features = network_compute(n, features), of_scores = network_compute(n, scores);
        network_store(n, features, of_scores);
        network_store(n, scores, of_features);
        CaseResult result = network_judge(n, NULL);
        assert_contains(first_explanation(&result).text, "outputs-swapped");
    }
}

static void an_output_that_is_stored_twice_has_not_changed_places(void **state) {
    Network network = two_convs(*state, 12, 1, false), *n = &network;
    int logits = n->graph->outputs[0];
    int scores = n->graph->outputs[0] = PLAIN_NODE(n, "scores", "Sigmoid", INPUTS(logits));
    network_output(n, logits);
    Tensor of_logits = network_compute(n, logits);
    network_store(n, logits, of_logits);
    network_store(n, scores, of_logits);
    CaseResult result = network_judge(n, NULL);
    assert_contains(first_explanation(&result).text, "output-activation");
    require(result.explanation_count == 1);
}

// The search for the first output leaves the second uncomputed, and tries to exchange them.
static void other_values_get_no_cause_where_outputs_feed_each_other(void **state) {
    for (int64_t classes = 4; classes < 8; classes++) {
        Chain chain = chain_build(
            *state, (ChainShape){.layers = 2, .channels = 4, .side = 8, .classes = classes});
        Network *n = &chain.network;
        int scores = PLAIN_NODE(n, "scores", "Sigmoid", INPUTS(chain.output));
        network_output(n, scores);
        network_store(n, chain.output, normal(n, SHAPE(1, classes, 1, 1)));
        network_store(n, scores, normal(n, SHAPE(1, classes, 1, 1)));
        assert_explained(n, "unexplained");
    }
}

// On an input of 1 ± 0.3, noise in the weights moves each channel by a constant, and by 0.3 of that
// besides. Where that barely fails, taking the constants away is enough to pass.
static void a_fit_that_only_takes_a_part_of_a_small_fault_is_no_cause(void **state) {
    enum { STEPS = 16 };
    int failures = 0;
    for (int step = 0; step < STEPS; step++) {
        Network networks[2];
        for (int wrong = 0; wrong < 2; wrong++) {
            Network *n = &networks[wrong];
            *n = network_start(*state);
            Tensor x = normal(n, SHAPE(1, 3, 16, 16));
            for (size_t i = 0; i < tensor_count(&x); i++)
                values_of(x)[i] = (float)(1 + 0.3 * values_of(x)[i]);
            int w = network_weights(n, "w", DTYPE_FLOAT32, SHAPE(8, 3, 3, 3));
            perturb(n->graph->values[w].declared, wrong * 2e-6 * pow(1.4, step), 1);
            network_output(n, PLAIN_NODE(n, "conv", "Conv", INPUTS(network_input(n, "x", x), w)));
        }
        expect_other(&networks[0], &networks[1]);
        CaseResult result = network_judge(&networks[0], NULL);
        failures += result.verdict == VERDICT_FAIL;
        require(!result.explanation_count);
    }
    require(failures > 0 && failures < STEPS);
}

// The second input is so faint that 1/65535 of it is lost in the rounding.
static Network hinted(Scope *scope, double strength) {
    Network network = network_start(scope), *n = &network;
    int x = network_input(n, "x", normal(n, SHAPE(1, 3, 10, 10)));
    Tensor hint = normal(n, SHAPE(1, 4, 8, 8));
    for (size_t i = 0; i < tensor_count(&hint); i++)
        values_of(hint)[i] *= strength / 64;
    int y =
        PLAIN_NODE(n, "add", "Add",
                   INPUTS(conv(n, "first", x, SHAPE(4, 3, 3, 3)), network_input(n, "hint", hint)));
    network_output(n,
                   conv(n, "second", PLAIN_NODE(n, "tanh", "Tanh", INPUTS(y)), SHAPE(4, 4, 3, 3)));
    return network;
}

static void an_input_of_zeros_is_no_conversion(void **state) {
    Network model = hinted(*state, 1), other = hinted(*state, 0);
    expect_other(&model, &other);
    CaseResult result = network_judge(&model, NULL);
    assert_string_equal(first_explanation(&result).text, "unexplained");
    assert_contains(result.remark, "if the input hint is all zero");
    model = hinted(*state, 1), other = hinted(*state, 1.0 / 255);
    expect_other(&model, &other);
    assert_explained(&model, "input-rescaled: hint");
}

static Network pooled(Scope *scope, bool pools) {
    Network network = network_start(scope), *n = &network;
    int y =
        conv(n, "first", network_input(n, "x", normal(n, SHAPE(1, 3, 6, 6))), SHAPE(8, 3, 3, 3));
    if (pools)
        y = NODE(n, "pool", "MaxPool", INPUTS(y), WITH_INTS("kernel_shape", 3, 3),
                 WITH_INTS("pads", 1, 1, 1, 1));
    network_output(n, conv(n, "second", y, SHAPE(8, 8, 1, 1)));
    return network;
}

// In a map of 4, a dilation of 4 or more leaves each window only its middle.
static void a_skipped_pool_is_not_called_dilated(void **state) {
    Network model = pooled(*state, true), other = pooled(*state, false);
    expect_other(&model, &other);
    CaseResult result = network_judge(&model, NULL);
    assert_string_equal(first_explanation(&result).text, "unexplained");
}

// A float16 classifier with float32 ends, as converters write it.
static Network half_classifier(Scope *scope, uint64_t image) {
    Network network = network_start(scope), *n = &network;
    Random random = {image};
    int y =
        network_input(n, "x", random_tensor(scope, &random, DTYPE_FLOAT32, SHAPE(1, 3, 10, 10)));
    y = NODE(n, "narrow", "Cast", INPUTS(y), WITH_INT("to", DTYPE_FLOAT16));
    const Shape shapes[] = {SHAPE(8, 3, 3, 3), SHAPE(16, 8, 3, 3), SHAPE(100, 16, 1, 1)};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        y = i ? PLAIN_NODE(n, "tanh", "Tanh", INPUTS(y)) : y;
        y = i == 2 ? PLAIN_NODE(n, "pool", "GlobalAveragePool", INPUTS(y)) : y;
        y = PLAIN_NODE(n, text_format(scope, "c%zu", i), "Conv",
                       INPUTS(y, network_weights(n, "w", DTYPE_FLOAT16, shapes[i])));
    }
    // An offset makes float32's steps large beside a slight move.
    Tensor offset = tensor_wrap(DTYPE_FLOAT16, (Shape){0}, (const double[]){2});
    y = PLAIN_NODE(n, "shift", "Add", INPUTS(y, network_constant(n, "offset", offset)));
    network_output(n, NODE(n, "wide", "Cast", INPUTS(y), WITH_INT("to", DTYPE_FLOAT32)));
    return network;
}

// Sixteen offsets before the pool give the scores of any other image.
static void a_cast_does_not_hide_what_a_fit_absorbs(void **state) {
    for (uint64_t image = 2; image < 5; image++) {
        Network model = half_classifier(*state, 1), other = half_classifier(*state, image);
        expect_other(&model, &other);
        CaseResult result = network_judge(&model, NULL);
        assert_string_equal(first_explanation(&result).text, "unexplained");
    }
}

static Network normalising(Scope *scope, double scale) {
    Network network = network_start(scope), *n = &network;
    Tensor image = normal(n, SHAPE(1, 3, 64, 64));
    for (size_t i = 0; i < tensor_count(&image); i++)
        values_of(image)[i] = scale * (0.5 + 0.05 * values_of(image)[i]);
    int y = conv(n, "first", network_input(n, "x", image), SHAPE(4, 3, 3, 3));
    y = PLAIN_NODE(n, "norm", "InstanceNormalization",
                   INPUTS(y, network_weights(n, "s", DTYPE_FLOAT32, SHAPE(4)),
                          network_weights(n, "b", DTYPE_FLOAT32, SHAPE(4))));
    network_output(n, conv(n, "second", y, SHAPE(4, 4, 3, 3)));
    return network;
}

// 255 times the input is as an epsilon of 1e-5/255², which is next to none.
static void an_input_scale_is_listed_before_the_epsilon_that_it_mimics(void **state) {
    Network model = normalising(*state, 1), other = normalising(*state, 255);
    expect_other(&model, &other);
    assert_explained(&model, "input-rescaled: x");
}

// Each size is about 1. One unit of the branch lives, and only by its bias of 1, unless the weights
// are large.
static Network branching(Scope *scope, double weight) {
    Network network = network_start(scope), *n = &network;
    int y = NODE(n, "first", "Conv",
                 INPUTS(network_input(n, "x", normal(n, SHAPE(1, 3, 10, 10))),
                        network_weights(n, "w", DTYPE_FLOAT32, SHAPE(2, 3, 3, 3))),
                 WITH_INTS("pads", 1, 1, 1, 1));
    int mean = PLAIN_NODE(n, "mean", "GlobalAveragePool",
                          INPUTS(PLAIN_NODE(n, "tanh", "Tanh", INPUTS(y))));
    int w = network_constant(n, "v",
                             FLOATS(SHAPE(8, 2, 1, 1), weight, weight, 8, -8.5, -8.5, 8, 9, -9.5,
                                    -9.5, 9, 7, -7.5, -7.5, 7, 6, -6.5));
    int size = PLAIN_NODE(n, "cosh", "Cosh", INPUTS(mean));
    int unit = PLAIN_NODE(
        n, "unit", "Conv",
        INPUTS(size, w, network_constant(n, "b", FLOATS(SHAPE(8), 1, 0, 0, 0, 0, 0, 0, 0))));
    unit = PLAIN_NODE(n, "relu", "Relu", INPUTS(unit));
    unit = PLAIN_NODE(n, "spread", "Conv",
                      INPUTS(unit, network_weights(n, "w", DTYPE_FLOAT32, SHAPE(2, 8, 1, 1)),
                             network_weights(n, "c", DTYPE_FLOAT32, SHAPE(2))));
    y = PLAIN_NODE(n, "add", "Add", INPUTS(y, unit));
    network_output(n,
                   conv(n, "last", PLAIN_NODE(n, "curve", "Tanh", INPUTS(y)), SHAPE(2, 2, 3, 3)));
    return network;
}

static void a_mistake_that_kills_a_branch_is_not_named(void **state) {
    Network model = branching(*state, -0.25), other = branching(*state, -3);
    expect_other(&model, &other);
    CaseResult result = network_judge(&model, NULL);
    assert_string_equal(first_explanation(&result).text, "unexplained");
}

// Through the epsilon, such scales would follow any slight scale behind the norm.
static void a_scale_before_an_instance_norm_is_not_fitted(void **state) {
    Network model = normalising(*state, 1), other = normalising(*state, 1);
    Tensor scales = other.graph->values[other.graph->nodes[1].inputs[1]].declared;
    for (size_t i = 0; i < 4; i++)
        values_of(scales)[i] *= 1 - 1e-3 * (double)(i + 1);
    expect_other(&model, &other);
    CaseResult result = network_judge(&model, NULL);
    require(!strstr(first_explanation(&result).text, "first"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_scale_before_an_instance_norm_is_not_fitted),
        SCOPED_TEST(a_mistake_that_kills_a_branch_is_not_named),
        SCOPED_TEST(an_input_scale_is_listed_before_the_epsilon_that_it_mimics),
        SCOPED_TEST(a_cast_does_not_hide_what_a_fit_absorbs),
        SCOPED_TEST(a_skipped_pool_is_not_called_dilated),
        SCOPED_TEST(an_input_of_zeros_is_no_conversion),
        SCOPED_TEST(a_fault_in_a_gate_is_not_called_a_scale_of_channels),
        SCOPED_TEST(a_scale_beside_a_gate_is_named_from_two_images),
        SCOPED_TEST(a_lost_dilation_is_named_unless_the_input_is_flat),
        SCOPED_TEST(a_layout_between_two_convs_is_laid_to_both),
        SCOPED_TEST(a_last_sigmoid_is_the_outputs_also_beside_another_mistake),
        SCOPED_TEST(a_sigmoid_on_the_output_may_err_as_any_other_does),
        SCOPED_TEST(a_lost_bias_is_fitted_in_channels_that_it_leaves_dead),
        SCOPED_TEST(a_flat_input_is_not_fitted),
        SCOPED_TEST(a_spelled_out_activation_is_missed_on_either_side),
        SCOPED_TEST(one_preparation_is_found_in_two_inputs),
        SCOPED_TEST(a_mistake_at_the_outputs_goes_by_their_names),
        SCOPED_TEST(a_fit_that_only_takes_a_part_of_a_small_fault_is_no_cause),
        SCOPED_TEST(an_output_that_is_stored_twice_has_not_changed_places),
        SCOPED_TEST(other_values_get_no_cause_where_outputs_feed_each_other),
        SCOPED_TEST(outputs_that_feed_each_other_may_have_changed_places),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

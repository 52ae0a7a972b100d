// What the data must show before a cause is named.
#include "support/chain.h"

#include <string.h>

static const ChainShape DENSE = {.layers = 3, .channels = 4, .side = 10};

static void weights_that_differ_by_any_amount_get_no_cause(void **state) {
    for (int size = 0; size < 9; size++) {
        Chain right = chain_build(*state, DENSE), wrong = chain_build(*state, DENSE);
        perturb(wrong.w[size % 3], 1e-4 * pow(3, size), (uint64_t)size);
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, NULL);
        require(text_equal(first_explanation(&result).text, "unexplained"));
        assert_contains(result.remark, "Ruled out: each variant of the listed causes");
        assert_contains(result.remark, "Next: ");
        require(!strstr(result.remark, "--precision"));
    }
}

// A float32 value agrees in at most 24 bits, and a network's cause needs 30.
static void one_value_is_too_few_and_four_are_enough(void **state) {
    ChainShape shape = {.layers = 2, .channels = 6, .side = 5, .classes = 1};
    Chain one = chain_with_flip(*state, shape, 1);
    CaseResult result = network_judge(&one.network, NULL);
    require(!result.explanation_count);
    assert_contains(result.remark, "too few");
    assert_contains(result.remark, "larger input of random values");
    shape.classes = 4;
    Chain four = chain_with_flip(*state, shape, 1);
    assert_explained(&four.network, "kernel-flipped: c1");
}

// The first conv gives x, or x - 100 if its bias of -100 counts twice. Behind the Relu, the last
// conv then gives its own bias, as it would after any mistake that leaves nothing positive.
static void a_mistake_is_not_named_for_values_that_any_other_would_give(void **state) {
    for (int dead = 0; dead <= 1; dead++) {
        Network networks[2];
        int y = ABSENT;
        for (int twice = 0; twice <= 1; twice++) {
            Network *network = &networks[twice];
            *network = network_start(*state);
            double bias = dead ? -100 : -0.5;
            int x = network_input(
                network, "x",
                random_tensor(*state, &network->random, DTYPE_FLOAT32, SHAPE(1, 1, 40)));
            int lifted =
                PLAIN_NODE(network, "lift", "Add",
                           INPUTS(x, network_constant(network, "c", FLOATS(SHAPE(1), -bias))));
            int w = network_constant(network, "w", FLOATS(SHAPE(1, 1, 1), 1));
            int b = network_constant(network, "b", FLOATS(SHAPE(1), bias * (1 + twice)));
            int u = PLAIN_NODE(network, "first", "Conv", INPUTS(lifted, w, b));
            u = PLAIN_NODE(network, "relu", "Relu", INPUTS(u));
            y = PLAIN_NODE(network, "last", "Conv",
                           INPUTS(u, network_weights(network, "v", DTYPE_FLOAT32, SHAPE(5, 1, 3)),
                                  network_weights(network, "d", DTYPE_FLOAT32, SHAPE(5))));
            network_output(network, y);
        }
        network_store(networks, y, network_compute(&networks[1], y));
        CaseResult result = network_judge(networks, NULL);
        assert_verdict(result, VERDICT_FAIL);
        assert_contains(result.message, dead ? "unexplained" : "Cause: ");
    }
}

static bool load_other(Scope *scope, const void *state, size_t index, Case *other) {
    (void)scope, (void)index;
    *other = ((const Chain *)state)->network.test_case;
    other->name = "the_second";
    return true;
}

static void a_cause_must_hold_for_the_other_data_sets(void **state) {
    ChainShape shape = DENSE;
    shape.input_seed = 7;
    Chain first = chain_with_flip(*state, DENSE, 1);
    for (int layer = 1; layer <= 2; layer++) {
        Chain second = chain_with_flip(*state, shape, layer);
        JudgeOptions options = judge_defaults();
        options.others = &(OtherDataSets){1, load_other, &second};
        CaseResult result = network_judge(&first.network, &options);
        assert_contains(result.message, layer == 1
                                            ? "Cause: kernel-flipped in c1"
                                            : "fits kernel-flipped in c1, but the_second does not");
        require(result.explanation_count == (layer == 1));
    }
}

typedef struct {
    const Chain *alike, *unlike;
    size_t position; // of the one that is unlike
} Siblings;

static bool load_sibling(Scope *scope, const void *state, size_t index, Case *other) {
    const Siblings *siblings = state;
    return load_other(scope, index == siblings->position ? siblings->unlike : siblings->alike,
                      index, other);
}

static void fifteen_other_data_sets_are_heard(void **state) {
    Chain first = chain_with_flip(*state, DENSE, 1), unlike = chain_with_flip(*state, DENSE, 2);
    for (size_t position = 14; position <= 15; position++) {
        JudgeOptions options = judge_defaults();
        options.others = &(OtherDataSets){20, load_sibling, &(Siblings){&first, &unlike, position}};
        require(network_judge(&first.network, &options).explanation_count == (position == 15));
    }
}

static void causes_that_the_data_cannot_tell_apart_are_listed_with_what_would(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 2, 2), 3, 5, 7, 9));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 2, 2), 1, 10, 100, 1));
    int y = NODE(&network, "conv", "Conv", INPUTS(x, w), WITH_INTS("pads", 1, 1, 0, 0));
    // With equal ends on its diagonal, the kernel is the same flipped as transposed: [1,100;10,1].
    network_store(&network, y, FLOATS(SHAPE(1, 1, 2, 2), 3, 30 + 5, 300 + 7, 3 + 500 + 70 + 9));
    CaseResult result = network_judge(&network, NULL);
    require(result.explanation_count == 2);
    assert_string_equal(result.explanations[0].causes[0], "kernel-flipped");
    assert_string_equal(result.explanations[1].causes[0], "kernel-transposed");
    assert_contains(result.remark, "only other sizes or weights could tell them apart");
}

static void an_inner_offset_or_scale_is_fitted(void **state) {
    for (int scaled = 0; scaled <= 1; scaled++) {
        Chain right = chain_build(*state, DENSE), wrong = chain_build(*state, DENSE);
        size_t run = tensor_count(&wrong.w[1]) / 4;
        for (size_t i = 0; scaled && i < 4 * run; i++)
            values_of(wrong.w[1])[i] *= (double[]){1.25, 0.75, 1.5, 1.125}[i / run];
        for (size_t i = 0; i < 4; i++)
            values_of(wrong.b[1])[i] += (double[]){0.25, -0.125, 0.5, 0.0625}[i];
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, NULL);
        assert_contains(first_explanation(&result).text,
                        scaled ? "channels-rescaled: c1" : "bias-extra: c1");
        const Fit *fit = &result.explanations[0].mistake.variants[0].fit;
        assert_float_equal(scaled ? fit->scale[2] : fit->offset[2], scaled ? 1.5 : 0.5, 1e-4);
    }
}

static void an_input_is_fitted_to_constants_that_no_table_has(void **state) {
    Chain right = chain_build(*state, DENSE), wrong = chain_build(*state, DENSE);
    Tensor x = wrong.network.test_case.inputs.items[0].tensor;
    for (size_t i = 0; i < tensor_count(&x); i++)
        values_of(x)[i] = values_of(x)[i] * (double[]){1.7, 0.6, 1.3}[i / 100] + 0.3;
    chain_expect(&right, &wrong);
    assert_explained(&right.network, "input-rescaled: x");
}

// Bytes against a normalisation of nobody's: sixty times apart, and behind eight Relus.
static void an_input_is_fitted_from_the_nearest_known_conversion(void **state) {
    const ChainShape shape = {.layers = 8, .channels = 8, .side = 10};
    Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
    double *bytes = values_of(right.network.test_case.inputs.items[0].tensor);
    double *normalised = values_of(wrong.network.test_case.inputs.items[0].tensor);
    for (size_t i = 0; i < 300; i++) {
        bytes[i] = (double)(i * 97 % 256);
        normalised[i] =
            (bytes[i] - (double[]){150, 130, 90}[i / 100]) / (double[]){40, 45, 75}[i / 100];
    }
    chain_expect(&right, &wrong);
    CaseResult result = network_judge(&right.network, NULL);
    assert_contains(first_explanation(&result).text, "input-rescaled: x");
    const Fit *fit = &result.explanations[0].mistake.variants[0].fit;
    assert_float_equal(fit->scale[1], 1.0 / 45, 1e-6);
    assert_float_equal(fit->offset[2], -90.0 / 75, 1e-4);
}

static void scale_values(Tensor tensor, size_t first, size_t count, double scale) {
    for (size_t i = first; i < first + count; i++)
        values_of(tensor)[i] *= scale;
}

// An input scaled by 0 gives the same outputs, and so do channels scaled by 0.
static void lost_weights_are_not_called_a_scale(void **state) {
    for (int layers = 1; layers <= 2; layers++) {
        ChainShape shape = {.layers = layers, .channels = 4, .side = 10};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        scale_values(wrong.w[0], 0, tensor_count(&wrong.w[0]), 0);
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, NULL);
        require(!result.explanation_count);
        assert_contains(result.remark, "if c0 adds nothing to its bias");
    }
}

// The levels begin at 0: an input moved to -1..1 is negative here, and so erased.
static void lost_weights_are_not_called_an_input_that_a_quantizer_erases(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 4), 0.1, 0.4, 0.25, 0.3));
    int scale = network_constant(&network, "scale", FLOATS(SHAPE(1), 0.01));
    x = PLAIN_NODE(&network, "q", "QuantizeLinear", INPUTS(x, scale));
    x = PLAIN_NODE(&network, "dq", "DequantizeLinear", INPUTS(x, scale));
    int w = network_constant(&network, "w", FLOATS(SHAPE(2, 1, 1), 30, -50));
    int b = network_constant(&network, "b", FLOATS(SHAPE(2), 2, 7));
    int y = PLAIN_NODE(&network, "conv", "Conv", INPUTS(x, w, b));
    network_store(&network, y, FLOATS(SHAPE(1, 2, 4), 2, 2, 2, 2, 7, 7, 7, 7));
    CaseResult result = network_judge(&network, NULL);
    require(!result.explanation_count);
    assert_contains(result.remark, "if conv adds nothing to its bias");
}

static void a_lost_input_channel_is_no_preparation_but_a_faint_one_is(void **state) {
    for (int lost = 0; lost <= 1; lost++) {
        ChainShape shape = {.layers = 1, .channels = 4, .side = 10};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        for (size_t map = 0; map < 4; map++)
            scale_values(wrong.w[0], 27 * map + 18, 9, lost ? 0 : 0.01);
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, NULL);
        assert_contains(result.message, lost ? "unexplained" : "input-rescaled");
        if (lost)
            continue;
        assert_contains(result.explanations[0].message, "scaled by [0.01] in channel [2] only");
        assert_contains(result.explanations[0].message, "or the first layer's weights are scaled");
    }
}

static void a_fit_tells_only_of_what_it_changes(void **state) {
    for (int trial = 0; trial < 4; trial++) {
        ChainShape shape = {.layers = 1 + trial % 2, .channels = 6, .side = 10};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        bool uniform = trial >= 2;
        int layer = uniform ? shape.layers - 1 : 0;
        values_of(wrong.b[0])[5] += uniform ? 0 : 0.25;
        scale_values(wrong.w[layer], 0, tensor_count(&wrong.w[layer]), uniform ? 3 : 1);
        scale_values(wrong.b[layer], 0, 6, uniform ? 3 : 1);
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, NULL);
        assert_contains(first_explanation(&result).text,
                        uniform ? "channels-rescaled" : "bias-extra");
        assert_contains(result.explanations[0].message,
                        uniform ? "The scales are all alike"
                                : "offset by [0.25] in channel [5] only");
    }
}

static void a_mirror_on_one_axis_is_not_blamed_on_the_kernels(void **state) {
    enum { SIDE = 5 };
    ChainShape shape = {.layers = 2, .channels = 6, .side = SIDE, .classes = 20};
    Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
    Tensor image = wrong.network.test_case.inputs.items[0].tensor;
    for (double *row = values_of(image); row < values_of(image) + tensor_count(&image); row += SIDE)
        for (int i = 0; i < SIDE / 2; i++) {
            double held = row[i];
            row[i] = row[SIDE - 1 - i];
            row[SIDE - 1 - i] = held;
        }
    chain_expect(&right, &wrong);
    CaseResult result = network_judge(&right.network, NULL);
    assert_int_equal(result.explanation_count, 0);
    assert_contains(result.remark, "A mirrored input gives these outputs");
}

// Mirrored kernels on a mirrored image give the mirrored result, which a global pool cannot tell.
static void a_mirrored_input_is_offered_where_it_gives_the_same(void **state) {
    for (int pooled = 0; pooled <= 1; pooled++) {
        ChainShape shape = {.layers = 2, .channels = 6, .side = 5, .classes = (int64_t)pooled * 20};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        flip_kernels(wrong.w[0]);
        flip_kernels(wrong.w[1]);
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, NULL);
        assert_contains(first_explanation(&result).text, "kernel-flipped: c0 c1");
        require((strstr(result.remark, "A mirrored input") != NULL) == pooled);
    }
}

static void two_causes_come_in_the_order_of_their_nodes(void **state) {
    for (int flipped = 0; flipped <= 2; flipped += 2) {
        Chain right = chain_build(*state, DENSE), wrong = chain_build(*state, DENSE);
        flip_kernels(wrong.w[flipped]);
        scale_values(wrong.b[1], 0, 4, 0);
        chain_expect(&right, &wrong);
        assert_explained(&right.network, flipped ? "bias-dropped+kernel-flipped: c1 c2"
                                                 : "kernel-flipped+bias-dropped: c0 c1");
    }
}

// ImageNet's constants on a BGR image whose colours differ much, so that often neither mistake
// alone brings the outputs nearer.
static void bgr_is_found_together_with_a_normalisation(void **state) {
    static const double MEAN[] = {0.485, 0.456, 0.406}, DEVIATION[] = {0.229, 0.224, 0.225};
    for (uint64_t seed = 0; seed < 16; seed++) {
        ChainShape shape = {.layers = 2 + (int)seed % 4, .channels = 2 + (int)seed / 4, .side = 6};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        double *own = values_of(right.network.test_case.inputs.items[0].tensor);
        double *other = values_of(wrong.network.test_case.inputs.items[0].tensor);
        Random random = {seed};
        for (size_t i = 0; i < 108; i++) {
            size_t colour = 2 - i / 36;
            own[i] = (float)(0.3 * random_unit(&random) + 0.3 * (double)((colour + seed) % 3));
            other[colour * 36 + i % 36] = (own[i] - MEAN[colour]) / DEVIATION[colour];
        }
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, NULL);
        assert_contains(first_explanation(&result).text, "input-channels-reversed");
        assert_contains(first_explanation(&result).text, "input-rescaled");
    }
}

// 1.0004 times 100.47 is 100.51, and in TF32 100.47 or less. Any small loss would tip it as well.
static void one_tipped_level_is_no_signature(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 4), 100.46875, 3, 20, 7));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 1.0004));
    int scale = network_constant(&network, "scale", FLOATS(SHAPE(1), 1));
    int y = PLAIN_NODE(&network, "conv", "Conv", INPUTS(x, w));
    y = PLAIN_NODE(&network, "q", "QuantizeLinear", INPUTS(y, scale));
    y = PLAIN_NODE(&network, "dq", "DequantizeLinear", INPUTS(y, scale));
    network_store(&network, y, FLOATS(SHAPE(1, 1, 4), 100, 3, 20, 7));
    assert_explained(&network, "unexplained");
}

// Forty outputs hang on four pooled channels, so four offsets in the last conv absorb any fault.
// With two images they no longer do, and a real offset is told from other weights.
static void a_fit_that_would_absorb_any_fault_is_not_named(void **state) {
    for (int trial = 0; trial < 4; trial++) {
        ChainShape shape = {
            .layers = 2, .channels = 4, .side = 3, .batch = 1 + trial / 2 * 3, .classes = 40};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        perturb(trial % 2 ? wrong.b[1] : wrong.w[0], 0.5, 1);
        chain_expect(&right, &wrong);
        assert_explained(&right.network, trial == 3 ? "bias-extra: c1" : "unexplained");
    }
}

static void cut_weights(Chain *chain, int layers, int bits, bool truncate) {
    for (int layer = 0; layer < layers; layer++)
        for (size_t i = 0; i < tensor_count(&chain->w[layer]); i++) {
            int exponent = 0;
            double *w = &values_of(chain->w[layer])[i];
            double digits = ldexp(frexp(*w, &exponent), bits);
            *w = ldexp(truncate ? trunc(digits) : nearbyint(digits), exponent - bits);
        }
}

static void a_precision_is_named_on_its_signature_and_not_on_its_size(void **state) {
    const ChainShape deep = {.layers = 8, .channels = 8, .side = 6};
    for (int trial = 0; trial < 6; trial++) {
        int bits = trial % 2 ? 8 : 11, form = trial / 2;
        Chain right = chain_build(*state, deep), wrong = chain_build(*state, deep);
        if (form < 2)
            cut_weights(&wrong, deep.layers, bits, form);
        for (int layer = 0; form == 2 && layer < deep.layers; layer++)
            perturb(wrong.w[layer], ldexp(0.5, -bits), (uint64_t)layer);
        chain_expect(&right, &wrong);
        JudgeOptions options = judge_defaults();
        CaseResult result = network_judge(&right.network, &options);
        assert_verdict(result, VERDICT_FAIL);
        assert_contains(result.message, form == 2    ? "rounding, but lacks its signature"
                                        : bits == 11 ? "Cause: precision-tf32"
                                                     : "Cause: precision-bfloat16");
    }
}

// A bias of 0.0005 is lost in bfloat16's noise, but not in float32's.
static void a_precision_excuses_no_listed_cause(void **state) {
    JudgeOptions options = judge_defaults();
    options.precision = PRECISION_BFLOAT16;
    for (int listed = 0; listed <= 1; listed++) {
        Chain right = chain_build(*state, DENSE), wrong = chain_build(*state, DENSE);
        for (size_t i = 0; i < 4; i++) {
            values_of(right.b[1])[i] = 0.0005 * (double)(i + 1);
            values_of(wrong.b[1])[i] = listed ? 0 : values_of(right.b[1])[i];
        }
        perturb(wrong.w[0], listed ? 0 : 1e-3, 1);
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, &options);
        if (listed)
            assert_contains(first_explanation(&result).text, "bias-dropped: c1");
        else
            assert_verdict(result, VERDICT_PASS);
    }
}

// The other side computes in float16, on pixels from 0.3 to 0.7 that it has changed.
static CaseResult judge_changed_pixels(Scope *scope, ChainShape shape, double power, double scale) {
    Chain right = chain_build(scope, shape), wrong = chain_build(scope, shape);
    Tensor own = right.network.test_case.inputs.items[0].tensor;
    Random random = {shape.input_seed};
    for (size_t i = 0; i < tensor_count(&own); i++) {
        double x = values_of(own)[i] = (float)(0.3 + 0.4 * random_unit(&random));
        values_of(wrong.network.test_case.inputs.items[0].tensor)[i] = scale * pow(x, power);
    }
    cut_weights(&wrong, shape.layers, 11, false);
    chain_expect(&right, &wrong);
    JudgeOptions options = judge_defaults();
    options.precision = PRECISION_FLOAT16;
    return network_judge(&right.network, &options);
}

// A line is within a few percent of a power's change, and float16 hides that much of a small one.
static void in_16_bits_a_gamma_is_not_called_a_scale(void **state) {
    CaseResult result = judge_changed_pixels(*state, (ChainShape){3, 8, .side = 6}, 1.06, 1);
    require(text_equal(first_explanation(&result).text, "unexplained"));
    assert_contains(result.remark, "so would a curve on the input");
    result = judge_changed_pixels(*state, DENSE, 1, 1.7);
    assert_contains(first_explanation(&result).text, "input-rescaled: x");
}

// Behind a global pool, the 64 values have only as many directions as there are channels.
static void in_16_bits_nothing_is_named_for_coming_near(void **state) {
    const struct {
        int layers, channels;
        double power;
    } rows[] = {{2, 2, 1.06}, {2, 2, 1.12}, {4, 2, 1.25}, {4, 4, 1.03}, {4, 4, 1.12}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        ChainShape shape = {rows[i].layers, rows[i].channels, .side = 6, .classes = 64};
        CaseResult result = judge_changed_pixels(*state, shape, rows[i].power, 1);
        assert_contains(first_explanation(&result).text, "unexplained");
    }
}

static void in_16_bits_a_cause_needs_many_directions(void **state) {
    JudgeOptions options = judge_defaults();
    options.precision = PRECISION_BFLOAT16;
    for (int channels = 2; channels <= 16; channels += 14) {
        ChainShape shape = {2, channels, .side = 4, .classes = 64};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        flip_kernels(wrong.w[1]);
        perturb(wrong.w[0], 4e-3, 1);
        chain_expect(&right, &wrong);
        CaseResult result = network_judge(&right.network, &options);
        assert_contains(result.message, channels == 2 ? "too few" : "Cause: kernel-flipped in c1");
    }
}

static void rounding_in_early_tensors_does_not_hide_a_later_fault(void **state) {
    const ChainShape shape = {.layers = 6, .channels = 4, .side = 8};
    for (int faulty = 0; faulty <= 1; faulty++) {
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        cut_weights(&wrong, shape.layers, 11, false);
        if (faulty)
            flip_kernels(wrong.w[4]);
        for (int i = 0; i < shape.layers; i++)
            network_store(&right.network, right.convs[i],
                          network_compute(&wrong.network, wrong.convs[i]));
        assert_explained(&right.network,
                         faulty ? "kernel-flipped+precision-tf32: c4" : "precision-tf32: c0");
    }
}

// Other weights keep the fit from matching.
static void the_only_conv_without_a_bias_is_pointed_out(void **state) {
    const struct {
        int layers, zeroed;
        bool said;
    } rows[] = {{4, 1, true}, {4, 2, false}, {3, 1, false}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        ChainShape shape = {rows[i].layers, .channels = 4, .side = 6};
        Chain model = chain_build(*state, shape), other = chain_build(*state, shape);
        for (int layer = 0; layer < rows[i].zeroed; layer++)
            scale_values(model.b[layer], 0, 4, 0);
        perturb(other.w[2], 0.1, 1);
        chain_expect(&model, &other);
        CaseResult result = network_judge(&model.network, NULL);
        require((strstr(result.remark, "only c0 has no bias") != NULL) == rows[i].said);
    }
}

// A fit to the last conv's own output takes most of the error first.
static void a_rule_replaces_a_fit_in_a_pair(void **state) {
    ChainShape shape = {.layers = 3, .channels = 4, .side = 16};
    Chain model = chain_build(*state, shape), other = chain_build(*state, shape);
    scale_values(model.w[2], 0, tensor_count(&model.w[2]), 0.125);
    scale_values(other.w[2], 0, tensor_count(&other.w[2]), 0.125);
    scale_values(other.b[0], 0, 4, 0);

    scale_values(other.b[2], 0, 4, 0);
    chain_expect(&model, &other);
    assert_explained(&model.network, "bias-dropped: c0 c2");
}

static void an_inverted_channel_is_no_preparation(void **state) {
    for (int sign = -1; sign <= 1; sign += 2) {
        ChainShape shape = {.layers = 1, .channels = 4, .side = 10};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        scale_values(wrong.network.test_case.inputs.items[0].tensor, 100, 100, 0.6 * sign);
        chain_expect(&right, &wrong);
        assert_explained(&right.network, sign < 0 ? "unexplained" : "input-rescaled: x");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(an_inverted_channel_is_no_preparation),
        SCOPED_TEST(a_rule_replaces_a_fit_in_a_pair),
        SCOPED_TEST(the_only_conv_without_a_bias_is_pointed_out),
        SCOPED_TEST(weights_that_differ_by_any_amount_get_no_cause),
        SCOPED_TEST(one_value_is_too_few_and_four_are_enough),
        SCOPED_TEST(a_mistake_is_not_named_for_values_that_any_other_would_give),
        SCOPED_TEST(a_cause_must_hold_for_the_other_data_sets),
        SCOPED_TEST(fifteen_other_data_sets_are_heard),
        SCOPED_TEST(causes_that_the_data_cannot_tell_apart_are_listed_with_what_would),
        SCOPED_TEST(an_inner_offset_or_scale_is_fitted),
        SCOPED_TEST(an_input_is_fitted_from_the_nearest_known_conversion),
        SCOPED_TEST(an_input_is_fitted_to_constants_that_no_table_has),
        SCOPED_TEST(lost_weights_are_not_called_a_scale),
        SCOPED_TEST(lost_weights_are_not_called_an_input_that_a_quantizer_erases),
        SCOPED_TEST(a_lost_input_channel_is_no_preparation_but_a_faint_one_is),
        SCOPED_TEST(a_fit_tells_only_of_what_it_changes),
        SCOPED_TEST(a_mirror_on_one_axis_is_not_blamed_on_the_kernels),
        SCOPED_TEST(a_mirrored_input_is_offered_where_it_gives_the_same),
        SCOPED_TEST(two_causes_come_in_the_order_of_their_nodes),
        SCOPED_TEST(bgr_is_found_together_with_a_normalisation),
        SCOPED_TEST(one_tipped_level_is_no_signature),
        SCOPED_TEST(a_fit_that_would_absorb_any_fault_is_not_named),
        SCOPED_TEST(a_precision_is_named_on_its_signature_and_not_on_its_size),
        SCOPED_TEST(a_precision_excuses_no_listed_cause),
        SCOPED_TEST(in_16_bits_a_gamma_is_not_called_a_scale),
        SCOPED_TEST(in_16_bits_nothing_is_named_for_coming_near),
        SCOPED_TEST(in_16_bits_a_cause_needs_many_directions),
        SCOPED_TEST(rounding_in_early_tensors_does_not_hide_a_later_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

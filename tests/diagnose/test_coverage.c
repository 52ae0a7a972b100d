// Which convs a pass vouches for, and why it leaves out the others.
#include "support/coverage.h"

static void flip_weights(Network *network, const char *name) {
    for (const Node *node = network->graph->nodes;
         node < network->graph->nodes + network->graph->node_count; node++) {
        if (!text_equal(node->name, name))
            continue;
        Tensor w = network->graph->values[node->inputs[1]].declared;
        for (double *kernel = values_of(w); kernel < values_of(w) + tensor_count(&w); kernel += 9)
            for (size_t i = 0; i < 4; i++) {
                double first = kernel[i];
                kernel[i] = kernel[8 - i];
                kernel[8 - i] = first;
            }
    }
}

// The claim itself, across the scales at which a flip fades from sight.
static void a_flip_fails_wherever_its_conv_is_vouched_for(void **state) {
    for (int narrow = 0; narrow < 2; narrow++) {
        JudgeOptions options = judge_defaults();
        options.search_seconds = 0;
        options.precision = narrow ? PRECISION_BFLOAT16 : PRECISION_DECLARED;
        for (int exponent = 0; exponent > -28; exponent--) {
            Network network = network_start(*state);
            int block = scaled_block(&network, conv(&network, "first", image(&network, 8), 3),
                                     ldexp(1, exponent));
            CaseResult result =
                judge_own_output(&network, conv(&network, "last", block, 1), &options);
            bool vouched = result.coverage.vouched == 3;
            flip_weights(&network, "inner");
            require(!vouched || network_judge(&network, &options).verdict == VERDICT_FAIL);
            // float32 has 24 bits and bfloat16 has 8. A mistake has to pass several roundings.
            require(vouched || exponent < (narrow ? -1 : -13));
            if (exponent < (narrow ? -12 : -25))
                expect(result, 2, "tiny scale");
        }
    }
}

static void a_dead_unit_hides_what_comes_before_it(void **state) {
    for (int dead = 0; dead < 2; dead++) {
        Network network = network_start(*state);
        int shifted = with_constant(&network, "Sub", conv(&network, "conv", image(&network, 8), 3),
                                    dead ? 100 : 2);
        int y = PLAIN_NODE(&network, "relu", "Relu", INPUTS(shifted));
        expect(judge_own_output(&network, y, NULL), !dead, dead ? "dead or saturated" : NULL);
    }
}

// On a flat map, a flip mirrors the output, which a global pool does not see.
static void a_flat_map_excuses_a_flip_only_if_the_input_is_flat(void **state) {
    for (int flat = 0; flat < 2; flat++) {
        Network network = network_start(*state);
        int x = image(&network, 4);
        for (size_t i = 0; flat && i < 64; i++)
            values_of(network.test_case.inputs.items->tensor)[i] = (double)(i >> 4);
        int level = flat ? x : with_constant(&network, "Max", x, 10);
        int y = PLAIN_NODE(&network, "sin", "Sin", INPUTS(conv(&network, "conv", level, 3)));
        y = PLAIN_NODE(&network, "mean", "GlobalAveragePool", INPUTS(y));
        expect(judge_own_output(&network, y, NULL), flat, "same at every position");
    }
}

// With weights of any order, some element saturates. Without weights, none does.
static void a_saturated_maximum_vouches_for_nothing(void **state) {
    Network network = network_start(*state);
    int y = with_constant(&network, "Min", conv(&network, "conv", image(&network, 8), 1), 0.1);
    y = PLAIN_NODE(&network, "largest", "GlobalMaxPool", INPUTS(y));
    expect(judge_own_output(&network, y, NULL), 0, "saturated");
}

static CaseResult judge_lone_conv(Scope *scope, Tensor x, Tensor w, double bias, bool worked) {
    Network network = network_start(scope);
    int input = network_input(&network, "x", x), weights = network_constant(&network, "w", w);
    int b = network_constant(&network, "b", VECTOR(bias));
    network.test_case.worked = worked;
    return judge_own_output(&network,
                            PLAIN_NODE(&network, "conv", "Conv", INPUTS(input, weights, b)), NULL);
}

static void the_data_of_a_lone_conv_may_prove_nothing(void **state) {
    Shape four = SHAPE(1, 1, 4);
    Tensor w = FLOATS(SHAPE(1, 1, 2), 1, 3), zeros = FLOATS(four, 0, 0, 0, 0),
           x = FLOATS(four, 1, 2, 4, 8);
    expect(judge_lone_conv(*state, x, w, 1, false), 1, NULL);
    expect(judge_lone_conv(*state, x, w, 1e4, false), 1, NULL);
    expect(judge_lone_conv(*state, FLOATS(four, 1e-20, 2e-20, 4e-20, 8e-20), w, 1, false), 0,
           "tiny beside its bias");
    expect(judge_lone_conv(*state, zeros, w, 1, false), 0, "are zero");
    expect(judge_lone_conv(*state, FLOATS(four, 2, 2, 2, 2), w, 1, false), 1,
           "same at every position");
    expect(
        judge_lone_conv(*state, FLOATS(four, 2, 2, 2, 2), FLOATS(SHAPE(1, 1, 2), 3, 3), 1, false),
        1, NULL);
    expect(judge_lone_conv(*state, FLOATS(four, 1, NAN, NAN, 8), w, 1, false), 0, "NaN");
    expect(judge_lone_conv(*state, FLOATS(four, NAN, 2, 4, 8), w, 1, false), 1, NULL);
    expect(judge_lone_conv(*state, FLOATS(SHAPE(0, 1, 4), 0), w, 1, false), 0, "no values");
    CaseResult worked = judge_lone_conv(*state, zeros, w, 1, true);
    require(worked.verdict == VERDICT_PASS && !worked.coverage.vouched && !worked.finding_count);
}

// The crop takes both products, and leaves the gap between them.
static void a_conv_that_no_input_could_exercise_passes_with_a_warning(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 2), 1, 2));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 1), 3));
    int y = NODE(&network, "conv", "ConvTranspose", INPUTS(x, w), WITH_INTS("strides", 2),
                 WITH_INTS("pads", 1, 1));
    CaseResult result = judge_own_output(&network, y, NULL);
    require(result.verdict == VERDICT_PASS && find_finding(&result, "not-exercised"));
}

// The terms are 1e7 times their sum, so honest float32 sums differ by more than the whole output.
static void terms_that_cancel_drown_a_mistake(void **state) {
    for (int cancels = 0; cancels < 2; cancels++) {
        Network network = network_start(*state);
        int x = image(&network, 8);
        int wide = conv(&network, "inner", x, 1);
        int raised = with_constant(&network, "Add", wide, cancels ? 3e7 : 0);
        int w = network_constant(&network, "w", FLOATS(SHAPE(1, 4, 1, 1), 1, -1, 1, -1));
        int y = PLAIN_NODE(&network, "difference", "Conv", INPUTS(raised, w));
        CaseResult result = judge_own_output(&network, y, NULL);
        assert_int_equal(result.coverage.vouched, cancels ? 0 : 2);
    }
}

// With full padding, every input meets every tap once, in whichever order.
static void a_global_pool_may_hide_a_flip(void **state) {
    for (int64_t pad = 1; pad < 3; pad++) {
        Network network = network_start(*state);
        int x = image(&network, 32), w = network_weights(&network, "w", F32, SHAPE(4, 4, 3, 3));
        int y = NODE(&network, "conv", "Conv", INPUTS(x, w), WITH_INTS("pads", pad, pad, pad, pad));
        int mean = PLAIN_NODE(&network, "mean", "GlobalAveragePool", INPUTS(y));
        expect(judge_own_output(&network, mean, NULL), pad == 1, pad == 1 ? NULL : "average away");
    }
}

// Taps that do not overlap only trade places in a flip, which a pool over them undoes.
static void a_pool_may_undo_the_flip_of_a_transposed_conv(void **state) {
    for (int pools = 0; pools < 2; pools++) {
        Network network = network_start(*state);
        int w = network_weights(&network, "w", F32, SHAPE(4, 4, 2, 2));
        int y = NODE(&network, "up", "ConvTranspose", INPUTS(image(&network, 8), w),
                     WITH_INTS("strides", 2, 2));
        y = PLAIN_NODE(&network, "sin", "Sin", INPUTS(y));
        if (pools)
            y = PLAIN_NODE(&network, "mean", "GlobalAveragePool", INPUTS(y));
        expect(judge_own_output(&network, y, NULL), !pools, pools ? "pool" : NULL);
    }
}

// Each way gives the sums of the 2x2 blocks of 16x16 maps, in none of which a node shrinks them.
static int sum_blocks(Network *network, int y, int way) {
    Scope *scope = network->scope;
    Tensor ones = tensor_declare(F32, way ? SHAPE(4, 4, 2, 2) : SHAPE(4, 16, 1, 1));
    Tensor pairs = tensor_declare(F32, SHAPE(16, 16)), mask = pairs;
    double *one = tensor_alloc(scope, &ones), *pair = tensor_alloc(scope, &pairs);
    double *kept = tensor_alloc(scope, &mask);
    for (size_t i = 0; i < tensor_count(&ones); i++)
        one[i] = 1;
    for (size_t i = 0; i < tensor_count(&pairs); i++) {
        pair[i] = i / 16 / 2 == i % 16 / 2;
        kept[i] = i / 16 % 2 == 0 && i % 2 == 0;
    }
    int w = network_constant(network, "ones", ones), m = network_constant(network, "m", pairs);
    if (way == 0)
        return PLAIN_NODE(
            network, "sum", "Conv",
            INPUTS(NODE(network, "move", "SpaceToDepth", INPUTS(y), WITH_INT("blocksize", 2)), w));
    if (way == 1)
        return NODE(network, "sum", "Conv", INPUTS(y, w), WITH_INTS("strides", 2, 2),
                    WITH_INTS("pads", 8, 8, 8, 8));
    if (way == 2)
        return PLAIN_NODE(
            network, "mask", "Mul",
            INPUTS(NODE(network, "sum", "Conv", INPUTS(y, w), WITH_INTS("pads", 0, 0, 1, 1)),
                   network_constant(network, "mask", mask)));
    return PLAIN_NODE(network, "rows", "MatMul",
                      INPUTS(m, PLAIN_NODE(network, "columns", "MatMul", INPUTS(y, m))));
}

// The flip moves values within their block, and so changes no block's sum.
static void a_pool_need_not_look_like_one(void **state) {
    for (int way = 0; way < 4; way++) {
        Network network = network_start(*state);
        int w = network_weights(&network, "w", F32, SHAPE(4, 4, 2, 2));
        int y = NODE(&network, "up", "ConvTranspose", INPUTS(image(&network, 8), w),
                     WITH_INTS("strides", 2, 2));
        y = sum_blocks(&network, PLAIN_NODE(&network, "sin", "Sin", INPUTS(y)), way);
        expect(judge_own_output(&network, y, NULL), way < 3, "pool");
    }
}

// With x(-p) = x(p), the flipped kernel gives y(-p), and so the same mean of any function of y.
// The pattern fills the maps, or lies off their centre on black; or one of its values is changed.
static void a_pool_hides_the_flip_of_a_symmetric_input(void **state) {
    enum { SIDE = 16, PLANE = SIDE * SIDE };
    for (int way = 0; way < 3; way++) {
        Network network = network_start(*state);
        Tensor x = random_tensor(*state, &network.random, F32, SHAPE(1, 4, SIDE, SIDE));
        int low = way == 1 ? 2 : 0, high = way == 1 ? 12 : SIDE - 1;
        for (double *map = values_of(x); map < values_of(x) + tensor_count(&x); map += PLANE)
            for (int i = 0; i < PLANE; i++) {
                bool inside =
                    i / SIDE >= low && i / SIDE <= high && i % SIDE >= low && i % SIDE <= high;
                map[i] = inside ? map[(low + high) * (SIDE + 1) - i] : 0;
            }
        values_of(x)[3 * PLANE + 40] += way == 2;
        int y = conv(&network, "conv", network_input(&network, "x", x), 3);
        y = PLAIN_NODE(&network, "mean", "GlobalAveragePool",
                       INPUTS(PLAIN_NODE(&network, "relu", "Relu", INPUTS(y))));
        expect(judge_own_output(&network, y, NULL), way == 2, way == 2 ? NULL : "pool");
    }
}

// The conv adds one number to each map, which the norm takes off again.
static void a_norm_may_remove_all_that_a_conv_gives(void **state) {
    Network network = network_start(*state);
    int x = image(&network, 16);
    int flat = with_constant(&network, "Add", with_constant(&network, "Mul", x, 0), 1);
    int sum = PLAIN_NODE(&network, "sum", "Add", INPUTS(x, conv(&network, "conv", flat, 1)));
    int ones = network_constant(&network, "ones", VECTOR(1, 1, 1, 1));
    int y = PLAIN_NODE(&network, "norm", "InstanceNormalization", INPUTS(sum, ones, ones));
    expect(judge_own_output(&network, y, NULL), 0, "too little");
}

static void labels_count_only_if_there_are_many(void **state) {
    for (int64_t count = 7; count < 9; count++) {
        Network network = network_start(*state);
        int x = network_input(&network, "x",
                              random_tensor(*state, &network.random, F32, SHAPE(1, 4, 1, count)));
        int y = NODE(&network, "label", "ArgMax", INPUTS(conv(&network, "conv", x, 1)),
                     WITH_INT("axis", 1));
        expect(judge_own_output(&network, y, NULL), count == 8, count == 8 ? NULL : "few labels");
    }
}

static void a_conv_that_does_not_run_or_leads_nowhere_is_left_out(void **state) {
    Network network = network_start(*state);
    int x = image(&network, 4);
    int condition = network_constant(&network, "condition", SCALAR(DTYPE_BOOL, 1));
    network.graph->branches = (Branch[]){{ABSENT, condition, true}, {ABSENT, condition, false}};
    network.graph->branch_count = 2;
    network.branch = 0;
    int yes = conv(&network, "yes", x, 3);
    network.branch = 1;
    int no = conv(&network, "no", x, 3);
    network.branch = ABSENT;
    CaseResult result = judge_own_output(
        &network, PLAIN_NODE(&network, "y", "If", INPUTS(condition, yes, no)), NULL);
    expect(result, 1, "branch");
    assert_string_equal(result.coverage.unvouched.items[0], "no");

    network = network_start(*state);
    int first = conv(&network, "first", image(&network, 4), 3);
    conv(&network, "second", first, 3);
    result = judge_own_output(&network, first, NULL);
    expect(result, 1, "no expected tensor depends on it");
    require(find_finding(&result, "only-validated"));
}

static void float32_has_no_hidden_error_to_speak_of(void **state) {
    Network network = network_start(*state);
    CaseResult result =
        judge_own_output(&network, conv(&network, "conv", image(&network, 4), 3), NULL);
    require(result.coverage.measured && result.coverage.hidden_error == 0);
}

// The input is the same draw each time, times `scale` and plus `shift`. Its deviation is near 1.
static CaseResult judge_data_set(Scope *scope, Precedent *precedent, const char *name, int64_t side,
                                 double scale, double shift, double inner_scale) {
    Network network = network_start(scope);
    int x = image(&network, side);
    Tensor input = network.test_case.inputs.items->tensor;
    for (size_t i = 0; i < tensor_count(&input); i++)
        values_of(input)[i] = (float)(values_of(input)[i] * scale + shift);
    JudgeOptions options = judge_defaults();
    options.precedent = precedent;
    network.test_case.name = name;
    return judge_own_output(
        &network, conv(&network, "last", scaled_block(&network, x, inner_scale), 1), &options);
}

static void only_a_like_data_set_repeats_a_full_coverage(void **state) {
    Precedent precedent = {.scope = *state};
    require(judge_data_set(*state, &precedent, "faint", 8, 1, 0, 1e-12).coverage.vouched == 1);
    require(!judge_data_set(*state, &precedent, "first", 8, 1, 0, 1).coverage.precedent);
    CaseResult like = judge_data_set(*state, &precedent, "like", 8, 1.9, 0.2, 1);
    expect(like, 2, NULL);
    assert_string_equal(like.coverage.precedent, "first");
    require(!judge_data_set(*state, &precedent, "louder", 8, 2.1, 0, 1).coverage.precedent);
    require(!judge_data_set(*state, &precedent, "brighter", 8, 1, 1.3, 1).coverage.precedent);
    require(!judge_data_set(*state, &precedent, "larger", 9, 1, 0, 1).coverage.precedent);
    expect(judge_data_set(*state, &precedent, "blank", 8, 0, 0, 1), 0, "zero");
}

static void a_model_without_convs_stays_a_pass(void **state) {
    Network network = network_start(*state);
    JudgeOptions options = judge_defaults();
    options.all = true;
    CaseResult result =
        judge_own_output(&network, with_constant(&network, "Mul", image(&network, 4), 0), &options);
    require(result.verdict == VERDICT_PASS && result.coverage.measured);
}

// The sum's weights are at right angles to what a flip changes, which an estimate cannot know.
static void one_value_may_miss_a_flip_by_chance(void **state) {
    Network network = network_start(*state);
    int x = network_input(&network, "x", FLOATS(SHAPE(1, 1, 3), 0, 1, 3));
    int w = network_constant(&network, "w", FLOATS(SHAPE(1, 1, 2), 1, 0));
    int y = PLAIN_NODE(&network, "conv", "Conv", INPUTS(x, w)); // [0,1], or flipped [1,3]
    y = PLAIN_NODE(&network, "sum", "MatMul",
                   INPUTS(y, network_constant(&network, "v", VECTOR(2, -1))));
    JudgeOptions options = judge_defaults();
    options.fixed_tolerance = true;
    options.atol = 0.01;
    expect(judge_own_output(&network, y, &options), 0, "order of its taps");
}

// Six of 64 positions are exact ties, which the faintest conv decides. So does rounding.
static void labels_that_are_ties_vouch_for_nothing(void **state) {
    Network network = network_start(*state);
    int x = image(&network, 8);
    double *values = values_of(network.test_case.inputs.items->tensor);
    for (size_t i = 0; i < 6; i++)
        values[i] = values[64 + i] = values[128 + i] = values[192 + i] = 0x1p-20;
    int block = scaled_block(&network, x, 0x1p-43);
    int y = NODE(&network, "label", "ArgMax",
                 INPUTS(PLAIN_NODE(&network, "sinh", "Sinh", INPUTS(block))), WITH_INT("axis", 1));
    expect(judge_own_output(&network, y, NULL), 0, "too little");
}

// By its size, an output near 0 would be allowed far less than the rounding before it.
static void an_output_that_cancels_is_no_sharper_for_it(void **state) {
    Network network = network_start(*state);
    int x = PLAIN_NODE(&network, "sin", "Sin", INPUTS(image(&network, 4)));
    Tensor offsets = network_compute(&network, x);
    double *values = tensor_detach(*state, &offsets);
    for (size_t i = 0; i < 64; i++)
        values[i] = i ? 0 : nextafterf((float)values[i], 0);
    int block = scaled_block(&network, x, 1e-8);
    int y =
        PLAIN_NODE(&network, "y", "Sub", INPUTS(block, network_constant(&network, "c", offsets)));
    expect(judge_own_output(&network, y, NULL), 0, "tiny scale");
}

static void a_deformed_conv_counts_what_its_taps_really_read(void **state) {
    for (int outside = 0; outside < 2; outside++) {
        Network network = network_start(*state);
        Tensor offsets = random_tensor(*state, &network.random, F32, SHAPE(1, 18, 4, 4));
        for (size_t i = 0; outside && i < tensor_count(&offsets); i++)
            values_of(offsets)[i] = 100;
        int x = image(&network, 6), w = network_weights(&network, "w", F32, SHAPE(4, 4, 3, 3));
        int y = PLAIN_NODE(&network, "conv", "DeformConv",
                           INPUTS(x, w, network_constant(&network, "offsets", offsets),
                                  network_weights(&network, "b", F32, SHAPE(4))));
        network.graph->nodes->opset = 22;
        expect(judge_own_output(&network, y, NULL), !outside, outside ? "are zero" : NULL);
    }
}

// Float32 has steps of 64 at 1e9, so a runtime gives each of a line's 4 masked scores the same
// share.
static void a_mask_that_absorbs_the_scores_hides_their_conv(void **state) {
    Network network = network_start(*state);
    int x = image(&network, 4);
    int scores = with_constant(&network, "Add", conv(&network, "scores", x, 3), -1e9);
    int values = conv(&network, "values", x, 3);
    int y = PLAIN_NODE(&network, "y", "Mul",
                       INPUTS(PLAIN_NODE(&network, "shares", "Softmax", INPUTS(scores)), values));
    network_store(&network, y,
                  network_compute(&network, with_constant(&network, "Mul", values, 0.25)));
    expect(network_judge(&network, NULL), 1, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_flip_fails_wherever_its_conv_is_vouched_for),
        SCOPED_TEST(a_dead_unit_hides_what_comes_before_it),
        SCOPED_TEST(a_flat_map_excuses_a_flip_only_if_the_input_is_flat),
        SCOPED_TEST(a_saturated_maximum_vouches_for_nothing),
        SCOPED_TEST(the_data_of_a_lone_conv_may_prove_nothing),
        SCOPED_TEST(a_conv_that_no_input_could_exercise_passes_with_a_warning),
        SCOPED_TEST(terms_that_cancel_drown_a_mistake),
        SCOPED_TEST(a_global_pool_may_hide_a_flip),
        SCOPED_TEST(a_pool_may_undo_the_flip_of_a_transposed_conv),
        SCOPED_TEST(a_pool_need_not_look_like_one),
        SCOPED_TEST(a_pool_hides_the_flip_of_a_symmetric_input),
        SCOPED_TEST(a_norm_may_remove_all_that_a_conv_gives),
        SCOPED_TEST(labels_count_only_if_there_are_many),
        SCOPED_TEST(a_conv_that_does_not_run_or_leads_nowhere_is_left_out),
        SCOPED_TEST(float32_has_no_hidden_error_to_speak_of),
        SCOPED_TEST(only_a_like_data_set_repeats_a_full_coverage),
        SCOPED_TEST(a_model_without_convs_stays_a_pass),
        SCOPED_TEST(one_value_may_miss_a_flip_by_chance),
        SCOPED_TEST(labels_that_are_ties_vouch_for_nothing),
        SCOPED_TEST(an_output_that_cancels_is_no_sharper_for_it),
        SCOPED_TEST(a_deformed_conv_counts_what_its_taps_really_read),
        SCOPED_TEST(a_mask_that_absorbs_the_scores_hides_their_conv),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// How the search spends its work: windows, its budget and its focus.
#include "base/pool.h"
#include "diagnose/least_squares.h"
#include "diagnose/search.h"
#include "support/chain.h"

static Found search_chain(Scope *scope, const Chain *chain, const Focus *focus) {
    Outputs outputs = compare_chain(scope, chain);
    Found found = {0};
    assert_ok(scope, search_causes(scope, &outputs, focus, &found));
    return found;
}

static void assert_is_flip(const Found *found, const Chain *chain, int layer) {
    require(found->count == 1 && found->matches[0].mistake.count == 1);
    const Variant *variant = found->matches[0].mistake.variants;
    assert_string_equal(variant->cause->id, "kernel-flipped");
    assert_int_equal(variant->place.index,
                     chain->network.graph->values[chain->convs[layer]].producer);
}

// Each of the twelve convs has over a hundred variants.
static void ranking_spares_most_replays(void **state) {
    for (int layer = 1; layer < 12; layer += 5) {
        Chain chain =
            chain_with_flip(*state, (ChainShape){.layers = 12, .channels = 16, .side = 48}, layer);
        Found found = search_chain(*state, &chain, NULL);
        assert_is_flip(&found, &chain, layer);
        require(found.refuted < 60);
    }
}

static void a_focus_leaves_out_other_causes_and_nodes(void **state) {
    Chain chain = chain_with_flip(*state, (ChainShape){.layers = 3, .channels = 4, .side = 8}, 1);
    Causes flip = {0}, bias = {0};
    int second = chain.network.graph->values[chain.convs[1]].producer;
    require(causes_add(*state, &flip, cause_find("kernel-flipped")) &&
            causes_add(*state, &bias, cause_find("bias-dropped")));
    Found found = search_chain(*state, &chain, &(Focus){&flip, .node = second});
    assert_is_flip(&found, &chain, 1);
    require(!search_chain(*state, &chain, &(Focus){&flip, .node = 0}).count);
    require(!search_chain(*state, &chain, &(Focus){&bias, .node = ABSENT}).count);
}

// The shape of the window's input, or no rank if there is none.
static Shape window_of(Scope *scope, const Chain *chain) {
    Outputs outputs = compare_chain(scope, chain);
    double spent = 0;
    View whole, window = {0};
    assert_ok(scope, view_of_outputs(scope->context, &outputs, &spent, &whole) &&
                         view_of_window(&whole, &window));
    Shape shape = window.setup ? window.setup->given.items[0].tensor.shape : (Shape){0};
    view_close(&window);
    view_close(&whole);
    return shape;
}

static void a_window_is_cut_where_the_outputs_allow_it(void **state) {
    const struct {
        ChainShape chain;
        Shape window;
    } examples[] = {
        {{.layers = 2, .channels = 16, .side = 330}, SHAPE(1, 3, 128 + 10, 128 + 10)},
        {{.layers = 2, .channels = 16, .side = 330, .classes = 9}, {0}}, // pooled over all of it
        {{.layers = 2, .channels = 16, .side = 100, .batch = 12, .classes = 9},
         SHAPE(1, 3, 100, 100)},
        {{.layers = 2, .channels = 16, .side = 20, .batch = 12}, {0}}, // too cheap to be worth it
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        Chain chain = chain_with_flip(*state, examples[i].chain, 1);
        Shape window = window_of(*state, &chain);
        require(shape_equal(&window, &examples[i].window));
        Found found = search_chain(*state, &chain, NULL);
        assert_is_flip(&found, &chain, 1);
    }
}

static void a_window_proves_nothing_of_the_rest(void **state) {
    const ChainShape shape = {.layers = 2, .channels = 16, .side = 64, .batch = 24};
    Chain chain = chain_with_flip(*state, shape, 1), sound = chain_build(*state, shape);
    Tensor expected = chain.network.test_case.stored.items[0].tensor;
    Tensor right = network_compute(&sound.network, sound.output);
    size_t count = tensor_count(&expected), image = count / 24;
    Causes flip = {0};
    require(causes_add(*state, &flip, cause_find("kernel-flipped")));
    // Only the first image has the flip.
    for (size_t i = image; i < count; i++)
        values_of(expected)[i] = values_of(right)[i];
    require(window_of(*state, &chain).rank == 4);
    require(!search_chain(*state, &chain, &(Focus){&flip, .node = ABSENT}).count);
    // Only the last image differs, so the first is no use.
    for (size_t i = 0; i < image; i++) {
        values_of(expected)[i] = values_of(right)[i];
        values_of(expected)[count - 1 - i] += 1;
    }
    require(window_of(*state, &chain).rank == 0);
}

static void the_budget_ends_a_search_at_one_place_with_any_number_of_threads(void **state) {
    const ChainShape shape = {.layers = 8, .channels = 24, .side = 32};
    Found found[2];
    for (int i = 0; i < 2; i++) {
        Context context = context_default();
        Scope scope = scope_open(&context);
        assert_ok(*state, pool_start(&scope, 1 + i));
        Chain right = chain_build(&scope, shape), wrong = chain_build(&scope, shape);
        perturb(wrong.w[5], 0.5, 1);
        chain_expect(&right, &wrong);
        found[i] = search_chain(&scope, &right, &(Focus){.node = ABSENT, .budget = 1e10});
        scope_close(&scope);
        require(found[i].refuted && !found[i].count && !found[i].exhausted && !found[i].cut_short);
    }
    assert_int_equal(found[0].refuted, found[1].refuted);
}

static void more_effort_rules_out_more(void **state) {
    const ChainShape shape = {.layers = 8, .channels = 24, .side = 32};
    Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
    Found found[2] = {0};
    perturb(wrong.w[5], 0.5, 1);
    chain_expect(&right, &wrong);
    for (int i = 0; i < 2; i++) {
        Outputs outputs = compare_chain(*state, &right);
        ((JudgeOptions *)outputs.setup->options)->search_effort = 2 * i;
        assert_ok(*state, search_causes(*state, &outputs, &(Focus){.node = ABSENT, .budget = 5e9},
                                        &found[i]));
    }
    require(found[1].refuted > found[0].refuted);
}

// With many sharers, the budget is 200 evaluations. A scale and an offset for 64 channels take
// 1.25 · 128 + 8 = 168 backward passes, and for 192 channels 488.
static void a_fit_of_small_errors_has_a_budget_of_its_own(void **state) {
    for (int wide = 0; wide < 2; wide++) {
        ChainShape shape = {.layers = 3, .channels = wide ? 192 : 64, .side = wide ? 8 : 20};
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        size_t per_channel = tensor_count(&wrong.w[0]) / (size_t)shape.channels;
        for (size_t i = 0; i < tensor_count(&wrong.w[0]); i++) {
            size_t channel = i / per_channel;
            values_of(wrong.w[0])[i] *= 1 + 2e-3 * sin((double)channel);
        }
        chain_expect(&right, &wrong);
        JudgeOptions options = judge_defaults();
        options.sharers = SIZE_MAX;
        CaseResult result = network_judge(&right.network, &options);
        assert_string_equal(first_explanation(&result).text,
                            wide ? "unexplained" : "channels-rescaled: c0");
    }
}

// Keeping the 23 tensors of 16 × 32 × 32 values takes 9 MB, and a replay a few hundred kB.
static void without_the_memory_to_rank_the_search_goes_on_and_says_so(void **state) {
    Scope *scope = *state;
    Chain chain =
        chain_with_flip(scope, (ChainShape){.layers = 12, .channels = 16, .side = 32}, 10);
    scope->context->max_memory = scope->context->used_memory + (7 << 20);
    Found found = search_chain(scope, &chain, NULL);
    assert_is_flip(&found, &chain, 10);
    require(found.cut_short);
}

static void count_failure(void *listener, const CaseResult *result) {
    *(int *)listener += result->verdict == VERDICT_FAIL && result->outputs[0].mismatched &&
                        !result->explanation_count;
}

static void a_failure_is_shown_before_its_cause(void **state) {
    Chain chain = chain_with_flip(*state, (ChainShape){.layers = 2, .channels = 4, .side = 8}, 1);
    JudgeOptions options = judge_defaults();
    CaseResult result;
    int shown = 0;
    assert_ok(*state, judge_case_showing(*state, &chain.network.test_case, &options,
                                         (FailureListener){count_failure, &shown}, &result));
    require(shown == 1 && result.explanation_count == 1);
}

// The line through (0,1), (1,2) and (2,5) is 2/3 + 2t, which leaves [1,-2,1]/3 of a length of √30.
static void least_squares_fits_a_line_and_passes_over_a_repeated_column(void **state) {
    const double a[] = {1, 1, 1, 2, 2, 2, 0, 1, 2}, b[] = {1, 2, 5};
    double x[3], left = 0;
    assert_ok(*state, least_squares(((Scope *)*state)->context, a, 3, 3, b, x, &left));
    assert_float_equal(x[0], 2.0 / 3, 1e-6);
    require(x[1] == 0);
    assert_float_equal(x[2], 2, 1e-6);
    assert_float_equal(left, sqrt(6.0 / 9 / 30), 1e-6);
}

// The second column is the first plus `own` in a row of its own, all times `length`.
static void least_squares_uses_a_column_only_if_it_is_new_and_more_than_rounding(void **state) {
    const struct {
        double own, length;
        bool used;
    } examples[] = {{1e-4, 1, true}, {1e-6, 1, false}, {1, 1e-6, true}, {1, 1e-8, false}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        double length = examples[i].length, x[2], left = 0;
        const double a[] = {1, 0, length, examples[i].own * length}, b[] = {0, 1};
        assert_ok(*state, least_squares(((Scope *)*state)->context, a, 2, 2, b, x, &left));
        assert_float_equal(left, !examples[i].used, 1e-6);
    }
}

// y = c(Relu(c(x))) + x, against a model without the Add. Nothing else reads x after the first
// conv, so the replay has to hold it.
static void a_lost_residual_is_named(void **state) {
    Network networks[2];
    int y[2];
    for (int adds = 0; adds < 2; adds++) {
        Network *network = &networks[adds];
        *network = network_start(*state);
        int x = network_input(
                network, "input",
                random_tensor(*state, &network->random, DTYPE_FLOAT32, SHAPE(1, 4, 6, 6))),
            w[4];
        for (int i = 0; i < 4; i++)
            w[i] = network_weights(network, "w", DTYPE_FLOAT32, SHAPE(4, 4, 1, 1));
        x = PLAIN_NODE(network, "stem", "Conv", INPUTS(x, w[0]));
        int branch = PLAIN_NODE(network, "first", "Conv", INPUTS(x, w[1]));
        branch = PLAIN_NODE(network, "relu", "Relu", INPUTS(branch));
        branch = PLAIN_NODE(network, "second", "Conv", INPUTS(branch, w[2]));
        branch = adds ? PLAIN_NODE(network, "add", "Add", INPUTS(branch, x)) : branch;
        branch = PLAIN_NODE(network, "last", "Relu", INPUTS(branch));
        network_output(network,
                       y[adds] = PLAIN_NODE(network, "head", "Conv", INPUTS(branch, w[3])));
    }
    network_store(&networks[0], y[0], network_compute(&networks[1], y[1]));
    assert_explained(&networks[0], "node-skipped: second");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(ranking_spares_most_replays),
        SCOPED_TEST(a_focus_leaves_out_other_causes_and_nodes),
        SCOPED_TEST(a_window_is_cut_where_the_outputs_allow_it),
        SCOPED_TEST(a_window_proves_nothing_of_the_rest),
        SCOPED_TEST(more_effort_rules_out_more),
        SCOPED_TEST(the_budget_ends_a_search_at_one_place_with_any_number_of_threads),
        SCOPED_TEST(a_fit_of_small_errors_has_a_budget_of_its_own),
        SCOPED_TEST(without_the_memory_to_rank_the_search_goes_on_and_says_so),
        SCOPED_TEST(a_failure_is_shown_before_its_cause),
        SCOPED_TEST(least_squares_fits_a_line_and_passes_over_a_repeated_column),
        SCOPED_TEST(least_squares_uses_a_column_only_if_it_is_new_and_more_than_rounding),
        SCOPED_TEST(a_lost_residual_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

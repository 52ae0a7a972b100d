// The odds that order a search: priors, effects and the directions that say nothing.
#include "diagnose/least_squares.h"
#include "diagnose/queue.h"
#include "support/chain.h"

// The move of the true change is the errors themselves, as far as the graph is linear.
static void a_small_change_has_its_effect_to_first_order(void **state) {
    const ChainShape shape = {.layers = 4, .channels = 16, .side = 12};
    Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
    perturb(wrong.w[1], 1e-3, 1);
    chain_expect(&right, &wrong);
    Outputs outputs = compare_chain(*state, &right);
    Tensor changed = network_compute(&wrong.network, wrong.convs[1]);
    double spent = 0;
    View view;
    Ranking ranking = {0};
    assert_ok(*state, view_of_outputs(((Scope *)*state)->context, &outputs, &spent, &view) &&
                          ranking_make(&view, 4, &ranking));
    Effect effect = ranking_effect(&ranking, &view, right.convs[1], &changed);
    view_close(&view);
    assert_float_equal(effect.along, 1, 0.02);
    require(effect.squares > 0.25 && effect.squares < 4); // from one random gradient
}

static double length_odds(double length) {
    return effect_odds(&(Ranking){.reach = 10}, (Effect){0, length * length}) - cosine_odds(0);
}

static void only_lengths_beyond_a_half_and_three_cost_a_candidate_anything(void **state) {
    (void)state;
    require(length_odds(0.51) == 0 && length_odds(2.9) == 0);
    assert_float_equal(length_odds(0.25), log(0.25), 1e-6);
    assert_float_equal(length_odds(6), log(0.25), 1e-6);
    // Nothing moves the outputs by more than twice their own length, which is 20 here.
    require(length_odds(19) > length_odds(21) && length_odds(21) == length_odds(1e9));
}

static void a_direction_can_speak_much_for_a_candidate_and_little_against_it(void **state) {
    (void)state;
    require(cosine_odds(0.11) < 0 && cosine_odds(0.13) > 0);
    assert_float_equal(cosine_odds(-1), log(0.25), 1e-6);
    assert_float_equal(cosine_odds(0.97) - cosine_odds(0.9), 1, 1e-4);
}

// A hundredth of the outputs is three times errors of 1/300.
static void another_shape_is_unlikely_for_small_errors_or_at_a_high_cost(void **state) {
    (void)state;
    require(reshaping_odds(&(Ranking){.reach = 290}, 0.5) == cosine_odds(0));
    assert_float_equal(reshaping_odds(&(Ranking){.reach = 600}, 1) - cosine_odds(0), log(0.25),
                       1e-6);
    assert_float_equal(reshaping_odds(&(Ranking){.reach = 1}, 4) - cosine_odds(0), log(0.25), 1e-6);
}

static void the_blur_follows_the_errors_between_its_limits(void **state) {
    (void)state;
    require(blur_for(0.0049) == 0 && blur_for(0.034) < 0.7 && blur_for(0.036) == 0.7);
    assert_float_equal(blur_for(0.0051), 0.102, 1e-6);
}

static void a_cause_shares_its_odds_among_its_places(void **state) {
    Chain chain = chain_with_flip(*state, (ChainShape){.layers = 5, .channels = 4, .side = 8}, 1);
    Outputs outputs = compare_chain(*state, &chain);
    Search search = {*state, &(Found){.products = 5}, .focus.node = ABSENT};
    Queue queue = {0};
    assert_ok(*state,
              view_of_outputs(search.scope->context, &outputs, &search.spent, &search.whole) &&
                  queue_open(&search, &search.whole, &queue));
    Variant flip = {cause_find("kernel-flipped"), .place = node_place(0)}, everywhere = flip;
    everywhere.place.kind = AT_EVERY_NODE;
    assert_float_equal(variant_odds(&queue, &flip, 0), -log(5), 1e-6);
    // One axis or the other, in each conv, and one step rarer.
    assert_float_equal(variant_odds(&queue, &flip, 1), -1 - log(10), 1e-6);
    assert_float_equal(variant_odds(&queue, &everywhere, 0), -2, 1e-6);
    view_close(&search.whole);
}

// The errors grow with the perturbation, so a first one shows how to reach 50 and 200 noises.
static void only_errors_far_above_the_noise_are_refuted_in_float32(void **state) {
    const ChainShape shape = {.layers = 3, .channels = 8, .side = 10};
    double per_noise = 0, spent = 0;
    for (int i = 0; i < 3; i++) {
        Chain right = chain_build(*state, shape), wrong = chain_build(*state, shape);
        perturb(wrong.w[1], (double[]){1e-3, 50 * per_noise, 200 * per_noise}[i], 1);
        chain_expect(&right, &wrong);
        Outputs outputs = compare_chain(*state, &right);
        View view;
        assert_ok(*state, view_of_outputs(((Scope *)*state)->context, &outputs, &spent, &view));
        per_noise = i ? per_noise : 1e-3 / view.distance;
        require(!i || view.coarse == (i == 2));
        view_close(&view);
    }
}

// Behind a global pool, 16 channels move 256 classes in only 16 directions. The eight deep decoys
// leave some of a move there; only those in the last layer's input take it all.
static void the_last_layers_own_directions_are_taken_out(void **state) {
    Chain chain = chain_with_flip(
        *state, (ChainShape){.layers = 4, .channels = 16, .side = 96, .classes = 256}, 1);
    Outputs outputs = compare_chain(*state, &chain);
    double spent = 0, errors[256];
    View view;
    assert_ok(*state, view_of_outputs(((Scope *)*state)->context, &outputs, &spent, &view) &&
                          view_keep(&view, 0));
    view_sketch(&view, NULL, 256, errors);
    double before = dot(errors, errors, 256);
    assert_ok(*state, remove_shared_moves(&view, 5, 256, errors, 1));
    require(dot(errors, errors, 256) < 1e-6 * before);
    view_close(&view);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_small_change_has_its_effect_to_first_order),
        SCOPED_TEST(only_lengths_beyond_a_half_and_three_cost_a_candidate_anything),
        SCOPED_TEST(a_direction_can_speak_much_for_a_candidate_and_little_against_it),
        SCOPED_TEST(another_shape_is_unlikely_for_small_errors_or_at_a_high_cost),
        SCOPED_TEST(the_blur_follows_the_errors_between_its_limits),
        SCOPED_TEST(a_cause_shares_its_odds_among_its_places),
        SCOPED_TEST(only_errors_far_above_the_noise_are_refuted_in_float32),
        SCOPED_TEST(the_last_layers_own_directions_are_taken_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Coverage of models that are too large to replay conv by conv, or for the memory at hand.
#include "diagnose/outputs.h"
#include "support/coverage.h"

// Rounding has no backward step, so each conv needs replays. A long chain's are not all made.
static void replays_settle_what_has_no_gradient_within_a_budget(void **state) {
    for (size_t length = 5; length < 200; length *= 30) {
        Network network = network_start(*state);
        int y = image(&network, 4);
        for (size_t i = 0; i < length; i++)
            y = PLAIN_NODE(
                &network, "sin", "Sin",
                INPUTS(with_constant(&network, "Mul", conv(&network, "conv", y, 3), 1.3)));
        y = PLAIN_NODE(&network, "round", "Round", INPUTS(with_constant(&network, "Mul", y, 100)));
        CaseResult result = judge_own_output(&network, y, NULL);
        require(result.coverage.vouched > 0 &&
                (result.coverage.vouched == length) == (length == 5));
        expect(result, result.coverage.vouched, length == 5 ? NULL : "take too long");
    }
}

// Far more than any budget could replay, in each kind of conv.
static void gradients_alone_vouch_for_a_deep_network(void **state) {
    for (int transposed = 0; transposed < 2; transposed++) {
        Network network = network_start(*state);
        int y = image(&network, 6);
        for (size_t i = 0; i < 300; i++) {
            int w = network_weights(&network, "w", F32, SHAPE(4, 2, 3, 3));
            int inner = NODE(&network, "conv", transposed ? "ConvTranspose" : "Conv", INPUTS(y, w),
                             WITH_INTS("pads", 1, 1, 1, 1), WITH_INT("group", 2));
            y = PLAIN_NODE(&network, "sum", "Add",
                           INPUTS(y, with_constant(&network, "Mul", inner, 0.1)));
        }
        expect(judge_own_output(&network, y, NULL), 300, NULL);
    }
}

// Likewise too many to replay, also if the maps are put in another layout at the end.
static void gradients_alone_vouch_for_taps_that_do_not_overlap(void **state) {
    Network network = network_start(*state);
    int x = image(&network, 2), y = ABSENT;
    for (size_t i = 0; i < 300; i++) {
        int w = network_weights(&network, "w", F32, SHAPE(4, 4, 2, 2));
        int up = NODE(&network, "up", "ConvTranspose", INPUTS(x, w), WITH_INTS("strides", 2, 2));
        y = i ? PLAIN_NODE(&network, "sum", "Add", INPUTS(y, up)) : up;
    }
    y = NODE(&network, "layout", "Transpose", INPUTS(y), WITH_INTS("perm", 0, 2, 3, 1));
    expect(judge_own_output(&network, y, NULL), 300, NULL);
}

// Whatever memory a check needs without coverage is enough with it, but for its small tables.
// It takes more to vouch for a conv, and without one there is no pass.
static void coverage_never_runs_a_pass_out_of_memory(void **state) {
    Scope *scope = *state;
    Network network = network_start(scope);
    int y = conv(&network, "first", image(&network, 64), 3);
    for (int i = 0; i < 40; i++)
        y = PLAIN_NODE(&network, "sin", "Sin", INPUTS(y));
    y = conv(&network, "last", y, 1);
    network_store(&network, y, network_compute(&network, y));
    JudgeOptions options = judge_defaults();
    CaseResult result;
    size_t used = scope->context->used_memory, room = 1 << 18;
    options.no_coverage = true;
    do
        scope->context->max_memory = used + (room += 1 << 16);
    while (!judge_case(scope, &network.test_case, &options, &result));
    scope->context->max_memory += 1 << 16;
    assert_verdict(result, VERDICT_PASS);
    expect(network_judge(&network, NULL), 0, "not enough memory");
    scope->context->max_memory *= 8;
    expect(network_judge(&network, NULL), 2, NULL);
}

static CaseResult judge_300_blocks(Scope *scope, double scale, bool pooled) {
    Network network = network_start(scope);
    int y = conv(&network, "first", image(&network, 4), 1);
    for (int i = 0; i < 300; i++)
        y = scaled_block(&network, y, scale);
    if (pooled)
        y = PLAIN_NODE(&network, "mean", "GlobalAveragePool",
                       INPUTS(PLAIN_NODE(&network, "sin", "Sin", INPUTS(y))));
    return judge_own_output(&network, y, NULL);
}

// Three convs are all of a graph's last three, however wide. Behind a fourth, two wide ones do.
static void wide_convs_shorten_a_tail_but_make_none(void **state) {
    Network network = network_start(*state);
    int values[5] = {image(&network, 4)};
    for (size_t i = 1; i < COUNT_OF(values); i++)
        values[i] = conv(&network, "conv", values[i - 1], 3);
    Survey survey;
    assert_ok(*state, graph_survey(*state, network.graph, &network.test_case.inputs, &survey));
    for (size_t convs = 3; convs <= 4; convs++) {
        Setup setup = {network.graph, &survey, NULL, network.test_case.inputs,
                       .stored = {1, &(Binding){.value = values[convs]}}};
        assert_ok(*state, setup_prepare(*state, &setup));
        const Bindings *entries = &setup.tails.entries[TAIL_COUNT - 1];
        require(convs == 3 ? !entries->count
                           : entries->count == 1 && entries->items->value == values[2]);
    }
}

// The last conv's input has 2^20 elements at a side of 512.
static void only_large_tails_make_way(void **state) {
    Scope *scope = *state;
    for (int64_t side = 512; side <= 513; side++) {
        Network network = network_start(scope);
        int y = conv(&network, "last", conv(&network, "first", image(&network, side), 1), 1);
        network_store(&network, y, network_compute(&network, y));
        JudgeOptions options = judge_defaults();
        Setup setup = {network.graph, NULL, &options, network.test_case.inputs,
                       .stored = network.test_case.stored};
        Outputs outputs;
        assert_ok(scope, setup_prepare(scope, &setup) &&
                             outputs_compute(scope, &setup, NULL, NULL, &outputs));
        size_t before = scope->context->used_memory;
        outputs_release_tails(&outputs);
        require((before - scope->context->used_memory >= sizeof(double) << 20) == (side > 512));
        assert_ok(scope, outputs_compare_thoroughly(scope, &outputs, PRECISION_DECLARED));
        require(outputs_match(&outputs));
    }
}

// The rounding of 300 sums allows about 1e-5, and a guess at it from the last layers 1e-4.
static void faint_convs_are_settled_without_replays(void **state) {
    expect(judge_300_blocks(*state, 6e-5, false), 301, NULL);
    expect(judge_300_blocks(*state, 0.05, true), 301, NULL);
    CaseResult result = judge_300_blocks(*state, 1e-12, false);
    expect(result, 1, "tiny scale");
    assert_int_equal(result.finding_count, 1);
}

// A pool's gradient says nothing, and one replay of this conv is more than a small model may spend.
static void a_large_model_may_spend_a_few_evaluations(void **state) {
    for (int alone = 0; alone < 2; alone++) {
        Network network = network_start(*state);
        int x = image(&network, 64);
        int wide =
            NODE(&network, "tile", "Concat", INPUTS(x, x, x, x, x, x, x, x), WITH_INT("axis", 1));
        if (!alone)
            wide =
                PLAIN_NODE(&network, "sin", "Sin",
                           INPUTS(PLAIN_NODE(&network, "first", "Conv",
                                             INPUTS(wide, network_weights(&network, "w", F32,
                                                                          SHAPE(32, 32, 1, 1))))));
        int y = PLAIN_NODE(&network, "conv", "Conv",
                           INPUTS(wide, network_weights(&network, "w", F32, SHAPE(512, 32, 5, 5))));
        y = PLAIN_NODE(&network, "mean", "GlobalAveragePool", INPUTS(y));
        expect(judge_own_output(&network, y, NULL), alone ? 1 : 2, NULL);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(replays_settle_what_has_no_gradient_within_a_budget),
        SCOPED_TEST(gradients_alone_vouch_for_a_deep_network),
        SCOPED_TEST(gradients_alone_vouch_for_taps_that_do_not_overlap),
        SCOPED_TEST(coverage_never_runs_a_pass_out_of_memory),
        SCOPED_TEST(wide_convs_shorten_a_tail_but_make_none),
        SCOPED_TEST(only_large_tails_make_way),
        SCOPED_TEST(faint_convs_are_settled_without_replays),
        SCOPED_TEST(a_large_model_may_spend_a_few_evaluations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

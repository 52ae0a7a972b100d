// The rules that turn samples into a verdict, on samples that are made by hand.
#include "support/comparing.h"
#include "tolerance/allowance.h"

enum { COUNT = 640 };

// The reference is all zeros, unless a test changes it before it starts.
typedef struct {
    Scope *scope;
    double reference[COUNT], stored[COUNT];
    Allowance allowance;
} Bench;

static void start(Bench *bench, History history) {
    Pair pair = {DTYPE_FLOAT32, SHAPE(COUNT), COUNT, bench->reference, bench->stored};
    assert_ok(bench->scope,
              allowance_start(bench->scope, &pair, history, DTYPE_FLOAT32, &bench->allowance));
}

// Moves the elements [first, end) by `size`, up and down in turn.
static void add(Bench *bench, size_t first, size_t end, double size) {
    double sample[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        sample[i] = bench->reference[i] + (i < first || i >= end ? 0 : i % 2 ? size : -size);
    assert_ok(bench->scope, allowance_add(bench->scope, &bench->allowance, sample, 8));
}

static void store(Bench *bench, size_t first, size_t end, double error) {
    for (size_t i = first; i < end; i++)
        bench->stored[i] = bench->reference[i] + error;
}

static void an_element_may_be_as_far_off_as_a_sample_or_twice_a_jump(void **state) {
    const History histories[] = {{0}, {.discrete = true}, {.quantized = 1}};
    for (size_t i = 0; i < 2 * COUNT_OF(histories); i++) {
        Bench bench = {.scope = *state};
        store(&bench, 0, 1, (i < 2 ? 5 : 10) * (i % 2 ? 1.01 : 0.99));
        start(&bench, histories[i / 2]);
        add(&bench, 0, COUNT, 5);
        add(&bench, 0, COUNT, 3);
        require(elements_agree(&bench.allowance, true) == !(i % 2));
        // The gain does not enlarge a quantizer's steps.
        assert_near(bench.allowance.noise[0], i < 4 ? 5.0 / 8 : 5);
    }
}

static void a_noise_is_the_rms_of_one_series(void **state) {
    Bench bench = {.scope = *state};
    start(&bench, (History){0});
    add(&bench, 0, COUNT, 8);
    allowance_next_series(&bench.allowance);
    add(&bench, 0, COUNT, 8);
    add(&bench, 0, COUNT, 56);
    assert_near(bench.allowance.noise[0], sqrt((1 + 49) / 2.0));
}

static void the_rms_may_be_two_noises_among_the_noisy_elements(void **state) {
    for (int over = 0; over <= 1; over++) {
        Bench bench = {.scope = *state};
        Comparison comparison;
        store(&bench, 0, 64, over ? 2.02 : 1.98);
        start(&bench, (History){0});
        add(&bench, 0, 64, 8);
        require(elements_agree(&bench.allowance, true) && rms_agrees(&bench.allowance) == !over);
        assert_ok(*state, allowance_conclude(*state, &bench.allowance, !over, &comparison));
        assert_int_equal(comparison.mismatched, over ? 64 : 0);
    }
}

static void errors_that_follow_one_sample_count_once(void **state) {
    Bench bench = {.scope = *state};
    for (size_t i = 0; i < COUNT; i++)
        bench.stored[i] = i % 2 ? 7 : -7;
    start(&bench, (History){0});
    add(&bench, 0, COUNT, 8);
    require(rms_agrees(&bench.allowance));
}

static void only_a_chain_of_quantizers_has_jumps_that_no_sample_made(void **state) {
    const struct {
        size_t added, unsampled; // by the last sample, and by the stored output
        double size;
        int quantized;
        bool whole, agrees;
    } examples[] = {
        {5, 20, 2, 2, true, true},   {5, 21, 2, 2, true, false},   {5, 20, 2.1, 2, true, false},
        {100, 40, 1, 2, true, true}, {100, 41, 1, 2, true, false}, // a sixteenth of 640 is 40
        {5, 1, 1, 1, true, false},   {5, 1, 1, 2, false, false},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        Bench bench = {.scope = *state};
        store(&bench, COUNT - examples[i].unsampled, COUNT, examples[i].size);
        start(&bench, (History){.quantized = examples[i].quantized});
        add(&bench, 0, 100, 1);
        require(!elements_agree(&bench.allowance, true)); // all of a first sample's jumps are new
        add(&bench, 50, 100 + examples[i].added, 1);
        require(elements_agree(&bench.allowance, examples[i].whole) == examples[i].agrees);
    }
}

// The reference varies by 1. A sample moves the first 100 elements a little, and the last by 2.
static void a_tie_may_have_sides_that_no_sample_tried(void **state) {
    const struct {
        size_t wrong;
        double moved, error; // twice a move is allowed
        bool discrete, agrees;
    } examples[] = {{40, 0.51, 3.9, true, true},  {40, 0.49, 3.9, true, false},
                    {41, 0.51, 3.9, true, false}, // a sixteenth of 640 is 40
                    {40, 0.51, 4.1, true, false}, {1, 0.51, NAN, true, false},
                    {1, 1.1, 1.5, false, false}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        Bench bench = {.scope = *state};
        for (size_t j = 0; j < COUNT; j++)
            bench.stored[j] = bench.reference[j] = j % 2 ? 99 : 101;
        store(&bench, 0, examples[i].wrong, examples[i].error);
        start(&bench, (History){.discrete = examples[i].discrete});
        add(&bench, 0, 100, examples[i].moved);
        add(&bench, COUNT - 1, COUNT, 2);
        require(!elements_agree(&bench.allowance, false));
        require(elements_agree(&bench.allowance, true) == examples[i].agrees);
    }
}

// The reference varies by 1.
static void a_drowned_output_counts_only_if_it_agrees_closely(void **state) {
    const struct {
        size_t noisy;
        double allowed, error;
        bool meaningless;
    } examples[] = {{COUNT, 1.01, 1.01 / 16, true},
                    {COUNT, 1.01, 0.99 / 16, false},
                    {COUNT, 0.99, 0.2, false},
                    {COUNT / 2 + 2, 2, 0.2, true},
                    {COUNT / 2 - 2, 2, 0.2, false}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        Bench bench = {.scope = *state};
        Comparison comparison;
        for (size_t j = 0; j < COUNT; j++)
            bench.stored[j] = bench.reference[j] = j % 2 ? 99 : 101;
        store(&bench, 0, examples[i].noisy, examples[i].error);
        start(&bench, (History){0});
        add(&bench, 0, examples[i].noisy, examples[i].allowed);
        assert_ok(*state, allowance_conclude(*state, &bench.allowance, true, &comparison));
        require(comparison.meaningless == examples[i].meaningless);
    }
}

// The reference varies by 1, most elements may be off by 2, and the others by nothing.
static void a_few_outliers_do_not_make_a_drowned_output_fail(void **state) {
    const struct {
        size_t noisy, wrong;
        double error;
        bool meaningless, smooth;
    } examples[] = {{500, 40, 1.9, false, true},
                    {500, 40, 1.9, true, false},
                    {500, 41, 1.9, false, false},
                    {500, 40, 2.1, false, false},
                    {300, 40, 1.9, false, false}};
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        Bench bench = {.scope = *state};
        Comparison comparison;
        for (size_t j = 0; j < COUNT; j++)
            bench.stored[j] = bench.reference[j] = j % 2 ? 99 : 101;
        store(&bench, COUNT - examples[i].wrong, COUNT, examples[i].error);
        start(&bench, (History){.discrete = !examples[i].smooth});
        add(&bench, 0, examples[i].noisy, examples[i].smooth ? 2 : 1);
        assert_ok(*state, allowance_conclude(*state, &bench.allowance, false, &comparison));
        require(comparison.meaningless == examples[i].meaningless);
        assert_int_equal(comparison.mismatched, comparison.meaningless ? 0 : examples[i].wrong);
    }
}

// One element that a single sample flipped, in 16 samples, is 32 noises off.
static void a_rare_jump_counts_as_no_more_than_any_element_may(void **state) {
    Bench bench = {.scope = *state};
    store(&bench, 0, 8, 100);
    start(&bench, (History){.discrete = true});
    for (int i = 0; i < 15; i++)
        add(&bench, 8, COUNT, 1);
    add(&bench, 0, 8, 100);
    require(elements_agree(&bench.allowance, true) && rms_agrees(&bench.allowance));
}

// As behind the sine of a noisy phase: samples spread over the whole range, but miss some of it.
static void a_few_ordinary_outliers_leave_a_drowned_output_meaningless(void **state) {
    for (int wild = 0; wild <= 1; wild++) {
        Bench bench = {.scope = *state};
        Comparison comparison;
        for (size_t j = 0; j < COUNT; j++)
            bench.stored[j] = 0.5 + (bench.reference[j] = j % 2 ? -1 : 1);
        store(&bench, 0, 1, wild ? 2.1 : 1.9);
        start(&bench, (History){0});
        add(&bench, 0, COUNT, 1.5);
        add(&bench, 1, COUNT, 2);
        assert_ok(*state, allowance_conclude(*state, &bench.allowance, false, &comparison));
        require(comparison.meaningless == !wild && comparison.mismatched == wild);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(an_element_may_be_as_far_off_as_a_sample_or_twice_a_jump),
        SCOPED_TEST(a_noise_is_the_rms_of_one_series),
        SCOPED_TEST(the_rms_may_be_two_noises_among_the_noisy_elements),
        SCOPED_TEST(errors_that_follow_one_sample_count_once),
        SCOPED_TEST(only_a_chain_of_quantizers_has_jumps_that_no_sample_made),
        SCOPED_TEST(a_tie_may_have_sides_that_no_sample_tried),
        SCOPED_TEST(a_drowned_output_counts_only_if_it_agrees_closely),
        SCOPED_TEST(a_few_outliers_do_not_make_a_drowned_output_fail),
        SCOPED_TEST(a_rare_jump_counts_as_no_more_than_any_element_may),
        SCOPED_TEST(a_few_ordinary_outliers_leave_a_drowned_output_meaningless),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

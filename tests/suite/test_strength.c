// The suite against tests/kernel, without an adapter in between.
#include "kernel/kernel.h"
#include "suite/generate.h"
#include "suite/tester.h"
#include "support/testing.h"

static Verdict judge_run(Scope *scope, Kernel *kernel, const Recipe *recipe, Case request) {
    JudgeOptions options = recipe_judging(recipe, judge_defaults());
    CaseResult result;
    options.search_seconds = 0;
    for (size_t i = 0; i < request.graph->output_count; i++)
        assert_ok(scope,
                  bindings_add(scope, &request.stored, request.graph->outputs[i], &(Tensor){0}));
    assert_ok(scope, kernel_run(scope, kernel, request.graph, &request.inputs, &request.stored));
    assert_ok(scope, judge_case(scope, &request, &options, &result));
    return result.verdict;
}

static Verdict judge_series(Scope *scope, Kernel *kernel, const Recipe *recipe,
                            const Requests *requests) {
    Verdict verdict = VERDICT_PASS;
    kernel->memory = scope_open(scope->context);
    for (size_t i = 0; verdict == VERDICT_PASS && i < requests->count; i++)
        verdict = judge_run(scope, kernel, recipe, requests->items[i]);
    kernel_unload(kernel);
    return verdict;
}

// The correct kernel must pass each case. Then each bug that is still at large, and whose condition
// that run met, gets its turn. The last families come first, as they catch the widest bugs.
static void hunt(Scope *scope, DType type, const char *filter, int tile, bool *caught) {
    Scope scratch = scope_open(scope->context);
    Suite suite;
    assert_ok(scope, suite_generate(scope, &(SuiteOptions){type, .filters = {1, &filter}}, &suite));
    for (size_t i = suite.count; i--; scope_close(&scratch)) {
        const Recipe *recipe = &suite.cases[i].recipe;
        Kernel correct = {.tile = tile};
        Requests requests;
        assert_ok(scope, recipe_requests(&scratch, recipe, 0, &requests));
        if (judge_series(&scratch, &correct, recipe, &requests) != VERDICT_PASS)
            test_failed(__FILE__, __LINE__, suite.cases[i].name);
        for (Bug bug = BUG_NONE + 1; caught && bug < BUG_COUNT; bug++)
            if (!caught[bug] && correct.reached[bug])
                caught[bug] = judge_series(&scratch, &(Kernel){.bug = bug}, recipe, &requests) ==
                              VERDICT_FAIL;
    }
}

static void every_bug_is_caught_and_the_correct_kernel_passes(void **state) {
    static const DType OTHERS[] = {DTYPE_FLOAT16, DTYPE_BFLOAT16, DTYPE_FLOAT64};
    bool caught[BUG_COUNT] = {false};
    hunt(*state, DTYPE_FLOAT32, "*", 0, caught);
    for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
        hunt(*state, OTHERS[i], "values", 0, caught);
    Text missed = {.scope = *state};
    for (Bug bug = BUG_NONE + 1; bug < BUG_COUNT; bug++)
        if (!caught[bug])
            text_add(&missed, "%s ", bug_name(bug));
    assert_string_equal(text_finish(&missed), "");
}

static void correct_winograd_passes(void **state) {
    for (int tile = 2; tile <= 6; tile += 2)
        hunt(*state, DTYPE_FLOAT32, tile == 6 ? "conv2d*_k3x3_p,!groups,!blocks" : "values,k3x3",
             tile, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(every_bug_is_caught_and_the_correct_kernel_passes),
        SCOPED_TEST(correct_winograd_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

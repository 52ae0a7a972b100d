// The table of causes against stored wrong outputs, and the worked vectors against the table.
#include "commands/check/check.h"
#include "mistakes/cause.h"
#include "support/network.h"

#include <string.h>

static bool is_beyond_float_convs(const Cause *cause) {
    return !cause_is_of_convs(cause) || cause->stage == STAGE_ARITHMETIC ||
           text_equal(cause->id, "products-saturated") || strstr(cause->id, "zero-point") ||
           text_equal(cause->id, "per-channel-scale-ignored");
}

static void each_wrong_output_is_explained_by_its_cause(void **state) {
    Scope *scope = *state;
    const char *path = SOURCE_DIR "/tests/data/causes.cases.yaml";
    CheckTask task = {.paths = {1, &path}, .options.judge = judge_defaults()};
    RunResult run;
    size_t conventions = 0;
    assert_ok(scope, task_check(scope, &task, &run));
    for (size_t i = 0; i < cause_count(); i++)
        conventions += !is_beyond_float_convs(cause_at(i));
    assert_int_equal(run.case_count, conventions);
    for (size_t i = 0; i < run.case_count; i++) {
        const CaseResult *result = &run.cases[i];
        bool named = false;
        assert_verdict(*result, VERDICT_FAIL);
        for (size_t j = 0; j < result->explanation_count && j < 3; j++)
            named |= result->explanations[j].cause_count == 1 &&
                     text_equal(result->explanations[j].causes[0], result->name);
        if (!named)
            test_failed(__FILE__, __LINE__, result->name);
    }
}

static bool applies_to(const Cause *cause, bool transposed) {
    static const char *const ONLY[] = {
        "pad-mode size-rounded-up",
        "same-shrinks transpose-pads-added output-padding-ignored output-padding-at-begin "
        "output-padding-scaled output-padding-zeroed output-shape-ignored overlap-overwritten"};
    return !is_beyond_float_convs(cause) && !text_equal(cause->id, "offsets-swapped") &&
           !strstr(ONLY[!transposed], cause->id);
}

// Adds " OP/CAUSE " for what each passing case of the file is declared, and so proven, to catch.
static void list_catches(Scope *scope, const Source *source, Text *caught) {
    JudgeOptions options = judge_defaults();
    OpenSource open;
    assert_ok(scope, source_open(scope, source, &(DataOptions){0}, &open));
    for (size_t i = 0; i < open.names.count; i++) {
        Case test_case;
        CaseResult result;
        assert_ok(scope, source_load_case(scope, &open, i, &test_case) &&
                             judge_case(scope, &test_case, &options, &result));
        assert_verdict(result, VERDICT_PASS);
        for (size_t j = 0; j < test_case.catch_count; j++)
            text_add(caught, " %s/%s ", test_case.graph->nodes[0].op, test_case.catches[j]);
    }
}

static void the_worked_vectors_expose_every_cause_for_each_operator(void **state) {
    Scope *scope = *state;
    Sources sources = {0};
    Text caught = {.scope = scope};
    assert_ok(scope, sources_find(scope, SOURCE_DIR "/testcases", NULL, &sources));
    for (size_t i = 0; i < sources.count; i++)
        list_catches(scope, &sources.items[i], &caught);
    for (size_t i = 0; i < cause_count(); i++)
        for (int transposed = 0; transposed <= 1; transposed++)
            if (applies_to(cause_at(i), transposed))
                assert_contains(text_finish(&caught),
                                snippet_format(" %s/%s ", transposed ? "ConvTranspose" : "Conv",
                                               cause_at(i)->id)
                                    .text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(each_wrong_output_is_explained_by_its_cause),
        SCOPED_TEST(the_worked_vectors_expose_every_cause_for_each_operator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

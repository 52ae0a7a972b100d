#include "report/baseline.h"
#include "support/testing.h"

#include <string.h>

static const char EARLIER[] =
    "\xef\xbb\xbf{\"schema\": 1, \"cases\": [\r\n"
    "{\"path\": \"./models/a/\", \"name\": \"set\", \"verdict\": \"fail\",\r\n"
    " \"explanations\": [{\"causes\": [\"kernel-flipped\"], \"nodes\": [\"c1\"]}],\r\n"
    " \"findings\": [{\"id\": \"zero-weights\", \"node\": \"c1\"}]}]}\r\n";

static Baseline *read_text(Scope *scope, const char *text) {
    return baseline_read(scope,
                         write_file(scope, temporary_folder(scope), "b.json", text, strlen(text)));
}

static bool is_known(Scope *scope, CaseResult result) {
    const Baseline *baseline = read_text(scope, EARLIER);
    assert_ok(scope, baseline && baseline_mark(scope, baseline, &result));
    return result.known;
}

static void only_the_same_fault_is_known(void **state) {
    const char *node = "c1";
    Explanation explanation = {1, {"kernel-flipped"}, {1, &node}, .message = "other words"};
    Finding finding = {"zero-weights", LEVEL_WARNING, "c1", "other words"};
    const CaseResult same = {"models/a",
                             "set",
                             .verdict = VERDICT_FAIL,
                             .message = "",
                             .explanation_count = 1,
                             .explanations = &explanation,
                             .finding_count = 1,
                             .findings = &finding};
    assert_true(is_known(*state, same));

    CaseResult changed[] = {same, same, same, same};
    changed[0].path = "models/b";
    changed[1].name = "other";
    changed[2].verdict = VERDICT_ERROR;
    changed[3].explanation_count = 0;
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        assert_false(is_known(*state, changed[i]));
    changed[3].search_cut_short = true;
    assert_true(is_known(*state, changed[3]));

    finding.id = "shared-bias";
    assert_false(is_known(*state, same));
    finding.level = LEVEL_NOTE;
    assert_true(is_known(*state, same));
    node = "c2";
    assert_false(is_known(*state, same));
    node = "c1";
    explanation.causes[0] = "bias-dropped";
    assert_false(is_known(*state, same));
}

static void other_files_are_refused(void **state) {
    assert_fails(*state, read_text(*state, "\nFAIL a"), ERROR_INPUT, "b.json:2: a baseline is");
    assert_fails(*state, read_text(*state, "{\"schema\": 2, \"cases\": []}"), ERROR_INPUT,
                 "\"schema\": 1");
    assert_fails(*state, read_text(*state, "{\"schema\": 1, \"cases\": [3]}"), ERROR_INPUT,
                 "cases[0] lacks");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(only_the_same_fault_is_known),
        SCOPED_TEST(other_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

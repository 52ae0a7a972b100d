#include "report/baseline.h"
#include "support/testing.h"

#include <math.h>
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
    assert_false(is_known(*state, changed[3]));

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

// As 0.1.0 wrote it: 20 values are wrong, the worst by 1, and no cause is known.
static const char UNEXPLAINED[] =
    "{\"schema\": 1, \"cases\": [{\"path\": \"a\", \"name\": \"\", \"verdict\": \"fail\", "
    "\"outputs\": "
    "[{\"name\": \"y\", \"judged\": true, \"shape\": [400], \"stored_shape\": [400], "
    "\"mismatched\": 20, "
    "\"worst\": {\"index\": [0], \"stored\": 101.0, \"reference\": 100.0, \"allowed\": 0.001}}]},"
    "{\"path\": \"a\", \"name\": \"\", \"verdict\": \"error\", \"message\": \"./a: needs 9 "
    "GiB\"}]}";

static void a_known_failure_keeps_its_shape_and_size(void **state) {
    static const struct {
        double stored;
        int64_t mismatched, stored_size;
        bool known, cut_short, explained;
    } ROWS[] = {{101, 20, 400, .known = true},
                {109, 20, 400, .known = true},
                {111, 20, 400, .known = false},
                {100.11, 20, 400, .known = true},
                {100.09, 20, 400, .known = false},
                {101, 200, 400, .known = true},
                {101, 201, 400, .known = false},
                {NAN, 20, 400, .known = false},
                {INFINITY, 20, 400, .known = false},
                {101, 20, 40, .known = false},
                {101, 20, 400, false, .cut_short = true},
                {101, 20, 400, true, .explained = true},
                {102, 20, 400, false, .explained = true}};
    const Baseline *baseline = read_text(*state, UNEXPLAINED);
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        OutputResult output = {"y",
                               true,
                               SHAPE(400),
                               SHAPE(ROWS[i].stored_size),
                               .mismatched = ROWS[i].mismatched,
                               .has_worst = true,
                               .worst = {.stored = ROWS[i].stored, .reference = 100}};
        CaseResult result = {"a",
                             "",
                             .verdict = VERDICT_FAIL,
                             .message = "",
                             .search_cut_short = ROWS[i].cut_short,
                             .output_count = 1,
                             .outputs = &output,
                             .explanation_count = ROWS[i].explained,
                             .explanations = &(Explanation){1, {"kernel-flipped"}, .message = ""}};
        assert_ok(*state, baseline && baseline_mark(*state, baseline, &result));
        assert_int_equal(result.known, ROWS[i].known);
    }
}

static void a_known_error_keeps_its_words(void **state) {
    static const char *const MESSAGES[] = {"a: needs 12 GiB", "a: the input 'x' is missing",
                                           "a: needs 9 GiB more"};
    const Baseline *baseline = read_text(*state, UNEXPLAINED);
    for (size_t i = 0; i < COUNT_OF(MESSAGES); i++) {
        CaseResult result = {"a", "", .verdict = VERDICT_ERROR, .message = MESSAGES[i]};
        assert_ok(*state, baseline && baseline_mark(*state, baseline, &result));
        assert_int_equal(result.known, i == 0);
    }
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
        SCOPED_TEST(a_known_failure_keeps_its_shape_and_size),
        SCOPED_TEST(a_known_error_keeps_its_words),
        SCOPED_TEST(other_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

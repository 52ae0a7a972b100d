// ONNX's own test cases, from Debian's libonnx-testdata, and the project's worked vectors.
#include "support/command.h"

#include <fnmatch.h>

#define ONNX_DATA "/usr/share/libonnx-testdata/data"

static void assert_all_pass(Finished run, size_t at_least) {
    assert_status(run, 0);
    size_t count = json_array_size(json_at(run.json, "cases"));
    assert_in_range(count, at_least, SIZE_MAX);
    assert_int_equal(json_number_at(run.json, "summary.pass"), count);
}

static void every_onnx_conv_case_passes(void **state) {
    static const char SCRIPT[] = "convcheck --format json $(ls -d {node,pytorch-*}/*[Cc]onv*) %s";
    assert_all_pass(run_shell(*state, ONNX_DATA, text_format(*state, SCRIPT, "")), 50);
    // That one case would keep the definition busy for many seconds.
    const char *plain = "--reference plain --exclude test_operator_conv";
    assert_all_pass(run_shell(*state, ONNX_DATA, text_format(*state, SCRIPT, plain)), 49);
}

// Tests of ONNX 1.12 whose own data is wrong, and which must be told so.
static bool is_rightly_refused(const char *path, const char *verdict) {
    static const char *const FAULTY[][2] = {
        {"node/test_*window*", "fail"},             // computed with pi = 3.1415
        {"node/test_gridsample_bicubic", "fail"},   // stores four decimals
        {"node/test_roialign_aligned_*", "fail"},   // likewise
        {"node/test_castlike_*BFLOAT16*", "error"}, // an input is not of its declared shape
    };
    for (size_t i = 0; i < COUNT_OF(FAULTY); i++)
        if (fnmatch(FAULTY[i][0], path, 0) == 0 && text_equal(FAULTY[i][1], verdict))
            return true;
    return false;
}

static void onnx_node_tests_pass_or_are_unchecked(void **state) {
    Finished run = CONVCHECK_IN(*state, ONNX_DATA, "--all", "--format", "json", "node",
                                "pytorch-converted", "pytorch-operator", "simple");
    const json_t *cases = json_at(run.json, "cases");
    int wrong = 0;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *entry = json_array_get(cases, i);
        const char *verdict = json_text_at(entry, "verdict");
        if (text_equal(verdict, "pass") || text_equal(verdict, "unchecked") ||
            is_rightly_refused(json_text_at(entry, "path"), verdict))
            continue;
        print_error("%s %s: %s\n", verdict, json_text_at(entry, "path"),
                    json_text_at(entry, "message"));
        wrong++;
    }
    assert_int_equal(wrong, 0);
    assert_in_range(json_number_at(run.json, "summary.pass"), 600, SIZE_MAX);
}

static void the_worked_vectors_pass(void **state) {
    assert_all_pass(CONVCHECK_IN(*state, SOURCE_DIR, "testcases", "--format", "json"), 60);
}

static void the_report_does_not_depend_on_the_threads(void **state) {
    static const char SCRIPT[] =
        "convcheck testcases tests/data/causes.cases.yaml --format json --threads %d";
    Finished alone = run_shell(*state, SOURCE_DIR, text_format(*state, SCRIPT, 1));
    assert_status(alone, 1);
    assert_string_equal(alone.output,
                        run_shell(*state, SOURCE_DIR, text_format(*state, SCRIPT, 5)).output);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(every_onnx_conv_case_passes),
        SCOPED_TEST(onnx_node_tests_pass_or_are_unchecked),
        SCOPED_TEST(the_worked_vectors_pass),
        SCOPED_TEST(the_report_does_not_depend_on_the_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

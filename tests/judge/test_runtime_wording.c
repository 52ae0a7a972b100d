#include "judge/runtime_wording.h"

#include "report/phrases.h"
#include "support/testing.h"

static void a_runtimes_outputs_are_not_called_expected(void **state) {
    OutputResult output = {"y",
                           true,
                           SHAPE(2),
                           SHAPE(2),
                           .count = 2,
                           .mismatched = 2,
                           .has_worst = true,
                           .worst = {.stored = 0, .reference = 21, .allowed = 1},
                           .where = "the expected values are all zeros"};
    CaseResult result = {
        .message = "The expected output of expected is off; 2 more expected tensors differ.",
        .output_count = 1,
        .outputs = &output};
    assert_contains(phrase_mismatch(*state, &output), "expected 0, the model gives 21");
    assert_ok(*state, result_name_runtime(*state, &result));
    assert_string_equal(result.message,
                        "The runtime's output of expected is off; 2 more runtime tensors differ.");
    assert_contains(phrase_mismatch(*state, &output),
                    "(the runtime's values are all zeros); worst at [0]: the runtime gives 0, but "
                    "should give 21");
}

int main(void) {
    const struct CMUnitTest tests[] = {SCOPED_TEST(a_runtimes_outputs_are_not_called_expected)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Which symptoms of a runtime's failures are believed.
#include "suite/sorter.h"
#include "support/testing.h"

static bool is_of_precision(const char *cause, const char *second, bool doubted) {
    Explanation explanation = {.causes = {cause, second}, .cause_count = second ? 2 : 1};
    Tested tested = {.seen.result = {.explanation_count = 1, .explanations = &explanation}};
    return lacks_precision(&(Sorter){.cases = &(TestedCases){1, &tested}, .doubted = &doubted}, 0);
}

static void only_a_precision_alone_joins_a_bug_of_precision(void **state) {
    (void)state;
    require(is_of_precision("precision-tf32", NULL, false));
    require(!is_of_precision("precision-tf32", NULL, true));
    require(!is_of_precision("kernel-flipped", NULL, false));
    require(!is_of_precision("precision-tf32", "kernel-flipped", false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(only_a_precision_alone_joins_a_bug_of_precision)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

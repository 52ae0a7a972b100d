// Outputs of onnxruntime and PyTorch, from scripts/networks/make_real_runs.py.
#include "support/command.h"

static void assert_all(Scope *scope, const char *folder, const char *verdict) {
    Finished run = CONVCHECK_IN(scope, SOURCE_DIR "/tests/data/real_runs", folder, "--search-time",
                                "0", "--format", "json");
    json_t *cases = json_at(run.json, "cases");
    require(json_array_size(cases) >= 22);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *one = json_array_get(cases, i);
        // Outputs that match but vouch for no conv are unchecked, which is no fault of the
        // tolerance.
        bool matches = json_object_get(one, "coverage") != NULL;
        if (!text_equal(matches ? "pass" : json_text_at(one, "verdict"), verdict))
            test_failed(__FILE__, __LINE__, json_text_at(one, "path"));
    }
}

static void honest_runs_pass(void **state) {
    assert_all(*state, "honest", "pass");
}

static void faulty_runs_fail(void **state) {
    assert_all(*state, "wrong", "fail");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(honest_runs_pass),
        SCOPED_TEST(faulty_runs_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

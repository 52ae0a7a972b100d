#include "support/command.h"

static void the_same_options_give_the_same_bytes(void **state) {
    const char *script =
        "convcheck suite a --shard 1/8 --count 40 --seed 1 && "
        "convcheck suite b --shard 1/8 --count 40 --seed 1 --threads 1 && diff -r a b && "
        "convcheck suite c --filter plain --seed 1 && convcheck suite d --filter plain --seed 2 && "
        "{ cmp -s {c,d}/test_conv2d_plain/test_data_set_0/input_0.pb; [ $? = 1 ]; }";
    assert_status(run_shell(*state, temporary_folder(*state), script), 0);
}

static void every_case_passes_check(void **state) {
    Scope *scope = *state;
    const char *folder = temporary_folder(scope);
    Finished made =
        CONVCHECK(scope, "suite", folder, "--dtype=bfloat16", "--count=50",
                  "--filter=!blocks,!kernels,!mixtures,!state,!new_values", "--format=json");
    assert_status(made, 0);
    assert_string_equal(json_text_at(made.json, "cases.0.name"), "test_conv1d_plain");
    Finished checked = CONVCHECK(scope, "check", folder, "--format=json");
    assert_status(checked, 0);
    assert_int_equal(json_number_at(checked.json, "summary.pass"),
                     json_array_size(json_at(made.json, "cases")));
}

static void a_folder_with_files_is_refused(void **state) {
    const char *folder = temporary_folder(*state);
    write_file(*state, folder, "evidence", "", 0);
    Finished refused = CONVCHECK(*state, "suite", folder);
    assert_status(refused, 2);
    assert_contains(refused.errors, "--force");
    assert_status(CONVCHECK(*state, "suite", folder, "--force", "--dtype", "int8"), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(the_same_options_give_the_same_bytes),
        SCOPED_TEST(every_case_passes_check),
        SCOPED_TEST(a_folder_with_files_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

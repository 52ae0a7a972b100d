#include "support/command.h"

#include <string.h>

// The right output is [10,20], and auto_pad "" raises a warning.
static const char CLOSE[] =
    "cases: [{op: Conv, attributes: {auto_pad: ''}, x: {shape: [1,1,2], data: [1,2]}, "
    "w: {shape: [1,1,1], data: [10]}, y: {shape: [1,1,2], data: [10.25,20]}}]";

// Runs in a folder with that configuration, and with CLOSE in a/ and b/.
static Finished configured(Scope *scope, const char *config, const char *script) {
    const char *folder = temporary_folder(scope);
    write_file(scope, folder, ".convcheck.yaml", config, strlen(config));
    write_file(scope, folder, "close", CLOSE, strlen(CLOSE));
    return run_shell(
        scope, folder,
        text_format(scope, "mkdir a b; tee {a,b}/x.cases.yaml <close >/dev/null; %s", script));
}

static void the_file_applies_and_options_override_it(void **state) {
    static const struct {
        const char *config, *script;
        int status;
    } RUNS[] = {
        {"", "convcheck a", 1},
        {"", "convcheck", 2},
        {"{paths: [a], atol: 0.3}", "convcheck", 0},
        {"{paths: [absent], atol: 0.3}", "convcheck a", 0},
        {"atol: 0.3", "convcheck a --atol 0.2", 1},
        {"atol: 0.3", "convcheck a --rtol 0", 0},
        {"atol: 0.3", "convcheck a --precision declared", 1},
        {"atol: 0.3", "mv .convcheck.yaml other.yaml; convcheck a --config other.yaml", 0},
        {"atol: 0.3", "convcheck a --config absent.yaml", 2},
        {"atol: 0.3", "convcheck a --strict", 1},
        {"{atol: 0.3, ignore: [empty-auto-pad]}", "convcheck a --strict --ignore zero-weights", 0},
        {"overrides: [{path: a, atol: 0.3}]", "convcheck a", 0},
        {"overrides: [{path: a, atol: 0.3}]", "convcheck b", 1},
        {"{atol: 0.3, overrides: [{path: a, atol: 0.2}]}", "convcheck a", 1},
        {"{exclude: [b], overrides: [{path: a, atol: 0.3}]}", "convcheck .", 0},
        {"exclude: [b]", "convcheck . --exclude a", 3},
        {"atoll: 0.3", "convcheck a", 2}};
    for (size_t i = 0; i < COUNT_OF(RUNS); i++)
        assert_status(configured(*state, RUNS[i].config, RUNS[i].script), RUNS[i].status);
}

static void a_shape_on_the_command_line_replaces_the_files(void **state) {
    // This model's input "0" is declared [2,4,10].
    static const char CHECK[] = "cp /usr/share/libonnx-testdata/data/pytorch-converted/test_Conv1d/"
                                "model.onnx .; convcheck model.onnx %s";
    static const char CONFIG[] = "shapes: ['0=2x5x10']";
    assert_status(configured(*state, CONFIG, text_format(*state, CHECK, "")), 2);
    assert_status(configured(*state, CONFIG, text_format(*state, CHECK, "--shape 0=2x4x10")), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(the_file_applies_and_options_override_it),
        SCOPED_TEST(a_shape_on_the_command_line_replaces_the_files),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

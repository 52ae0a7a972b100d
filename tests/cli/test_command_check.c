#include "support/command.h"
#include "support/files.h"

#include <string.h>

// x = [1,2,4] and w = [1,10] give [21,42]; with the kernel flipped, [12,24].
#define NODE "op: Conv, x: {shape: [1,1,3], data: [1,2,4]}, w: {shape: [1,1,2], data: [1,10]}"

static const char *const FILES[][2] = {
    {"right.cases.yaml", "cases: [{name: a, " NODE ", y: {shape: [1,1,2], data: [21,42]}}]"},
    {"wrong.cases.yaml", "cases: [{name: it's, " NODE ", y: {shape: [1,1,2], data: [12,24]}}]"},
    {"close.cases.yaml", "cases: [{name: a, " NODE ", y: {shape: [1,1,2], data: [21.3,41.9]}}]"},
    {"invalid.cases.yaml", "cases: [{name: a, " NODE ", attributes: {strides: [0]}}]"},
    {"warned.cases.yaml",
     "cases: [{name: a, " NODE ", attributes: {auto_pad: SAME_UPPER, dilations: [2]}}]"},
    {"empty.onnx", ""}};

// Runs in a new folder that holds FILES.
static Finished shell(Scope *scope, const char *script) {
    const char *folder = temporary_folder(scope);
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        write_file(scope, folder, FILES[i][0], FILES[i][1], strlen(FILES[i][1]));
    return run_shell(scope, folder, script);
}

static void exit_statuses(void **state) {
    static const struct {
        const char *script;
        int status;
    } RUNS[] = {{"convcheck right*", 0},
                {"convcheck check right* wrong*", 1},
                {"convcheck invalid*", 1},
                {"convcheck wrong* empty.onnx", 2},
                {"convcheck absent", 2},
                {"mkdir none; convcheck none", 3},
                {"convcheck warned*", 0},
                {"convcheck warned* --strict", 1},
                {"convcheck warned* --strict --ignore same-with-dilation", 0},
                {"convcheck close*", 1},
                {"convcheck close* --atol 0.4", 0},
                {"convcheck close* --atol 0.2", 1},
                {"convcheck close* --rtol 0.02", 0},
                {"convcheck right* --reference plain --threads 3 --max-memory 1GiB", 0},
                {"convcheck . --exclude '*.onnx' --exclude '*close*' --exclude '*invalid*' "
                 "--exclude '*wrong*'",
                 0},
                {"mv right* ./-r.cases.yaml; convcheck -- -r.cases.yaml", 0}};
    for (size_t i = 0; i < COUNT_OF(RUNS); i++)
        assert_status(shell(*state, RUNS[i].script), RUNS[i].status);
}

static void json_describes_a_failure(void **state) {
    const json_t *report = shell(*state, "convcheck wrong* empty.onnx --format json").json;
    assert_int_equal(json_number_at(report, "schema"), 1);
    assert_int_equal(json_number_at(report, "summary.fail"), 1);
    assert_int_equal(json_number_at(report, "summary.error"), 1);
    assert_int_equal(json_object_size(json_at(report, "summary")), 7);
    assert_string_equal(json_text_at(report, "cases.0.path"), "wrong.cases.yaml");
    assert_string_equal(json_text_at(report, "cases.0.name"), "it's");
    assert_int_equal(json_number_at(report, "cases.0.outputs.0.mismatched"), 2);
    assert_string_equal(json_text_at(report, "cases.0.explanations.0.causes.0"), "kernel-flipped");
    assert_contains(json_text_at(report, "cases.1.message"), "empty.onnx");
}

static void the_suggested_command_runs(void **state) {
    Finished run = shell(*state, "eval \"$(convcheck wrong* | sed -n 's/^ *See it: //p')\"");
    assert_status(run, 0);
    assert_contains(run.output, "kernel-flipped");
}

static void quiet_prints_only_what_needs_attention(void **state) {
    assert_string_equal(shell(*state, "convcheck -q right*").output, "");
    const char *output = shell(*state, "convcheck -q right* warned*").output;
    assert_contains(output, "same-with-dilation");
    assert_null(strstr(output, "right"));
}

static void a_symmetric_kernel_is_noted(void **state) {
    Finished run = shell(*state, "sed -i 's/1,10/1,1/; s/21,42/3,6/' right*; convcheck right*");
    assert_status(run, 0);
    assert_contains(run.output, "cannot reveal kernel-flipped");
}

static void report_files_hold_what_the_formats_print(void **state) {
    assert_status(shell(*state, "echo old >r.json\n"
                                "convcheck . --report r.json --report r.xml --report r.sarif "
                                "--report r.HTML --report r.txt\n"
                                "for f in json:json xml:junit sarif:sarif HTML:html txt:text; do\n"
                                "  cmp r.${f%:*} <(convcheck . --format ${f#*:}) || exit\n"
                                "done"),
                  0);
}

static void a_report_never_replaces_an_input(void **state) {
    static const char *const SCRIPTS[] = {
        "convcheck . --report k.json; cp k.json old; convcheck . --baseline k.json --report k.json",
        "cp right* k.json; cp k.json old; convcheck k.json --report k.json",
        "cp right* k.json; cp k.json old; ln -s k.json l.cases.yaml; convcheck . --report k.json"};
    for (size_t i = 0; i < COUNT_OF(SCRIPTS); i++) {
        Finished run =
            shell(*state, text_format(*state, "%s; echo $?; cmp k.json old", SCRIPTS[i]));
        assert_status(run, 0);
        assert_contains(run.errors, "would replace");
        require(text_ends_with(run.output, "2\n"));
    }
}

static void a_failed_write_is_status_2_and_keeps_the_old_report(void **state) {
    assert_status(shell(*state, "convcheck right* >/dev/full"), 2);
    assert_status(shell(*state, "convcheck right* --format json >/dev/full"), 2);
    assert_status(shell(*state, "convcheck right* >&-"), 2);
    Finished run = shell(*state, "echo old >r.html; ulimit -f 1\n"
                                 "convcheck -q right* --report r.html; echo $?; cat r.html*");
    assert_string_equal(run.output, "2\nold\n");
}

static void a_closed_pipe_and_ctrl_c_end_quietly(void **state) {
    // More output than a pipe holds, so the run is still going when its reader acts.
    static const char MANY[] = "convcheck $(yes wrong* | head -n 2000) --report r.json";
    Finished piped =
        shell(*state, text_format(*state, "%s | head -c 4; echo \" $?\"; ls r.*", MANY));
    assert_string_equal(piped.output, "FAIL 141\n");
    assert_null(strstr(piped.errors, "convcheck"));

    Finished stopped = shell(
        *state,
        text_format(*state,
                    "mkfifo out; env --default-signal=INT %s >out &\n"
                    "{ read -r; kill -INT $!; cat >/dev/null; } <out; wait $!; echo $?; ls r.*",
                    MANY));
    assert_string_equal(stopped.output, "130\n");
    assert_null(strstr(stopped.errors, "convcheck"));
}

static void colour_is_for_terminals(void **state) {
    static const char ON_TERMINAL[] =
        "TERM=xterm NO_COLOR=%s script -qec 'convcheck wrong*' /dev/null";
    assert_null(strchr(shell(*state, "convcheck wrong*").output, '\033'));
    assert_contains(shell(*state, text_format(*state, ON_TERMINAL, "")).output, "\033[1;31mFAIL");
    const char *plain = shell(*state, text_format(*state, ON_TERMINAL, "1")).output;
    assert_contains(plain, "FAIL");
    assert_null(strstr(plain, "\033[1"));
}

static void a_baseline_accepts_only_what_it_lists(void **state) {
    static const char RECORD[] = "convcheck wrong* warned* right* --report b.json >/dev/null\n%s "
                                 "convcheck --strict --baseline b.json wrong* warned* right*";
    Finished same = shell(*state, text_format(*state, RECORD, ""));
    assert_status(same, 0);
    assert_contains(same.output, "(2 known from the baseline)");
    assert_status(shell(*state, text_format(*state, RECORD, "cp close* right*;")), 1);
}

static void shards_divide_the_cases(void **state) {
    assert_status(run_shell(*state, SOURCE_DIR,
                            "cases() { convcheck testcases \"$@\" | grep -E '^(pass|valid) '; }\n"
                            "diff <(cases | sort) <(for i in 1 2 3; do cases --shard $i/3; done | "
                            "sort) && cases --shard 3/3"),
                  0);
}

static void run_writes_a_data_set_that_passes(void **state) {
    Finished run =
        shell(*state, "mkdir m; cp '" SOURCE_DIR "/testcases/networks/upsampler/model.onnx' m\n"
                      "convcheck run m/model.onnx --random 7 -o m/test_data_set_0 "
                      "--format json && convcheck -q m --format json >r.json && "
                      "grep -q '\"pass\": 1' r.json && "
                      "! convcheck run m/model.onnx --random 8 -o m/test_data_set_0");
    assert_status(run, 0);
    assert_string_equal(json_text_at(run.json, "files.1.path"), "m/test_data_set_0/output_0.pb");
    assert_contains(run.errors, "--force");
}

// A description makes the model's file as large as is wanted.
static void only_a_large_model_is_measured_once(void **state) {
    for (int large = 0; large < 2; large++) {
        const char *folder = temporary_folder(*state);
        write_onnx(
            *state, folder, "model.onnx", "ModelProto",
            text_format(
                *state,
                MODEL("node {op_type: 'Conv' input: ['x', 'w'] output: 'y'} "
                      "initializer {name: 'w' data_type: 1 dims: [1, 1, 2] float_data: [1, 10]} "
                      "input " DECLARED("x", 1, DIM(1) DIM(1) DIM(3)) "output " DECLARED(
                          "y", 1, DIM(1) DIM(1) DIM(2))) "doc_string: '%*s'",
                (1 << 20) - (large ? 0 : 1000), ""));
        write_onnx(*state, folder, "test_data_set_0/input_0.pb", "TensorProto",
                   "data_type: 1 dims: [1, 1, 3] float_data: [1, 2, 4]");
        write_onnx(*state, folder, "test_data_set_0/output_0.pb", "TensorProto",
                   "data_type: 1 dims: [1, 1, 2] float_data: [21, 42]");
        Finished run = run_shell(
            *state, folder, "cp -r test_data_set_0 test_data_set_1; convcheck . --format json");
        assert_status(run, 0);
        assert_int_equal(strstr(run.output, "vouched_by") != NULL, large);
        if (large)
            assert_string_equal(json_text_at(run.json, "cases.1.vouched_by"), "test_data_set_0");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(exit_statuses),
        SCOPED_TEST(json_describes_a_failure),
        SCOPED_TEST(the_suggested_command_runs),
        SCOPED_TEST(quiet_prints_only_what_needs_attention),
        SCOPED_TEST(a_symmetric_kernel_is_noted),
        SCOPED_TEST(report_files_hold_what_the_formats_print),
        SCOPED_TEST(a_report_never_replaces_an_input),
        SCOPED_TEST(a_failed_write_is_status_2_and_keeps_the_old_report),
        SCOPED_TEST(a_closed_pipe_and_ctrl_c_end_quietly),
        SCOPED_TEST(colour_is_for_terminals),
        SCOPED_TEST(a_baseline_accepts_only_what_it_lists),
        SCOPED_TEST(shards_divide_the_cases),
        SCOPED_TEST(only_a_large_model_is_measured_once),
        SCOPED_TEST(run_writes_a_data_set_that_passes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

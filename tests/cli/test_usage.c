#include "conv/warnings.h"
#include "judge/result.h"
#include "support/command.h"

static void wrong_usage_is_status_2_and_says_why(void **state) {
    static const char *const CASES[][2] = {
        {"", "name a model"},
        {". --frobnicate", "unknown option --frobnicate"},
        {". -z", "unknown option -z"},
        {". --threads", "--threads needs a value"},
        {". --strict=1", "--strict takes no value"},
        {". --threads 0", "from 1 to"},
        {". --threads 2x", "--threads '2x'"},
        {". --threads -1", "--threads '-1'"},
        {". --rtol nan", "--rtol 'nan'"},
        {". --rtol -1", "at least 0"},
        {". --atol 1e999", "--atol '1e999'"},
        {". --atol 0,5", "--atol '0,5'"},
        {". --max-memory 4X", "512M or 4G"},
        {". --format yaml", "one of text|json|junit"},
        {". --precision int8", "--precision 'int8'"},
        {". --shard 0/2", "I from 1 to N"},
        {". --shard 3/2", "I from 1 to N"},
        {". --shard 2", "I from 1 to N"},
        {". --ignore same-with-dilatoin", "no warning is called 'same-with-dilatoin'"},
        {". --report out.pdf", "must end in .json"},
        {". --report nowhere/out.json", "nowhere/out.json"},
        {". --baseline nothing.json", "nothing.json"},
        {"run", "usage: convcheck run MODEL"},
        {"run a.onnx", "needs -o DIR"},
        {"run a.onnx b.onnx -o out", "'b.onnx' is one argument too many"},
        {"run a.onnx -o out --format html", "one of text|json"},
        {"run a.onnx -o out --random 18446744073709551616", "whole number"},
        {"fix a.onnx", "needs -o NEW"},
        {"diff a.onnx b.onnx --expect y.npy", "takes no --expect"},
        {"compare a.onnx --to jax --with pads-order", "takes no --with"},
        {"explain .", "holds no model and no case file"},
        {"laws a.onnx --matrix t.txt", "must end in .npy"},
        {"laws a.onnx b.onnx --matrix t.npy", "takes one PATH"},
        {"test a.onnx --count 3 -- true", "--count is for the suite"},
        {"test --shape x=1 -- true", "--shape is for a model"},
        {"test --python python3 -- true", "--python goes with --runtime"},
        {"help check --format markdown", "only with `help causes`"},
        {"chek .", "did you mean 'check'?"},
        {"explian . --node a", "did you mean 'explain'?"},
        {"help unchekced", "did you mean 'unchecked'?"},
        {"help kernel-flopped", "'kernel-flopped'"}};
    const char *folder = temporary_folder(*state);
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Finished run = run_shell(*state, folder, text_format(*state, "convcheck %s", CASES[i][0]));
        assert_status(run, 2);
        assert_contains(run.errors, CASES[i][1]);
        assert_string_equal(run.output, "");
    }
}

static void an_error_is_json_when_json_was_asked_for(void **state) {
    Finished run = CONVCHECK(*state, "run", "--format", "json", "absent.onnx", "-o", "out");
    assert_status(run, 2);
    assert_contains(json_text_at(run.json, "error.message"), "absent.onnx");
}

static void every_command_has_help_and_the_common_options(void **state) {
    const json_t *commands =
        json_at(CONVCHECK(*state, "help", "--format", "json").json, "commands");
    const char *overview = CONVCHECK(*state, "--help").output;
    require(json_array_size(commands) > 0);
    for (size_t i = 0; i < json_array_size(commands); i++) {
        const char *name = json_text_at(json_array_get(commands, i), "name");
        Finished help = CONVCHECK(*state, name, "--threads", "1", "--help");
        assert_status(help, 0);
        assert_contains(help.output, "--format text|json");
        assert_string_equal(help.output, CONVCHECK(*state, "help", name).output);
        assert_contains(overview, text_format(*state, "\n  %s ", name));
    }
    assert_string_equal(CONVCHECK(*state, "--version").output, "convcheck " CONVCHECK_VERSION "\n");
}

static void every_id_has_help(void **state) {
    for (size_t i = 0; i < cause_count(); i++)
        assert_contains(CONVCHECK(*state, "help", cause_at(i)->id).output, "what you get if");
    for (WarningId id = 0; id < WARNING_COUNT; id++)
        assert_contains(CONVCHECK(*state, "help", warning_at(id)->id).output, "Ruling");
    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++)
        assert_contains(CONVCHECK(*state, "help", verdict_name(verdict)).output, "(a verdict)");
    assert_contains(CONVCHECK(*state, "help", "FAIL").output, "(a verdict)");
}

// In a file that adds findings, a string of words and hyphens is an id, as is one before a level.
static void every_finding_in_the_source_is_in_the_glossary(void **state) {
    Finished run =
        run_shell(*state, SOURCE_DIR "/src",
                  "grep -rl result_add_finding . | xargs grep -ohzP "
                  "'\"\\K([a-z]+(-[a-z0-9]+)+(?=\")|[a-z]+(?=\",\\s*LEVEL_))' | sort -zu | "
                  "while read -rd '' id; do convcheck help $id || exit; done");
    assert_status(run, 0);
    assert_contains(run.output, "runtime-hang (a finding)");
}

static void a_folder_may_be_named_almost_like_a_command(void **state) {
    assert_status(run_shell(*state, temporary_folder(*state), "mkdir tests; convcheck tests"), 3);
}

static void completion_offers_commands_options_and_values(void **state) {
    static const char SCRIPT[] =
        "eval \"$(convcheck help completion)\"\n"
        "offer() { COMP_WORDS=(convcheck \"$@\"); COMP_CWORD=$#; _convcheck; "
        "echo \"${COMPREPLY[*]}\"; }\n"
        "offer ru; offer run --ev; offer m.onnx --format j; offer help kernel-f; offer check m";
    assert_string_equal(run_shell(*state, NULL, SCRIPT).output,
                        "run\n--every-conv\njson junit\nkernel-flipped\n\n");
}

static void each_list_of_ids_and_the_manual_page_are_printed(void **state) {
    static const char *const PAGES[][2] = {{"verdicts", "\n  unchecked  The outputs"},
                                           {"findings", "\n  runtime-hang "},
                                           {"causes", "\n  kernel-flipped "},
                                           {"warnings", "\n  shared-bias "},
                                           {"manual", ".TP\n.B\n\\&\\-o, \\-\\-output DIR\n"}};
    for (size_t i = 0; i < COUNT_OF(PAGES); i++)
        assert_contains(CONVCHECK(*state, "help", PAGES[i][0]).output, PAGES[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(wrong_usage_is_status_2_and_says_why),
        SCOPED_TEST(an_error_is_json_when_json_was_asked_for),
        SCOPED_TEST(every_command_has_help_and_the_common_options),
        SCOPED_TEST(every_id_has_help),
        SCOPED_TEST(every_finding_in_the_source_is_in_the_glossary),
        SCOPED_TEST(a_folder_may_be_named_almost_like_a_command),
        SCOPED_TEST(completion_offers_commands_options_and_values),
        SCOPED_TEST(each_list_of_ids_and_the_manual_page_are_printed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

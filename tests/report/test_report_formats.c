#include "report/capture.h"
#include "report/json_value.h"
#include "report/report.h"
#include "report/status.h"
#include "support/command.h"

#include "conv/warnings.h"
#include "report/glossary.h"
#include <string.h>

#define HOSTILE "<script>&\"'%,{0}\033[2J\xff\n::error::x"

static const char *render(Scope *scope, ReportFormat *format, RunResult run,
                          ReportOptions options) {
    Capture *capture = capture_start(scope);
    assert_ok(scope, capture && format(scope, capture->stream, &run, &options));
    return capture_finish(scope, capture);
}

static Picture noise(Scope *scope, int side) {
    Random random = {1};
    float *values = scope_alloc(scope, (size_t)side * side, sizeof *values);
    assert_ok(scope, values);
    for (int i = 0; i < side * side; i++)
        values[i] = (float)(2 * random_unit(&random) - 1);
    return (Picture){side, side, values, "[0,1,:,:]"};
}

static CaseResult failure(Scope *scope, const char *path, const char *name, const char *node) {
    Picture picture = noise(scope, PICTURE_SIDE);
    Strings nodes = {1, scope_copy(scope, &node, 1, sizeof node)};
    OutputResult output = {.name = name,
                           .judged = true,
                           .shape = SHAPE(1, 2, 64, 64),
                           .stored_shape = SHAPE(1, 2, 64, 64),
                           .count = 8192,
                           .mismatched = 8101,
                           .has_worst = true,
                           .worst = {{0, 1, 0, 63}, 0.41, -1.2, 2e-5},
                           .stored = picture,
                           .reference = picture,
                           .difference = picture};
    Explanation explanation = {
        1, {"kernel-flipped"}, nodes, .message = "Reversed, all values match.", .in_conv = true};
    Finding finding = {"zero-weights", LEVEL_WARNING, node, "they are zero"};
    BlindSpot spot = {"bias-dropped", nodes};
    ConvSummary conv = {node, "Conv", "group=2", .kernel = noise(scope, 3)};
    return (CaseResult){.path = path,
                        .name = name,
                        .file = path,
                        .verdict = VERDICT_FAIL,
                        .message = name,
                        .remark = "",
                        .conv_count = 1,
                        .convs = scope_copy(scope, &conv, 1, sizeof conv),
                        .output_count = 1,
                        .outputs = scope_copy(scope, &output, 1, sizeof output),
                        .explanation_count = 1,
                        .explanations = scope_copy(scope, &explanation, 1, sizeof explanation),
                        .finding_count = 1,
                        .findings = scope_copy(scope, &finding, 1, sizeof finding),
                        .blind_spot_count = 1,
                        .blind_spots = scope_copy(scope, &spot, 1, sizeof spot)};
}

static CaseResult plain(Verdict verdict) {
    return (CaseResult){.path = "m.onnx", .name = "", .verdict = verdict, .message = "why"};
}

static void a_failure_names_values_cause_and_command(void **state) {
    CaseResult cases[] = {plain(VERDICT_PASS), failure(*state, "my unet", "mask", "/up2/Conv")};
    assert_string_equal(
        render(*state, report_text, (RunResult){2, .cases = cases}, (ReportOptions){0}),
        "pass m.onnx\n"
        "FAIL my unet  mask\n"
        "  mask: 8101 of 8192 values differ; worst at [0,1,0,63]: expected 0.41, the model gives "
        "-1.2, "
        "allowed ±2e-05\n"
        "  cause: kernel-flipped in /up2/Conv\n"
        "    Reversed, all values match.\n"
        "    See it: convcheck explain 'my unet' --case mask --node /up2/Conv --as kernel-flipped\n"
        "  warning: zero-weights in /up2/Conv\n"
        "    they are zero\n"
        "  note: this data cannot reveal bias-dropped (see --blind-spots)\n"
        "\n"
        "2 cases: 1 pass, 1 fail\n");
}

static void a_runtimes_failures_read_as_their_groups(void **state) {
    CaseResult cases[20];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cases[i] = failure(*state, "suite", i ? "new" : "old", "y");
    cases[0].known = true;
    FailureGroup group = {VERDICT_FAIL,
                          "its-name",
                          "kernel-flipped",
                          "Conv",
                          .message = "Why.",
                          .case_count = 20,
                          .reproducer = "cases:\n- op: Conv\n"};
    FeatureTally tallies[] = {{"Conv", "strides", {[VERDICT_PASS] = 2, [VERDICT_FAIL] = 20}},
                              {"Conv", "bias", {[VERDICT_PASS] = 5}}};
    const char *text =
        render(*state, report_text,
               (RunResult){20, 1, 2, cases, .runtime = "r", .groups = &group, .tallies = tallies},
               (ReportOptions){.grouped = true});
    assert_null(strstr(text, "old"));
    assert_null(strstr(text, "bias"));
    assert_contains(text, "by feature:\n   20/22   strides");
    assert_contains(text, "FAIL suite  new  kernel-flipped\nand 7 more");
    assert_contains(text, "\nkernel-flipped in 20 cases: Conv\n  Name: its-name\n  Runtime: r\n"
                          "  Why.\n  As a case file:\n    cases:\n    - op: Conv\n");
}

static void close_values_get_enough_digits(void **state) {
    CaseResult result = failure(*state, "p", "y", "n");
    result.outputs[0].worst = (Worst){.stored = 1.00000012, .reference = 1.00000034};
    assert_contains(
        render(*state, report_text, (RunResult){1, .cases = &result}, (ReportOptions){0}),
        "expected 1.00000012, the model gives 1.00000034");
}

static void hostile_names_stay_text_in_every_format(void **state) {
    ReportFormat *const formats[] = {report_text,  report_json,   report_junit,
                                     report_sarif, report_github, report_html};
    CaseResult result = failure(*state, HOSTILE, HOSTILE, HOSTILE);
    FailureGroup group = {VERDICT_FAIL, HOSTILE, "crash", HOSTILE, NULL,    HOSTILE, 1,
                          HOSTILE,      HOSTILE, HOSTILE, HOSTILE, HOSTILE, HOSTILE};
    RunResult run = {
        1, 1, .cases = &result, .runtime = HOSTILE, .runtime_version = HOSTILE, .groups = &group};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        const char *report = render(*state, formats[i], run, (ReportOptions){.blind_spots = true});
        assert_null(strpbrk(report, "\033\xff"));
        assert_null(strstr(report, "\n::error::x"));
        assert_null(strstr(report, " ::error::x"));
        if (formats[i] == report_html || formats[i] == report_junit)
            assert_null(strstr(report, "<script"));
    }
}

static void junit_is_well_formed_and_counts(void **state) {
    CaseResult cases[] = {failure(*state, HOSTILE, HOSTILE, HOSTILE),
                          plain(VERDICT_PASS),
                          plain(VERDICT_INVALID),
                          plain(VERDICT_ERROR),
                          plain(VERDICT_UNCHECKED),
                          plain(VERDICT_SKIPPED),
                          plain(VERDICT_VALID)};
    const char *xml =
        render(*state, report_junit, (RunResult){7, .cases = cases}, (ReportOptions){0});
    const char *path = write_file(*state, temporary_folder(*state), "r.xml", xml, strlen(xml));
    static const char COUNTS[] = "concat(count(//testcase), count(//failure), count(//error), "
                                 "count(//skipped), ' ', //testsuite/@tests, //testsuite/@failures,"
                                 "//testsuite/@errors, //testsuite/@skipped)";
    Finished lint =
        run_program(*state, NULL, (const char *[]){"xmllint", "--xpath", COUNTS, path, NULL});
    assert_status(lint, 0);
    assert_contains(lint.output, "7212 7212");
}

static void github_encodes_properties_and_messages(void **state) {
    CaseResult cases[] = {failure(*state, "./a,b:c%.onnx", "y", "n"), plain(VERDICT_PASS)};
    const char *report =
        render(*state, report_github, (RunResult){2, .cases = cases}, (ReportOptions){0});
    assert_contains(report, "::error file=a%2Cb%3Ac%25.onnx,title=convcheck kernel-flipped::"
                            "FAIL ./a,b:c%25.onnx  y%0A  y: 8101 of");
    assert_contains(report, "\n::warning file=a%2Cb%3Ac%25.onnx,title=convcheck zero-weights::"
                            "y: n: they are zero\nconvcheck: 2 cases");
}

static void sarif_names_rule_file_and_node(void **state) {
    CaseResult cases[] = {failure(*state, "my unet/é#.onnx", "{0}", "n"), plain(VERDICT_PASS)};
    json_t *log = json_loads(
        render(*state, report_sarif, (RunResult){2, .cases = cases}, (ReportOptions){0}), 0, NULL);
    assert_ok(*state, json_keep(*state, log));
    assert_int_equal(json_array_size(json_at(log, "runs.0.results")), 2);
    assert_string_equal(json_text_at(log, "runs.0.tool.driver.rules.1.id"), "zero-weights");
    const json_t *result = json_at(log, "runs.0.results.0");
    assert_string_equal(json_text_at(result, "ruleId"), "kernel-flipped");
    assert_string_equal(json_text_at(result, "level"), "error");
    assert_contains(json_text_at(result, "message.text"), "{{0}}: 8101");
    assert_string_equal(json_text_at(result, "locations.0.physicalLocation.artifactLocation.uri"),
                        "my%20unet/%C3%A9%23.onnx");
    assert_string_equal(json_text_at(result, "locations.0.logicalLocations.0.name"), "n");
}

// GitHub's "SARIF support for code scanning" marks these as required, and limits two of the texts.
static void assert_fit_for_github(Scope *scope, const char *id) {
    static const char *const TEXTS[] = {"shortDescription.text", "fullDescription.text",
                                        "help.text"};
    static const char *const REGION[] = {"startLine", "startColumn", "endLine", "endColumn"};
    enum { LONGEST_DESCRIPTION = 1024 };
    CaseResult cases[] = {failure(scope, "a.onnx", "y", "n"), failure(scope, "a.onnx", "y", "m")};
    cases[0].explanations[0].causes[0] = cases[1].explanations[0].causes[0] = id;
    cases[0].finding_count = cases[1].finding_count = 0;
    json_t *log = json_loads(
        render(scope, report_sarif, (RunResult){2, .cases = cases}, (ReportOptions){0}), 0, NULL);
    assert_ok(scope, json_keep(scope, log));
    const json_t *rule = json_at(log, "runs.0.tool.driver.rules.0");
    for (size_t i = 0; i < COUNT_OF(TEXTS); i++)
        assert_in_range(strlen(json_text_at(rule, TEXTS[i])), strlen(id) + 1, LONGEST_DESCRIPTION);
    const json_t *region = json_at(log, "runs.0.results.0.locations.0.physicalLocation.region");
    for (size_t i = 0; i < COUNT_OF(REGION); i++)
        assert_int_equal(json_number_at(region, REGION[i]), 1);
    assert_string_not_equal(
        json_text_at(log, "runs.0.results.0.partialFingerprints.primaryLocationLineHash"),
        json_text_at(log, "runs.0.results.1.partialFingerprints.primaryLocationLineHash"));
}

static void sarif_has_what_github_requires_for_every_rule(void **state) {
    for (size_t i = 0; i < cause_count(); i++)
        assert_fit_for_github(*state, cause_at(i)->id);
    for (WarningId id = 0; id < WARNING_COUNT; id++)
        assert_fit_for_github(*state, warning_at(id)->id);
    for (const GlossaryEntry *entry = GLOSSARY; entry->id; entry++)
        assert_fit_for_github(*state, entry->id);
}

static void the_page_is_bounded_and_puts_failures_first(void **state) {
    enum { CASES = 50000, LONG_NAME = 100000, FIVE_MEGABYTES = 5000000 };
    CaseResult *cases = scope_alloc(*state, CASES, sizeof *cases);
    char *name = scope_alloc(*state, LONG_NAME + 1, 1);
    assert_ok(*state, cases && name);
    const char *names[] = {"y", memset(name, '"', LONG_NAME)};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        cases[0] = plain(VERDICT_PASS);
        cases[1] = failure(*state, names[i], names[i], names[i]);
        for (size_t j = 2; j < CASES; j++)
            cases[j] = cases[1];
        const char *page =
            render(*state, report_html, (RunResult){CASES, .cases = cases}, (ReportOptions){0});
        assert_in_range(strlen(page), 1, FIVE_MEGABYTES);
        assert_contains(page, "<h2>Needs attention</h2>\n<article><h3><span class=\"badge fail\">");
        assert_contains(page, "more cases left out");
    }
}

static Status status_of(Verdict first, Verdict second) {
    return run_status(&(RunResult){2, .cases = (CaseResult[]){plain(first), plain(second)}}, false);
}

static void the_status_is_the_first_of_2_1_3_0(void **state) {
    assert_int_equal(status_of(VERDICT_FAIL, VERDICT_ERROR), 2);
    assert_int_equal(status_of(VERDICT_UNCHECKED, VERDICT_INVALID), 1);
    assert_int_equal(status_of(VERDICT_PASS, VERDICT_UNCHECKED), 3);
    assert_int_equal(status_of(VERDICT_SKIPPED, VERDICT_SKIPPED), 3);
    assert_int_equal(status_of(VERDICT_SKIPPED, VERDICT_VALID), 0);
    assert_int_equal(run_status(&(RunResult){0}, false), 3);

    CaseResult warned = failure(*state, "p", "y", "n");
    warned.verdict = VERDICT_PASS;
    assert_int_equal(run_status(&(RunResult){1, .cases = &warned}, false), 0);
    assert_int_equal(run_status(&(RunResult){1, .cases = &warned}, true), 1);
}

static void a_pass_says_what_it_vouches_for(void **state) {
    CaseResult result = plain(VERDICT_PASS);
    result.conv_count = 22;
    result.coverage = (CoverageResult){.measured = true, .vouched = 18, .hidden_error = 0.032};
    RunResult run = {1, .cases = &result};
    ReportFormat *const formats[] = {report_text, report_junit, report_html};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        assert_contains(render(*state, formats[i], run, (ReportOptions){0}),
                        "vouches for 18 of 22 convs; an error of up to 3.2%");
    assert_contains(render(*state, report_json, run, (ReportOptions){0}), "\"vouched\": 18");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCOPED_TEST(a_failure_names_values_cause_and_command),
        SCOPED_TEST(a_runtimes_failures_read_as_their_groups),
        SCOPED_TEST(close_values_get_enough_digits),
        SCOPED_TEST(hostile_names_stay_text_in_every_format),
        SCOPED_TEST(junit_is_well_formed_and_counts),
        SCOPED_TEST(github_encodes_properties_and_messages),
        SCOPED_TEST(sarif_names_rule_file_and_node),
        SCOPED_TEST(sarif_has_what_github_requires_for_every_rule),
        SCOPED_TEST(the_page_is_bounded_and_puts_failures_first),
        SCOPED_TEST(the_status_is_the_first_of_2_1_3_0),
        SCOPED_TEST(a_pass_says_what_it_vouches_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

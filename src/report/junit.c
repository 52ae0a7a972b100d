// JUnit XML, as Jenkins, GitLab and GitHub's test reporters read it.
#include "report/markup.h"
#include "report/phrases.h"
#include "report/status.h"
#include "report/text.h"

typedef enum { JUNIT_PASSED, JUNIT_FAILURE, JUNIT_ERROR, JUNIT_SKIPPED, JUNIT_KINDS } JunitKind;

// JUnit has no "unchecked"; skipped at least is no pass.
static JunitKind kind_of(const CaseResult *result, bool strict) {
    Status status = case_status(result, strict);
    if (status == STATUS_OK)
        return result->verdict == VERDICT_SKIPPED ? JUNIT_SKIPPED : JUNIT_PASSED;
    if (result->known || status == STATUS_UNCHECKED)
        return JUNIT_SKIPPED;
    return status == STATUS_ERROR ? JUNIT_ERROR : JUNIT_FAILURE;
}

static bool add_case(Scope *scope, Markup *xml, const CaseResult *result,
                     const ReportOptions *options) {
    JunitKind kind = kind_of(result, options->strict);
    markup_add(xml, "    <testcase classname=\"%s\" name=\"%s\"", result->path,
               *result->name ? result->name : result->path);
    if (kind == JUNIT_PASSED && result->verdict == VERDICT_PASS && !result->finding_count &&
        !*phrase_coverage(result).text) {
        markup_add(xml, "/>\n");
        return true;
    }
    const char *details = text_of_case(scope, result, options);
    if (!details)
        return false;
    const char *verdict = verdict_name(result->verdict);
    if (kind == JUNIT_PASSED) {
        markup_add(xml, "><system-out>%s</system-out>", details);
    } else if (kind == JUNIT_SKIPPED) {
        markup_add(xml, "><skipped message=\"%s%s: %s\"/>", result->known ? "known " : "", verdict,
                   result->message);
    } else {
        const char *tag = kind == JUNIT_ERROR ? "error" : "failure";
        bool only_warned = case_status(result, false) != case_status(result, options->strict);
        markup_add(
            xml, "><%s type=\"%s\" message=\"%s\">%s</%s>", tag, only_warned ? "warning" : verdict,
            only_warned ? "--strict counts a warning as a failure" : result->message, details, tag);
    }
    markup_add(xml, "</testcase>\n");
    return true;
}

bool report_junit(Scope *scope, FILE *stream, const RunResult *run, const ReportOptions *options) {
    size_t counts[JUNIT_KINDS] = {0};
    for (size_t i = 0; i < run->case_count; i++)
        counts[kind_of(&run->cases[i], options->strict)]++;
    Markup xml = {.stream = stream, .longest_text = SIZE_MAX};
    markup_add(&xml,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<testsuites name=\"convcheck\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n",
               run->case_count, counts[JUNIT_FAILURE], counts[JUNIT_ERROR]);
    markup_add(&xml,
               "  <testsuite name=\"%s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" "
               "skipped=\"%zu\">\n",
               run->runtime ? run->runtime : "convcheck", run->case_count, counts[JUNIT_FAILURE],
               counts[JUNIT_ERROR], counts[JUNIT_SKIPPED]);
    bool ok = true;
    for (size_t i = 0; ok && i < run->case_count; i++) {
        Scope scratch = scope_open(scope->context);
        ok = add_case(&scratch, &xml, &run->cases[i], options);
        scope_close(&scratch);
    }
    markup_add(&xml, "  </testsuite>\n</testsuites>\n");
    return ok;
}

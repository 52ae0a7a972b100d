#include "cli/reporting.h"

#include "base/file.h"
#include "report/baseline.h"
#include "report/report_file.h"
#include "report/text.h"

#include "commands/overwrite.h"
#include "formats/data_file.h"
#include <string.h>
#include <sys/stat.h>

struct Reporting {
    Invocation *invocation;
    ReportOptions options;
    const Baseline *baseline;
    bool begun;           // the text has shown the beginning of the next case
    Context sink_context; // the sink may be called from any thread
};

static ReportFormat *const WRITERS[] = {
    [FORMAT_TEXT] = report_text,   [FORMAT_JSON] = report_json,     [FORMAT_JUNIT] = report_junit,
    [FORMAT_SARIF] = report_sarif, [FORMAT_GITHUB] = report_github, [FORMAT_HTML] = report_html};

bool reporting_needs_pictures(const Invocation *invocation) {
    bool needs = invocation->format == FORMAT_HTML;
    for (size_t i = 0; i < invocation->reports.count; i++)
        needs |= report_format_of(invocation->reports.items[i]) == report_html;
    return needs;
}

static bool check_report_path(Scope *scope, const Invocation *invocation, const char *path) {
    return invocation_reads(invocation, path) ? report_file_refuse(scope, path)
                                              : report_file_check(scope, path);
}

// The suite's cases lie in no file, so annotations go to the adapter: the last file that its
// command names, as an interpreter comes before its script. Failing that, they go to this program.
static const char *adapter_file(Scope *scope, const AdapterOptions *runtime) {
    const char *found = NULL;
    struct stat status;
    for (const char *const *word = runtime->command; *word; word++)
        if (stat(*word, &status) == 0 && S_ISREG(status.st_mode))
            found = *word;
    return found ? found : path_resolve(scope, "/proc/self/exe");
}

Reporting *reporting_start(Scope *scope, Invocation *invocation, const AdapterOptions *runtime) {
    for (size_t i = 0; i < invocation->reports.count; i++)
        if (!check_report_path(scope, invocation, invocation->reports.items[i]))
            return NULL;
    Reporting reporting = {.invocation = invocation,
                           .options = {.strict = invocation->strict,
                                       .quiet = invocation->quiet,
                                       .blind_spots = invocation->judge.blind_spots,
                                       .layers = invocation->layers,
                                       .grouped = runtime != NULL,
                                       .data = invocation->data},
                           .sink_context = context_for_worker(scope->context)};
    if (runtime && !(reporting.options.suite_file = adapter_file(scope, runtime)))
        return NULL;
    if (invocation->baseline && !(reporting.baseline = baseline_read(scope, invocation->baseline)))
        return NULL;
    return scope_copy(scope, &reporting, 1, sizeof reporting);
}

static bool accept_result(void *listener, CaseResult *result, bool more) {
    Reporting *reporting = listener;
    Console *console = reporting->invocation->console;
    Scope scope = scope_open(&reporting->sink_context);
    bool ok = !reporting->baseline || baseline_mark(&scope, reporting->baseline, result);
    if (ok && reporting->invocation->format == FORMAT_TEXT)
        ok = (reporting->begun ? text_finish_failure : text_report_case)(
                 &scope, console_output(console), result, &reporting->options) &&
             (more || console_flush(&scope, console));
    reporting->begun = false;
    scope_close(&scope);
    return ok;
}

// A stream that fails here fails again with the final result.
static void show_failure(void *listener, const CaseResult *result) {
    Reporting *reporting = listener;
    Console *console = reporting->invocation->console;
    Scope scope = scope_open(&reporting->sink_context);
    reporting->begun = text_begin_failure(&scope, console_output(console), result);
    console_flush(&scope, console);
    scope_close(&scope);
}

ResultSink reporting_sink(Reporting *reporting) {
    // Whether a baseline knows a failure depends on its cause.
    bool at_once = reporting->invocation->format == FORMAT_TEXT && !reporting->baseline;
    return (ResultSink){accept_result, reporting, {at_once ? show_failure : NULL, reporting}};
}

CaseNames reporting_awaited(const Reporting *reporting) {
    return reporting->baseline ? baseline_compared(reporting->baseline) : (CaseNames){0};
}

bool reporting_finish(Scope *scope, Reporting *reporting, bool completed, const RunResult *run) {
    if (reporting->sink_context.error.kind != ERROR_NONE && !completed)
        scope->context->error = reporting->sink_context.error;
    if (!completed)
        return false;
    Invocation *invocation = reporting->invocation;
    invocation->status = run_status(run, invocation->strict);
    bool ok = true;
    for (size_t i = 0; i < invocation->reports.count; i++)
        ok &= report_file_write(scope, invocation->reports.items[i], run, &reporting->options);
    Writer *output = console_output(invocation->console);
    invocation->console->json_printed = true;
    if (invocation->format != FORMAT_TEXT)
        return WRITERS[invocation->format](scope, output->stream, run, &reporting->options) && ok;
    text_report_end(output, run, &reporting->options);
    return ok;
}

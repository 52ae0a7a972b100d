#include "report/text.h"

#include "report/capture.h"
#include "report/phrases.h"
#include "report/status.h"
#include "report/trace.h"

enum { EXPLANATIONS_SHOWN = 3, OUTPUTS_SHOWN = 8, GROUPED_CASES_SHOWN = 12 };

static const struct {
    const char *label;
    Style style;
} VERDICTS[VERDICT_COUNT] = {
    [VERDICT_PASS] = {"pass", STYLE_GOOD},          [VERDICT_VALID] = {"valid", STYLE_GOOD},
    [VERDICT_SKIPPED] = {"skipped", STYLE_DIM},     [VERDICT_FAIL] = {"FAIL", STYLE_BAD},
    [VERDICT_INVALID] = {"INVALID", STYLE_BAD},     [VERDICT_ERROR] = {"ERROR", STYLE_BAD},
    [VERDICT_UNCHECKED] = {"UNCHECKED", STYLE_WARN}};

static void write_heading(Writer *writer, const CaseResult *result) {
    Style style = result->known ? STYLE_DIM : VERDICTS[result->verdict].style;
    writer_styled(writer, style, "%s", VERDICTS[result->verdict].label);
    writer_add(writer, " %s%s%s", result->path, *result->name ? "  " : "", result->name);
    if (result->known)
        writer_styled(writer, STYLE_DIM, "  (known)");
}

static bool write_outputs(Scope *scope, Writer *writer, const CaseResult *result) {
    size_t differing = 0;
    for (size_t i = 0; i < result->output_count; i++) {
        const OutputResult *output = &result->outputs[i];
        if (!result_differs(output) || ++differing > OUTPUTS_SHOWN)
            continue;
        const char *mismatch = phrase_mismatch(scope, output);
        if (!mismatch)
            return false;
        writer_line(writer, "  %s: %s", output->name, mismatch);
    }
    if (differing > OUTPUTS_SHOWN)
        writer_line(writer, "  and %zu more (--format json lists them)", differing - OUTPUTS_SHOWN);
    return true;
}

static bool write_explanations(Scope *scope, Writer *writer, const CaseResult *result,
                               const ReportOptions *options) {
    for (size_t i = 0; i < result->explanation_count; i++) {
        const Explanation *explanation = &result->explanations[i];
        const char *title = phrase_explanation(scope, explanation);
        const char *command = phrase_explain_command(scope, result, explanation, &options->data);
        if (!title || !command)
            return false;
        writer_add(writer, "  %s: ", i ? "or" : "cause");
        writer_styled(writer, STYLE_BOLD, "%s", title);
        writer_end_line(writer);
        if (i < EXPLANATIONS_SHOWN)
            writer_paragraph(writer, 4, explanation->message);
        if (i == 0 && *command && !options->grouped)
            writer_line(writer, "    See it: %s", command);
    }
    return true;
}

static void write_findings(Writer *writer, const CaseResult *result, const ReportOptions *options) {
    static const Style STYLES[] = {
        [LEVEL_NOTE] = STYLE_DIM, [LEVEL_WARNING] = STYLE_WARN, [LEVEL_ERROR] = STYLE_BAD};
    for (size_t i = 0; i < result->finding_count; i++) {
        const Finding *finding = &result->findings[i];
        if (options->quiet && finding->level == LEVEL_NOTE)
            continue;
        writer_styled(writer, STYLES[finding->level], "  %s:", level_name(finding->level));
        if (finding->level == LEVEL_ERROR) {
            writer_line(writer, " %s%s%s", finding->node, *finding->node ? ": " : "",
                        finding->message);
            continue;
        }
        writer_line(writer, " %s%s%s", finding->id, *finding->node ? " in " : "", finding->node);
        writer_paragraph(writer, 4, finding->message);
    }
}

static void note_blind_spots(Writer *writer, const CaseResult *result) {
    if (!result->blind_spot_count)
        return;
    writer_styled(writer, STYLE_DIM, "  note:");
    writer_add(writer, " this data cannot reveal ");
    for (size_t i = 0; i < result->blind_spot_count; i++)
        writer_add(writer, "%s%s", i ? ", " : "", result->blind_spots[i].cause);
    writer_line(writer, " (see --blind-spots)");
}

static bool write_blind_spots(Scope *scope, Writer *writer, const CaseResult *result) {
    for (size_t i = 0; i < result->blind_spot_count; i++) {
        const char *nodes = phrase_nodes(scope, &result->blind_spots[i].nodes, SIZE_MAX);
        if (!nodes)
            return false;
        writer_styled(writer, STYLE_DIM, "  blind spot:");
        writer_line(writer, " %s in %s", result->blind_spots[i].cause, nodes);
    }
    return true;
}

bool text_begin_failure(Scope *scope, Writer *writer, const CaseResult *result) {
    bool settled = case_status(result, false) == STATUS_OK;
    write_heading(writer, result);
    if (settled && result->verdict != VERDICT_PASS)
        writer_styled(writer, STYLE_DIM, "  %s", result->message);
    Snippet coverage = phrase_coverage(result);
    if (*coverage.text)
        writer_styled(writer, STYLE_DIM, "  %s", coverage.text);
    writer_end_line(writer);
    return write_outputs(scope, writer, result);
}

static bool write_rest(Scope *scope, Writer *writer, const CaseResult *result,
                       const ReportOptions *options) {
    bool settled = case_status(result, false) == STATUS_OK;
    if ((!result->trace.divergence_count && !write_explanations(scope, writer, result, options)) ||
        (result->trace.summary && !text_of_trace(scope, writer, result, options->layers)))
        return false;
    const char *remark = settled ? "" : phrase_remark(result);
    if (*remark && result->verdict == VERDICT_FAIL)
        writer_paragraph(writer, 2, remark);
    else if (*remark)
        writer_line(writer, "  %s", remark);
    write_findings(writer, result, options);
    if (!options->blind_spots && !options->quiet)
        note_blind_spots(writer, result);
    return !options->blind_spots || write_blind_spots(scope, writer, result);
}

static bool write_in_full(Scope *scope, Writer *writer, const CaseResult *result,
                          const ReportOptions *options) {
    return text_begin_failure(scope, writer, result) && write_rest(scope, writer, result, options);
}

// A file that changed during the search makes an error of the failure.
bool text_finish_failure(Scope *scope, Writer *writer, const CaseResult *result,
                         const ReportOptions *options) {
    return (result->verdict == VERDICT_FAIL ? write_rest : write_in_full)(scope, writer, result,
                                                                          options);
}

static void write_in_brief(Writer *writer, const CaseResult *result) {
    write_heading(writer, result);
    for (int i = 0; result->explanation_count && i < result->explanations[0].cause_count; i++)
        writer_add(writer, "%s%s", i ? " + " : "  ", result->explanations[0].causes[i]);
    writer_end_line(writer);
}

static bool is_in_a_group(const CaseResult *result) {
    return result->verdict == VERDICT_FAIL || result->verdict == VERDICT_UNCHECKED;
}

bool text_report_case(Scope *scope, Writer *writer, const CaseResult *result,
                      const ReportOptions *options) {
    if (options->quiet && (result->known || !case_needs_attention(result)))
        return true;
    if (options->grouped &&
        (is_in_a_group(result) || case_status(result, options->strict) == STATUS_OK))
        return true;
    if (result->known) {
        write_in_brief(writer, result);
        return true;
    }
    Scope scratch = scope_open(scope->context);
    bool ok = write_in_full(&scratch, writer, result, options);
    scope_close(&scratch);
    return ok;
}

char *text_of_case(Scope *scope, const CaseResult *result, const ReportOptions *options) {
    Capture *capture = capture_start(scope);
    if (!capture)
        return NULL;
    Writer writer = {.stream = capture->stream};
    if (!write_in_full(scope, &writer, result, options) || !writer_check(scope, &writer) ||
        !capture_finish(scope, capture))
        return NULL;
    capture->text[capture->size - 1] = '\0'; // the last line end
    return capture->text;
}

// Wrong outputs before refusals, and none that the baseline knows.
static void write_grouped_cases(Writer *writer, const RunResult *run) {
    static const Verdict ORDER[] = {VERDICT_FAIL, VERDICT_UNCHECKED};
    size_t count = 0;
    for (size_t turn = 0; turn < COUNT_OF(ORDER); turn++)
        for (size_t i = 0; i < run->case_count; i++)
            if (run->cases[i].verdict == ORDER[turn] && !run->cases[i].known) {
                if (!count)
                    writer_end_line(writer);
                if (++count <= GROUPED_CASES_SHOWN)
                    write_in_brief(writer, &run->cases[i]);
            }
    if (count > GROUPED_CASES_SHOWN)
        writer_line(writer, "and %zu more (--format json lists them)", count - GROUPED_CASES_SHOWN);
}

static void write_lines(Writer *writer, const char *label, const char *lines) {
    if (!lines)
        return;
    writer_line(writer, "  %s:", label);
    writer_block(writer, 4, lines);
}

// Whole in itself, for a bug tracker.
static void write_group(Writer *writer, const RunResult *run, const FailureGroup *group) {
    writer_end_line(writer);
    writer_styled(writer, VERDICTS[group->verdict].style, "%s", group->cause);
    writer_line(writer, " in %zu case%s: %s", group->case_count, plural((int64_t)group->case_count),
                group->features);
    if (group->corner)
        writer_line(writer, "  The specification is unclear here: see `convcheck help %s`.",
                    group->corner);
    writer_line(writer, "  Name: %s", group->name);
    writer_line(writer, "  Runtime: %s",
                run->runtime_version ? run->runtime_version : run->runtime);
    if (group->threshold)
        writer_paragraph(writer, 2, group->threshold);
    writer_paragraph(writer, 2, group->message);
    if (group->where)
        writer_line(writer, "  Where: %s", group->where);
    write_lines(writer, "Model", group->model);
    write_lines(writer, "Values", group->values);
    write_lines(writer, "As a case file", group->reproducer);
    if (group->kept)
        writer_line(writer, "  Kept in %s%s", group->kept,
                    group->values ? ", with the runtime's output in .actual" : "");
}

// The features that the runtime has trouble with, in two columns for each operator.
static void write_tallies(Writer *writer, const RunResult *run) {
    enum { COLUMNS = 2, FEATURE_WIDTH = 40 };
    const char *op = "";
    size_t cells = 0;
    for (size_t i = 0; i < run->tally_count; i++) {
        const FeatureTally *tally = &run->tallies[i];
        size_t bad = tally->counts[VERDICT_FAIL] + tally->counts[VERDICT_UNCHECKED];
        if (!bad)
            continue;
        if (!text_equal(op, tally->op)) {
            if (cells)
                writer_end_line(writer);
            writer_end_line(writer);
            writer_add(writer, "%s cases that are wrong or refused, by feature:", tally->op);
            op = tally->op;
            cells = 0;
        }
        if (cells++ % COLUMNS == 0)
            writer_end_line(writer);
        bool last = cells % COLUMNS == 0;
        writer_add(writer, "%5zu/%-5zu%-*s", bad, bad + tally->counts[VERDICT_PASS],
                   last ? 0 : FEATURE_WIDTH, tally->feature);
    }
    if (cells)
        writer_end_line(writer);
}

void text_report_end(Writer *writer, const RunResult *run, const ReportOptions *options) {
    static const Style STYLES[] = {[STATUS_OK] = STYLE_GOOD,
                                   [STATUS_FAILED] = STYLE_BAD,
                                   [STATUS_ERROR] = STYLE_BAD,
                                   [STATUS_UNCHECKED] = STYLE_WARN};
    Status status = run_status(run, options->strict);
    if (options->quiet && status == STATUS_OK && !run->left_out.broken_links &&
        !run->left_out.stray_tensors)
        return;
    for (size_t i = 0; i < run->group_count; i++)
        write_group(writer, run, &run->groups[i]);
    if (!options->quiet)
        write_tallies(writer, run);
    if (options->grouped)
        write_grouped_cases(writer, run);
    size_t counts[VERDICT_COUNT];
    run_summary(run, counts);
    if (run->case_count && (!options->quiet || counts[VERDICT_SKIPPED] < run->case_count))
        writer_end_line(writer);
    if (run->runtime)
        writer_add(writer, "%s: ", run->runtime_version ? run->runtime_version : run->runtime);
    writer_styled(writer, STYLES[status], "%s", phrase_summary(run).text);
    if (!run->case_count && !run->left_out.excluded)
        writer_add(writer, "; found no model (*.onnx) and no case file (*.cases.yaml) to check");
    else if (run->case_count && counts[VERDICT_SKIPPED] == run->case_count)
        writer_add(writer,
                   "; nothing was checked (check --all takes models without a convolution)");
    else if (status != run_status(run, false))
        writer_add(writer, "; --strict counts the warnings as failures");
    writer_end_line(writer);
}

bool report_text(Scope *scope, FILE *stream, const RunResult *run, const ReportOptions *options) {
    Writer writer = {.stream = stream};
    for (size_t i = 0; i < run->case_count; i++)
        if (!text_report_case(scope, &writer, &run->cases[i], options))
            return false;
    text_report_end(&writer, run, options);
    return writer_check(scope, &writer);
}

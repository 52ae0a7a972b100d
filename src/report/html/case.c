#include "report/html/case.h"

#include "report/html/heat_map.h"
#include "report/html/trace.h"
#include "report/phrases.h"
#include "report/trace.h"

#include <math.h>

enum { KERNELS_SHOWN = 3, OUTPUTS_SHOWN = 4 };

static bool has_room(const Markup *html) {
    return html->size < HTML_DETAILS_END;
}

static void note_left_out(Markup *html, size_t shown, size_t count, const char *what) {
    if (shown < count)
        markup_add(html, "<p class=quiet>%zu more %s left out.</p>", count - shown, what);
}

void html_badge(Markup *html, Verdict verdict) {
    markup_add(html, "<span class=\"badge %s\">%s</span>", verdict_name(verdict),
               verdict_name(verdict));
}

static bool add_output(Scope *scope, Markup *html, const OutputResult *output) {
    const char *mismatch = output->judged ? phrase_mismatch(scope, output) : "";
    if (!mismatch)
        return false;
    markup_add(html, "<p><code>%s</code>: %s</p>\n<div class=figures>", output->name, mismatch);
    double values = fmax(picture_extent(&output->stored), picture_extent(&output->reference));
    double errors = picture_extent(&output->difference);
    heat_map_add(html, &output->stored, output->of_runtime ? "The runtime gives" : "Expected",
                 values);
    heat_map_add(html, &output->reference,
                 output->of_runtime ? "It should give" : "The model gives", values);
    heat_map_add(html, &output->difference, "Difference", errors);
    heat_map_add(html, &output->explained_difference, "Difference with the cause applied",
                 errors > 0 ? errors : values);
    markup_literal(html, "</div>\n");
    return true;
}

static bool add_outputs(Scope *scope, Markup *html, const CaseResult *result) {
    size_t differing = 0;
    for (size_t i = 0; i < result->output_count; i++)
        if (result_differs(&result->outputs[i]) && differing++ < OUTPUTS_SHOWN &&
            !add_output(scope, html, &result->outputs[i]))
            return false;
    note_left_out(html, OUTPUTS_SHOWN, differing, "differing outputs");
    return true;
}

static bool add_explanations(Scope *scope, Markup *html, const CaseResult *result, size_t first,
                             size_t count, const ReportOptions *options) {
    size_t i = 0;
    for (; i < count && has_room(html); i++) {
        const Explanation *explanation = &result->explanations[first + i];
        const char *title = phrase_explanation(scope, explanation);
        const char *command = phrase_explain_command(scope, result, explanation, &options->data);
        if (!title || !command)
            return false;
        markup_add(html, "<div class=cause><p>%s <b>%s</b></p><p>%s</p>",
                   i ? "Or:" : "Cause:", title, explanation->message);
        if (i == 0 && *command && !options->grouped)
            markup_add(html, "<pre>%s</pre>", command);
        markup_literal(html, "</div>\n");
    }
    note_left_out(html, i, count, "explanations");
    return true;
}

// The page's size so far tells one case's anchors from another's.
static bool add_trace(Scope *scope, Markup *html, const CaseResult *result,
                      const ReportOptions *options) {
    const TraceResult *trace = &result->trace;
    size_t id = html->size, i = 0;
    html_trace_chart(html, trace, id);
    for (; i < trace->divergence_count && has_room(html); i++) {
        const Divergence *divergence = &trace->divergences[i];
        const char *title = phrase_divergence(scope, divergence);
        const char *stretch = phrase_stretch(scope, divergence);
        if (!title || !stretch)
            return false;
        markup_add(
            html,
            "<section class=divergence id=\"d%zu-%zu\"><h4>%zu. Diverges at %s</h4><p>%s</p>\n", id,
            i, i + 1, title, stretch);
        if (!add_explanations(scope, html, result, divergence->first_explanation,
                              divergence->explanation_count, options) ||
            (divergence->output.mismatched && !add_output(scope, html, &divergence->output)))
            return false;
        markup_literal(html, "</section>\n");
    }
    note_left_out(html, i, trace->divergence_count, "divergences");
    return true;
}

static void add_kernels(Markup *html, const CaseResult *result) {
    size_t shown = 0;
    for (size_t i = 0; result->convs && i < result->conv_count && shown < KERNELS_SHOWN; i++) {
        const ConvSummary *conv = &result->convs[i];
        if (!conv->kernel.rows)
            continue;
        shown++;
        markup_literal(html, "<div class=figures>");
        heat_map_add(html, &conv->kernel, "Kernel", picture_extent(&conv->kernel));
        markup_add(html,
                   "<dl><dt>node<dd>%s<dt>operator<dd>%s<dt>attributes<dd>%s"
                   "<dt>X<dd>%s<dt>W<dd>%s<dt>Y<dd>%s</dl></div>\n",
                   conv->node, conv->op, *conv->attributes ? conv->attributes : "the defaults",
                   shape_text(&conv->x).text, shape_text(&conv->w).text, shape_text(&conv->y).text);
    }
}

static void add_findings(Markup *html, const CaseResult *result) {
    size_t i = 0;
    for (; i < result->finding_count && has_room(html); i++) {
        const Finding *finding = &result->findings[i];
        markup_add(html, "<p><span class=\"badge %s\">%s</span> <code>%s</code> %s</p>\n",
                   level_name(finding->level), finding->id, finding->node, finding->message);
    }
    note_left_out(html, i, result->finding_count, "findings");
}

static bool add_blind_spots(Scope *scope, Markup *html, const CaseResult *result) {
    if (!result->blind_spot_count)
        return true;
    markup_add(html,
               "<details><summary>%zu blind spot%s</summary><table>"
               "<tr><th>This data could not reveal<th>in",
               result->blind_spot_count, plural((int64_t)result->blind_spot_count));
    for (size_t i = 0; i < result->blind_spot_count; i++) {
        const char *nodes = phrase_nodes(scope, &result->blind_spots[i].nodes, SIZE_MAX);
        if (!nodes)
            return false;
        markup_add(html, "<tr><td><code>%s</code><td>%s\n", result->blind_spots[i].cause, nodes);
    }
    markup_literal(html, "</table></details>\n");
    return true;
}

static void add_convs(Markup *html, const CaseResult *result) {
    if (!result->convs || !result->conv_count)
        return;
    markup_add(html,
               "<details><summary>%zu conv%s</summary><table class=convs>"
               "<tr><th>Node<th>Operator<th>X<th>W<th>Y<th>Attributes",
               result->conv_count, plural((int64_t)result->conv_count));
    size_t i = 0;
    for (; i < result->conv_count && has_room(html); i++) {
        const ConvSummary *conv = &result->convs[i];
        markup_add(html, "<tr><td>%s<td>%s<td>%s<td>%s<td>%s<td>%s\n", conv->node, conv->op,
                   shape_text(&conv->x).text, shape_text(&conv->w).text, shape_text(&conv->y).text,
                   conv->attributes);
    }
    markup_literal(html, "</table>");
    note_left_out(html, i, result->conv_count, "convs");
    markup_literal(html, "</details>\n");
}

bool html_case_card(Scope *scope, Markup *html, const CaseResult *result,
                    const ReportOptions *options) {
    markup_literal(html, "<article><h3>");
    html_badge(html, result->verdict);
    markup_add(html, " %s <span class=quiet>%s</span></h3>\n", result->path, result->name);
    markup_add(html, "<p>%s</p>\n", phrase_remark(result));
    size_t own = result->trace.divergence_count ? 0 : result->explanation_count;
    if (!add_explanations(scope, html, result, 0, own, options) ||
        (result->trace.summary && !add_trace(scope, html, result, options)) ||
        !add_outputs(scope, html, result))
        return false;
    add_kernels(html, result);
    add_findings(html, result);
    if (!add_blind_spots(scope, html, result))
        return false;
    add_convs(html, result);
    markup_literal(html, "</article>\n");
    return true;
}

bool html_case_row(Scope *scope, Markup *html, const CaseResult *result) {
    markup_literal(html, "<tr><td>");
    html_badge(html, result->verdict);
    markup_add(html, "<td>%s <span class=quiet>%s</span><td>%s%s", result->path, result->name,
               result->known ? "Known: " : "", result->message);
    Snippet coverage = phrase_coverage(result);
    if (*coverage.text)
        markup_add(html, " That %s.", coverage.text);
    if (has_room(html)) {
        if (result->trace.summary)
            html_trace_chart(html, &result->trace, html->size);
        add_findings(html, result);
        if (!add_blind_spots(scope, html, result))
            return false;
        add_convs(html, result);
    }
    markup_literal(html, "\n");
    return true;
}

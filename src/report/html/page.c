// One HTML page that needs no script and no other file.
#include "report/html/case.h"
#include "report/phrases.h"
#include "report/status.h"

static const char HEAD[] = "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
                           "<meta name=viewport content=\"width=device-width,initial-scale=1\">\n"
                           "<meta http-equiv=Content-Security-Policy "
                           "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n";

static const char STYLE[] =
    "<style>\n"
    ":root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--ink:#1c2128;--quiet:#59636e;"
    "--line:#d5dae0;--good:#17692f;--warn:#855800;--bad:#c01c28;"
    "--above:214 69 32;--below:28 104 212;--odd:190 40 220}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#0f1318;--card:#181d24;--ink:#e3e8ee;"
    "--quiet:#9aa5b1;--line:#343c47;--good:#5fd07e;--warn:#e8b84b;--bad:#ff8079;"
    "--above:255 132 84;--below:84 164 255}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;background:var(--page);color:var(--ink);"
    "max-width:1020px;margin:0 auto;padding:12px 20px 40px;overflow-wrap:anywhere}\n"
    "h1{font-size:22px;margin:12px 0}h2{font-size:17px;margin:22px 0 8px}"
    "h3{font-size:16px;margin:0 0 8px}p{margin:6px 0}\n"
    "article{background:var(--card);border:1px solid var(--line);border-radius:8px;"
    "padding:14px 18px;margin:12px 0;overflow-x:auto}\n"
    "code,pre,dd,.numbers,.convs td{font:13px/1.45 ui-monospace,monospace}"
    "pre{white-space:pre-wrap;background:var(--page);padding:6px 10px;border-radius:5px;"
    "margin:6px 0}\n"
    ".quiet,small,dt,th,summary{color:var(--quiet);font-weight:400}summary{cursor:pointer}\n"
    ".badge{font:600 12px system-ui,sans-serif;border:1px solid;border-radius:10px;"
    "padding:1px 8px;white-space:nowrap;color:var(--quiet)}\n"
    ".pass,.valid{color:var(--good)}.unchecked,.warning{color:var(--warn)}"
    ".fail,.invalid,.error{color:var(--bad)}\n"
    ".cause{border-left:3px solid var(--bad);padding-left:12px;margin:10px 0}\n"
    ".figures{display:flex;flex-wrap:wrap;gap:10px 18px;margin:8px 0}figure{margin:0}"
    "figcaption{font-size:13px;font-weight:600}small{display:block;font-size:12px}"
    "svg{display:block;border:1px solid var(--line);margin:3px 0}\n"
    ".chart svg{width:100%;min-width:480px;font-size:11px;fill:var(--quiet)}"
    ".grid{stroke:var(--line)}.allowed{fill:var(--good);opacity:.18}"
    ".local{color:rgb(var(--below));fill:currentColor}"
    ".sofar{color:rgb(var(--above));stroke:currentColor;stroke-width:1.5;fill:none}\n"
    ".mark{fill:var(--bad)}.mark path{stroke:var(--bad);stroke-dasharray:3}"
    ".mark text{fill:var(--card);font-weight:700}h4{margin:8px 0 0}"
    ".divergence{border-top:1px solid var(--line);margin:10px 0}:target h4{color:var(--bad)}\n"
    "dl{display:grid;grid-template-columns:auto 1fr;gap:0 12px;margin:0;align-content:start;"
    "align-items:baseline}dd{margin:0}\n"
    "table{border-collapse:collapse;width:100%}td,th{text-align:left;vertical-align:top;"
    "padding:4px 12px 4px 0}tr+tr>td{border-top:1px solid var(--line)}\n"
    ".cases>*>*>td:nth-child(2){min-width:30vw}.convs td{overflow-wrap:normal}\n"
    ".numbers{width:auto;margin:3px 0}.numbers td{text-align:right;padding:3px 7px;"
    "border:1px solid var(--line);white-space:nowrap}\n"
    "</style>\n";

static void add_group(Markup *html, const FailureGroup *group) {
    markup_literal(html, "<article><h3>");
    html_badge(html, group->verdict);
    markup_add(html, " %s <span class=quiet>in %zu case%s: %s</span></h3><p>%s</p>", group->cause,
               group->case_count, plural((int64_t)group->case_count), group->features,
               group->message);
    if (group->corner)
        markup_add(html, "<p>The specification is unclear here: <code>%s</code></p>",
                   group->corner);
    const char *const sentences[] = {group->name, group->threshold, group->where};
    const char *const blocks[] = {group->model, group->values, group->reproducer};
    for (size_t i = 0; i < COUNT_OF(sentences); i++)
        if (sentences[i])
            markup_add(html, "<p>%s</p>", sentences[i]);
    if (group->kept)
        markup_add(html, "<p>Kept in <code>%s</code></p>", group->kept);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        if (blocks[i])
            markup_add(html, "<pre>%s</pre>", blocks[i]);
    markup_literal(html, "</article>\n");
}

static void add_matrix(Markup *html, const RunResult *run) {
    static const Verdict COLUMNS[] = {VERDICT_PASS, VERDICT_FAIL, VERDICT_UNCHECKED, VERDICT_ERROR};
    markup_literal(html, "<h2>What the runtime handles</h2><article><table><tr><th>Operator"
                         "<th>Feature<th>Right<th>Wrong<th>Refused<th>Error");
    for (size_t i = 0; i < run->tally_count; i++) {
        const FeatureTally *tally = &run->tallies[i];
        markup_add(html, "\n<tr><td>%s<td>%s", tally->op, tally->feature);
        for (size_t j = 0; j < COUNT_OF(COLUMNS); j++) {
            size_t count = tally->counts[COLUMNS[j]];
            markup_add(html, "<td class=%s>%zu", count ? verdict_name(COLUMNS[j]) : "quiet", count);
        }
    }
    markup_literal(html, "</table></article>\n");
}

static void add_runtime(Markup *html, const RunResult *run) {
    size_t i = 0;
    if (run->group_count)
        markup_literal(html, "<h2>Failures by cause</h2>\n");
    for (; i < run->group_count && html->size < HTML_GROUPS_END; i++)
        add_group(html, &run->groups[i]);
    if (i < run->group_count)
        markup_add(html, "<p class=quiet>%zu more groups left out.</p>", run->group_count - i);
    if (run->tally_count)
        add_matrix(html, run);
}

// The worst first, and what needs no attention last.
static const CaseResult **by_urgency(Scope *scope, const RunResult *run, size_t *urgent) {
    static const int RANKS[VERDICT_COUNT] = {
        [VERDICT_FAIL] = 0, [VERDICT_INVALID] = 1, [VERDICT_ERROR] = 2,  [VERDICT_UNCHECKED] = 3,
        [VERDICT_PASS] = 4, [VERDICT_VALID] = 4,   [VERDICT_SKIPPED] = 4};
    enum { KNOWN = 5, SETTLED };
    const CaseResult **order = scope_alloc(scope, run->case_count, sizeof(const CaseResult *));
    size_t count = 0;
    for (int rank = 0; order && rank <= SETTLED; rank++) {
        if (rank == KNOWN)
            *urgent = count;
        for (const CaseResult *result = run->cases; result != run->cases + run->case_count;
             result++) {
            int own = case_needs_attention(result) ? RANKS[result->verdict] : SETTLED;
            if (rank == (result->known ? KNOWN : own))
                order[count++] = result;
        }
    }
    return order;
}

static bool add_cases(Scope *scope, Markup *html, const RunResult *run,
                      const ReportOptions *options) {
    size_t urgent = 0, i = 0;
    const CaseResult **order = by_urgency(scope, run, &urgent);
    if (!order)
        return false;
    if (urgent)
        markup_literal(html, "<h2>Needs attention</h2>\n");
    for (; i < urgent && html->size < HTML_DETAILS_END; i++)
        if (!html_case_card(scope, html, order[i], options))
            return false;
    if (i == run->case_count)
        return true;
    markup_add(html, "<h2>%s</h2><article><table class=cases>\n", i ? "Other cases" : "Cases");
    for (; i < run->case_count && html->size < HTML_ROWS_END; i++)
        if (!html_case_row(scope, html, order[i]))
            return false;
    markup_literal(html, "</table></article>\n");
    if (i < run->case_count)
        markup_add(html, "<p>%zu more cases left out; the JSON report has them all.</p>\n",
                   run->case_count - i);
    return true;
}

bool report_html(Scope *scope, FILE *stream, const RunResult *run, const ReportOptions *options) {
    Markup html = {.stream = stream, .longest_text = HTML_LONGEST_TEXT};
    Snippet summary = phrase_summary(run);
    markup_literal(&html, HEAD);
    markup_add(&html, "<title>convcheck: %s</title>\n", summary.text);
    markup_literal(&html, STYLE);
    markup_add(&html, "<h1>convcheck <span class=quiet>%s%s%s</span></h1>\n",
               run->runtime ? run->runtime : "", run->runtime ? ": " : "", summary.text);
    add_runtime(&html, run);
    if (!add_cases(scope, &html, run, options))
        return false;
    markup_add(&html,
               "<p class=quiet>Orange is above zero, blue below, and purple is not finite. "
               "Written by convcheck %s.</p>\n</html>\n",
               CONVCHECK_VERSION);
    return true;
}

#include "report/phrases.h"

#include "mistakes/cause.h"
#include "report/glyph.h"
#include "report/omissions.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { NODES_NAMED = 3 };

// Enough digits for the two to read differently.
static int digits_to_differ(double a, double b) {
    int digits = 6;
    while (digits < DBL_DECIMAL_DIG && text_equal(snippet_format("%.*g", digits - 1, a).text,
                                                  snippet_format("%.*g", digits - 1, b).text))
        digits++;
    return digits;
}

char *phrase_mismatch(Scope *scope, const OutputResult *output) {
    const char *theirs = output->of_runtime ? "the runtime gives" : "expected";
    const char *ours = output->of_runtime ? "but should give" : "the model gives";
    if (!shape_equal(&output->shape, &output->stored_shape))
        return text_format(scope, "%s the shape %s, %s %s", theirs,
                           shape_text(&output->stored_shape).text, ours,
                           shape_text(&output->shape).text);
    Text text = {.scope = scope};
    text_add(&text, "%" PRId64 " of %" PRId64 " values differ%s", output->mismatched, output->count,
             output->mismatched == 1 ? "s" : "");
    if (output->where)
        text_add(&text, " (%s)", output->where);
    if (output->has_worst) {
        const Worst *worst = &output->worst;
        int digits = digits_to_differ(worst->stored, worst->reference);
        text_add(&text, "; worst at %s: %s %.*g, %s %.*g",
                 ints_text(worst->index, (size_t)output->shape.rank).text, theirs, digits,
                 worst->stored, ours, digits, worst->reference);
        if (isfinite(worst->allowed))
            text_add(&text, ", allowed ±%.2g", worst->allowed);
    }
    return text_finish(&text);
}

static void add_nodes(Text *text, const Strings *nodes, size_t at_most) {
    // "and 1 more" would be no shorter than the name.
    size_t named = nodes->count && nodes->count - 1 > at_most ? at_most : nodes->count;
    text_join(text, nodes->items, named, ", ");
    if (named < nodes->count)
        text_add(text, " and %zu more", nodes->count - named);
}

char *phrase_nodes(Scope *scope, const Strings *nodes, size_t at_most) {
    Text text = {.scope = scope};
    add_nodes(&text, nodes, at_most);
    return text_finish(&text);
}

char *phrase_explanation(Scope *scope, const Explanation *explanation) {
    Text text = {.scope = scope};
    text_join(&text, explanation->causes, (size_t)explanation->cause_count, " + ");
    if (explanation->nodes.count)
        text_add(&text, " in ");
    add_nodes(&text, &explanation->nodes, NODES_NAMED);
    return text_finish(&text);
}

static void add_argument(Text *command, const char *before, const char *word) {
    const char *quoted = shell_word(command->scope, word);
    command->failed |= !quoted;
    if (quoted)
        text_add(command, "%s%s", before, quoted);
}

static void add_arguments(Text *command, const char *before, const Strings *words) {
    for (size_t i = 0; i < words->count; i++)
        add_argument(command, before, words->items[i]);
}

char *phrase_explain_command(Scope *scope, const CaseResult *result, const Explanation *explanation,
                             const DataOptions *data) {
    Snippet causes = {""};
    for (int i = 0; i < explanation->cause_count; i++) {
        const Cause *cause = cause_find(explanation->causes[i]);
        if (cause && cause->stage != STAGE_ARITHMETIC)
            snippet_add(&causes, "%s%s", causes.text[0] ? "," : "", cause->id);
    }
    Text command = {.scope = scope};
    if (!explanation->in_conv || !result->file || result->trace.divergence_count)
        return text_finish(&command);
    add_argument(&command, result->path[0] == '-' ? "convcheck explain ./" : "convcheck explain ",
                 result->path);
    bool data_given = data->inputs.count || data->expects.count;
    if (!data_given && *result->name && !text_equal(result->name, "test_data_set_0"))
        add_argument(&command, " --case ", result->name);
    add_arguments(&command, " --input ", &data->inputs);
    add_arguments(&command, " --expect ", &data->expects);
    add_arguments(&command, " --shape ", &data->shapes);
    add_argument(&command, " --node ", explanation->nodes.items[0]);
    add_argument(&command, " --as ", causes.text);
    return text_finish(&command);
}

const char *phrase_remark(const CaseResult *result) {
    bool differs = false, has_error = false;
    for (size_t i = 0; i < result->output_count; i++)
        differs |= result_differs(&result->outputs[i]);
    for (size_t i = 0; i < result->finding_count; i++)
        has_error |= result->findings[i].level == LEVEL_ERROR;
    if (result->trace.divergence_count)
        return "";
    if (differs && result->remark)
        return result->remark;
    return !differs && has_error ? "" : result->message;
}

Snippet phrase_coverage(const CaseResult *result) {
    const CoverageResult *coverage = &result->coverage;
    if (result->verdict != VERDICT_PASS || !coverage->measured || !result->conv_count)
        return (Snippet){""};
    Snippet hidden = snippet_format("; an error of up to %.*f%% in one could hide",
                                    coverage->hidden_error < 0.1 ? 1 : 0,
                                    fmax(100 * coverage->hidden_error, 0.1));
    if (coverage->precedent)
        return snippet_format("vouches for %zu of %zu conv%s together with %s", coverage->vouched,
                              result->conv_count, plural((int64_t)result->conv_count),
                              coverage->precedent);
    return snippet_format("vouches for %zu of %zu conv%s%s", coverage->vouched, result->conv_count,
                          plural((int64_t)result->conv_count),
                          coverage->hidden_error > 0 ? hidden.text : "");
}

Snippet phrase_summary(const RunResult *run) {
    size_t counts[VERDICT_COUNT], known = 0;
    run_summary(run, counts);
    for (size_t i = 0; i < run->case_count; i++)
        known += run->cases[i].known;
    Snippet line = snippet_format("%zu case%s", run->case_count, plural((int64_t)run->case_count));
    const char *before = ": ";
    for (Verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
        if (counts[verdict]) {
            snippet_add(&line, "%s%zu %s", before, counts[verdict], verdict_name(verdict));
            before = ", ";
        }
    }
    if (known)
        snippet_add(&line, " (%zu known from the baseline)", known);
    Omissions omissions = run_omissions(run);
    for (const Omission *item = omissions.items; item < omissions.items + COUNT_OF(omissions.items);
         item++)
        if (item->count)
            snippet_add(&line, "; %zu %s%s%s", item->count, item->noun,
                        plural((int64_t)item->count), item->after);
    return line;
}

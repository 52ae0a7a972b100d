#include "judge/unjudged.h"

#include "diagnose/amplifier.h"

enum { NAMES_SHOWN = 3 };

// Non-finite weights over padding may give NaN in some places and not in others.
static bool hangs_on_skipped_taps(const Findings *findings, const Output *output) {
    if (!findings->non_finite_weights || output->state != OUTPUT_COMPARED ||
        !output->comparison.mismatched)
        return false;
    for (size_t i = 0; i < tensor_count(output->stored); i++)
        if (output->comparison.wrong[i] && !isnan(tensor_at(&output->computed.tensor, i)))
            return false;
    return true;
}

// Rounding may make NaN of a root of almost nothing, but so may a fault. An overflow accounts for
// it.
static bool has_excused_nan(const Findings *findings, const Output *output) {
    if (findings->overflow || output->state != OUTPUT_COMPARED || output->comparison.mismatched ||
        !output->comparison.allowed)
        return false;
    for (size_t i = 0, count = tensor_count(output->stored); i < count; i++)
        if (isinf(output->comparison.allowed[i]) && isnan(tensor_at(output->stored, i)))
            return true;
    return false;
}

void discount_nans(const Findings *findings, Outputs *outputs) {
    for (Output *output = outputs->items; output < outputs->items + outputs->count; output++) {
        if (hangs_on_skipped_taps(findings, output))
            output->comparison = (Comparison){.meaningless = true};
        output->comparison.meaningless |= has_excused_nan(findings, output);
    }
}

static bool describe_drowned(Scope *scratch, const Setup *setup, const Output *output,
                             Text *message) {
    const Graph *graph = setup->graph;
    Amplifier amplifier;
    if (!amplifier_find(scratch, setup, output->value, &amplifier))
        return false;
    text_add(message, "rounding alone can move %s so far that a pass would mean nothing.",
             graph->values[output->value].name);
    if (amplifier.node == ABSENT)
        return true;
    const Node *node = &graph->nodes[amplifier.node];
    text_add(message,
             " Most of that arises in %.300s (%.100s), which turns errors of %.2g%% of %.300s into "
             "%s%.0f%% of its result. A trace needs tensors from before and after that.",
             node->name, node->op, 100 * amplifier.before, graph->values[amplifier.input].name,
             amplifier.after < 1 ? "" : "over ", 100 * amplifier.after);
    return true;
}

bool describe_unjudged(const Findings *findings, const Setup *setup, const Output *output,
                       Text *message) {
    const Graph *graph = setup->graph;
    const char *name = graph->values[output->value].name;
    text_add(message, "%s%s", graph->file, *graph->file ? ": " : "");
    if (output->computed.obstacle)
        text_add(message, "%s, so %s cannot be judged.", output->computed.obstacle, name);
    else if (!output->stored->data)
        text_add(message, "%s is stored as %s, which is not supported.", name,
                 dtype_name(output->stored->type));
    else if (output->state == OUTPUT_UNJUDGED)
        text_add(message, "%s cannot be computed from the given inputs.", name);
    else if (output->history.mixer)
        text_add(message,
                 "a TopK with sorted=0 may give its results in any order, and %.300s depends on "
                 "that order, so %s cannot be judged.",
                 output->history.mixer->name, name);
    else if (output->mostly_tied)
        text_add(message, "near ties decide most rows of %s, so a pass would mean nothing.", name);
    else if (output->unseen_outcome)
        text_add(message,
                 "near ties decide some rows of %s, and the expected ones may be wrong: no sample "
                 "of the noise gave them.",
                 name);
    else if (findings->overflowing_sum)
        text_add(message, "the sums inside %.300s may overflow, so %s cannot be judged.",
                 findings->overflowing_sum->name, name);
    else if (has_excused_nan(findings, output))
        text_add(message, "%s holds NaN where rounding, or else a fault, can make one.", name);
    else if (findings->non_finite_weights)
        text_add(message, "%s depends on non-finite weights, so it cannot be judged.", name);
    else
        return describe_drowned(findings->scratch, setup, output, message);
    return true;
}

// It agrees as far as that means anything, and nothing in it hints at a fault.
static bool is_only_drowned(const Findings *findings, const Output *output) {
    return output->state == OUTPUT_COMPARED && output->comparison.allowed &&
           !output->unseen_outcome && !has_excused_nan(findings, output) && !findings->overflow &&
           !findings->overflowing_sum;
}

// With `all`, the nodes that only a drowned output depends on were to be judged too.
bool judge_without_drowned(const Findings *findings, const Case *test_case, const Outputs *outputs,
                           CaseResult *rest) {
    const CaseResult *result = findings->result;
    JudgeOptions options = *findings->options;
    Case others = *test_case;
    *rest = (CaseResult){0};
    others.stored = (Bindings){0};
    options.precedent = NULL;
    if (options.all || options.no_coverage)
        return true;
    for (size_t i = 0; i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        if (!result->outputs[i].judged && !is_only_drowned(findings, output))
            return true;
        if (result->outputs[i].judged &&
            !bindings_add(findings->scratch, &others.stored, output->value,
                          bindings_find(&test_case->stored, output->value)))
            return false;
    }
    return !others.stored.count || judge_case(findings->scope, &others, &options, rest);
}

bool vouches_for_all(const CaseResult *rest) {
    return rest->coverage.measured && rest->verdict == VERDICT_PASS &&
           !rest->coverage.unvouched.count;
}

void describe_unvouched(const CaseResult *rest, Text *message) {
    const Strings *names = &rest->coverage.unvouched;
    text_add(message, " %zu of %zu conv%s went unjudged, as nothing else vouches for", names->count,
             rest->conv_count, plural((int64_t)rest->conv_count));
    for (size_t i = 0; i < names->count && i < NAMES_SHOWN; i++)
        text_add(message, "%s %.300s", i ? "," : "", names->items[i]);
    if (names->count > NAMES_SHOWN)
        text_add(message, " and %zu more", names->count - NAMES_SHOWN);
    text_add(message, ". Give tensors from inside the same run: any dump of it with --trace, or an "
                      "earlier one with --expect NAME=FILE.");
}

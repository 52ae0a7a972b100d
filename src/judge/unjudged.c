#include "judge/unjudged.h"

#include "diagnose/amplifier.h"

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
    else if (output->mostly_tied)
        text_add(message, "near ties decide most rows of %s, so a pass would mean nothing.", name);
    else if (output->unseen_outcome)
        text_add(message,
                 "near ties decide some rows of %s, and the expected ones may be wrong: no sample "
                 "of the noise gave them.",
                 name);
    else if (has_excused_nan(findings, output))
        text_add(message, "%s holds NaN where rounding, or else a fault, can make one.", name);
    else if (findings->non_finite_weights)
        text_add(message, "%s depends on non-finite weights, so it cannot be judged.", name);
    else
        return describe_drowned(findings->scratch, setup, output, message);
    return true;
}

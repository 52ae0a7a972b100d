#include "mistakes/rule.h"

#include "mistakes/nodes/node.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

bool tell(Edit *edit, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(edit->said.text, sizeof edit->said.text, format, arguments);
    va_end(arguments);
    return true;
}

bool decline(Edit *edit) {
    edit->possible = false;
    return true;
}

static bool moves_pool(const Cause *cause, const Target *target) {
    return cause->of_pools && target->place.kind == AT_NODE;
}

int rule_variants(const Cause *cause, const Target *target, bool inverse) {
    const Rule *rule = cause->rules[target->place.kind];
    if (!target->tensor &&
        (!target->call || !target->call->output_count || target->call->node->outputs[0] == ABSENT))
        return 0;
    if (moves_pool(cause, target))
        return pool_variants(cause, target, inverse);
    if (!rule || (inverse && !rule->inverse_variants))
        return 0;
    return inverse ? rule->inverse_variants(target) : rule->variants(target);
}

int rule_rarity(const Variant *variant, const Target *target) {
    const Rule *rule = variant->cause->rules[target->place.kind];
    if (moves_pool(variant->cause, target))
        return pool_rarity(variant, target);
    return rule->extra_rarity ? rule->extra_rarity(target, variant->number) : 0;
}

bool rule_run(Edit *edit, RuleStep step) {
    const Variant *variant = edit->variant;
    const Rule *rule = variant->cause->rules[edit->target->place.kind];
    if (step == RULE_FINISH && !(rule && rule->finish))
        return true;
    edit->origin = variant->cause->usually;
    edit->possible = variant_index(variant) <
                     rule_variants(variant->cause, edit->target, variant_is_inverse(variant));
    if (!edit->possible)
        return true;
    if (step == RULE_FINISH)
        return rule->finish(edit);
    return moves_pool(variant->cause, edit->target) ? move_pool_windows(edit) : rule->apply(edit);
}

const char *border_name(Border border) {
    static const char *const NAMES[] = {[BORDER_CONSTANT] = "zero",
                                        [BORDER_REFLECT] = "reflected",
                                        [BORDER_EDGE] = "repeated",
                                        [BORDER_WRAP] = "wrapped"};
    return NAMES[border];
}

bool has_all_data(const OpCall *call) {
    for (size_t i = 0; i < call->input_count; i++)
        if (call->in[i] && !call->in[i]->data)
            return false;
    return true;
}

enum { SHOWN = 4 };

// Reads no more values than it shows. A scale near 1 needs more digits.
static Snippet reals_text(const double *values, size_t count) {
    Snippet text = {"["};
    for (size_t i = 0; i < count && i < SHOWN; i++)
        snippet_add(&text, "%s%.*g", i ? ", " : "", fabs(values[i] - 1) < 1e-3 ? 7 : 5, values[i]);
    snippet_add(&text, "%s]", count > SHOWN ? ", ..." : "");
    return text;
}

Snippet fit_text(const Fit *fit) {
    double channels[SHOWN] = {0}, scales[SHOWN] = {0}, offsets[SHOWN] = {0};
    bool scaled = false, moved = false;
    size_t count = 0;
    for (size_t i = 0; i < fit->channels; i++) {
        double scale = fit->scale ? fit->scale[i] : 1, offset = fit->offset ? fit->offset[i] : 0;
        scaled |= scale != 1;
        moved |= offset != 0;
        if (count < SHOWN)
            channels[count] = (double)i, scales[count] = scale, offsets[count] = offset;
        count += scale != 1 || offset != 0;
    }
    Snippet text = snippet_format("%s", count ? "" : "as they are");
    if (scaled)
        snippet_add(&text, "scaled by %s", reals_text(scales, count).text);
    if (moved)
        snippet_add(&text, "%soffset by %s", scaled ? " and " : "",
                    reals_text(offsets, count).text);
    if (count && count < fit->channels)
        snippet_add(&text, " in channel%s %s only", plural((int64_t)count),
                    reals_text(channels, count).text);
    return text;
}

bool fit_erases_channel(const Fit *fit) {
    // Dividing by 255 twice leaves 1.5e-5 of every channel alike.
    static const double BESIDE_OTHERS = 1e-3, ALONE = 1e-6;
    double least = INFINITY, most = 0;
    for (size_t i = 0; fit->scale && i < fit->channels; i++) {
        least = fmin(least, fabs(fit->scale[i]));
        most = fmax(most, fabs(fit->scale[i]));
    }
    return least < fmax(BESIDE_OTHERS * most, ALONE);
}

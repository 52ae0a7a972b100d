#include "mistakes/conv/edit.h"

// Among variants that give one output, the earlier is the simpler explanation, so a family of
// specific causes comes before the general ones that it can coincide with.
static const CauseFamily *const FAMILIES[] = {
    &POOL_CAUSES,       &KERNEL_CAUSES, &DEFORMABLE_CAUSES, &SAME_CAUSES,   &TRANSPOSED_CAUSES,
    &PADDING_CAUSES,    &STEP_CAUSES,   &CHANNEL_CAUSES,    &BIAS_CAUSES,   &QUANTIZED_CAUSES,
    &SATURATION_CAUSES, &INPUT_CAUSES,  &OUTPUT_CAUSES,     &RESIZE_CAUSES, &ORDER_CAUSES,
    &NORM_CAUSES,       &GELU_CAUSES,   &SKIPPED_CAUSES,    &FITTED_CAUSES, &PRECISION_CAUSES,
};

size_t cause_count(void) {
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        count += FAMILIES[i]->count;
    return count;
}

const Cause *cause_at(size_t index) {
    size_t family = 0;
    while (family + 1 < COUNT_OF(FAMILIES) && index >= FAMILIES[family]->count)
        index -= FAMILIES[family++]->count;
    return &FAMILIES[family]->rows[index];
}

const Cause *cause_find(const char *id) {
    for (size_t i = 0, count = cause_count(); i < count; i++)
        if (text_equal(cause_at(i)->id, id))
            return cause_at(i);
    return NULL;
}

size_t cause_position(const Cause *cause) {
    size_t index = 0;
    while (cause_at(index) != cause)
        index++;
    return index;
}

bool causes_has(const Causes *causes, const Cause *cause) {
    for (size_t i = 0; i < causes->count; i++)
        if (causes->items[i] == cause)
            return true;
    return false;
}

bool causes_add(Scope *scope, Causes *causes, const Cause *cause) {
    if (causes_has(causes, cause))
        return true;
    const Cause **added =
        scope_append(scope, &causes->items, &causes->count, sizeof(const Cause *));
    if (added)
        *added = cause;
    return added != NULL;
}

bool variant_is_fitted(const Variant *variant) {
    return variant->cause->fitted || variant->fit.channels;
}

bool variant_is_inverse(const Variant *variant) {
    const Rule *rule = variant->cause->rules[AT_NODE];
    return variant->number >= FIRST_INVERSE &&
           (variant->cause->inverse || (rule && rule->inverse_variants));
}

int conv_variants(const Cause *cause, const ConvProblem *problem, bool inverse) {
    if (!inverse)
        return cause_variants(cause, problem);
    return cause->inverse ? cause->inverse->variants(problem) : 0;
}

int conv_rarity(const Variant *variant, const ConvProblem *problem) {
    const Cause *cause = variant->cause;
    if (variant_is_inverse(variant))
        return cause->inverse->rarity(problem, variant->number - FIRST_INVERSE);
    return cause->extra_rarity ? cause->extra_rarity(problem, variant->number) : 0;
}

const char *conv_operator(const ConvProblem *problem) {
    return problem->plan.transposed ? "ConvTranspose" : "Conv";
}

bool place_covers_node(const Place *place, size_t node, const char *op) {
    if (place->kind == AT_EVERY_NODE)
        return !place->op || text_equal(place->op, op);
    return place->kind == AT_NODE && place->index == (int)node;
}

Mistake mistake_in_conv(const Mistake *mistake, size_t node, const ConvProblem *problem) {
    Mistake part = {0};
    for (int i = 0; mistake && i < mistake->count; i++) {
        const Variant *variant = &mistake->variants[i];
        if (cause_is_of_convs(variant->cause) &&
            place_covers_node(&variant->place, node, conv_operator(problem)))
            part.variants[part.count++] = *variant;
    }
    return part;
}

bool mistake_has_cause(const Mistake *mistake, const Cause *cause) {
    for (int i = 0; i < mistake->count; i++)
        if (mistake->variants[i].cause == cause)
            return true;
    return false;
}

bool mistake_counts_outer_pad(const Mistake *mistake) {
    for (int i = 0; i < mistake->count; i++)
        if (mistake->variants[i].with_outer_pad)
            return true;
    return false;
}

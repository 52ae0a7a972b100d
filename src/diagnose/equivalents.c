// Listed mistakes that may give what a match gives, and that the search has ended without.
#include "diagnose/candidate.h"

typedef bool Wanted(const Variant *variant);

// Tries the wanted variants of a place, each together with `base`.
static bool try_each(Search *search, Place place, VariantCursor cursor, Wanted *is_wanted,
                     Mistake base) {
    for (;;) {
        const Target *target = view_target(&search->whole, place);
        if (!target || !next_variant(target, &cursor))
            return target != NULL;
        Mistake mistake = mistake_with(base, cursor.variant);
        if (is_wanted(&cursor.variant) && is_in_focus(search, &cursor.variant) &&
            !try_candidate(search, &search->whole, NULL, &mistake))
            return false;
    }
}

static bool is_rule(const Variant *variant) {
    return !variant_is_fitted(variant);
}

static bool changes_weights(const Variant *variant) {
    return variant->cause->stage == STAGE_WEIGHTS;
}

static bool changes_input(const Variant *variant) {
    return variant->cause->stage == STAGE_INPUT;
}

static bool changes_output(const Variant *variant) {
    return variant->cause->stage == STAGE_OUTPUT;
}

// Two conversions of an input may cancel, and a fit may stand for a rule, such as a dropped bias.
static bool try_simpler(Search *search, Mistake pair) {
    bool ok = true;
    for (int i = 0; ok && i < pair.count; i++) {
        const Variant *part = &pair.variants[i];
        if (part->place.kind == AT_INPUT)
            ok = try_each(search, part->place, (VariantCursor){.only = part->cause}, is_rule,
                          (Mistake){0});
        else if (part->cause->needs_stored)
            ok = try_each(search, part->place, variants_up_to(search, 1), changes_weights,
                          (Mistake){1, {pair.variants[1 - i]}});
    }
    return ok;
}

// The nearest one before the node, or after it; the number of nodes or more if there is none.
static size_t product_beside(const Schedule *schedule, size_t node, bool after) {
    do
        node += after ? 1 : SIZE_MAX;
    while (node < schedule->graph->node_count && !is_product(schedule, node));
    return node;
}

// What one conv does to its input, the conv before it may do to its output, and the reverse.
static bool try_neighbours(Search *search, const Variant *variant) {
    const Schedule *schedule = &search->whole.setup->schedule;
    bool after = changes_output(variant);
    size_t node = product_beside(schedule, (size_t)variant->place.index, after);
    return node >= schedule->graph->node_count ||
           try_each(search, node_place(node), variants_up_to(search, RAREST - 1),
                    after ? changes_input : changes_output, (Mistake){0});
}

// A norm behind the first product undoes an input's scale, but for its epsilon.
static bool try_input_scales(Search *search, size_t norm) {
    const Setup *setup = search->whole.setup;
    const Graph *graph = setup->graph;
    VariantCursor scales = {.only = cause_find("input-rescaled"), .most = RAREST - 1};
    bool ok = true;
    if (product_beside(&setup->schedule, first_product(setup), true) < norm)
        return true;
    for (size_t i = 0; ok && i < graph->input_count; i++)
        ok = !is_data_input(setup, graph->inputs[i]) ||
             try_each(search, (Place){AT_INPUT, .index = graph->inputs[i]}, scales, is_rule,
                      (Mistake){0});
    return ok;
}

bool try_equivalents(Search *search) {
    Mistake first = search->found->count ? search->found->matches[0].mistake : (Mistake){0};
    const Variant *variant = first.variants;
    if (first.count > 1)
        return search->has_rule || try_simpler(search, first);
    if (!first.count || variant->place.kind != AT_NODE)
        return true;
    if (variant->cause == cause_find("norm-epsilon"))
        return try_input_scales(search, (size_t)variant->place.index);
    return !(changes_input(variant) || changes_output(variant)) || try_neighbours(search, variant);
}

// Two causes in one place, of which neither half need bring the output nearer. A lone conv is cheap
// enough to try every pair.
#include "diagnose/candidate.h"

// The variants that do something to this conv on their own, and the fitted ones near at hand.
static bool list_halves(Scope *scope, const Search *search, const Target *target,
                        const Suspect *suspect, Variant **halves, size_t *count) {
    const Causes *paired = search->whole.setup->options->paired;
    for (VariantCursor cursor = {RAREST - 1, .forward = true}; next_variant(target, &cursor);) {
        Variant variant = cursor.variant;
        if (!cause_is_of_convs(variant.cause) || (paired && !causes_has(paired, variant.cause)) ||
            !is_in_focus(search, &variant))
            continue;
        const ConvProblem *problem = target_conv(target, variant.with_outer_pad);
        Mistake mistake = mistake_with((Mistake){0}, variant);
        Scope scratch = scope_open(scope->context);
        MistakenConv conv;
        bool useful = variant.cause->fitted;
        bool ok = useful || mistake_prepare(&scratch, &mistake, problem, &conv);
        useful = useful || (ok && conv.possible && !conv_is_unchanged(&conv, problem));
        scope_close(&scratch);
        Variant *added = ok && useful ? APPEND(scope, *halves, *count) : NULL;
        if (!ok || (useful && !added))
            return false;
        variant.stored = suspect->stored;
        if (added)
            *added = variant;
    }
    return true;
}

// Two changes to the attributes, or to the plan, need not commute.
static bool order_matters(const Variant *first, const Variant *second) {
    return first->cause->stage == second->cause->stage && first->cause->stage >= STAGE_ATTRIBUTES &&
           !second->cause->fitted;
}

static bool try_with(Search *search, View *view, Suspect *suspect, const Variant *halves,
                     const Variant *second) {
    for (const Variant *first = halves; first < second && search_goes_on(search); first++) {
        if (first->cause == second->cause || first->cause->fitted ||
            first->with_outer_pad != second->with_outer_pad)
            continue;
        if (!try_candidate(search, view, suspect, &(Mistake){2, {*first, *second}}) ||
            (order_matters(first, second) &&
             !try_candidate(search, view, suspect, &(Mistake){2, {*second, *first}})))
            return false;
    }
    return true;
}

bool try_pairs(Search *search, View *view) {
    if (search->found->products != 1)
        return true;
    Scope scratch = scope_open(search->scope->context);
    Suspect suspect = suspect_at(view, node_place(first_product(view->setup)));
    const Target *target = view_target(view, suspect.place);
    Variant *halves = NULL;
    size_t count = 0, earlier = search->found->count;
    bool ok = target && (!target->conv_count ||
                         list_halves(&scratch, search, target, &suspect, &halves, &count));
    // A fit only counts when no two rules do.
    for (int fitted = 0; fitted <= 1 && search->found->count == earlier; fitted++)
        for (size_t i = 0; ok && i < count; i++)
            if (halves[i].cause->fitted == fitted)
                ok = try_with(search, view, &suspect, halves, &halves[i]);
    return end_attempt(search, &scratch, ok);
}

static bool try_reversed_and_rescaled(Search *search, View *view, Place place) {
    Variant reversed = {cause_find("input-channels-reversed"), .place = place};
    Suspect suspect = suspect_at(view, place);
    VariantCursor cursor = {.only = cause_find("input-rescaled")};
    while (is_in_focus(search, &reversed) && !search->found->count && search_goes_on(search)) {
        const Target *target = view_target(view, place);
        VariantCursor colours = {.only = reversed.cause};
        if (!target || !next_variant(target, &colours) || !next_variant(target, &cursor))
            return target != NULL;
        // Constants that differ by colour make the order matter.
        if (is_in_focus(search, &cursor.variant) &&
            !(try_candidate(search, view, &suspect, &(Mistake){2, {reversed, cursor.variant}}) &&
              try_candidate(search, view, &suspect, &(Mistake){2, {cursor.variant, reversed}})))
            return false;
    }
    return true;
}

// One preparation may serve all inputs, as for the two images of a stereo pair.
static bool try_in_every_input(Search *search, View *view) {
    const Graph *graph = view->setup->graph;
    Mistake mistake = {0};
    for (size_t i = 0; i < graph->input_count && mistake.count < MAX_VARIANTS - 1; i++)
        if (is_data_input(view->setup, graph->inputs[i]) &&
            dtype_is_float(graph->values[graph->inputs[i]].declared.type))
            mistake =
                mistake_with(mistake, (Variant){.place = {AT_INPUT, .index = graph->inputs[i]}});
    for (VariantCursor cursor = variants_up_to(search, 1);
         mistake.count > 1 && !search->found->count && search_goes_on(search);) {
        const Target *target = view_target(view, mistake.variants[0].place);
        if (!target || !next_variant(target, &cursor))
            return target != NULL;
        for (int i = 0; i < mistake.count; i++)
            mistake.variants[i] = (Variant){cursor.variant.cause, cursor.variant.number,
                                            .place = mistake.variants[i].place};
        if (is_in_focus(search, &cursor.variant) && !try_candidate(search, view, NULL, &mistake))
            return false;
    }
    return true;
}

bool try_input_pairs(Search *search, View *view) {
    const Graph *graph = view->setup->graph;
    Scope none = scope_open(search->scope->context);
    bool ok = try_in_every_input(search, view);
    for (size_t i = 0; ok && i < graph->input_count; i++)
        ok = !is_data_input(view->setup, graph->inputs[i]) ||
             try_reversed_and_rescaled(search, view, (Place){AT_INPUT, .index = graph->inputs[i]});
    return end_attempt(search, &none, ok);
}

// Trying readings in one conv: single causes by rarity, or pairs of them.
#include "diagnose/search.h"
#include "mistakes/replay.h"

// One conv, standing ready with its data.
typedef struct {
    Search *search;
    Suspect *suspect;
    const Evaluation *at;
    ConvProblem problem;
    bool with_pad;
    Mistake mistake;
    bool ok;
} Examination;

// False when there is no going on, for an error or for lack of time.
static bool try_steps(Examination *examination, Variant first, const Variant *second) {
    Search *search = examination->search;
    Mistake *mistake = &examination->mistake;
    mistake->count = second ? 2 : 1;
    mistake->variants[0] = first;
    mistake->variants[1] = second ? *second : (Variant){0};
    for (int i = 0; i < mistake->count; i++) {
        mistake->variants[i].place = node_place(examination->suspect->node);
        mistake->variants[i].stored = examination->suspect->stored;
        mistake->variants[i].with_outer_pad = examination->with_pad;
    }
    examination->ok =
        scope_progress(search->scope, "looking for the cause", search->done, search->total) &&
        (!search_goes_on(search) ||
         search_try_in_node(search, examination->suspect, examination->at, &examination->problem,
                            &examination->mistake));
    return examination->ok && !search->cut_short;
}

static bool is_selected(Selection selection, Variant step, int rarity) {
    switch (selection.kind) {
    case SCOUTS: return step.cause->scout && step.number == 0;
    case LAYOUTS: return step.cause->stage == STAGE_INPUT || step.cause->stage == STAGE_OUTPUT;
    default: return rarity >= selection.least && rarity <= selection.most;
    }
}

static void try_singles(Examination *examination, Selection selection) {
    Target target = target_of_conv(&examination->problem);
    VariantCursor cursor = {.most = selection.kind == BY_RARITY ? selection.most : RAREST - 1,
                            .forward =
                                examination->search->baseline->setup->options->model_is_right};
    while (next_variant(&target, &cursor))
        if (is_selected(selection, cursor.variant, cursor.rarity) &&
            !try_steps(examination, cursor.variant, NULL))
            return;
}

// The steps that do something to this node on their own, and the fitted ones near at hand.
static bool list_pair_steps(Scope *scope, const ConvProblem *problem, const Causes *paired,
                            Variant **steps, size_t *count) {
    Target target = target_of_conv(problem);
    for (VariantCursor cursor = {.most = RAREST - 1, .forward = true};
         next_variant(&target, &cursor);) {
        if (paired && !causes_has(paired, cursor.variant.cause))
            continue;
        const Variant *step = &cursor.variant;
        Mistake mistake = mistake_of(step->cause, step->number);
        Scope scratch = scope_open(scope->context);
        MistakenConv conv;
        bool useful = step->cause->fitted;
        bool ok = step->cause->fitted || mistake_prepare(&scratch, &mistake, problem, &conv);
        if (ok && !step->cause->fitted)
            useful = conv.possible && !conv_is_unchanged(&conv, problem);
        scope_close(&scratch);
        Variant *added = ok && useful ? APPEND(scope, *steps, *count) : NULL;
        if (!ok || (useful && !added))
            return false;
        if (added)
            *added = *step;
    }
    return true;
}

// Two changes to the attributes, or to the plan, need not commute.
static bool order_matters(Variant first, Variant second) {
    return first.cause->stage == second.cause->stage && first.cause->stage >= STAGE_ATTRIBUTES &&
           !second.cause->fitted;
}

static void try_pairs(Examination *examination, Scope *scope) {
    Search *search = examination->search;
    Variant *steps = NULL;
    size_t count = 0, earlier_matches = search->match_count;
    examination->ok = list_pair_steps(scope, &examination->problem,
                                      search->baseline->setup->options->paired, &steps, &count);
    search->total = count;
    for (size_t i = 0; examination->ok && i < count; i++) {
        const Variant *second = &steps[i];
        search->done = i;
        // Fitted causes come last in the table, and only count when no rule does.
        if (second->cause->fitted && search->match_count > earlier_matches)
            return;
        for (const Variant *first = steps; first->cause != second->cause && !first->cause->fitted;
             first++)
            if (!try_steps(examination, *first, second) ||
                (order_matters(*first, *second) && !try_steps(examination, *second, first)))
                return;
    }
}

// The right output is the first thing that a suspect has attempted, in vain.
static bool remember_right_output(Scope *scope, Search *search, Suspect *suspect,
                                  const ConvProblem *problem) {
    Tensor right;
    if (suspect->candidate_count)
        return true;
    if (!conv_solve(scope, problem, &right))
        return false;
    Candidate *candidate = APPEND(search->scope, suspect->candidates, suspect->candidate_count);
    if (candidate)
        candidate->fingerprint = fingerprint_of(&right);
    scope_free(right.data);
    return candidate != NULL;
}

bool search_examine(Search *search, Suspect *suspect, const Evaluation *at, Selection selection) {
    Examination examination = {search, suspect, at, .ok = true};
    for (int with_pad = 1; examination.ok && with_pad >= 0; with_pad--) {
        Scope scratch = scope_open(search->scope->context);
        bool present = false;
        examination.with_pad = with_pad;
        examination.ok =
            evaluation_next_conv(at, &scratch, with_pad, &examination.problem, &present) &&
            (!present || remember_right_output(&scratch, search, suspect, &examination.problem));
        if (examination.ok && present && selection.kind == PAIRS)
            try_pairs(&examination, &scratch);
        else if (examination.ok && present)
            try_singles(&examination, selection);
        scope_close(&scratch);
    }
    return examination.ok;
}

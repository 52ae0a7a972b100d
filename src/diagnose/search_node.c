// Trying readings in one conv: single causes by rarity, or pairs of them.
#include "diagnose/search.h"
#include "graph/conv_step.h"

// One conv, standing ready with its data.
typedef struct {
    Search *search;
    Suspect *suspect;
    const Evaluation *at;
    ConvProblem problem;
    Replay replay;
    bool ok;
} Examination;

// False when there is no going on, for an error or for lack of time.
static bool try_steps(Examination *examination, Step first, const Step *second) {
    Search *search = examination->search;
    Reading *reading = &examination->replay.reading;
    reading->count = second ? 2 : 1;
    reading->steps[0] = first;
    reading->steps[1] = second ? *second : (Step){0};
    examination->ok =
        scope_progress(search->scope, "looking for the cause", search->done, search->total) &&
        (!search_goes_on(search) ||
         search_try_in_node(search, examination->suspect, examination->at, &examination->problem,
                            &examination->replay));
    return examination->ok && !search->cut_short;
}

static bool is_selected(Selection selection, Step step, int rarity) {
    switch (selection.kind) {
    case SCOUTS: return step.cause->scout && step.variant == 0;
    case LAYOUTS: return step.cause->stage == STAGE_INPUT || step.cause->stage == STAGE_OUTPUT;
    default: return rarity >= selection.least && rarity <= selection.most;
    }
}

static void try_singles(Examination *examination, Selection selection) {
    for (StepCursor cursor = {0}; next_convention(&examination->problem, &cursor);) {
        int rarity = step_rarity(cursor.step, &examination->problem);
        if (is_selected(selection, cursor.step, rarity) &&
            !try_steps(examination, cursor.step, NULL))
            return;
        if (rarity == RAREST && selection.most < RAREST)
            cursor.variants = 0; // such variants come last, and by the thousand
    }
}

// The steps that do something to this node on their own, and the fitted ones near at hand.
static bool list_pair_steps(Scope *scope, const ConvProblem *problem, uint64_t unpaired,
                            Step **steps, size_t *count) {
    for (StepCursor cursor = {0}; next_convention(problem, &cursor);) {
        if (unpaired >> (cursor.next_cause - 1) & 1)
            continue;
        const Step *step = &cursor.step;
        Reading reading = reading_of(step->cause, step->variant);
        Scope scratch = scope_open(scope->context);
        Outcome outcome;
        bool useful = step->cause->fitted && step_rarity(*step, problem) < RAREST;
        bool ok = step->cause->fitted || reading_prepare(&scratch, &reading, problem, &outcome);
        if (ok && !step->cause->fitted)
            useful = outcome.possible && !outcome_is_unchanged(&outcome, problem);
        scope_close(&scratch);
        Step *added = ok && useful ? APPEND(scope, *steps, *count) : NULL;
        if (!ok || (useful && !added))
            return false;
        if (added)
            *added = *step;
    }
    return true;
}

// Two changes to the attributes, or to the plan, need not commute.
static bool order_matters(Step first, Step second) {
    return first.cause->stage == second.cause->stage && first.cause->stage >= STAGE_ATTRIBUTES &&
           !second.cause->fitted;
}

static void try_pairs(Examination *examination, Scope *scope) {
    Search *search = examination->search;
    Step *steps = NULL;
    size_t count = 0, earlier_matches = search->match_count;
    examination->ok = list_pair_steps(scope, &examination->problem,
                                      search->baseline->inquiry->options->unpaired, &steps, &count);
    search->total = count;
    for (size_t i = 0; examination->ok && i < count; i++) {
        const Step *second = &steps[i];
        search->done = i;
        // Fitted causes come last in the table, and only count when no rule does.
        if (second->cause->fitted && search->match_count > earlier_matches)
            return;
        for (const Step *first = steps; first->cause != second->cause && !first->cause->fitted;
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
    if (suspect->attempt_count)
        return true;
    if (!conv_solve(scope, problem, &right))
        return false;
    Attempt *attempt = APPEND(search->scope, suspect->attempts, suspect->attempt_count);
    if (attempt)
        attempt->fingerprint = fingerprint_of(&right);
    scope_free(right.data);
    return attempt != NULL;
}

bool search_examine(Search *search, Suspect *suspect, const Evaluation *at, Selection selection) {
    Examination examination = {search, suspect, at, .ok = true};
    for (int with_pad = 1; examination.ok && with_pad >= 0; with_pad--) {
        Scope scratch = scope_open(search->scope->context);
        bool present = false;
        examination.replay = (Replay){
            .reading.stored = suspect->stored, .node = suspect->node, .with_outer_pad = with_pad};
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

// The stages of a search, and the share of the work that each may take.
#include "diagnose/queue.h"

// The budget, in evaluations of the model, and at least.
static const double BUDGET_EVALUATIONS = 200, LEAST_BUDGET = 5e11;

// Fits of small errors may take this many more. They converge in a few steps, but a scale and an
// offset for each of 64 channels first take 168 backward passes.
static const double SURE_FIT_EVALUATIONS = 170;

// A window that finds nothing must leave work for the whole, and a lead for the singles after it.
static const double WINDOW_SHARE = 0.5, LEAD_SHARE = 0.5;

// Odds, as in queue.h. The first is that of a common cause with thirty places, whose effect says
// nothing; the second that of a less common one with fifty, whose effect speaks against it.
static const double LIKELY = -3.5, PLAUSIBLE = -8;

// What a lead leaves may be rounding, if it is less than this.
static const double MAYBE_ROUNDING = 0.25;

static double budget_of(const View *view) {
    double sharers = fmax((double)view->setup->options->sharers, 1);
    return fmax(BUDGET_EVALUATIONS * view->work, LEAST_BUDGET / sharers);
}

static double effort_of(const View *view) {
    double effort = view->setup->options->search_effort;
    return effort > 0 ? effort : 1;
}

// Whether work may begin, with that share of what is left up to `end`.
static bool allot(Search *search, double end, double share) {
    search->limit = fmin(search->spent + share * (end - search->spent), search->doubts_end);
    return search_goes_on(search);
}

// TF32 has float16's digits, so either may leave its signature.
static bool try_narrow(Search *search, View *view) {
    const JudgeOptions *options = view->setup->options;
    Signature signature;
    size_t earlier = search->found->count;
    if (search->focus.exact ||
        (view->base.count ? options->fixed_tolerance : !!search->focus.causes))
        return true;
    if (!precision_signature(view, &signature))
        return false;
    if (!view->base.count) {
        search->found->sized_as = signature.sized_as;
        search->found->signed_by = signature.signed_by;
    }
    if (!signature.signed_by || signature.signed_by == options->precision)
        return true;
    if (!try_precision(search, view, signature.signed_by))
        return false;
    return signature.signed_by != PRECISION_TF32 ||
           (view->base.count && search->found->count > earlier) ||
           try_precision(search, view, PRECISION_FLOAT16);
}

// Takes the lead as made, and explains what is left by rounding or by a second mistake.
static bool follow(Search *search, const View *view, Lead *lead, double least_odds) {
    Scope none = scope_open(search->scope->context);
    View second;
    Queue queue;
    lead->followed = true;
    bool ok = view_derive(view, view->setup, view->weights, &lead->mistake, &second) &&
              (lead->leaves > MAYBE_ROUNDING || try_narrow(search, &second));
    bool is_lone =
        search->found->products == 1 && suspect_at(view, lead->mistake.variants[0].place).stored;
    if (ok && !search->found->count && !is_lone)
        ok = queue_open(search, &second, &queue) && queue_run(&queue, least_odds);
    view_close(&second);
    // The second mistake may have undone the lead, which would then be blamed for nothing.
    for (size_t i = 0, count = search->found->count; ok && i < count; i++) {
        Mistake pair = search->found->matches[i].mistake;
        ok = pair.count != 2 ||
             try_candidate(search, &search->whole, NULL, &(Mistake){1, {pair.variants[1]}});
    }
    return end_attempt(search, &none, ok);
}

static bool has_strong_lead(const Search *search) {
    const Lead *lead = search->leads;
    return !search->found->count && lead->mistake.count && !lead->followed &&
           lead->leaves < STRONG_LEAD;
}

// A strong lead interrupts the singles, which go on if it comes to nothing.
static bool try_singles(Queue *queue, double least_odds) {
    Search *search = queue->search;
    double end = search->limit;
    do {
        if (has_strong_lead(search) && allot(search, search->end, LEAD_SHARE) &&
            !follow(search, queue->view, search->leads, -INFINITY))
            return false;
        if (!allot(search, end, 1))
            return true;
        if (!queue_run(queue, least_odds))
            return false;
    } while (has_strong_lead(search));
    return true;
}

// A strong lead ends these, but waits: it may be a known conversion near an input's fitted one.
static bool likely_singles(Queue *queue) {
    return queue_run(queue, LIKELY);
}

static bool plausible_singles(Queue *queue) {
    return try_singles(queue, PLAUSIBLE);
}

static bool all_singles(Queue *queue) {
    return try_singles(queue, -INFINITY);
}

static bool precisions(Queue *queue) {
    return try_narrow(queue->search, queue->view);
}

static bool input_fits(Queue *queue) {
    return try_input_fits(queue->search, queue->view, 0);
}

static bool more_input_fits(Queue *queue) {
    Search *search = queue->search;
    for (size_t i = 1; i < INPUT_ATTEMPTS && !search->found->count && search_goes_on(search); i++)
        if (!try_input_fits(search, queue->view, i))
            return false;
    return true;
}

static bool conv_fits(Queue *queue) {
    Search *search = queue->search;
    View *view = queue->view;
    double before = search->spent;
    bool is_sure = view->linear && view == &search->whole && search->focus.budget <= 0;
    double extra = is_sure ? SURE_FIT_EVALUATIONS * view->work * effort_of(view) : 0;
    search->limit += extra;
    bool ok = try_conv_fits(search, view);
    search->end += fmin(extra, search->spent - before);
    return ok;
}

// Two rare mistakes together are not worth the work.
static bool follow_leads(Queue *queue, size_t count) {
    Search *search = queue->search;
    double end = search->limit;
    for (size_t i = 0; i < count && !search->found->count; i++) {
        Lead *lead = &search->leads[i];
        if (lead->mistake.count && !lead->followed &&
            allot(search, end, i + 1 < count ? LEAD_SHARE : 1) &&
            !follow(search, queue->view, lead, i ? PLAUSIBLE : -INFINITY))
            return false;
    }
    return true;
}

static bool nearest_lead(Queue *queue) {
    return follow_leads(queue, 1);
}

static bool other_leads(Queue *queue) {
    return follow_leads(queue, LEADS);
}

static bool conv_pairs(Queue *queue) {
    return try_pairs(queue->search, queue->view);
}

static bool input_pairs(Queue *queue) {
    return try_input_pairs(queue->search, queue->view);
}

// The likeliest explanations for their cost come first.
static const struct {
    bool (*run)(Queue *queue);
    double share;  // of the work that is left
    bool of_rules; // so it may find a rival to a fit
} STAGES[] = {
    {likely_singles, 0.25, true},    // settles most searches
    {precisions, 1, false},          // a few dozen evaluations, and only for small errors
    {input_fits, 0.4, false},        // the commonest fault of all
    {plausible_singles, 0.95, true}, // the gross mistakes, which ranking misses
    {input_pairs, 0.25, false},      // neither half need come nearer
    {conv_fits, 0.9, false},         // as many channels as the work allows
    {nearest_lead, 0.5, false},      // even a weak one
    {all_singles, 0.7, true},        // a small model's end here
    {conv_pairs, 0.5, true},         // in a lone conv
    {other_leads, 0.7, false},       // with their plausible seconds
    {more_input_fits, 0.7, false},   // from other starts
    {all_singles, 1, true},          // with whatever is left
};

static bool explore(Search *search, View *view, double end) {
    search->end = end;
    Found *found = search->found;
    Queue queue;
    for (size_t i = 0; i < LEADS; i++)
        search->leads[i] = (Lead){0};
    if (!allot(search, end, 1))
        return true;
    bool ok = queue_open(search, view, &queue);
    for (size_t i = 0; ok && i < COUNT_OF(STAGES); i++) {
        bool wanted = !found->count ||
                      (STAGES[i].of_rules && !search->has_rule && found->matches[0].mistake.count);
        ok = !wanted || !allot(search, search->end, STAGES[i].share) || STAGES[i].run(&queue);
    }
    found->exhausted = view == &search->whole && !queue.count && !found->cut_short;
    for (size_t i = 0; i < LEADS; i++)
        found->may_saturate |=
            mistake_has_cause(&search->leads[i].mistake, cause_find("products-saturated"));
    return ok;
}

static bool search_views(Search *search) {
    View *whole = &search->whole, window;
    const Schedule *schedule = &whole->setup->schedule;
    for (size_t node = 0; node < schedule->graph->node_count; node++)
        search->found->products += is_product(schedule, node);
    search->budget =
        (search->focus.budget > 0 ? search->focus.budget : budget_of(whole)) * effort_of(whole);
    window = (View){0};
    // A lone conv's elements are probed one by one, which costs less still.
    bool ok = search->found->products < 2 || view_of_window(whole, &window);
    if (ok && window.setup)
        ok = explore(search, &window, fmin(budget_of(&window), WINDOW_SHARE * search->budget));
    view_close(&window);
    ok = ok && (search->found->count || explore(search, whole, search->budget));
    const Lead *lead = &search->leads[0];
    if (lead->mistake.count && lead->leaves < STRONG_LEAD && outputs_shapes_fit(&whole->outputs)) {
        search->found->nearest = lead->mistake;
        search->found->nearest_leaves = lead->leaves;
    }
    return ok && try_equivalents(search) && rank_matches(search) && try_rivals(search);
}

bool search_causes(Scope *scope, const Outputs *outputs, const Focus *focus, Found *found) {
    double seconds = outputs->setup->options->search_seconds;
    Search search = {scope, found, focus ? *focus : (Focus){.node = ABSENT}, .doubts_end = INFINITY,
                     .deadline = clock_seconds() + seconds};
    *found = (Found){0};
    if (!choose_part(scope, outputs, found))
        return false;
    if (seconds <= 0 || !any_output_differs(&found->part))
        return true;
    bool ok = view_of_outputs(scope->context, &found->part, &search.spent, &search.whole) &&
              search_views(&search);
    view_close(&search.whole);
    return ok;
}

bool search_behind_precision(Scope *scope, Outputs *outputs, Found *found) {
    const JudgeOptions *options = outputs->setup->options;
    *found = (Found){0};
    if (!options->precision || options->fixed_tolerance || options->search_seconds <= 0)
        return true;
    double spent = 0;
    bool likely = false;
    View view;
    bool ok = view_of_outputs(scope->context, outputs, &spent, &view) &&
              precision_is_likely(&view, options->precision, &likely);
    view_close(&view);
    if (!ok || likely)
        return ok;
    JudgeOptions *declared = scope_copy(scope, options, 1, sizeof *declared);
    Setup *setup = scope_copy(scope, outputs->setup, 1, sizeof *setup);
    Outputs strict = *outputs;
    strict.items = scope_copy(scope, outputs->items, outputs->count, sizeof(Output));
    if (!declared || !setup || !strict.items)
        return false;
    declared->precision = PRECISION_DECLARED;
    setup->options = declared;
    strict.setup = setup;
    for (size_t i = 0; i < strict.count; i++)
        strict.items[i].comparison = (Comparison){0};
    if (!outputs_compare(scope, &strict, PRECISION_DECLARED) ||
        (any_output_differs(&strict) &&
         !search_causes(scope, &strict, &(Focus){.node = ABSENT, .exact = true}, found)))
        return false;
    if (found->count)
        *outputs = strict;
    return true;
}

// The stages of a search, and the share of the work that each may take.
#include "diagnose/queue.h"

// The budget, in evaluations of the model, and at least.
static const double BUDGET_EVALUATIONS = 130, LEAST_BUDGET = 5e11;

// Shares of what is left when the stage begins.
static const double WINDOW_SHARE = 0.5, FIRST_SHARE = 0.25, FIT_SHARE = 0.8, LEAD_SHARE = 0.4,
                    SECOND_SHARE = 0.5, RIVAL_SHARE = 0.1;

// What a lead leaves of the distance: to have work set aside, and to be worth
// telling of.
static const double FAIR_LEAD = 0.75, NEAR_LEAD = 0.1;

static double budget_of(const View *view) {
    double sharers = fmax((double)view->setup->options->sharers, 1);
    return fmax(BUDGET_EVALUATIONS * view->work, LEAST_BUDGET / sharers);
}

// Whether a stage may begin, with that share of the work up to `end`.
static bool begin_stage(Search *search, double end, double share) {
    search->limit = search->spent + share * (end - search->spent);
    return search_goes_on(search);
}

static bool is_open(Search *search, double end, double share) {
    return !search->found->count && begin_stage(search, end, share);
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
static bool follow(Search *search, const View *view, Lead *lead) {
    Scope none = scope_open(search->scope->context);
    View second;
    Queue queue;
    lead->followed = true;
    bool ok = view_derive(view, view->setup, view->weights, &lead->mistake, &second) &&
              (lead->leaves > STRONG_LEAD || try_narrow(search, &second));
    bool is_lone =
        search->found->products == 1 && suspect_at(view, lead->mistake.variants[0].place).stored;
    if (ok && !search->found->count && !is_lone)
        ok = queue_open(search, &second, &queue) && queue_run(&queue);
    view_close(&second);
    return end_attempt(search, &none, ok);
}

static bool follow_leads(Search *search, const View *view, double end, bool early) {
    for (size_t i = 0; i < (early ? 1 : LEADS); i++) {
        Lead *lead = &search->leads[i];
        if (lead->mistake.count && !lead->followed && (!early || lead->leaves < STRONG_LEAD) &&
            is_open(search, end,
                    early           ? LEAD_SHARE
                    : i + 1 < LEADS ? SECOND_SHARE
                                    : 1) &&
            !follow(search, view, lead))
            return false;
    }
    return true;
}

static bool needs_rivals(const Search *search) {
    const Found *found = search->found;
    return found->count && !search->has_rule && found->matches[0].mistake.count;
}

// The single mistakes, in three stages. Between them come the explanations that are cheap where
// they apply, and the fits and pairs, which only count if no likely rule does.
static bool try_singles_and_fits(Search *search, Queue *queue, double end) {
    View *view = queue->view;
    if (!queue_run(queue))
        return false;
    if (search->found->count)
        return true;
    if ((is_open(search, end, 1) && !try_narrow(search, view)) ||
        !follow_leads(search, view, end, true) ||
        (is_open(search, end, SECOND_SHARE) && !queue_run(queue)) ||
        (is_open(search, end, FIT_SHARE) && !try_fits(search, view)))
        return false;
    const Lead *lead = &search->leads[0];
    bool has_lead = lead->mistake.count && !lead->followed && lead->leaves < FAIR_LEAD;
    bool goes_on = is_open(search, end, has_lead ? LEAD_SHARE : 1) ||
                   (needs_rivals(search) && begin_stage(search, end, RIVAL_SHARE));
    return !goes_on || queue_run(queue);
}

static bool explore(Search *search, View *view, double end) {
    Found *found = search->found;
    Queue queue;
    for (size_t i = 0; i < LEADS; i++)
        search->leads[i] = (Lead){0};
    if (!begin_stage(search, end, FIRST_SHARE))
        return true;
    if (!queue_open(search, view, &queue) || !try_singles_and_fits(search, &queue, end))
        return false;
    found->exhausted = view == &search->whole && queue_is_empty(&queue);
    if ((!found->count || needs_rivals(search)) &&
        begin_stage(search, end, found->count ? RIVAL_SHARE : SECOND_SHARE) &&
        !try_pairs(search, view))
        return false;
    return follow_leads(search, view, end, false) &&
           (!is_open(search, end, 1) || try_input_pairs(search, view));
}

static bool search_views(Search *search) {
    View *whole = &search->whole, window;
    const Schedule *schedule = &whole->setup->schedule;
    for (size_t node = 0; node < schedule->graph->node_count; node++)
        search->found->products += is_product(schedule, node);
    double effort = whole->setup->options->search_effort;
    search->budget = (search->focus.budget > 0 ? search->focus.budget : budget_of(whole)) *
                     (effort > 0 ? effort : 1);
    window = (View){0};
    // A lone conv's elements are probed one by one, which costs less still.
    bool ok = search->found->products < 2 || view_of_window(whole, &window);
    if (ok && window.setup)
        ok = explore(search, &window, fmin(budget_of(&window), WINDOW_SHARE * search->budget));
    view_close(&window);
    ok = ok && (search->found->count || explore(search, whole, search->budget));
    const Lead *lead = &search->leads[0];
    if (lead->mistake.count && lead->leaves < NEAR_LEAD && outputs_shapes_fit(&whole->outputs)) {
        search->found->nearest = lead->mistake;
        search->found->nearest_leaves = lead->leaves;
    }
    return ok && rank_matches(search) && hear_rivals(search);
}

bool search_causes(Scope *scope, const Outputs *outputs, const Focus *focus, Found *found) {
    double seconds = outputs->setup->options->search_seconds;
    Search search = {scope, found, focus ? *focus : (Focus){.node = ABSENT},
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

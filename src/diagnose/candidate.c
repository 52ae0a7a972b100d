// Testing one candidate, with the cheapest ways to refute it first.
#include "diagnose/candidate.h"

#include "base/random.h"
#include "conv/definition.h"
#include "graph/ops/conv.h"

// Shares of the distance that a candidate leaves.
static const double PROMISING = 0.6; // a match must leave less
static const double LEADING = 0.95;  // and so must a lead

static const double EVALUATIONS_TO_AGREE = 2, EVALUATIONS_TO_DIFFER = 6;

enum { MOST_MISSES = 10 };

// How long the search goes on for a better match: in evaluations, and at least.
static const double DOUBT_EVALUATIONS = 12, LEAST_DOUBT = 6e10, AFTER_SHARP_MATCH = 1e9;

// Says whether it is now the nearest.
static bool note_lead(Search *search, const Mistake *mistake, double leaves) {
    size_t position = LEADS;
    while (position > 0 && (!search->leads[position - 1].mistake.count ||
                            leaves < search->leads[position - 1].leaves))
        position--;
    if (position == LEADS || !(leaves < LEADING) || mistake->count > 1 ||
        mistake->variants[0].fit.channels ||
        (position > 0 && leaves == search->leads[position - 1].leaves))
        return false;
    for (size_t i = LEADS - 1; i > position; i--)
        search->leads[i] = search->leads[i - 1];
    search->leads[position] = (Lead){*mistake, .leaves = leaves};
    return position == 0;
}

// One mistake on its way through the tests.
typedef struct {
    Search *search;
    View *view;
    Match match;
    size_t first_node;
    int64_t fitted;
    bool agrees; // with the expected outputs, whatever that proves
} Candidate;

static bool is_worth_comparing(const View *view, const Match *match) {
    return match->distance < PROMISING * view->distance &&
           (match->distance <= WORTH_COMPARING || match->distance <= SHARP * view->distance);
}

static bool confirm(Scope *scope, Candidate *candidate, const Outputs *replayed) {
    Search *search = candidate->search;
    View *whole = &search->whole;
    Match *match = &candidate->match;
    Outputs outputs = *replayed;
    if (candidate->view->setup != whole->setup || whole->coarse || match->precision) {
        if (!view_replay(scope, whole,
                         &(ViewReplay){&match->mistake, .first_node = candidate->view == whole
                                                                          ? candidate->first_node
                                                                          : 0},
                         &outputs))
            return false;
        match->distance = view_distance(whole, &outputs);
        if (!match->precision && !is_worth_comparing(whole, match))
            return true;
    }
    if (!outputs_compare(scope, &outputs,
                         match->precision ? match->precision : whole->setup->options->precision))
        return false;
    candidate->agrees = outputs_match(&outputs);
    search->spent +=
        whole->work * (candidate->agrees ? EVALUATIONS_TO_AGREE : EVALUATIONS_TO_DIFFER);
    return !candidate->agrees ||
           weigh_match(search, candidate->view, &outputs, match, candidate->fitted);
}

static double usual_doubt(const View *view) {
    return fmax(DOUBT_EVALUATIONS * view->work, LEAST_DOUBT);
}

// Only a rule's twins can rival a sharp match in a lone conv, and they need no search.
static void doubt_match(const Candidate *candidate, double leaves) {
    Search *search = candidate->search;
    const Mistake *mistake = &candidate->match.mistake;
    bool sharp = leaves <= SHARP && !candidate->fitted &&
                 !variant_is_inverse(&mistake->variants[mistake->count - 1]);
    bool lone = mistake->count == 1 && mistake->variants->stored && search->found->products == 1;
    double work = !sharp                                              ? usual_doubt(candidate->view)
                  : lone || candidate->view->work > AFTER_SHARP_MATCH ? 0
                                                                      : AFTER_SHARP_MATCH;
    if (!search->thin || (sharp && lone))
        search->doubts_end = fmin(search->doubts_end, search->spent + work);
    search->limit = fmin(search->limit, search->doubts_end);
}

static bool replay_candidate(Scope *scope, Candidate *candidate) {
    Search *search = candidate->search;
    View *view = candidate->view;
    Match *match = &candidate->match;
    Outputs outputs;
    size_t earlier = search->found->count;
    if (!view_replay(scope, view,
                     &(ViewReplay){&match->mistake, candidate->first_node, .rough = true},
                     &outputs))
        return false;
    match->distance = view_distance(view, &outputs);
    double leaves = match->distance / view->distance;
    if (is_worth_comparing(view, match) && !confirm(scope, candidate, &outputs))
        return false;
    search->found->refuted += !candidate->agrees;
    bool is_first_lead =
        !candidate->agrees && outputs_shapes_fit(&outputs) &&
        note_lead(search, &match->mistake,
                  outputs_shapes_fit(&view->outputs) ? leaves : fmin(leaves, LEADING) * PROMISING);
    if (search->found->count > earlier)
        doubt_match(candidate, leaves);
    else if (is_first_lead && leaves < STRONG_LEAD && !search->found->count)
        search->limit = fmin(search->limit, search->spent + usual_doubt(view));
    return true;
}

// A variant that makes the graph far costlier, such as one that ignores strides, is left out if it
// would take this share of the budget. It gets more where only another shape can be right.
static bool shapes_fit(Scope *scope, const Candidate *candidate, bool *fit) {
    static const double USUAL_SHARE = 1.0 / 25, SHARE_TO_RESHAPE = 1.0 / 4;
    View *view = candidate->view;
    ViewReplay replay = {&candidate->match.mistake, candidate->first_node, .only_shapes = true};
    Outputs outputs;
    double share = view_is_comparable(view) ? USUAL_SHARE : SHARE_TO_RESHAPE;
    bool ok = view_replay(scope, view, &replay, &outputs);
    *fit = ok && outputs_shapes_fit(&outputs) &&
           replay.work < fmax(share * candidate->search->budget, 2 * view->work);
    return ok;
}

static bool shape_fits(Scope *scope, const Candidate *candidate, Suspect *suspect,
                       const Target *target, const Change *change, bool *fits) {
    const Shape *shape = &change->tensor.shape;
    const Tensor *own = target->call ? target->call->out : target->tensor;
    if (change->value == ABSENT || !shape_known(shape))
        return shapes_fit(scope, candidate, fits);
    if (suspect->stored && candidate->view->setup->stored.count == 1) {
        *fits = shape_equal(shape, &suspect->stored->shape);
        return true;
    }
    if (shape_equal(shape, &own->shape) && !candidate->view->base.count &&
        outputs_shapes_fit(&candidate->view->outputs)) {
        *fits = true;
        return true;
    }
    for (size_t i = 0; i < suspect->shape_count; i++)
        if (shape_equal(&suspect->shapes[i].shape, shape)) {
            *fits = suspect->shapes[i].fits;
            return true;
        }
    TriedShape *tried = shapes_fit(scope, candidate, fits)
                            ? APPEND(&candidate->view->scope, suspect->shapes, suspect->shape_count)
                            : NULL;
    if (tried)
        *tried = (TriedShape){*shape, *fits};
    return tried != NULL;
}

// Computes a few elements of a conv by the definition, and holds them against `wanted`. Almost
// every wrong candidate ends here.
static bool survives_probe(Scope *scope, const Target *target, const Mistake *mistake,
                           const Tensor *wanted, bool *survives) {
    enum { PROBES = 8 };
    static const double GROSS = 1.0 / 8; // of the largest of them
    size_t count = tensor_count(wanted), offsets[PROBES];
    *survives = true;
    if (!target->conv_count || count <= PROBES || !conv_is_bare(target->call->op))
        return true;
    Mistake part = mistake_in_conv(mistake, (size_t)target->place.index, target->convs);
    const ConvProblem *given = target_conv(target, mistake_counts_outer_pad(&part));
    MistakenConv conv;
    if (!given->x.data || !given->w.data || part.count < mistake->count)
        return true;
    if (!mistake_prepare(scope, &part, given, &conv))
        return false;
    *survives = conv.possible && shape_equal(&conv.y.shape, &wanted->shape);
    if (!*survives || conv.reworked)
        return true;
    ConvProblem *problem = &conv.problem;
    if (!conv_spell_out_border(scope, problem))
        return false;
    Random random = {0};
    double scale = 0;
    for (size_t i = 0; i < PROBES; i++) {
        offsets[i] = random_bits(&random) % count;
        scale = fmax(scale, fabs(tensor_at(wanted, offsets[i])));
    }
    for (size_t i = 0; scale > 0 && *survives && i < PROBES; i++) {
        int64_t at[MAX_RANK];
        shape_index(&wanted->shape, (int64_t)offsets[i], at);
        double value = conv_element(&problem->plan, &problem->x, &problem->w, &problem->b, at);
        *survives = !(fabs(value - tensor_at(wanted, offsets[i])) > GROSS * scale);
    }
    return true;
}

static bool change_with_data(Scope *scope, const Candidate *candidate, const Target *target,
                             const Mistake *mistake, Change *change) {
    if (target->place.kind == AT_NODE)
        candidate->search->spent += candidate->view->node_work[target->place.index];
    return target_change(scope, target, mistake, true, change);
}

static bool has_fingerprint(const Change *change) {
    return change->possible && change->value != ABSENT && tensor_doubles(&change->tensor);
}

static bool try_twin(Scope *scope, const Candidate *candidate, const Tensor *value,
                     const Match *twin) {
    const Variant *variant = &twin->mistake.variants[0];
    const Target *target = view_target(candidate->view, variant->place);
    Change change;
    bool alike = false;
    if (!target || !target_change(scope, target, &twin->mistake, false, &change))
        return false;
    if (!change.possible || !shape_equal(&change.tensor.shape, &value->shape))
        return true;
    if (!survives_probe(scope, target, &twin->mistake, value, &alike) ||
        (alike && !change_with_data(scope, candidate, target, &twin->mistake, &change)))
        return false;
    if (!alike || !has_fingerprint(&change))
        return true;
    Fingerprint wanted = fingerprint_of(value), own = fingerprint_of(&change.tensor);
    return !fingerprints_agree(&wanted, &own) || keep_match(candidate->search, twin);
}

// Other rules that give a matching value need no replay.
static bool try_twins(const Candidate *candidate, const Tensor *value) {
    const Variant *first = &candidate->match.mistake.variants[0];
    for (VariantCursor cursor = variants_up_to(candidate->search, RAREST - 1);;) {
        const Target *target = view_target(candidate->view, first->place);
        if (!target || !next_variant(target, &cursor))
            return target != NULL;
        const Variant *variant = &cursor.variant;
        if (variant_is_fitted(variant) || !is_in_focus(candidate->search, variant) ||
            (variant->cause == first->cause && variant->number == first->number &&
             variant->with_outer_pad == first->with_outer_pad))
            continue;
        Match twin = candidate->match;
        twin.mistake.variants[0] = *variant;
        Scope scratch = scope_open(candidate->search->scope->context);
        if (!end_attempt(candidate->search, &scratch, try_twin(&scratch, candidate, value, &twin)))
            return false;
    }
}

static bool is_new_value(View *view, Suspect *suspect, const Change *change, bool *is_new) {
    Fingerprint fingerprint = fingerprint_of(&change->tensor);
    *is_new = true;
    for (size_t i = 0; *is_new && i < suspect->value_count; i++)
        *is_new = !fingerprints_agree(&suspect->values[i], &fingerprint);
    if (!*is_new || change->fitted) // a rule needs less evidence for the same value
        return true;
    Fingerprint *kept = APPEND(&view->scope, suspect->values, suspect->value_count);
    if (kept)
        *kept = fingerprint;
    return kept != NULL;
}

static bool try_at_place(Scope *scope, Candidate *candidate, Suspect *suspect) {
    Search *search = candidate->search;
    const Mistake *mistake = &candidate->match.mistake;
    const Variant *last = &mistake->variants[mistake->count - 1];
    const Target *target = view_target(candidate->view, suspect->place);
    Change change;
    bool alive = false;
    search->spent += WORK_OF_NODE;
    if (!target || !target_change(scope, target, mistake, false, &change) ||
        (change.possible && !shape_fits(scope, candidate, suspect, target, &change, &alive)))
        return false;
    search->spent += alive ? work_of_change(target, last) : 0;
    if (alive && suspect->stored &&
        !survives_probe(scope, target, mistake, suspect->stored, &alive))
        return false;
    search->found->refuted += change.possible && !alive;
    if (!alive)
        return true;
    if (!change_with_data(scope, candidate, target, mistake, &change))
        return false;
    // In a pair, equal values do not make equal explanations.
    bool single = mistake->count == 1 && has_fingerprint(&change);
    if (single && !is_new_value(candidate->view, suspect, &change, &alive))
        return false;
    if (!change.possible || !alive)
        return true;
    size_t earlier = search->found->count + search->refused_elsewhere;
    candidate->fitted = change.fitted;
    if (!replay_candidate(scope, candidate))
        return false;
    suspect->misses += suspect->misses < MOST_MISSES && suspect->place.kind == AT_NODE &&
                       !(candidate->match.distance < PROMISING * candidate->view->distance);
    return !single || search->found->count + search->refused_elsewhere == earlier ||
           try_twins(candidate, &change.tensor);
}

static bool try_anywhere(Scope *scope, Candidate *candidate) {
    bool fit = false;
    return shapes_fit(scope, candidate, &fit) && (!fit || replay_candidate(scope, candidate));
}

bool try_candidate(Search *search, View *view, Suspect *suspect, const Mistake *added) {
    Candidate candidate = {search,
                           view,
                           {.mistake = view->base},
                           .first_node = mistake_first_node(added, view->setup->graph)};
    for (int i = 0; i < added->count; i++)
        candidate.match.mistake = mistake_with(candidate.match.mistake, added->variants[i]);
    // One round of a loop cannot show what a variant does in the others.
    if (suspect && suspect->place.kind == AT_NODE &&
        view->setup->graph->nodes[suspect->place.index].repeats)
        suspect = NULL;
    Scope scratch = scope_open(search->scope->context);
    return search_progress(search) &&
           end_attempt(search, &scratch,
                       suspect ? try_at_place(&scratch, &candidate, suspect)
                               : try_anywhere(&scratch, &candidate));
}

bool try_precision(Search *search, View *view, Precision precision) {
    Candidate candidate = {search, view, .match = {view->base, .precision = precision}};
    Scope scratch = scope_open(search->scope->context);
    return end_attempt(search, &scratch, confirm(&scratch, &candidate, &view->outputs));
}

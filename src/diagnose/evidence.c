// The standard of evidence. Outputs that agree are not enough: so many mistakes are tried that some
// agree by chance, and saturated or dead values agree with all of them.
#include "diagnose/candidate.h"
#include "diagnose/rounding.h"

// Bits of agreement. A network offers a thousand times as many candidates as a lone conv, and the
// values of its outputs hang together.
enum {
    BITS_FOR_A_CAUSE = 10,
    BITS_FOR_A_NETWORK = 20,
    BITS_FOR_NARROW = 8,
    MOST_BITS_IN_A_VALUE = 24
};

// With fewer values that tell, the search goes on to look for rivals.
enum { AMPLE_VALUES = 16 };

// Each data set is held against this many of the others, so that the time is linear in their
// number.
enum { MOST_OTHER_DATA_SETS = 15 };

static const double WORK_OF_A_LARGE_MODEL = 1e9;
static const double GROSS_DECOY = 1; // each value or weight is off by up to its own size

typedef struct {
    double bits;   // by which the elements came closer
    double values; // that came closer and are not saturated
} Evidence;

// Any small fault tips a quantized value by a step or two, which is less than this.
static double tipping_error(const Output *output, const Pair *pair) {
    enum { LEVELS = 64 };
    double largest = 0;
    for (size_t i = 0; output->history.quantized && i < pair->count; i++)
        largest = isfinite(pair->stored[i]) ? fmax(largest, fabs(pair->stored[i])) : largest;
    return largest / LEVELS;
}

static void weigh_elements(const Pair *pair, const Pair *before, const Output *output,
                           bool in_network, bool normalised, Evidence *evidence) {
    double rms = finite_rms(pair->stored, pair->count), tipping = tipping_error(output, pair);
    const double *allowed = output->comparison.allowed;
    for (size_t i = 0; i < pair->count; i++) {
        double expected = pair->stored[i], was = before ? pair_error(before, i) : rms;
        double is = fmax(pair_error(pair, i), allowed ? allowed[i] : 0);
        if (!(was > is) || (normalised && expected > 0.5)) // the others give the largest share
            continue;
        if (in_network && i > 0 && expected == pair->stored[i - 1]) // as in a flat region
            continue;
        bool saturated =
            in_network && (expected == 0 || fabs(expected) == 1 || !isfinite(expected));
        int most_bits = saturated || was < tipping ? 1 : MOST_BITS_IN_A_VALUE;
        evidence->bits += log2f((float)fmin(was / is, 1 << most_bits));
        evidence->values += !saturated && expected != 0;
    }
}

static bool gather_evidence(Scope *scope, const Search *search, const Outputs *outputs,
                            Evidence *evidence) {
    const Outputs *baseline = &search->whole.outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        const Output *output = &outputs->items[i], *old = &baseline->items[i];
        bool comparable = old->state == OUTPUT_COMPARED;
        Pair pair, before;
        // Any variant whose windows miss the input gives zeros, so zeros alone point to none.
        if (!output_differs(old) || tensor_is_zeros(output->stored))
            continue;
        if (!pair_make(scope, &output->computed.tensor, output->stored, &pair))
            return false;
        before = pair;
        if (comparable && !(before.reference = tensor_values(scope, &old->computed.tensor)))
            return false;
        weigh_elements(&pair, comparable ? &before : NULL, output, search->found->products > 1,
                       graph_made_by(outputs->setup->graph, output->value, "Softmax") != ABSENT,
                       evidence);
    }
    return true;
}

static double bits_needed(const Search *search, const Match *match) {
    return BITS_FOR_A_CAUSE * match->mistake.count +
           (search->found->products > 1 ? BITS_FOR_A_NETWORK : 0) +
           (match->precision ? BITS_FOR_NARROW : 0);
}

static bool is_convincing(const Search *search, const Evidence *evidence, const Match *match,
                          int64_t fitted) {
    double bits = evidence->bits * (1 - (double)fitted / fmax(evidence->values, 1));
    return bits >= bits_needed(search, match);
}

// The share of the errors that a match may leave. A part of any fault is enough to hide one that
// barely fails, and a fit of channels takes such a part. In a network some variant does too, and
// some pair takes a part of what that leaves.
static double most_left(const Search *search, const Match *match) {
    const Mistake *mistake = &match->mistake;
    bool fits_channels = false;
    for (int i = 0; i < mistake->count; i++)
        fits_channels |= mistake->variants[i].cause->needs_stored;
    if (search->found->products < 2 || match->precision)
        return fits_channels ? STRONG_LEAD : INFINITY;
    bool is_rule = mistake->count == 1 && !variant_is_fitted(mistake->variants);
    return is_rule && match->distance <= 1 ? INFINITY : pow(STRONG_LEAD, mistake->count);
}

static size_t blamed_node(const Setup *setup, const Place *place) {
    return place->kind == AT_NODE ? (size_t)place->index : first_product(setup);
}

// A fit of channels has met decoys of its own.
static bool has_free_bits(Search *search, const Match *match, bool *has) {
    View *view = &search->whole;
    const Variant *last = &match->mistake.variants[match->mistake.count - 1];
    if (!*has || search->found->products < 2 || last->place.kind == AT_OUTPUT ||
        last->fit.channels || !view_is_comparable(view) ||
        match->distance <= SHARP * view->distance)
        return true;
    return beats_directions(view, blamed_node(view->setup, &last->place),
                            match->distance / view->distance, bits_needed(search, match), has);
}

// If the outputs stay as near when the blamed node also errs at random, they say nothing of it.
static bool beats_decoy(Scope *scope, Search *search, View *view, const Match *match, bool *beats) {
    const Mistake *mistake = &match->mistake;
    const Place *place = &mistake->variants[mistake->count - 1].place;
    const Setup *setup = view->setup;
    Decoy decoy = {blamed_node(setup, place), .size = GROSS_DECOY};
    *beats = search->found->products < 2 || place->kind == AT_OUTPUT ||
             (place->kind == AT_NODE && setup->schedule.nodes[decoy.node].for_shapes);
    if (*beats)
        return true;
    ViewReplay replay = {mistake, mistake_first_node(mistake, setup->graph), decoy_hook(&decoy),
                         .rough = true};
    // A few weights may all err in the one direction that revives a unit, so the other is tried
    // too.
    for (int side = 0; side < (view->work < WORK_OF_A_LARGE_MODEL ? 2 : 1) && (!side || *beats);
         side++) {
        Outputs outputs;
        if (!view_replay(scope, view, &replay, &outputs))
            return false;
        *beats = view_distance(view, &outputs) > FARTHER * match->distance;
        decoy.size = -decoy.size;
    }
    return true;
}

// Under a wide tolerance, a second mistake may only follow the rounding.
static bool needs_each_part(Scope *scope, Search *search, const Match *match, bool *needs) {
    View *whole = &search->whole;
    Precision precision = match->precision ? match->precision : whole->setup->options->precision;
    for (int i = 0; *needs && match->mistake.count > 1 && i < match->mistake.count; i++) {
        Mistake part = {1, {match->mistake.variants[i]}};
        ViewReplay replay = {&part, mistake_first_node(&part, whole->setup->graph), .rough = true};
        Outputs outputs;
        if (!view_replay(scope, whole, &replay, &outputs))
            return false;
        if (view_distance(whole, &outputs) > WORTH_COMPARING)
            continue;
        if (!outputs_compare(scope, &outputs, precision))
            return false;
        *needs = !outputs_match(&outputs);
    }
    return true;
}

static bool holds_in(Scope *scope, const Search *search, const Case *other, const Match *match,
                     bool *holds) {
    const Setup *own = search->whole.setup;
    Setup setup = {own->graph,    own->survey,   own->options,
                   other->inputs, other->stored, .other_readings = own->other_readings};
    Mistake mistake = match->mistake;
    for (int i = 0; i < mistake.count; i++) {
        Variant *variant = &mistake.variants[i];
        if (variant->stored &&
            !(variant->stored = bindings_find(&other->stored,
                                              own->graph->nodes[variant->place.index].outputs[0])))
            return true;
    }
    Outputs outputs;
    if (!setup_prepare(scope, &setup) ||
        !outputs_compute(scope, &setup, NULL, &mistake, &outputs) ||
        !outputs_compare(scope, &outputs,
                         match->precision ? match->precision : own->options->precision))
        return false;
    *holds = !any_output_differs(&outputs);
    return true;
}

// A data set that cannot be read refutes nothing, and reports its own error.
static bool holds_elsewhere(Search *search, const Match *match, bool *holds) {
    const OtherDataSets *others = search->whole.setup->options->others;
    bool ok = true;
    *holds = true;
    if (!others || search->found->narrowed || !match->mistake.count)
        return true;
    for (size_t i = 0; ok && *holds && i < others->count && i < MOST_OTHER_DATA_SETS; i++) {
        Scope scratch = scope_open(search->scope->context);
        Case other;
        ok = others->load(&scratch, others->state, i, &other)
                 ? holds_in(&scratch, search, &other, match, holds)
                 : error_blames_file(&scratch);
        if (ok && !*holds && search->found->doubt != DOUBT_OTHER_DATA_SET) {
            search->found->doubt = DOUBT_OTHER_DATA_SET;
            search->found->rejected = match->mistake;
            ok = (search->found->data_set = text_copy(search->scope, other.name)) != NULL;
        }
        scope_close(&scratch);
    }
    return ok;
}

bool keep_match(Search *search, const Match *match) {
    Found *found = search->found;
    const Mistake *mistake = &match->mistake;
    bool holds = false;
    if (!holds_elsewhere(search, match, &holds))
        return false;
    search->refused_elsewhere += !holds;
    Match *kept = holds ? APPEND(search->scope, found->matches, found->count) : NULL;
    if (!kept)
        return !holds;
    *kept = *match;
    search->has_rule |=
        mistake->count == 1 && !variant_is_fitted(mistake->variants) && !match->precision;
    return true;
}

bool weigh_match(Search *search, View *view, const Outputs *outputs, const Match *match,
                 int64_t fitted) {
    if (view_is_comparable(&search->whole) &&
        match->distance > most_left(search, match) * search->whole.distance)
        return true;
    Scope scratch = scope_open(search->scope->context);
    Evidence evidence = {0};
    bool proves = !match->mistake.count; // a precision has shown its signature
    bool ok = proves || (gather_evidence(&scratch, search, outputs, &evidence) &&
                         (!is_convincing(search, &evidence, match, fitted) ||
                          (beats_decoy(&scratch, search, view, match, &proves) &&
                           needs_each_part(&scratch, search, match, &proves) &&
                           has_free_bits(search, match, &proves))));
    scope_close(&scratch);
    if (ok && !proves && !search->found->doubt && !fitted && match->mistake.count == 1) {
        search->found->doubt = DOUBT_THIN_DATA;
        search->found->rejected = match->mistake;
    }
    search->thin |= proves && match->mistake.count && evidence.values < AMPLE_VALUES;
    return ok && (!proves || keep_match(search, match));
}

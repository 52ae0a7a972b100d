// Behind a gross fault no entry is like the model's tensor, so each one of its size is tried.
#include "diagnose/trace/sweep.h"

#include <math.h>
#include <stdlib.h>

// Where nothing is similar, every tensor is tried in this many places at a time.
enum { BLIND_PLACES = 16 };

// Most traces are in the order of their run, so this many entries after a match's come first.
enum { NEXT_ENTRIES = 4 };

// What each later place adds to a blind guess's distance, since a fault shows in the first.
static const double LATER_PLACE = 0.03;

// And each doubling of the entries that a place may have, since only one of them can be right.
static const double MORE_RIVALS = 0.25;

// In nodes: how far a guess is followed at first.
enum { FIRST_REACH = 6 };

typedef struct {
    size_t count;
    Guess *items;
} Guesses;

// Unrelated values say nothing of the layout, and only their magnitudes of the entry.
static Guess guess_blindly(const Tracer *tracer, int value, const Entry *entry) {
    const Spot *spot = &tracer->spots[value];
    Guess guess = entry_guess(tracer, value, spot->sketch, (int)(entry - tracer->entries));
    if (guess.distance < RELATED)
        return guess;
    bool converted = dtype_is_float(entry->tensor.type) != dtype_is_float(spot->declared.type) &&
                     !tracer->quantization_rounds;
    guess.distance = has_own_name(tracer, &guess)
                         ? 0
                         : RELATED + magnitude_distance(spot->sketch, &entry->sketch) + converted;
    for (int turn = 0; turn < LAYOUT_COUNT; turn++) {
        guess.layout = (Layout)((tracer->layout + turn) % LAYOUT_COUNT);
        if (spot->sketch->samples[guess.layout] &&
            layout_fits(&spot->declared.shape, guess.layout, &entry->tensor.shape))
            return guess;
    }
    guess.layout = spot->sketch->samples[tracer->layout] ? tracer->layout : LAYOUT_SAME;
    guess.distance += entry->tensor.shape.rank > 1;
    return guess;
}

static int compare_guesses(const void *first, const void *second) {
    const Guess *a = first, *b = second;
    if (a->distance != b->distance)
        return a->distance < b->distance ? -1 : 1;
    return a->value != b->value ? a->value - b->value : a->entry - b->entry;
}

// A constant fits anywhere, and levels fit the input of the quantizer that made them.
static bool may_be(const Entry *entry, const Spot *spot) {
    return entry->value == ABSENT && !entry->sketch.constant &&
           (dtype_is_float(entry->tensor.type) || !dtype_is_float(spot->declared.type));
}

static bool note_doubtful(Sweep *sweep, Guess guess, Evidence evidence) {
    double onward = fmin(evidence.onward, SIMILAR);
    bool between = false;
    if (onward < sweep->onward &&
        !is_between_faults(sweep->tracer, guess, false, evidence, &between))
        return false;
    if (between) {
        sweep->doubtful = guess;
        sweep->onward = onward;
    }
    return true;
}

// The entry of the nearest match before the node, or ABSENT.
static int entry_before(const Tracer *tracer, int node) {
    for (int index = node - 1; index >= 0 && index >= node - WINDOW; index--) {
        int value = first_output(&tracer->graph->nodes[index]);
        if (value != ABSENT && is_matched(tracer, value))
            return tracer->spots[value].match.entry;
    }
    return ABSENT;
}

// Pairs the places from `*position` on with the entries that they may be, the likeliest first.
static bool list_guesses(Scope *scope, const Tracer *tracer, const Indices *places,
                         size_t *position, Guesses *guesses) {
    for (size_t taken = 0; *position < places->count && taken < BLIND_PLACES; ++*position) {
        int value = places->items[*position];
        size_t first = 0, last = 0, before = guesses->count;
        if (!tracer->spots[value].sketch || is_cleared(tracer, value))
            continue;
        int previous = entry_before(tracer, tracer->graph->values[value].producer);
        entries_of_count(tracer, tracer->spots[value].sketch->count, &first, &last);
        for (; first < last; first++) {
            if (!may_be(tracer->sorted[first], &tracer->spots[value]))
                continue;
            Guess *guess = APPEND(scope, guesses->items, guesses->count);
            if (!guess)
                return false;
            *guess = guess_blindly(tracer, value, tracer->sorted[first]);
            if (guess->entry > previous && guess->entry <= previous + NEXT_ENTRIES)
                guess->distance = fmin(guess->distance, RELATED);
        }
        for (size_t i = before; i < guesses->count; i++)
            guesses->items[i].distance +=
                LATER_PLACE * (double)taken + MORE_RIVALS * log2((double)(guesses->count - before));
        taken += guesses->count > before;
    }
    if (guesses->count)
        qsort(guesses->items, guesses->count, sizeof(Guess), compare_guesses);
    return true;
}

// Following a guess far takes long, so the likelier ones get that first.
static bool try_guesses(Sweep *sweep, const Guesses *guesses, double limit) {
    Tracer *tracer = sweep->tracer;
    size_t near = 0, far = 0;
    double near_work = 0, far_work = 0;
    while (far < guesses->count && !sweep->found && tracer->work < limit) {
        bool goes_far = near == guesses->count || far_work < near_work;
        Guess guess = guesses->items[goes_far ? far++ : near++];
        Evidence evidence;
        double before = tracer->work;
        if (!walk_from(tracer, &guess, goes_far ? sweep->end - sweep->first : FIRST_REACH,
                       &evidence))
            return false;
        if (evidence.follows == FOLLOWS_STRONGLY)
            sweep_accept(sweep, guess);
        else if (sweep->narrowing && goes_far && !note_doubtful(sweep, guess, evidence))
            return false;
        *(goes_far ? &far_work : &near_work) += tracer->work - before;
    }
    return true;
}

// The same guesses would fail again, so the places behind them come first.
static bool order_places(Scope *scope, const Sweep *sweep, size_t count, Indices *places) {
    for (int late = 0; late < 2; late++)
        for (size_t i = 0; i < count; i++)
            if (sweep->tracer->spots[sweep->values.items[i]].exhausting == late &&
                !indices_add(scope, places, sweep->values.items[i]))
                return false;
    return true;
}

bool try_blindly(Scope *scope, Sweep *sweep, size_t count) {
    Tracer *tracer = sweep->tracer;
    double before = tracer->work, limit = before + sweep->budget / 2;
    Indices places = {0};
    size_t position = 0;
    bool ok = order_places(scope, sweep, count, &places);
    while (ok && position < places.count && !sweep->found && tracer->work < limit) {
        Guesses guesses = {0};
        ok = list_guesses(scope, tracer, &places, &position, &guesses) &&
             try_guesses(sweep, &guesses, limit);
    }
    sweep->exhaustive = tracer->work < limit;
    for (size_t i = 0; !sweep->found && !sweep->exhaustive && i < position; i++)
        tracer->spots[places.items[i]].exhausting = true;
    sweep->budget -= sweep->found ? 0 : tracer->work - before;
    return ok;
}

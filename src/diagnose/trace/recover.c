// Behind a fault nothing matches. So the tensors that are left are tried in the places that are
// left, and one stays where later tensors follow from it.
#include "diagnose/trace/tracer.h"

#include <math.h>
#include <stdlib.h>

// In nodes: how much of the graph is looked at together, and how far a guess is followed at first.
enum { WINDOW = 48, FIRST_REACH = 6 };

// Where nothing is similar, every tensor is tried in this many places.
enum { BLIND_PLACES = 16 };

// In distances: tensors that have most in common, and that differ as little as by some other
// arithmetic.
static const double SIMILAR = 0.5, NEARLY_EQUAL = 0.02;

// What each later place adds to a blind guess's distance, since a fault shows in the first.
static const double LATER_PLACE = 0.03;

// What blind guesses in vain may cost in one sweep: in evaluations, and more in multiply-adds.
static const double BLIND_EVALUATIONS = 20, BLIND_WORK = 2e10;

typedef struct {
    Tracer *tracer;
    bool narrowing; // most tensors have their places, so that few are left to try
    double budget;
    size_t first, end; // the window's nodes
    Indices values;    // its own that have no match, in order
    bool found;
} Sweep;

static bool is_cleared(const Tracer *tracer, int value) {
    return tracer->cleared[tracer->graph->values[value].producer];
}

// A stretch that agreed all the same says nothing of the nodes behind a fault in it.
static void accept(Sweep *sweep, Guess guess) {
    Tracer *tracer = sweep->tracer;
    const Graph *graph = tracer->graph;
    size_t start = (size_t)graph->values[guess.value].producer;
    match_set(tracer, guess);
    sweep->found = true;
    tracer->cleared[start] = false;
    for (size_t index = start + 1; index < graph->node_count && index < start + WINDOW; index++) {
        const Node *node = &graph->nodes[index];
        bool behind = false, matched = false;
        for (size_t i = 0; i < node->input_count; i++) {
            int value = node->inputs[i];
            int producer = value == ABSENT ? ABSENT : graph->values[value].producer;
            behind |= producer >= (int)start && !tracer->cleared[producer] &&
                      tracer->spots[value].from_data;
        }
        for (size_t i = 0; i < node->output_count; i++)
            matched |= node->outputs[i] != ABSENT && is_matched(tracer, node->outputs[i]);
        tracer->cleared[index] &= matched || !behind;
    }
}

static bool is_free(const Tracer *tracer, const Guess *guess) {
    return guess->entry != ABSENT && tracer->entries[guess->entry].value == ABSENT;
}

// Whether the value's nearest entry is nearer to it than to any other in the window.
static bool is_mutual(const Sweep *sweep, size_t position) {
    const Spot *spots = sweep->tracer->spots;
    const Guess *guess = &spots[sweep->values.items[position]].nearest;
    size_t first = position > WINDOW ? position - WINDOW : 0;
    for (size_t i = first; i < sweep->values.count && i < position + WINDOW; i++) {
        const Guess *other = &spots[sweep->values.items[i]].nearest;
        if (other->entry == guess->entry && other->distance < guess->distance)
            return false;
    }
    return true;
}

static bool has_own_name(const Tracer *tracer, const Guess *guess) {
    return text_equal(tracer->entries[guess->entry].name, tracer->graph->values[guess->value].name);
}

// Takes the first similar entry that has evidence. As a last resort, less of it will do.
static bool try_similar(Sweep *sweep, size_t count, bool last_resort) {
    Tracer *tracer = sweep->tracer;
    for (size_t i = 0; i < count && !sweep->found; i++) {
        Spot *spot = &tracer->spots[sweep->values.items[i]];
        Guess guess = spot->nearest;
        bool cleared = is_cleared(tracer, sweep->values.items[i]);
        if (!is_free(tracer, &guess) || guess.distance >= (last_resort ? SIMILAR : RELATED) ||
            (last_resort ? cleared : spot->tried) || !is_mutual(sweep, i))
            continue;
        bool named = has_own_name(tracer, &guess);
        bool complete = tracer->test_case->trace->model != NULL; // so nothing nearer is missing
        bool likely =
            (!cleared || complete) && (last_resort || named || guess.distance < NEARLY_EQUAL);
        Evidence evidence = EVIDENCE_NONE;
        spot->tried = true;
        if (!walk_from(tracer, &guess, last_resort ? FIRST_REACH : sweep->end - sweep->first,
                       &evidence))
            return false;
        if (evidence == EVIDENCE_STRONG || (likely && evidence == EVIDENCE_WEAK) ||
            (last_resort && (named || spot->is_output)) ||
            (complete && named && guess.distance < SIMILAR))
            accept(sweep, guess);
    }
    return true;
}

// Unrelated values say nothing of the layout, and only their magnitudes of the entry.
static Guess guess_blindly(const Tracer *tracer, int value, const Entry *entry) {
    const Spot *spot = &tracer->spots[value];
    Guess guess = entry_guess(tracer, value, spot->sketch, (int)(entry - tracer->entries));
    if (guess.distance < RELATED)
        return guess;
    guess.distance = has_own_name(tracer, &guess)
                         ? 0
                         : RELATED + magnitude_distance(spot->sketch, &entry->sketch);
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

// A single value fits anywhere, and levels fit the input of the quantizer that made them.
static bool may_be(const Entry *entry, const Spot *spot) {
    return entry->value == ABSENT && entry->sketch.count > 1 &&
           (dtype_is_float(entry->tensor.type) || !dtype_is_float(spot->declared.type));
}

static bool try_blindly(Scope *scope, Sweep *sweep, size_t count) {
    Tracer *tracer = sweep->tracer;
    Guess *guesses = NULL;
    size_t guess_count = 0;
    for (size_t i = 0, taken = 0; i < count && taken < BLIND_PLACES && sweep->budget > 0; i++) {
        int value = sweep->values.items[i];
        size_t first = 0, end = 0;
        if (!tracer->spots[value].sketch || is_cleared(tracer, value))
            continue;
        entries_of_count(tracer, tracer->spots[value].sketch->count, &first, &end);
        for (; first < end; first++) {
            if (!may_be(tracer->sorted[first], &tracer->spots[value]))
                continue;
            Guess *guess = APPEND(scope, guesses, guess_count);
            if (!guess)
                return false;
            *guess = guess_blindly(tracer, value, tracer->sorted[first]);
            guess->distance += LATER_PLACE * (double)taken;
        }
        taken++;
    }
    if (guess_count)
        qsort(guesses, guess_count, sizeof *guesses, compare_guesses);
    // Following a guess far takes long, so the likelier ones get that first.
    size_t near = 0, far = 0;
    double near_work = 0, far_work = 0;
    while (far < guess_count && !sweep->found && near_work + far_work < sweep->budget / 2) {
        bool goes_far = near == guess_count || far_work < near_work;
        Guess guess = guesses[goes_far ? far++ : near++];
        Evidence evidence = EVIDENCE_NONE;
        double before = tracer->work;
        if (!walk_from(tracer, &guess, goes_far ? sweep->end - sweep->first : FIRST_REACH,
                       &evidence))
            return false;
        *(goes_far ? &far_work : &near_work) += tracer->work - before;
        if (evidence == EVIDENCE_STRONG)
            accept(sweep, guess);
    }
    sweep->budget -= sweep->found ? 0 : near_work + far_work;
    return true;
}

// Lists the window's values that are targets; for a walk, those that nothing has cleared.
static bool list_values(Scope *scope, const Sweep *sweep, bool for_walk, Indices *values) {
    const Tracer *tracer = sweep->tracer;
    for (size_t index = sweep->first; index < sweep->end; index++) {
        const Node *node = &tracer->graph->nodes[index];
        for (size_t i = 0; i < node->output_count; i++) {
            int value = node->outputs[i];
            if (value != ABSENT && is_target(tracer, value) &&
                !(for_walk ? tracer->cleared[index] : is_matched(tracer, value)) &&
                !indices_add(scope, values, value))
                return false;
        }
    }
    return true;
}

// The node after the window's last match, or its first if it has none.
static size_t after_last_match(const Sweep *sweep) {
    for (size_t index = sweep->end; index > sweep->first; index--) {
        const Node *node = &sweep->tracer->graph->nodes[index - 1];
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != ABSENT && is_matched(sweep->tracer, node->outputs[i]))
                return index;
    }
    return sweep->first;
}

static bool search_window(Scope *scope, Sweep *sweep) {
    Tracer *tracer = sweep->tracer;
    Indices targets = {0};
    sweep->values = (Indices){0};
    bool ok = list_values(scope, sweep, true, &targets) &&
              (!targets.count || walk(tracer, &targets, scope)) &&
              list_values(scope, sweep, false, &sweep->values);
    // What lies behind the last match is left to the next window, which may well match it.
    size_t settled = after_last_match(sweep), count = sweep->values.count;
    bool lost = settled == sweep->first || sweep->end == tracer->graph->node_count;
    while (!lost && count &&
           tracer->graph->values[sweep->values.items[count - 1]].producer >= (int)settled)
        count--;
    ok = ok && try_similar(sweep, count, false);
    if (ok && !sweep->found && (lost || sweep->narrowing))
        ok = try_blindly(scope, sweep, count) && try_similar(sweep, count, true);
    for (size_t i = 0; i < targets.count; i++)
        tracer->spots[targets.items[i]].sketch = NULL;
    return ok;
}

static bool sweep_graph(Tracer *tracer, bool narrowing) {
    size_t nodes = tracer->graph->node_count, width = WINDOW;
    Sweep sweep = {tracer, narrowing,
                   .budget = BLIND_EVALUATIONS * tracer->survey->work + BLIND_WORK};
    while (sweep.first < nodes) {
        Scope scratch = scope_open(tracer->scope->context);
        sweep.end = sweep.first + width < nodes ? sweep.first + width : nodes;
        sweep.found = false;
        bool ok = search_window(&scratch, &sweep);
        scope_close(&scratch);
        if (!ok || (!sweep.found && sweep.end == nodes))
            return ok;
        if (sweep.found)
            continue;
        size_t next = after_last_match(&sweep);
        width = next == sweep.first ? 2 * width : WINDOW;
        sweep.first = next;
    }
    return true;
}

bool recover(Tracer *tracer) {
    return sweep_graph(tracer, false) && clear_anew(tracer) && sweep_graph(tracer, true) &&
           clear_anew(tracer);
}

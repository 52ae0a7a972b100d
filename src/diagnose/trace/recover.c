// Behind a fault nothing matches. So the tensors that are left are tried in the places that are
// left, and one stays where later tensors follow from it.
#include "diagnose/trace/tracer.h"

#include <math.h>
#include <stdlib.h>

enum { WINDOW = 48 }; // how many nodes are looked at together

// Where nothing is similar, every tensor is tried in this many places at a time.
enum { BLIND_PLACES = 16 };

// Most traces are in the order of their run, so this many entries after a match's come first.
enum { NEXT_ENTRIES = 4 };

// What each later place adds to a blind guess's distance, since a fault shows in the first.
static const double LATER_PLACE = 0.03;

// What blind guesses in vain may cost in one sweep: in evaluations, and more in multiply-adds.
static const double BLIND_EVALUATIONS = 20, BLIND_WORK = 2e10;

typedef struct {
    size_t count;
    Guess *items;
} Guesses;

typedef struct {
    Tracer *tracer;
    bool narrowing; // most tensors have their places, so that few are left to try
    double budget;
    size_t first, end; // the window's nodes
    size_t open_end;   // the first of them that is not settled
    Indices values;    // its own that have no match, in order
    bool found;
    bool exhaustive; // every entry was tried in each of those
    Guess doubtful;  // the best that nothing follows from through weights, if `onward` is finite
    double onward;
} Sweep;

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
        if (!is_free(tracer, &guess) || guess.distance >= RELATED ||
            (last_resort ? cleared : spot->tried) || !is_mutual(sweep, i))
            continue;
        bool named = has_own_name(tracer, &guess), similar = guess.distance < SIMILAR;
        bool complete = tracer->test_case->trace->model != NULL; // so nothing nearer is missing
        bool likely = (!cleared || complete) && (named || guess.distance < NEARLY_EQUAL);
        Evidence evidence;
        spot->tried = true;
        if (!walk_from(tracer, &guess, sweep->end - sweep->first, &evidence))
            return false;
        bool stays = evidence.follows == FOLLOWS_STRONGLY || (likely && evidence.follows) ||
                     (similar && (last_resort ? named || spot->is_output || evidence.follows
                                              : complete && named));
        if (!stays && last_resort && sweep->narrowing && sweep->exhaustive &&
            !is_between_faults(tracer, guess, similar || evidence.follows, evidence, &stays))
            return false;
        if (stays)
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
static bool list_guesses(Scope *scope, const Sweep *sweep, size_t *position, size_t end,
                         Guesses *guesses) {
    const Tracer *tracer = sweep->tracer;
    for (size_t taken = 0; *position < end && taken < BLIND_PLACES; ++*position) {
        int value = sweep->values.items[*position];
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
            guess->distance += LATER_PLACE * (double)taken;
        }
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
            accept(sweep, guess);
        else if (sweep->narrowing && goes_far && !note_doubtful(sweep, guess, evidence))
            return false;
        *(goes_far ? &far_work : &near_work) += tracer->work - before;
    }
    return true;
}

static bool try_blindly(Scope *scope, Sweep *sweep, size_t count) {
    Tracer *tracer = sweep->tracer;
    double before = tracer->work, limit = before + sweep->budget / 2;
    bool ok = true;
    for (size_t position = 0; ok && position < count && !sweep->found && tracer->work < limit;) {
        Guesses guesses = {0};
        ok = list_guesses(scope, sweep, &position, count, &guesses) &&
             try_guesses(sweep, &guesses, limit);
    }
    sweep->exhaustive = tracer->work < limit;
    sweep->budget -= sweep->found ? 0 : tracer->work - before;
    return ok;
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

// Where the window's open end begins: after its last match, or at an earlier product that leads
// past that match and that nothing has cleared, as when the match lies in a parallel branch.
static size_t find_open_end(Scope *scope, const Sweep *sweep) {
    const Tracer *tracer = sweep->tracer;
    const Graph *graph = tracer->graph;
    size_t after = after_last_match(sweep), start = after;
    bool *leads = scope_alloc(scope, sweep->end - sweep->first, sizeof *leads);
    for (size_t index = sweep->end; leads && index-- > sweep->first;) {
        const Node *node = &graph->nodes[index];
        if (index < after && (!leads[index - sweep->first] || tracer->cleared[index]))
            continue;
        start = index < after && is_product(node) ? index : start;
        for (size_t i = 0; i < node->input_count; i++) {
            int value = node->inputs[i];
            if (value != ABSENT && graph->values[value].producer >= (int)sweep->first &&
                !is_matched(tracer, value))
                leads[(size_t)graph->values[value].producer - sweep->first] = true;
        }
    }
    return leads ? start : SIZE_MAX;
}

static bool search_window(Scope *scope, Sweep *sweep) {
    Tracer *tracer = sweep->tracer;
    Indices targets = {0};
    sweep->values = (Indices){0};
    bool ok = list_values(scope, sweep, true, &targets) &&
              (!targets.count || walk(tracer, &targets, scope)) &&
              list_values(scope, sweep, false, &sweep->values);
    // The open end is left to the next window, which may well match it.
    size_t count = sweep->values.count;
    ok = ok && (sweep->open_end = find_open_end(scope, sweep)) != SIZE_MAX;
    bool lost = sweep->open_end == sweep->first || sweep->end == tracer->graph->node_count;
    while (ok && !lost && count &&
           tracer->graph->values[sweep->values.items[count - 1]].producer >= (int)sweep->open_end)
        count--;
    ok = ok && try_similar(sweep, count, false);
    sweep->onward = INFINITY;
    if (ok && !sweep->found && (lost || sweep->narrowing))
        ok = try_blindly(scope, sweep, count) && try_similar(sweep, count, true);
    if (ok && !sweep->found && sweep->exhaustive && isfinite(sweep->onward))
        accept(sweep, sweep->doubtful);
    for (size_t i = 0; i < targets.count; i++)
        tracer->spots[targets.items[i]].sketch = NULL;
    return ok;
}

static bool sweep_graph(Tracer *tracer, bool narrowing) {
    size_t nodes = tracer->graph->node_count, width = WINDOW;
    Sweep sweep = {tracer, narrowing,
                   .budget = BLIND_EVALUATIONS * tracer->survey->work + BLIND_WORK};
    for (size_t value = 0; value < tracer->graph->value_count; value++)
        tracer->spots[value].tried = false; // later matches may follow from it by now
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
        width = sweep.open_end == sweep.first ? 2 * width : WINDOW;
        sweep.first = sweep.open_end;
    }
    return true;
}

bool recover(Tracer *tracer) {
    return sweep_graph(tracer, false) && clear_anew(tracer) && sweep_graph(tracer, true) &&
           clear_anew(tracer);
}

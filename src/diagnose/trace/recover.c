// Behind a fault nothing matches. So the tensors that are left are tried in the places that are
// left, and one stays where later tensors follow from it.
#include "diagnose/trace/sweep.h"

#include <math.h>

// What blind guesses in vain may cost in one sweep: in evaluations, and more in multiply-adds.
static const double BLIND_EVALUATIONS = 20, BLIND_WORK = 2e10;

// A stretch that agreed all the same says nothing of the nodes behind a fault in it.
void sweep_accept(Sweep *sweep, Guess guess) {
    Tracer *tracer = sweep->tracer;
    const Graph *graph = tracer->graph;
    size_t start = (size_t)graph->values[guess.value].producer;
    match_set(tracer, guess);
    sweep->found = true;
    for (size_t i = 0; i < sweep->values.count; i++)
        tracer->spots[sweep->values.items[i]].exhausting = false;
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
            sweep_accept(sweep, guess);
    }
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
        ok = try_blindly(scope, sweep, count);
    // In a residual network, an entry is also similar to places long before its own.
    if (ok && !sweep->found && (sweep->narrowing || sweep->end == tracer->graph->node_count))
        ok = try_similar(sweep, count, true);
    if (ok && !sweep->found && sweep->exhaustive && isfinite(sweep->onward))
        sweep_accept(sweep, sweep->doubtful);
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

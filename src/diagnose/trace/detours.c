// One side may take another way to the same tensor, as when a scale is moved from one layer to the
// next, and a tensor may be given a place that only a part of it fits. The two sides then seem to
// part twice, though nothing is wrong.
#include "diagnose/trace/sweep.h"

// Without a detour, the error at its end is this many times smaller.
static const double REJOINED = 4;

// Without a stray, the error after it falls by more than this factor.
static const double STRAY_GAIN = 4;

// A tensor without a counterpart can be within the tolerance of one, such as a conv's output before
// a BatchNorm that does next to nothing. It shows as a stray when what follows agrees without it.
// Or the trace has the same thing twice, computed in two ways, and went on from the other.
bool drop_stray(Scope *scope, Tracer *tracer, int value) {
    Spot *spot = &tracer->spots[value];
    Excerpt excerpt;
    Tensor theirs;
    bool ok = excerpt_cut(scope, &tracer->cutter, &(Indices){1, &value}, &excerpt);
    for (size_t i = 0; ok && i < excerpt.given.count && spot->agreement == AGREEMENT_NO; i++) {
        int before = excerpt.values.items[excerpt.given.items[i].value];
        Spot was = *spot, earlier = tracer->spots[before];
        if (!stretch_agrees(tracer, before) || tracer->entries[earlier.match.entry].tensor.data)
            continue;
        const Sketch *sketch = &tracer->entries[earlier.match.entry].sketch;
        bool has_twin = was.layer.local_error < MOST_DRIFT &&
                        entries_nearest(tracer, before, sketch).distance < MOST_DRIFT;
        if (!has_twin && !(STRAY_GAIN * earlier.layer.local_error > was.layer.local_error))
            continue;
        match_clear(tracer, before);
        ok = stretch_judge(scope, tracer, value, NULL, &theirs);
        if (stretch_agrees(tracer, value) &&
            (has_twin || STRAY_GAIN * spot->layer.local_error < was.layer.local_error))
            break;
        match_set(tracer, earlier.match);
        tracer->spots[before] = earlier;
        *spot = was;
    }
    return ok;
}

// Keeps the match at `from` at `to` instead, if the value then agrees.
static bool try_shift(Scope *scope, Tracer *tracer, int value, int from, int to, bool *found) {
    Spot *spots = tracer->spots, was = spots[value], old = spots[from], other = spots[to];
    Tensor theirs;
    if (was.agreement != AGREEMENT_NO || !other.open || is_matched(tracer, to) ||
        !shape_equal(&other.declared.shape, &old.declared.shape))
        return true;
    match_clear(tracer, from);
    match_set(tracer,
              (Guess){to, old.match.entry, old.match.layout, .distance = old.match.distance});
    spots[value].agreement = AGREEMENT_UNKNOWN;
    if (!stretch_judge(scope, tracer, value, NULL, &theirs))
        return false;
    if (stretch_agrees(tracer, value)) {
        *found = true;
        spots[to].layer.error = old.layer.error; // the plain evaluation has passed it
        spots[to].measured = true;
        return true;
    }
    spots[to] = other;
    match_set(tracer, old.match);
    spots[from] = old;
    spots[value] = was;
    return true;
}

// Adds the node's output if it follows from one of the values, and not by a product.
static bool reach_on(Scope *scope, const Node *node, Indices *reached) {
    bool reads = false;
    for (size_t i = 0; i < node->input_count; i++)
        reads |= indices_have(reached, node->inputs[i]);
    return !reads || is_product(node) || first_output(node) == ABSENT ||
           indices_add(scope, reached, node->outputs[0]);
}

// Back by one node, or on through any that are no products.
static bool try_shifts(Scope *scope, Tracer *tracer, int value, int from, const Indices *nodes,
                       bool *found) {
    const Graph *graph = tracer->graph;
    const Node *maker = &graph->nodes[graph->values[from].producer];
    Indices reached = {0};
    bool ok = indices_add(scope, &reached, from);
    if (ok && !is_product(maker) && node_input(maker, 0) != ABSENT)
        ok = try_shift(scope, tracer, value, from, maker->inputs[0], found);
    for (size_t i = 0; ok && i < nodes->count; i++)
        ok = reach_on(scope, &graph->nodes[nodes->items[i]], &reached);
    for (size_t i = 1; ok && i < reached.count; i++)
        ok = try_shift(scope, tracer, value, from, reached.items[i], found);
    return ok;
}

// At a fault, only what follows says where between two products a tensor belongs. Several places
// fit some of that, if the fault all but silences the tensor, or if what follows ignores its scale.
bool shift_faulty(Scope *scope, Tracer *tracer, int value, bool *found) {
    Excerpt excerpt;
    if (tracer->spots[value].agreement != AGREEMENT_NO)
        return true;
    bool ok = excerpt_cut(scope, &tracer->cutter, &(Indices){1, &value}, &excerpt);
    for (size_t i = 0; ok && i < excerpt.given.count; i++) {
        int from = excerpt.values.items[excerpt.given.items[i].value];
        const Spot *before = &tracer->spots[from];
        if (before->agreement == AGREEMENT_NO && !tracer->entries[before->match.entry].tensor.data)
            ok = try_shifts(scope, tracer, value, from, &excerpt.nodes, found);
    }
    return ok;
}

// A tensor that was placed while those before it had no places may since have come to agree in its
// own place.
bool move_to_own_place(Scope *scope, Tracer *tracer, int value, bool *found) {
    const Graph *graph = tracer->graph;
    Spot *spots = tracer->spots, was = spots[value];
    size_t start = (size_t)graph->values[value].producer;
    Indices reached = {0};
    if (was.agreement != AGREEMENT_NO || tracer->entries[was.match.entry].tensor.data)
        return true;
    bool ok = indices_add(scope, &reached, value);
    for (size_t i = start + 1; ok && i < graph->node_count && i < start + WINDOW; i++)
        ok = reach_on(scope, &graph->nodes[i], &reached);
    for (size_t i = 1; ok && i < reached.count; i++) {
        int to = reached.items[i];
        Spot other = spots[to];
        Tensor theirs;
        if (!other.open || is_matched(tracer, to) ||
            !shape_equal(&other.declared.shape, &was.declared.shape))
            continue;
        match_clear(tracer, value);
        match_set(tracer, (Guess){to, was.match.entry, was.match.layout, .distance = 0});
        ok = stretch_judge(scope, tracer, to, NULL, &theirs);
        if (ok && stretch_agrees(tracer, to) &&
            STRAY_GAIN * spots[to].layer.local_error < was.layer.local_error) {
            *found = true;
            return true;
        }
        spots[to] = other;
        match_set(tracer, was.match);
        spots[value] = was;
    }
    return ok;
}

// Takes back the matches that the value's stretch starts from: if the model by itself has
// `rejoined` the trace there, for as long as they are far off, and else those that differ.
static bool drop_matches(Scope *scope, Tracer *tracer, int value, bool rejoined, Spot **dropped,
                         size_t *count) {
    double near = tracer->spots[value].layer.local_error / REJOINED;
    for (size_t before = SIZE_MAX; before == SIZE_MAX || (rejoined && before != *count);) {
        Excerpt excerpt;
        before = *count;
        if (!excerpt_cut(scope, &tracer->cutter, &(Indices){1, &value}, &excerpt))
            return false;
        for (size_t i = 0; i < excerpt.given.count; i++) {
            int given = excerpt.values.items[excerpt.given.items[i].value];
            const Spot *spot = &tracer->spots[given];
            if (!is_matched(tracer, given) || tracer->entries[spot->match.entry].tensor.data ||
                spot->is_output ||
                !(rejoined ? spot->layer.error > near : spot->agreement == AGREEMENT_NO))
                continue;
            Spot *saved = APPEND(scope, *dropped, *count);
            if (!saved)
                return false;
            *saved = *spot;
            match_clear(tracer, given);
        }
    }
    return true;
}

static bool try_without(Scope *scope, Tracer *tracer, int value, bool rejoined, bool *found) {
    Spot *spot = &tracer->spots[value], was = *spot, *dropped = NULL;
    size_t count = 0;
    Tensor theirs;
    if (spot->agreement != AGREEMENT_NO || spot->layer.loss.kind)
        return true;
    if (!drop_matches(scope, tracer, value, rejoined, &dropped, &count) ||
        !stretch_judge(scope, tracer, value, NULL, &theirs))
        return false;
    if (stretch_agrees(tracer, value) &&
        REJOINED * spot->layer.local_error < was.layer.local_error) {
        *found = true;
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        match_set(tracer, dropped[i].match);
        tracer->spots[dropped[i].match.value] = dropped[i];
    }
    *spot = was;
    return true;
}

bool drop_detour(Scope *scope, Tracer *tracer, int value, bool *found) {
    const Matched *layer = &tracer->spots[value].layer;
    bool rejoined = REJOINED * layer->error < layer->local_error;
    return (!rejoined || try_without(scope, tracer, value, true, found)) &&
           try_without(scope, tracer, value, false, found);
}

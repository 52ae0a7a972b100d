// Trying an entry in a place: what then follows from it.
#include "diagnose/trace/walk.h"

#include <math.h>

// Behind a second fault, the right guess still brings a tensor this much nearer.
static const double NEARER = 0.6;

// Whether the value would agree, which is then forgotten.
static bool try_value(Scope *scope, Tracer *tracer, Guess guess, const Tensor *computed,
                      bool *agrees, double *error) {
    Spot *spot = &tracer->spots[guess.value], before = *spot;
    Tensor theirs;
    match_set(tracer, guess);
    tracer->in_trial = true;
    bool ok = stretch_judge(scope, tracer, guess.value, computed, &theirs);
    tracer->in_trial = false;
    *agrees = spot->agreement == AGREEMENT_YES;
    *error = spot->layer.local_error;
    if (before.match.entry == ABSENT)
        match_clear(tracer, guess.value);
    *spot = before;
    return ok;
}

static void note_onward(Walk *walk, const OpCall *call, const Sketch *sketch, Guess guess) {
    const Tracer *tracer = walk->tracer;
    const Spot *spot = &tracer->spots[guess.value];
    const Guess *before = is_matched(tracer, guess.value) ? &spot->match : &spot->nearest;
    if (guess.entry == ABSENT || tracer->entries[guess.entry].sketch.constant ||
        sketch->count < FEW)
        return;
    if (!before->sparse && differs_in_few(tracer, call, sketch, guess))
        walk->evidence.onward = 0;
    else if (before->entry == ABSENT || guess.distance < NEARER * before->distance)
        walk->evidence.onward = fmin(walk->evidence.onward, guess.distance);
}

bool seek_evidence(Walk *walk, const OpCall *call, const Sketch *sketch, Guess guess,
                   const Tensor *computed) {
    Tracer *tracer = walk->tracer;
    const Spot *spot = &tracer->spots[guess.value];
    bool was_matched = is_matched(tracer, guess.value), agrees = false;
    if (spot->reach == REACH_PLAIN && !was_matched && !has_flag(call->op, OP_VIEW) &&
        spot->declared.type == tracer->spots[walk->guess->value].declared.type &&
        shape_equal(&spot->declared.shape, &tracer->spots[walk->guess->value].declared.shape) &&
        sketch_distance(sketch, walk->guess->layout, &tracer->entries[walk->guess->entry].sketch) <
            COPY_ROUNDINGS * dtype_roundoff(spot->declared.type) + IDENTICAL)
        walk->moved_to = guess.value;
    Evidence *evidence = &walk->evidence;
    Follows offered =
        was_matched || spot->reach >= REACH_WEIGHTED ? FOLLOWS_STRONGLY : FOLLOWS_WEAKLY;
    bool has_room = !was_matched || !spot->reach || spot->reach == REACH_PRODUCT;
    if (!has_room && !has_suspect_product(tracer, guess.value, &has_room))
        return false;
    evidence->contradicted |= !has_room;
    double error = 0;
    if (spot->reach && stretch_agrees(tracer, guess.value)) {
        // A sketch misses a fault in few elements, so a close guess is worth the whole tensor.
        if ((walk->guess->sparse ||
             (walk->guess->distance < SLIGHT && spot->layer.local_error > 0)) &&
            !try_value(call->scope, tracer, guess, computed, &agrees, &error))
            return false;
        if (guess.distance < BETTER_FIT * spot->match.distance ||
            (agrees && (walk->guess->sparse || error < BETTER_FIT * spot->layer.local_error)))
            evidence->follows = FOLLOWS_STRONGLY;
        return true;
    }
    if (spot->reach == REACH_PRODUCT || (spot->reach && was_matched && has_room))
        note_onward(walk, call, sketch, guess);
    if (!spot->reach || offered <= evidence->follows || !is_close(tracer, &guess) ||
        (tracer->entries[guess.entry].sketch.constant && (!was_matched || sketch->count > 1)))
        return true;
    if (!try_value(call->scope, tracer, guess, computed, &agrees, &error))
        return false;
    evidence->follows = agrees ? offered : evidence->follows;
    return true;
}

// Every pair of tensors around a Relu fits it, but only one pair fits a node's own weights, or
// an operand that has its match already. Neither counts if other such nodes share it.
static bool has_weights(const Tracer *tracer, const Node *node, int start) {
    for (size_t i = 0; i < node->input_count; i++) {
        int value = node->inputs[i];
        if (value == ABSENT || value == start || tracer->spots[value].shared)
            continue;
        if (is_matched(tracer, value))
            return true;
        if (!tracer->spots[value].from_data && dtype_is_float(tracer->spots[value].declared.type) &&
            shape_count(&tracer->spots[value].declared.shape) > 1)
            return true;
    }
    return false;
}

// The values that depend on a guess, up to the next matches.
static bool find_reached(Scope *scope, Tracer *tracer, int start, size_t nodes, Indices *reached) {
    const Graph *graph = tracer->graph;
    size_t first = (size_t)graph->values[start].producer + 1;
    for (size_t index = first; index < graph->node_count && index < first + nodes; index++) {
        const Node *node = &graph->nodes[index];
        int reach = REACH_NONE;
        for (size_t i = 0; i < node->input_count; i++) {
            int value = node->inputs[i];
            if (value == start)
                reach = (int)max_i64(reach, REACH_PLAIN);
            else if (value != ABSENT && !is_matched(tracer, value))
                reach = (int)max_i64(reach, tracer->spots[value].reach);
        }
        if (reach && is_product(node))
            reach = REACH_PRODUCT;
        else if (reach == REACH_PLAIN && has_weights(tracer, node, start))
            reach = REACH_WEIGHTED;
        for (size_t i = 0; reach && i < node->output_count; i++) {
            int value = node->outputs[i];
            if (value == ABSENT || !tracer->spots[value].from_data)
                continue;
            if (!indices_add(scope, reached, value))
                return false;
            tracer->spots[value].reach = reach;
        }
    }
    return true;
}

bool walk_from(Tracer *tracer, Guess *guess, size_t nodes, Evidence *evidence) {
    Scope scratch = scope_open(tracer->scope->context);
    Indices reached = {0}, targets = {0};
    Walk trial = {tracer, .guess = guess, .evidence.onward = INFINITY, .moved_to = ABSENT};
    // While the entry is free, so that a place which it may move to is a target.
    bool ok = find_reached(&scratch, tracer, guess->value, nodes, &reached);
    for (size_t i = 0; ok && i < reached.count; i++)
        ok = !(is_target(tracer, reached.items[i]) || is_matched(tracer, reached.items[i])) ||
             indices_add(&scratch, &targets, reached.items[i]);
    match_set(tracer, *guess);
    ok = ok && (!targets.count || walk_run(&trial, &targets));
    match_clear(tracer, guess->value);
    set_reach(tracer, &reached, REACH_NONE);
    scope_close(&scratch);
    guess->value = trial.moved_to == ABSENT ? guess->value : trial.moved_to;
    *evidence = trial.evidence;
    return ok;
}

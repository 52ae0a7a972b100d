// One side may take another way to the same tensor, as when a scale is moved from one layer to the
// next, and a tensor may be given a place that only a part of it fits. The two sides then seem to
// part twice, though nothing is wrong.
#include "diagnose/trace/tracer.h"

// Without a detour, the error at its end is this many times smaller.
static const double REJOINED = 4;

// Takes back the matches that the value's stretch starts from: if the model by itself is near the
// value, for as long as they are far off, and else those that differ.
static bool drop_matches(Scope *scope, Tracer *tracer, int value, Spot **dropped, size_t *count) {
    double near = tracer->spots[value].layer.local_error / REJOINED;
    bool rejoined = tracer->spots[value].layer.error < near;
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

bool drop_detour(Scope *scope, Tracer *tracer, int value, bool *found) {
    Spot *spot = &tracer->spots[value], was = *spot, *dropped = NULL;
    size_t count = 0;
    Tensor theirs;
    if (spot->agreement != AGREEMENT_NO || spot->layer.loss.kind)
        return true;
    if (!drop_matches(scope, tracer, value, &dropped, &count) ||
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

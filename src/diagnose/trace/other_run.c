// The expected outputs may come from another run than the trace, such as one with fusions. Each run
// has its own rounding from the inputs on, so neither's tensor follows tightly from the other's.
#include "diagnose/trace/tracer.h"

// Two float16 runs stay within a few roundings. That is as far as many a fault, so it counts only
// where the trace has no version of its own to judge.
static const double COARSE_DRIFT = 2e-3;

// The trace's own version of a stored tensor: the entry that was taken for its copy, or else the
// nearest that is free.
static bool find_own_version(Scope *scope, const Tracer *tracer, int value, Guess *guess) {
    const Entry *stored = &tracer->entries[tracer->spots[value].match.entry];
    Sketch sketch;
    if (!sketch_make(scope, &stored->tensor, LAYOUT_COUNT, 1, 0, &sketch))
        return false;
    int copy = tracer->spots[value].copy;
    *guess = copy == ABSENT ? entries_nearest(tracer, value, &sketch)
                            : entry_guess(tracer, value, &sketch, copy);
    return true;
}

bool allow_other_run(Scope *scope, Tracer *tracer, int value, const Tensor *computed,
                     Tensor *theirs) {
    Spot *spot = &tracer->spots[value], before = *spot;
    Guess own;
    if (!spot->other_run || spot->agreement != AGREEMENT_NO ||
        !is_stored(tracer, spot->match.entry))
        return true;
    if (!find_own_version(scope, tracer, value, &own))
        return false;
    bool has_version = own.entry != ABSENT && own.distance < (tracer->coarse ? SLIGHT : MOST_DRIFT);
    if (has_version) {
        Tensor version;
        int place = tracer->entries[own.entry].value;
        match_set(tracer, own);
        if (!stretch_judge(scope, tracer, value, computed, &version))
            return false;
        if (stretch_agrees(tracer, value)) {
            *theirs = version;
            return true;
        }
        tracer->entries[own.entry].value = place;
        *spot = before;
    }
    if (spot->layer.local_error < (!tracer->coarse ? MOST_DRIFT : has_version ? 0 : COARSE_DRIFT))
        spot->agreement = AGREEMENT_UNJUDGED;
    return true;
}

// What a walk that matches and the trial of a guess share.
#ifndef CONVCHECK_DIAGNOSE_TRACE_WALK_H
#define CONVCHECK_DIAGNOSE_TRACE_WALK_H

#include "diagnose/trace/tracer.h"

// A fault may be too small to spoil the next match. That then comes this much nearer.
static const double BETTER_FIT = 0.25;

// What lies between a guess and a value.
enum { REACH_NONE, REACH_PLAIN, REACH_WEIGHTED, REACH_PRODUCT };

typedef struct {
    Tracer *tracer;
    Excerpt excerpt;
    Scope *sketches; // optional
    Guess *guess;    // in a trial
    Evidence evidence;
    int moved_to; // where the guess belongs instead, or ABSENT
} Walk;

bool walk_run(Walk *walk, const Indices *targets);
void set_reach(Tracer *tracer, const Indices *values, int reach);

// Whether it is worth judging.
bool is_close(const Tracer *tracer, const Guess *guess);

bool differs_in_few(const Tracer *tracer, const OpCall *call, const Sketch *sketch, Guess guess);

// In trial.c: notes what a later value, with its nearest entry, says of the walk's guess.
bool seek_evidence(Walk *walk, const OpCall *call, const Sketch *sketch, Guess guess,
                   const Tensor *computed);

#endif

// What a pass cannot prove: the causes that apply to a conv but would leave the stored outputs as
// they are. A cause is judged by its first variant that changes the output on ordinary data.
#ifndef CONVCHECK_DIAGNOSE_BLIND_SPOTS_H
#define CONVCHECK_DIAGNOSE_BLIND_SPOTS_H

#include "diagnose/coverage.h"

typedef struct {
    const Cause *cause;
    size_t node;
} BlindPlace;

typedef struct {
    size_t count;
    BlindPlace *items;
    bool out_of_time, out_of_work; // either leaves the list incomplete
} BlindPlaces;

// Adds those that a symmetric kernel or a constant input gives the conv that `at` is handling.
bool blind_spots_note(Scope *scope, const Evaluation *at, const OpCall *call, BlindPlaces *places);

// All of them, once the coverage is measured.
bool blind_spots_find(Scope *scope, const Coverage *coverage, BlindPlaces *places);

// Whether a mistake of that kind in some conv would make the matching outputs fail.
bool outputs_catch(Context *context, const Outputs *outputs, const Cause *cause, bool *catches);

#endif

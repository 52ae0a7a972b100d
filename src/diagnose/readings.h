// Where an operator has two accepted readings, the stored outputs may follow either, at each node.
#ifndef CONVCHECK_DIAGNOSE_READINGS_H
#define CONVCHECK_DIAGNOSE_READINGS_H

#include "diagnose/outputs.h"

// One dispute that one node stands on.
typedef struct {
    size_t node;
    Dispute dispute;
} DisputedPlace;

typedef struct {
    size_t count;
    DisputedPlace *items;
} DisputedPlaces;

// For a hook, at MOMENT_COMPUTED.
bool disputes_note(Scope *scope, const Evaluation *at, const OpCall *call, DisputedPlaces *places);

// For compared outputs that differ: gives their setup the readings that come nearest to what is
// stored, and computes and compares the outputs under those.
bool readings_choose(Scope *scope, const DisputedPlaces *places, Setup *setup, Outputs *outputs);

#endif

// What is written differently in two models, between the same two sets of matched tensors.
#ifndef CONVCHECK_DIAGNOSE_TRACE_DIFFERENCES_H
#define CONVCHECK_DIAGNOSE_TRACE_DIFFERENCES_H

#include "base/name_map.h"
#include "diagnose/trace/locate.h"
#include "diagnose/trace/model_part.h"

typedef enum { DIFFERENCE_ATTRIBUTE, DIFFERENCE_CONSTANT, DIFFERENCE_NODE } DifferenceKind;

typedef struct Difference {
    DifferenceKind kind;
    const Node *ours, *theirs;                        // DIFFERENCE_NODE: one may be NULL
    const Attribute *our_attribute, *their_attribute; // one may be NULL
    bool foldable;  // DIFFERENCE_NODE: another node's constants may hold it
    bool elsewhere; // the stretches are cut unlike, and the other model has these nodes too
    bool is_bias;   // DIFFERENCE_CONSTANT: of a product that is expected to have one
    ConstantDifference constant;
} Difference;

// Fusions and quantizers absorb these.
static inline bool is_absorbed(const Difference *difference) {
    const Node *gone =
        difference->kind == DIFFERENCE_NODE && !difference->ours ? difference->theirs : NULL;
    return gone && (node_is(gone, "Relu") || node_is(gone, "Clip"));
}

typedef struct {
    size_t count;
    Difference *items;
    size_t bias_count; // of the pairs that were compared
} Differences;

// Both models, each cut at its matches. It must stay in place.
typedef struct {
    const Tracer *tracer;
    Cutter cutter;
    Schedule schedule;
    ModelPart parts[2];
    NameMap names[2]; // of the nodes
} Sides;

bool sides_prepare(Scope *scope, const Located *located, Sides *sides);

// Our nodes against those that ran of the stretch that makes the trace's item.
bool sides_compare(Scope *scope, Sides *sides, const Indices *nodes, int item,
                   Differences *differences);

// For a trace of a model: gives the differences of each parting.
Differences *differences_find(Scope *scope, const Located *located);

#endif

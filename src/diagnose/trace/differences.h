// What is written differently in two models, between the same two sets of matched tensors.
#ifndef CONVCHECK_DIAGNOSE_TRACE_DIFFERENCES_H
#define CONVCHECK_DIAGNOSE_TRACE_DIFFERENCES_H

#include "diagnose/trace/locate.h"

typedef enum { DIFFERENCE_ATTRIBUTE, DIFFERENCE_CONSTANT, DIFFERENCE_NODE } DifferenceKind;

// One input of two nodes that stand for each other.
typedef struct {
    const char *name;            // ours, if we have it
    const Tensor *ours, *theirs; // without data; NULL where it is absent
    size_t differing;            // elements, beyond the rounding of either type
    double our_worst, their_worst;
    double clamp; // the one magnitude of all our differing elements, if theirs are larger; or 0
} ConstantDifference;

typedef struct {
    DifferenceKind kind;
    const Node *ours, *theirs;                        // DIFFERENCE_NODE: one may be NULL
    const Attribute *our_attribute, *their_attribute; // one may be NULL
    bool foldable; // DIFFERENCE_NODE: another node's constants may hold it
    ConstantDifference constant;
} Difference;

typedef struct {
    size_t count;
    Difference *items;
} Differences;

// For a trace of a model: gives the differences of each parting.
Differences *differences_find(Scope *scope, const Located *located);

#endif

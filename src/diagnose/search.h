// The search for the mistake that reproduces the expected outputs. docs/architecture.md outlines
// it.
#ifndef CONVCHECK_DIAGNOSE_SEARCH_H
#define CONVCHECK_DIAGNOSE_SEARCH_H

#include "diagnose/precision.h"

// A mistake that meets the standard of evidence.
typedef struct {
    Mistake mistake;     // has no variants if narrow arithmetic alone is the cause
    Precision precision; // the narrower arithmetic that it needs, if any
    double distance;     // what it leaves of the errors, in noises
} Match;

// Narrows a search.
typedef struct {
    const Causes *causes; // optional: only these
    int node;             // only mistakes that reach this node; or ABSENT
    bool exact;           // no narrower arithmetic
    double budget;        // in multiply-adds, instead of the usual one; or 0
} Focus;

// Why mistakes that reproduce the outputs are not named, or are named together.
typedef enum {
    DOUBT_NONE,
    DOUBT_THIN_DATA,      // too few values tell, or other mistakes give the same ones
    DOUBT_OTHER_DATA_SET, // `rejected` fails on it
    DOUBT_LOST_WEIGHTS,   // so does the model if the conv `rival` gives only its bias
    DOUBT_LOST_INPUT,     // or if the input `rival` is all zero
    DOUBT_ANY_FAULT,      // the fit `rejected` would also explain any fault in the node `rival`
    DOUBT_FLAT_INPUT,     // a flat input of another size does what `rejected` does
    DOUBT_BENT_INPUT,     // the fit `rejected` would also explain a gamma on the input
    DOUBT_THESE_VALUES,   // the matches differ on random inputs of the same shapes
    DOUBT_THESE_SHAPES,   // they agree on those too
} Doubt;

typedef struct {
    Outputs part;    // what was searched: the outputs, or the first inner tensor to diverge
    bool narrowed;   // inner tensors are stored, so `part` shows where the two sides first differ
    size_t products; // the convs and matrix products that it depends on
    size_t count;
    Match *matches; // the simplest first
    Doubt doubt;
    Mistake rejected;         // by that doubt
    const char *data_set;     // with DOUBT_OTHER_DATA_SET
    size_t rival;             // a node or a value
    const char *turned_input; // "mirrored" or "transposed", if such an input matches too
    Mistake nearest;          // without a match: one that removes most of the error, if any does
    double nearest_leaves;    // the share that remains
    Precision sized_as;       // without a match: arithmetic whose errors are about as large
    Precision signed_by; // without a match: the errors bear its signature, but exceed its tolerance
    size_t refuted;      // candidates that a replay has ruled out
    bool may_saturate;   // saturated 8-bit products are among the candidates that came nearest
    bool exhausted;      // no single rule is left untried
    bool cut_short;      // by --search-time or a limit, so another run may find more
} Found;

// For compared outputs of which some differ. `focus` may be NULL. What is found lives in `scope`,
// and points into the outputs and their case.
bool search_causes(Scope *scope, const Outputs *outputs, const Focus *focus, Found *found);

// For outputs that agree only within --precision: whether a cause explains them in the declared
// arithmetic. If so, they are left compared in that.
bool search_behind_precision(Scope *scope, Outputs *outputs, Found *found);

// Of the outputs that differ, the one that is computed first; or NULL.
const Output *first_differing(const Outputs *outputs);

#endif

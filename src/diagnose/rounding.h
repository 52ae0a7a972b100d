// Hooks that really round a graph's operands to fewer bits, and decoys: changes of the same size
// that mean nothing.
#ifndef CONVCHECK_DIAGNOSE_ROUNDING_H
#define CONVCHECK_DIAGNOSE_ROUNDING_H

#include "graph/evaluation.h"

// All but the last round only inputs and constants, which every runtime rounds alike.
typedef enum {
    ROUND_FACTORS,    // of convs and matrix products
    ROUND_CONSTANTS,  // of every node
    ROUND_FOLDED,     // factors, with the BatchNormalization after a conv folded into its weights
    ROUND_TRUNCATED,  // factors, towards zero
    ROUND_OPERANDS,   // computed factors too
    ROUND_EVERYTHING, // and every constant and result
    ROUNDING_FORMS,
} RoundingForm;

typedef struct {
    int bits; // significant ones
    RoundingForm form;
    uint64_t decoy; // if not 0, seeds random errors that take the place of the real ones
} Rounding;

// The argument must outlast the evaluation.
Hook rounding_hook(const Rounding *rounding);

// Random relative errors in one node: in a conv's weights, or else in the output.
typedef struct {
    size_t node;
    double size;
} Decoy;

Hook decoy_hook(const Decoy *decoy);

#endif

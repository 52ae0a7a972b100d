// Hooks that really round a graph's operands to fewer bits, and decoys: changes of the same size
// that mean nothing.
#ifndef CONVCHECK_DIAGNOSE_ROUNDING_H
#define CONVCHECK_DIAGNOSE_ROUNDING_H

#include "graph/evaluation.h"

// Every runtime rounds inputs and constants alike. Computed values soon go their own way.
typedef enum {
    ROUND_FACTORS,    // the inputs and constants among the factors of convs and matrix products
    ROUND_CONSTANTS,  // those of every node
    ROUND_FOLDED,     // as the first, with the BatchNormalization after a conv folded into it
    ROUND_OPERANDS,   // computed factors too
    ROUND_EVERYTHING, // and every constant and result
    TRUNCATE_FACTORS, // towards zero
    TRUNCATE_OPERANDS,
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

// Hooks that really round a graph's operands to fewer bits, and decoys: changes of the same size
// that mean nothing.
#ifndef CONVCHECK_DIAGNOSE_ROUNDING_H
#define CONVCHECK_DIAGNOSE_ROUNDING_H

#include "graph/evaluation.h"

// What is rounded. Every runtime rounds inputs and constants alike, but the values that it computes
// from them soon go their own way.
typedef enum {
    GIVEN_FACTORS = 1,    // the inputs and constants among the factors of convs and matrix products
    COMPUTED_FACTORS = 2, // the others
    GIVEN_OPERANDS = 4,   // the inputs and constants of every node
    RESULTS = 8,
    FOLDED = 16,    // a conv's weights after its BatchNormalization has been folded into them
    TRUNCATED = 32, // towards zero, not to the nearest
    ONE_REAL = 64,  // even a decoy really rounds `value`
} RoundingPart;

typedef struct {
    int bits;       // significant ones
    unsigned parts; // of RoundingPart; 0 for one value only
    int value;      // wherever it is a factor
    int decoy;      // if not 0, chooses another grid of the same fineness
} Rounding;

// The argument must outlast the evaluation.
Hook rounding_hook(const Rounding *rounding);

// Random relative errors in one node: in a conv's weights, or else in the output.
typedef struct {
    size_t node;
    double size;
    uint64_t draw; // another gives other errors
} Decoy;

Hook decoy_hook(const Decoy *decoy);

// Raises an input to the power 1 + size, within its range, as a slight gamma does to an image.
typedef struct {
    int value;
    double size;
} Bend;

Hook bend_hook(const Bend *bend);

// Runs the other hook, which may be empty, and keeps Casts between floats from rounding. Their
// steps would drown a slight decoy.
Hook smoothing_hook(const Hook *other);

#endif

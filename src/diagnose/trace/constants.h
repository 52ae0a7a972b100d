// How a constant of one model differs from its counterpart in another.
#ifndef CONVCHECK_DIAGNOSE_TRACE_CONSTANTS_H
#define CONVCHECK_DIAGNOSE_TRACE_CONSTANTS_H

#include "graph/excerpt.h"

// A value that depends on no input. If it holds levels, `scale` says what they stand for.
typedef struct {
    const Cutter *cutter;
    int value, scale, zero; // the last two may be ABSENT
    int64_t axis;           // along which they vary
    int factor;             // a further scale for all values, or ABSENT
    bool transposed;        // a matrix that is compared as its transpose
} Constant;

typedef struct {
    const char *name;            // ours, if we have it
    const Tensor *ours, *theirs; // without data; NULL where it is absent
    bool compared;               // both could be read
    size_t differing;            // elements, beyond the rounding of either side
    double our_worst, their_worst;
    double clamp; // the one magnitude of all our differing elements, if theirs are larger; or 0
    bool marked;  // more than any conversion moves a constant
    bool scaled;  // and ours is their vector times one factor, or is absent
} ConstantDifference;

// Looks behind a DequantizeLinear.
Constant constant_at(const Cutter *cutter, int value);

// For two with equally many elements; ours counts as zeros if it is absent. Finds nothing if either
// cannot be read.
bool constants_compare(Scope *scope, const Constant *ours, const Constant *theirs,
                       ConstantDifference *difference);

// For two numbers that belong to constants with that largest magnitude.
bool is_marked_change(double ours, double theirs, double largest);

// Whether it is a single value that can limit another.
bool constant_is_bound(Scope *scope, const Constant *constant, bool *bounds);

#endif

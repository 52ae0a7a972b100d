// The three signatures that arithmetic of one precision can leave in a view's errors.
#ifndef CONVCHECK_DIAGNOSE_SIGNATURES_H
#define CONVCHECK_DIAGNOSE_SIGNATURES_H

#include "diagnose/likeness.h"

typedef struct {
    bool borne;
    bool sized; // the errors are about as large as that arithmetic's
    // Their size, in that of rounding the given factors. Infinite if those lose nothing.
    double size;
} Signs;

// `on_grid` says that the expected values all have that precision's type.
bool find_signs(const Errors *errors, Precision precision, bool on_grid, Signs *signs);

// Whether errors of that size can bear a signature.
bool is_size_of_rounding(double size);

// Significant ones.
int precision_bits(Precision precision);

#endif

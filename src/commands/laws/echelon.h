// Gaussian elimination of a banded matrix, a row at a time, over the reals or modulo a prime.
#ifndef CONVCHECK_COMMANDS_LAWS_ECHELON_H
#define CONVCHECK_COMMANDS_LAWS_ECHELON_H

#include "base/scope.h"
#include <float.h>

// Of a double that is not zero, as frexp gives it.
enum { LEAST_EXPONENT = DBL_MIN_EXP - DBL_MANT_DIG + 1 };

typedef struct {
    double prime; // below 2^26, so that products are exact; 0 for the reals
    int64_t columns, band, rank;
    double *pivots;   // for each column, `band` values from that column on
    int64_t *lengths; // how many of those are in use; 0 if the column has no pivot
    double *row;      // the row being added, with its entries in [first, end)
    int64_t first, end;
    double work;                                            // entries updated so far
    double powers_of_two[DBL_MAX_EXP - LEAST_EXPONENT + 1]; // modulo the prime; 0 until needed
} Echelon;

// No row may reach over more than `band` columns.
bool echelon_start(Scope *scope, Echelon *echelon, int64_t columns, int64_t band);

// Forgets every row, and goes on with this prime.
void echelon_clear(Echelon *echelon, double prime);

// Sets an entry of the next row. A finite double is a fraction over a power of two, so it has an
// exact image modulo an odd prime.
void echelon_set(Echelon *echelon, int64_t column, double value);
void echelon_add_row(Echelon *echelon);

// The first column that depends on those before it; `columns` if none does.
int64_t echelon_first_free(const Echelon *echelon);

// Over the reals: the combination of the columns up to `last`, or up to an earlier free one, that
// comes nearest to zero. Its largest coefficient is 1. `x` has a zero for each column.
void echelon_null_vector(const Echelon *echelon, int64_t last, double *x);

#endif

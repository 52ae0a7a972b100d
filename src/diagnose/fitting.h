// What fit.c, which chooses the fits, shares with gauss_newton.c, which makes them.
#ifndef CONVCHECK_DIAGNOSE_FITTING_H
#define CONVCHECK_DIAGNOSE_FITTING_H

#include "diagnose/candidate.h"

// The unknowns are each channel's offset, then each one's scale less 1.
typedef struct {
    Variant variant;
    FitShape shape;
    int value;
    size_t unknowns, rows;
    double *jacobian; // column by column; NULL if the rows are too few
    double left;      // of the errors, to first order
    bool tried;
} Fitting;

typedef struct {
    Scope *scope;
    Search *search;
    View *view;
    size_t count, row;
    Fitting *fittings;
    size_t *first_of_value; // counts from 1; the fittings of one value lie together
} Fitter;

// Sets the Jacobian, at unknowns that have moved the outputs by `move` and leave that distance.
bool fit_differentiate(const Fitter *fitter, Fitting *fitting, double *unknowns, const double *move,
                       double distance);

// The step whose first order comes nearest to the wanted move, and the share of that which is left.
bool fit_solve(const Fitter *fitter, const Fitting *fitting, const double *wanted, double *step,
               double *left);

// Iterates from the Jacobian at hand, and tries the result as a candidate.
bool try_fitting(const Fitter *fitter, Fitting *fitting);

#endif

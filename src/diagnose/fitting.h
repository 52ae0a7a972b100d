// What fit.c, which chooses the fits, shares with gauss_newton.c, which makes them, and with
// fit_evidence.c, which weighs them.
#ifndef CONVCHECK_DIAGNOSE_FITTING_H
#define CONVCHECK_DIAGNOSE_FITTING_H

#include "diagnose/candidate.h"

enum { MOST_FIT_ROWS = 1024 };

// An input's Jacobian takes a replay for each unknown, so only the second attempt takes more.
enum { MOST_INPUT_UNKNOWNS = 16, WIDE_ATTEMPT = 1 };

typedef struct {
    double *unknowns;
    double *move; // of the outputs' sketch
    double distance;
} FitPoint;

// The unknowns are each channel's offset, then each one's scale less 1.
typedef struct {
    Variant variant;
    FitShape shape;
    int value;
    size_t unknowns, rows;
    double *jacobian; // column by column; NULL if the rows are too few
    double left;      // of the errors, to first order
    FitPoint start;
    const double *moments; // optional: each channel's mean, then each one's deviation
    bool tried;
} Fitting;

static inline bool fits_input(const Fitting *fitting) {
    return fitting->variant.place.kind == AT_INPUT;
}

typedef struct {
    Scope *scope;
    Search *search;
    View *view;
    size_t attempt; // at an input
    size_t count, row;
    Fitting *fittings;
    size_t *first_of_value; // counts from 1; the fittings of one value lie together
} Fitter;

// The vectors of one iteration.
typedef struct {
    double *errors, *move, *next_move, *wanted; // rows
    double *unknowns, *next, *step;
    double distance;
} Iteration;

// Keeps both pointers. `scales` has room for one of each channel.
Mistake fitted_mistake(const Fitting *fitting, const double *unknowns, double *scales);

// In fit_start.c: moves an input's start to one of its cause's common variants, the nearest in the
// first attempt. Takes the Jacobian away if there is no such start, or nothing to fit.
bool fit_choose_start(const Fitter *fitter, Fitting *fitting);

// Also there: sets a conv's moments, if the view has kept its output.
bool fit_measure_conv(const Fitter *fitter, Fitting *fitting);

// Also there: a lost bias or BatchNorm leaves channels dead, which have no gradient. Moves a conv's
// start to where they are normalised, if the outputs are clearly nearer there. Needs a tape.
bool fit_start_normalised(const Fitter *fitter, Fitting *fitting, bool *nearer);

// Whether a Jacobian by differences takes little of the work that is left.
bool fit_is_cheap(const Fitter *fitter, const Fitting *fitting);

// The outputs' move under those unknowns and, unless it is NULL, their distance. `replay` gives the
// hook and whether an estimate will do.
bool fit_replay(const Fitter *fitter, const Fitting *fitting, const double *unknowns,
                ViewReplay replay, double *move, double *distance);

// The rows that make its steps sure.
size_t fit_ample_rows(const Fitter *fitter, const Fitting *fitting);

// Sets the Jacobian at that point, by differences.
bool fit_differentiate(const Fitter *fitter, Fitting *fitting, const FitPoint *at);

// The step whose first order comes nearest to the wanted move, and the share of that which is left.
bool fit_solve(const Fitter *fitter, const Fitting *fitting, const double *wanted, double *step,
               double *left);

// Sets the Jacobian where the iteration stands, with ample rows.
bool fit_renew_jacobian(const Fitter *fitter, Fitting *fitting, Iteration *it);

// Steps on while that brings the outputs nearer.
bool fit_iterate(const Fitter *fitter, Fitting *fitting, Iteration *it);

// Iterates from the start and its Jacobian, and tries the result as a candidate.
bool try_fitting(const Fitter *fitter, Fitting *fitting);

#endif

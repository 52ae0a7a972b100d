// What each element of an output may be off by, as samples of the noise reveal it.
#ifndef CONVCHECK_TOLERANCE_ALLOWANCE_H
#define CONVCHECK_TOLERANCE_ALLOWANCE_H

#include "tolerance/comparison.h"
#include "tolerance/history.h"

// How the stored values stand after the latest sample. Errors and moves are in noises.
typedef struct {
    double outliers, largest_outlier;   // errors beyond their allowance, and the largest in full
    double gross;                       // those far beyond one that a sample has set
    double new_moves, largest_new_move; // the same of that sample, against the ones before it
    double noisy;                       // elements that have an error or a noise; over those:
    double errors, moves, products;     // the sums of squares, and of both together
    double spoilt;                      // outliers that only the sample has as NaN or infinite
    double lost; // the same for all elements that err, also within their allowance
} Tally;

// Samples only ever widen it, so what it accepts early it would accept in the end.
typedef struct {
    Pair pair;
    History history;
    DType held;
    double *allowed, *noise;
    double *spread; // the current series' sum of squared moves, in units of `allowed`
    int samples;    // in the current series
    bool spoiling;  // one of them had an outlier as NaN or infinite
    Tally tally;
} Allowance;

// Starts with the rounding of the output itself, in the type that holds it.
bool allowance_start(Scope *scope, const Pair *pair, History history, DType held,
                     Allowance *allowance);

// Begins samples of another strength, or of more of the graph.
void allowance_next_series(Allowance *allowance);

bool allowance_add(Scope *scope, Allowance *allowance, const double *sample, double gain);

// Whether no element is beyond its allowance, or only such as may be. `whole` says that the
// samples are of the whole graph.
bool elements_agree(const Allowance *allowance, bool whole);

// Whether the errors are no larger on the whole than noise is.
bool rms_agrees(const Allowance *allowance);

// Hands the arrays over to the comparison, which mismatches unless the output has `agreed`, or
// ties make it meaningless but for a few elements.
bool allowance_conclude(Scope *scope, Allowance *allowance, bool agreed, Comparison *comparison);

#endif

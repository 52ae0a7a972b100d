// How far a view's errors follow the move that some real rounding makes, and whether chance could
// do as much. Errors and moves are sketches of the outputs, of `rows` values each.
#ifndef CONVCHECK_DIAGNOSE_LIKENESS_H
#define CONVCHECK_DIAGNOSE_LIKENESS_H

#include "diagnose/rounding.h"
#include "diagnose/view.h"

enum { CLEARING_DECOYS = 4 };

typedef struct {
    Scope *scope;
    View *view;
    size_t rows;
    double *errors;
    // Set by errors_clear:
    size_t cleared;
    double *directions[CLEARING_DECOYS];
    double excess; // the size of the errors, in that of the decoys' moves
} Errors;

typedef struct {
    double cosine;
    double slope; // how many times the errors hold the move
    double size;  // of the errors, in that of the move; infinite if nothing moved
    double left;  // the share of the errors that the move leaves
} Likeness;

bool errors_sketch(Scope *scope, View *view, Errors *errors);

// Whether there are rows enough for a cosine to mean something by itself.
bool has_many_rows(const Errors *errors);

// Cleared as the errors are. NULL on failure.
double *move_of(const Errors *errors, Rounding rounding);

Likeness likeness_of(const Errors *errors, const double *move);

// A network passes a few directions on far more strongly than the rest, and any two errors agree
// in those. Decoys of the rounding find them. `cleared` gets the errors without them.
bool errors_clear(const Errors *errors, Rounding rounding, Errors *cleared);

// Takes the same directions out of a move.
void clear_move(const Errors *cleared, double *move);

// Whether the errors follow the rounding's move by so many deviations more than they follow its
// decoys'. Replays decoys until that is clear.
bool is_beyond_chance(const Errors *cleared, Rounding rounding, const double *move, double sigmas,
                      bool *beyond);

#endif

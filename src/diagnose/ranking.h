// What a change to one value would do to the outputs, to first order. Two backward sweeps serve
// every change at every place. It only orders the replays, and proves nothing.
#ifndef CONVCHECK_DIAGNOSE_RANKING_H
#define CONVCHECK_DIAGNOSE_RANKING_H

#include "diagnose/view.h"

typedef struct {
    float **along, **random; // for each value: its gradient along the errors, and a random one
    double errors;           // their weighted sum of squares
    double reach;            // the outputs' own length, in lengths of the errors
} Ranking;

// In units of the errors: 1 and 1 for the true mistake, if the graph is linear.
typedef struct {
    double along;   // the outputs' move along the errors
    double squares; // its squared length
} Effect;

// Makes the view keep its values. The ranking lives as long as it does.
bool ranking_make(View *view, size_t products, Ranking *ranking);

// How far a tape's gates are blurred, for errors that are that share of the outputs.
double blur_for(double share);

// Whether a value of that shape, in the place of the view's own, has an effect to work out.
bool ranking_covers(const Ranking *ranking, const View *view, int value, const Shape *shape);
Effect ranking_effect(const Ranking *ranking, const View *view, int value, const Tensor *changed);

// In onward.c: carries a changed value through the cheap nodes after it.
bool carry_onward(Scope *scope, const Ranking *ranking, View *view, Binding *change);

double effect_cosine(Effect effect);

// Logarithms of how much likelier a mistake is for its effect: for the direction, and in all.
double cosine_odds(double cosine);
double effect_odds(const Ranking *ranking, Effect effect);

// The same for a mistake that gives a value another shape, with that many times the elements.
double reshaping_odds(const Ranking *ranking, double growth);

// In shared_moves.c. Any gross mistake moves a network's outputs along the same few directions,
// which say nothing of its place. Takes them out of `count` sketches of that many rows.
bool remove_shared_moves(View *view, size_t products, size_t rows, double *sketches, size_t count);

#endif

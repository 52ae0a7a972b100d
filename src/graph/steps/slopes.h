// The derivative of each element by itself.
#ifndef CONVCHECK_GRAPH_STEPS_SLOPES_H
#define CONVCHECK_GRAPH_STEPS_SLOPES_H

#include "graph/steps/arithmetic.h"

// One bit for each element where slopes are 0 or 1, else a float.
typedef struct {
    uint64_t *bits;
    float *values;
} Slopes;

// 1 where x lies strictly between the limits.
const Slopes *slopes_between(Scope *scope, const double *x, size_t count, double low, double high);

// Those slopes, averaged over `blur` deviations of each channel on either side of x.
const Slopes *slopes_blurred(Scope *scope, const double *x, const Shape *shape, double low,
                             double high, double blur);

// Of a function that changes values in place, by central differences. A slope that is not finite
// counts as 0.
typedef void InPlace(const void *settings, double *values, size_t count);
const Slopes *slopes_of(Scope *scope, InPlace *function, const void *settings, const double *x,
                        size_t count);

void slopes_apply(const Scope *scope, const Slopes *slopes, double *values, size_t count);

#endif

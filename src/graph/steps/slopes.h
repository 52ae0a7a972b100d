// The derivative of each element by itself, and the arithmetic that backward steps share.
#ifndef CONVCHECK_GRAPH_STEPS_SLOPES_H
#define CONVCHECK_GRAPH_STEPS_SLOPES_H

#include "tensor/tensor.h"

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

double *zeroed_values(Scope *scope, size_t count);
float *narrowed_values(Scope *scope, const double *values, size_t count);
void narrow_values(const double *values, size_t count, float *narrow);
double sum_of_squares(const Scope *scope, const double *values, size_t count);
void add_values(const Scope *scope, double *sum, const double *values, size_t count);
void scale_values(double *values, size_t count, double factor);

// Multiplies by factors that broadcast to the shape.
void multiply_values(const Scope *scope, double *values, const Shape *shape, const double *factors,
                     const Shape *factor_shape);

// The adjoint of broadcasting from `to`. With as many elements, that is `values` itself.
double *sum_to_shape(Scope *scope, double *values, const Shape *shape, const Shape *to);

#endif

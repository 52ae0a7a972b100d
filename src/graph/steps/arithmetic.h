// Arithmetic on whole gradients. What takes a scope uses its threads.
#ifndef CONVCHECK_GRAPH_STEPS_ARITHMETIC_H
#define CONVCHECK_GRAPH_STEPS_ARITHMETIC_H

#include "tensor/tensor.h"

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

// The little linear algebra that fits and signatures need.
#ifndef CONVCHECK_DIAGNOSE_LEAST_SQUARES_H
#define CONVCHECK_DIAGNOSE_LEAST_SQUARES_H

#include "tensor/tensor.h"

double dot(const double *a, const double *b, size_t count);

// 0 if either is zero.
double cosine(const double *a, const double *b, size_t count);

// The sum of the squared differences; infinite for other shapes, and 0 without data.
double squares_between(const Tensor *a, const Tensor *b);

// Makes `vector` orthogonal to `direction`.
void remove_direction(double *vector, const double *direction, size_t count);

// The x that brings A x nearest to b. A lies column by column. A column that adds next to nothing
// to those before it gets 0. `left` is the share of b's length that remains.
bool least_squares(Context *context, const double *a, size_t rows, size_t columns, const double *b,
                   double *x, double *left);

#endif

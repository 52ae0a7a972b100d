#include "diagnose/least_squares.h"

#include <math.h>

// The share of a column that must be new. Gradients are only as exact as float32.
static const double INDEPENDENT = 1e-5;
// A column this much shorter than the longest is only rounding, as an offset before a norm gives.
static const double ONLY_ROUNDING = 1e-7;

double dot(const double *a, const double *b, size_t count) {
    enum { LANES = 8 };
    double sums[LANES] = {0}, sum = 0;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sum += a[i] * b[i];
    for (size_t lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

double cosine(const double *a, const double *b, size_t count) {
    double lengths = sqrt(dot(a, a, count)) * sqrt(dot(b, b, count));
    return lengths > 0 ? dot(a, b, count) / lengths : 0;
}

double squares_between(const Tensor *a, const Tensor *b) {
    if (!shape_equal(&a->shape, &b->shape))
        return INFINITY;
    double sum = 0;
    for (size_t i = 0, count = a->data && b->data ? tensor_count(a) : 0; i < count; i++) {
        double difference = tensor_at(a, i) - tensor_at(b, i);
        sum += difference * difference;
    }
    return sum;
}

// Gives how many times the direction was taken away.
static double subtract_along(double *vector, const double *direction, double squares,
                             size_t count) {
    double times = squares > 0 ? dot(vector, direction, count) / squares : 0;
    for (size_t i = 0; i < count; i++)
        vector[i] -= times * direction[i];
    return times;
}

void remove_direction(double *vector, const double *direction, size_t count) {
    subtract_along(vector, direction, dot(direction, direction, count), count);
}

// Modified Gram-Schmidt, then back substitution.
bool least_squares(Context *context, const double *a, size_t rows, size_t columns, const double *b,
                   double *x, double *left) {
    Scope scratch = scope_open(context);
    double *q = scope_copy(&scratch, a, rows * columns, sizeof *q);
    double *r = scope_alloc(&scratch, columns * columns, sizeof *r);
    double *rest = scope_copy(&scratch, b, rows, sizeof *rest);
    bool ok = q && r && rest;
    double longest = 0;
    for (size_t i = 0; i < columns; i++)
        longest = fmax(longest, dot(a + i * rows, a + i * rows, rows));
    for (size_t i = 0; ok && i < columns; i++) {
        const double *column = q + i * rows;
        double squares = dot(column, column, rows);
        if (!(squares > INDEPENDENT * INDEPENDENT * dot(a + i * rows, a + i * rows, rows)) ||
            squares < ONLY_ROUNDING * ONLY_ROUNDING * longest)
            squares = 0;
        for (size_t j = i + 1; squares > 0 && j < columns; j++)
            r[i * columns + j] = subtract_along(q + j * rows, column, squares, rows);
        x[i] = squares > 0 ? subtract_along(rest, column, squares, rows) : 0;
    }
    for (size_t i = columns; ok && i-- > 0;)
        x[i] -= dot(r + i * columns + i + 1, x + i + 1, columns - i - 1);
    if (ok)
        *left = dot(b, b, rows) > 0 ? sqrt(dot(rest, rest, rows) / dot(b, b, rows)) : 0;
    scope_close(&scratch);
    return ok;
}

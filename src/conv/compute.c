#include "conv/compute.h"

#include "conv/definition.h"
#include "conv/fast/fast.h"

static double matrix_at(Matrix matrix, int64_t rows, int64_t columns, int64_t row, int64_t column) {
    int64_t offset = matrix.transposed ? column * rows + row : row * columns + column;
    return tensor_at(matrix.tensor, matrix.first + (size_t)offset);
}

static void multiply_plainly(int64_t rows, int64_t depth, int64_t columns, Matrix a, Matrix b,
                             double *c) {
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            double sum = 0;
            for (int64_t k = 0; k < depth; k++)
                sum += matrix_at(a, rows, depth, row, k) * matrix_at(b, depth, columns, k, column);
            c[row * columns + column] = sum;
        }
    }
}

static Method exactly(void) {
    return (Method){.set = fastest_instruction_set()};
}

// A float64 model's tolerance is finer than an estimate in floats.
static Method roughly(const Tensor *a, const Tensor *b) {
    return (Method){fastest_instruction_set(),
                    .in_floats = a->type != DTYPE_FLOAT64 || b->type != DTYPE_FLOAT64};
}

static bool convolve(Scope *scope, Method method, const ConvPlan *plan, const Tensor *x,
                     const Tensor *w, const Tensor *b, double *y) {
    return scope->context->plain ? conv_definition(scope, plan, x, w, b, y)
                                 : fast_conv(scope, method, plan, x, w, b, y);
}

bool conv_compute(Scope *scope, const ConvPlan *plan, const Tensor *x, const Tensor *w,
                  const Tensor *b, double *y) {
    return convolve(scope, scope->context->estimating ? roughly(x, w) : exactly(), plan, x, w, b,
                    y);
}

bool conv_estimate(Scope *scope, const ConvPlan *plan, const Tensor *x, const Tensor *w,
                   double *y) {
    return convolve(scope, roughly(x, w), plan, x, w, NULL, y);
}

static bool multiply(Scope *scope, Method method, int64_t rows, int64_t depth, int64_t columns,
                     Matrix a, Matrix b, double *c) {
    if (!scope->context->plain)
        return fast_multiply(scope, method, rows, depth, columns, a, b, c);
    multiply_plainly(rows, depth, columns, a, b, c);
    return true;
}

bool matrix_multiply(Scope *scope, int64_t rows, int64_t depth, int64_t columns, Matrix a, Matrix b,
                     double *c) {
    Method method = scope->context->estimating ? roughly(a.tensor, b.tensor) : exactly();
    return multiply(scope, method, rows, depth, columns, a, b, c);
}

bool matrix_estimate(Scope *scope, int64_t rows, int64_t depth, int64_t columns, Matrix a, Matrix b,
                     double *c) {
    return multiply(scope, roughly(a.tensor, b.tensor), rows, depth, columns, a, b, c);
}

bool conv_squares(Scope *scope, const ConvPlan *plan, const Tensor *x, const Tensor *w,
                  Squaring squaring, double *y) {
    return fast_conv(scope, (Method){fastest_instruction_set(), true, squaring}, plan, x, w, NULL,
                     y);
}

bool matrix_squares(Scope *scope, int64_t rows, int64_t depth, int64_t columns, Matrix a, Matrix b,
                    Squaring squaring, double *c) {
    return fast_multiply(scope, (Method){fastest_instruction_set(), true, squaring}, rows, depth,
                         columns, a, b, c);
}

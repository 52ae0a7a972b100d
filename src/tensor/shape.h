// Shapes, of which the rank or any size may be unknown.
#ifndef CONVCHECK_TENSOR_SHAPE_H
#define CONVCHECK_TENSOR_SHAPE_H

#include "base/text.h"

enum { MAX_RANK = 12, UNKNOWN = -1 };

// No size, and no product of a shape's non-zero sizes, is above this: index arithmetic is safe.
#define MAX_ELEMENTS ((int64_t)1 << 48)

typedef struct {
    int rank;              // or UNKNOWN
    int64_t dim[MAX_RANK]; // each at least 0, or UNKNOWN
} Shape;

#define SHAPE(...) ((Shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

// `rank` unknown sizes; the rank may be UNKNOWN too.
Shape shape_unknown(int rank);

bool shape_known(const Shape *shape);
bool shape_equal(const Shape *a, const Shape *b);

// Whether they agree wherever both are known.
bool shape_compatible(const Shape *a, const Shape *b);

// Fails on a size below UNKNOWN (ERROR_INVALID) or past MAX_ELEMENTS (ERROR_LIMIT).
bool shape_check(Scope *scope, const Shape *shape);

// The product of the sizes in [first, end), or of all; UNKNOWN if one of them is.
int64_t shape_product(const Shape *shape, int first, int end);
int64_t shape_count(const Shape *shape);

// With one axis more, for which there must be room, or one less.
Shape shape_with(Shape shape, int axis, int64_t size);
Shape shape_without(Shape shape, int axis);

// Row-major.
void shape_strides(const Shape *shape, int64_t *strides);
int64_t shape_offset(const Shape *shape, const int64_t *index);
void shape_index(const Shape *shape, int64_t offset, int64_t *index);

// Steps `index` through `sizes` in row-major order; false once it has wrapped to all zeros.
bool index_next(int rank, const int64_t *sizes, int64_t *index);

// "[1,3,?,?]"
Snippet shape_text(const Shape *shape);

#endif

#include "tensor/shape.h"

#include <inttypes.h>

Shape shape_unknown(int rank) {
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < MAX_RANK; axis++)
        shape.dim[axis] = UNKNOWN;
    return shape;
}

bool shape_known(const Shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dim[axis] < 0)
            return false;
    return shape->rank != UNKNOWN;
}

bool shape_equal(const Shape *a, const Shape *b) {
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++)
        equal = a->dim[axis] == b->dim[axis];
    return equal;
}

bool shape_compatible(const Shape *a, const Shape *b) {
    if (a->rank == UNKNOWN || b->rank == UNKNOWN)
        return true;
    bool compatible = a->rank == b->rank;
    for (int axis = 0; compatible && axis < a->rank; axis++)
        compatible =
            a->dim[axis] == b->dim[axis] || a->dim[axis] == UNKNOWN || b->dim[axis] == UNKNOWN;
    return compatible;
}

bool shape_check(Scope *scope, const Shape *shape) {
    double count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dim[axis] < UNKNOWN)
            return fail(scope, ERROR_INVALID, "the shape %s has a negative size",
                        ints_text(shape->dim, (size_t)shape->rank).text);
        count *= (double)max_i64(shape->dim[axis], 1);
    }
    return count <= (double)MAX_ELEMENTS ||
           fail(scope, ERROR_LIMIT, "the shape %s is past the limit of 2^48 elements",
                shape_text(shape).text);
}

int64_t shape_product(const Shape *shape, int first, int end) {
    int64_t product = 1;
    for (int axis = first; axis < end; axis++) {
        if (shape->dim[axis] < 0)
            return UNKNOWN;
        if (__builtin_mul_overflow(product, shape->dim[axis], &product))
            product = INT64_MAX; // not yet checked, and sure to be refused
    }
    return product;
}

int64_t shape_count(const Shape *shape) {
    return shape->rank == UNKNOWN ? UNKNOWN : shape_product(shape, 0, shape->rank);
}

void shape_strides(const Shape *shape, int64_t *strides) {
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= shape->dim[axis];
    }
}

int64_t shape_offset(const Shape *shape, const int64_t *index) {
    int64_t offset = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        offset = offset * shape->dim[axis] + index[axis];
    return offset;
}

void shape_index(const Shape *shape, int64_t offset, int64_t *index) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t size = max_i64(shape->dim[axis], 1);
        index[axis] = offset % size;
        offset /= size;
    }
}

bool index_next(int rank, const int64_t *sizes, int64_t *index) {
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (++index[axis] < sizes[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

Snippet shape_text(const Shape *shape) {
    if (shape->rank == UNKNOWN)
        return (Snippet){"[...]"};
    Snippet snippet = {"["};
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dim[axis] == UNKNOWN)
            snippet_add(&snippet, "%s?", axis ? "," : "");
        else
            snippet_add(&snippet, "%s%" PRId64, axis ? "," : "", shape->dim[axis]);
    }
    snippet_add(&snippet, "]");
    return snippet;
}

Shape shape_with(Shape shape, int axis, int64_t size) {
    for (int i = shape.rank++; i > axis; i--)
        shape.dim[i] = shape.dim[i - 1];
    shape.dim[axis] = size;
    return shape;
}

Shape shape_without(Shape shape, int axis) {
    for (int i = axis + 1; i < shape.rank; i++)
        shape.dim[i - 1] = shape.dim[i];
    shape.rank--;
    return shape;
}

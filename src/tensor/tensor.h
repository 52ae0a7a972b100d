// A tensor is a small value that points at row-major data which some scope or file owns.
#ifndef CONVCHECK_TENSOR_TENSOR_H
#define CONVCHECK_TENSOR_TENSOR_H

#include "tensor/dtype.h"
#include "tensor/shape.h"

typedef struct {
    DType type; // as ONNX sees it
    Shape shape;
    const void *data; // NULL while only the type and shape are known
    DType storage;    // how `data` holds the elements; maybe unaligned, if it came from a file
    bool mapped;      // `data` lies in a mapped file
} Tensor;

// A tensor without data.
Tensor tensor_declare(DType type, Shape shape);

// A view of the caller's doubles.
Tensor tensor_wrap(DType type, Shape shape, const double *values);

// Gives a tensor of known shape new, uninitialised float64 data, and returns that.
double *tensor_alloc(Scope *scope, Tensor *tensor);

static inline size_t tensor_count(const Tensor *tensor) {
    return (size_t)shape_count(&tensor->shape);
}

// Any storage.
void tensor_read(const Tensor *tensor, size_t first, size_t count, double *values);
double tensor_at(const Tensor *tensor, size_t offset);

// The tensor's own data if it is aligned float64, else NULL.
const double *tensor_doubles(const Tensor *tensor);

// The values as float64: the tensor's own data where possible, else a converted copy.
const double *tensor_values(Scope *scope, const Tensor *tensor);

// Gives the tensor a float64 copy of its data, and returns that for changing.
double *tensor_detach(Scope *scope, Tensor *tensor);

// Gives the tensor a float64 copy of its data, rounded to its type.
bool tensor_round(Scope *scope, Tensor *tensor);

// Axis i of the result is axis order[i] of `in`. Works without data; `out` may be `in`.
bool tensor_transpose(Scope *scope, const Tensor *in, const int *order, Tensor *out);

// A copy of `length` positions along one axis, from `start` on.
bool tensor_slice(Scope *scope, const Tensor *in, int axis, int64_t start, int64_t length,
                  Tensor *out);

// What lies beyond the ends of an axis.
typedef enum { BORDER_CONSTANT, BORDER_REFLECT, BORDER_EDGE, BORDER_WRAP } Border;

// The position in [0, size) that `position` stands for, or -1 for the constant.
int64_t border_source(Border border, int64_t position, int64_t size);

// Extends each axis by begin[axis] and end[axis]; a negative one crops. `out` may be `in`.
bool tensor_pad(Scope *scope, const Tensor *in, const int64_t *begin, const int64_t *end,
                Border border, double constant, Tensor *out);

// The two above, between the caller's buffers.
void transpose_values(const Scope *scope, const double *x, const Shape *in, const int *order,
                      double *y);
void pad_values(const Scope *scope, const double *x, const Shape *in, const Shape *out,
                const int64_t *begin, Border border, double constant, double *y);

// Lets the kernel take back a mapped tensor's pages; if it is to be `read_again`, only a huge
// one's.
void tensor_drop_pages(const Tensor *tensor, bool read_again);

// Same shape and values, NaN being equal to NaN.
bool tensor_equal(const Tensor *a, const Tensor *b);

// Whether every element equals the first; true of an empty tensor.
bool tensor_is_constant(const Tensor *tensor);

// False of a tensor without data or elements.
bool tensor_is_zeros(const Tensor *tensor);

// Whether no element differs from its neighbour along the axis.
bool tensor_is_flat_along(const Tensor *tensor, int axis);

bool tensor_is_finite(const Scope *scope, const Tensor *tensor);

// Saturates, and gives 0 for NaN: ONNX writes "to the end" as INT64_MAX, which a double rounds up.
int64_t to_int64(double value);

#endif

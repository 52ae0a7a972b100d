#include "tensor/tensor.h"

#include "base/file.h"
#include "base/loops.h"
#include "base/pool.h"

#include <math.h>
#include <string.h>

Tensor tensor_declare(DType type, Shape shape) {
    return (Tensor){.type = type, .shape = shape, .storage = DTYPE_FLOAT64};
}

Tensor tensor_wrap(DType type, Shape shape, const double *values) {
    return (Tensor){.type = type, .shape = shape, .data = values, .storage = DTYPE_FLOAT64};
}

double *tensor_alloc(Scope *scope, Tensor *tensor) {
    double *values = scope_alloc_raw(scope, tensor_count(tensor), sizeof *values);
    *tensor = tensor_wrap(tensor->type, tensor->shape, values);
    return values;
}

void tensor_read(const Tensor *tensor, size_t first, size_t count, double *values) {
    const char *packed = (const char *)tensor->data + first * dtype_size(tensor->storage);
    dtype_decode(tensor->storage, packed, count, values);
}

double tensor_at(const Tensor *tensor, size_t offset) {
    const double *doubles = tensor_doubles(tensor);
    if (doubles)
        return doubles[offset];
    double value = 0;
    tensor_read(tensor, offset, 1, &value);
    return value;
}

const double *tensor_doubles(const Tensor *tensor) {
    bool aligned = (uintptr_t)tensor->data % _Alignof(double) == 0;
    return tensor->storage == DTYPE_FLOAT64 && aligned ? tensor->data : NULL;
}

const double *tensor_values(Scope *scope, const Tensor *tensor) {
    Tensor copy = *tensor;
    const double *doubles = tensor_doubles(tensor);
    return doubles ? doubles : tensor_detach(scope, &copy);
}

typedef struct {
    Tensor from;
    double *to;
} Widening;

static void widen_range(void *job, size_t begin, size_t end) {
    const Widening *widening = job;
    tensor_read(&widening->from, begin, end - begin, widening->to + begin);
}

double *tensor_detach(Scope *scope, Tensor *tensor) {
    Widening widening = {.from = *tensor};
    widening.to = tensor_alloc(scope, tensor);
    if (widening.to)
        parallel_ranges(scope, tensor_count(tensor), GRAIN, widen_range, &widening);
    return widening.to;
}

void tensor_drop_pages(const Tensor *tensor, bool read_again) {
    enum { HUGE_TENSOR = 16 << 20 }; // bytes; few models have many such, and those are large
    size_t size =
        tensor->mapped && tensor->data ? tensor_count(tensor) * dtype_size(tensor->storage) : 0;
    if (size > (read_again ? HUGE_TENSOR : 0))
        file_drop_pages(tensor->data, size);
}

bool tensor_equal(const Tensor *a, const Tensor *b) {
    if (!shape_equal(&a->shape, &b->shape))
        return false;
    if (a->data == b->data && a->storage == b->storage)
        return true;
    if (!a->data || !b->data)
        return false;
    for (size_t i = 0, count = tensor_count(a); i < count; i++) {
        double first = tensor_at(a, i), second = tensor_at(b, i);
        if (first != second && !(isnan(first) && isnan(second)))
            return false;
    }
    return true;
}

bool tensor_is_constant(const Tensor *tensor) {
    double values[64];
    for (size_t first = 0, count = tensor_count(tensor); first < count; first += COUNT_OF(values)) {
        size_t size = (size_t)min_i64((int64_t)(count - first), COUNT_OF(values)), differing = 0;
        double constant = tensor_at(tensor, 0);
        tensor_read(tensor, first, size, values);
        for (size_t i = 0; i < size; i++)
            differing += values[i] != constant;
        if (differing)
            return false;
    }
    return true;
}

bool tensor_is_zeros(const Tensor *tensor) {
    return tensor->data && tensor_count(tensor) && tensor_at(tensor, 0) == 0 &&
           tensor_is_constant(tensor);
}

// Every weight of a model passes through here, so the exponents are tested a word at a time:
// adding 1 to one that is all ones carries into the sign's place.
typedef struct {
    const char *bytes;
    uint64_t exponents, ones;
    atomic_bool carried;
} FiniteScan;

WIDE static void scan_words(void *job, size_t begin, size_t end) {
    FiniteScan *scan = job;
    uint64_t exponents = scan->exponents, ones = scan->ones, sums = 0, word = 0;
    for (; begin + sizeof word <= end; begin += sizeof word) {
        memcpy(&word, scan->bytes + begin, sizeof word);
        sums |= (word & exponents) + ones;
    }
    uint64_t tail = 0;
    memcpy(&tail, scan->bytes + begin, end - begin);
    if ((sums | ((tail & exponents) + ones)) & ~exponents)
        atomic_store(&scan->carried, true);
}

bool tensor_is_finite(const Scope *scope, const Tensor *tensor) {
    if (!dtype_is_float(tensor->storage))
        return true;
    const double infinities[] = {INFINITY, INFINITY, INFINITY, INFINITY};
    size_t size = dtype_size(tensor->storage);
    FiniteScan scan = {.bytes = tensor->data};
    dtype_encode(tensor->storage, infinities, sizeof scan.exponents / size, &scan.exponents);
    scan.ones = scan.exponents & ~(scan.exponents << 1);
    parallel_ranges(scope, tensor_count(tensor) * size, GRAIN * sizeof(double), scan_words, &scan);
    return !atomic_load(&scan.carried);
}

int64_t to_int64(double value) {
    if (value >= 0x1p63)
        return INT64_MAX;
    if (value <= -0x1p63)
        return INT64_MIN;
    return isnan(value) ? 0 : (int64_t)value;
}

bool tensor_round(Scope *scope, Tensor *tensor) {
    double *values = tensor_detach(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] = dtype_round(tensor->type, values[i]);
    return values != NULL;
}

bool tensor_is_flat_along(const Tensor *tensor, int axis) {
    size_t step = (size_t)shape_product(&tensor->shape, axis + 1, tensor->shape.rank);
    for (size_t i = 0, count = tensor_count(tensor); i < count; i++)
        if (i / step % (size_t)tensor->shape.dim[axis] &&
            tensor_at(tensor, i) != tensor_at(tensor, i - step))
            return false;
    return true;
}

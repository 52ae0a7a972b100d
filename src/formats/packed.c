#include "formats/packed.h"

bool rank_check(Scope *scope, size_t rank) {
    return rank <= MAX_RANK ||
           fail(scope, ERROR_LIMIT, "has %zu axes, past the limit of %d", rank, MAX_RANK);
}

bool packed_size_check(Scope *scope, const Tensor *tensor, size_t size) {
    size_t needed = tensor_count(tensor) * dtype_size(tensor->type);
    return size == needed ||
           fail(scope, ERROR_INPUT, "holds %zu bytes of data, but %s %s needs %zu%s", size,
                dtype_name(tensor->type), shape_text(&tensor->shape).text, needed,
                size < needed ? "; it may be truncated" : "");
}

const void *packed_values(Scope *scope, const Tensor *tensor, DType type) {
    enum { PIECE = 1024 };
    size_t size = dtype_size(type);
    if (!tensor->data || !size) {
        error_set(scope, ERROR_UNSUPPORTED, "a tensor of type %s cannot be written",
                  dtype_name(tensor->type));
        return NULL;
    }
    if (tensor->storage == type)
        return tensor->data;
    size_t count = tensor_count(tensor);
    char *packed = scope_alloc_raw(scope, count, size);
    for (size_t first = 0; packed && first < count; first += PIECE) {
        double values[PIECE];
        size_t length = count - first < PIECE ? count - first : PIECE;
        tensor_read(tensor, first, length, values);
        dtype_encode(type, values, length, packed + first * size);
    }
    return packed;
}

#include "api/arrays.h"

#include "formats/packed.h"

#include <string.h>

_Static_assert(CONVCHECK_MAX_RANK == MAX_RANK, "a public shape holds any of ours");

static bool import_shape(Scope *scope, const convcheck_tensor *given, Shape *shape) {
    if (given->rank < 0 || given->rank > MAX_RANK)
        return fail(scope, ERROR_INPUT, "the rank is %d, but must be from 0 to %d", given->rank,
                    MAX_RANK);
    *shape = (Shape){.rank = given->rank};
    for (int i = 0; i < shape->rank; i++) {
        shape->dim[i] = given->shape[i];
        if (shape->dim[i] < 0)
            return fail(scope, ERROR_INPUT, "shape[%d] is negative", i);
    }
    return shape_check(scope, shape);
}

// Gives the number of leading axes that must be walked, and the bytes that follow them densely.
static int sparse_axes(const Tensor *tensor, const int64_t *strides, size_t *run) {
    int axes = tensor->shape.rank;
    for (*run = dtype_size(tensor->type); axes > 0; axes--) {
        int64_t size = tensor->shape.dim[axes - 1];
        if (size != 1 && strides[axes - 1] != (int64_t)*run)
            break;
        *run *= (size_t)size;
    }
    return axes;
}

static bool make_dense(Scope *scope, const int64_t *strides, Tensor *tensor) {
    size_t run = 0;
    int axes = sparse_axes(tensor, strides, &run);
    if (!axes)
        return true;
    const char *from = tensor->data;
    char *to = scope_alloc_raw(scope, tensor_count(tensor), dtype_size(tensor->type));
    if (!(tensor->data = to))
        return false;
    int64_t index[MAX_RANK] = {0};
    do {
        int64_t offset = 0;
        for (int i = 0; i < axes - 1; i++)
            offset += index[i] * strides[i];
        for (int64_t i = 0; i < tensor->shape.dim[axes - 1]; i++, to += run)
            memcpy(to, from + offset + i * strides[axes - 1], run);
    } while (index_next(axes - 1, tensor->shape.dim, index));
    return true;
}

static bool import(Scope *scope, const convcheck_array *array, Tensor *tensor) {
    const convcheck_tensor *given = &array->tensor;
    DType type = (DType)given->type;
    Shape shape;
    if (!dtype_size(type))
        return fail(scope, ERROR_INPUT, "the type %d is no convcheck_type", (int)type);
    if (!import_shape(scope, given, &shape))
        return false;
    *tensor = (Tensor){type, shape, given->data ? given->data : "", .storage = type};
    if (!shape_count(&shape))
        return true;
    return (given->data || fail(scope, ERROR_INPUT, "data is NULL")) &&
           (!array->strides || make_dense(scope, array->strides, tensor));
}

bool array_import(Scope *scope, const char *place, const convcheck_array *array, Tensor *tensor) {
    return import(scope, array, tensor) || fail_at(scope, "%s", place);
}

bool array_export(Scope *scope, const char *name, const Tensor *tensor, convcheck_array *array) {
    const void *packed = packed_values(scope, tensor, tensor->type);
    if (packed && packed == tensor->data)
        packed = scope_copy(scope, packed, tensor_count(tensor), dtype_size(tensor->type));
    *array = (convcheck_array){{(convcheck_type)tensor->type, tensor->shape.rank, .data = packed},
                               .name = text_copy(scope, name)};
    memcpy(array->tensor.shape, tensor->shape.dim, (size_t)tensor->shape.rank * sizeof(int64_t));
    return packed && array->name;
}

bool arrays_check(Scope *scope, const char *list, const convcheck_arrays *arrays) {
    return arrays->items || !arrays->count || fail(scope, ERROR_INPUT, "%s: items is NULL", list);
}

char *array_place(Scope *scope, const char *list, const convcheck_arrays *arrays, size_t index) {
    const char *name = arrays->items[index].name;
    return name && *name ? text_format(scope, "%s['%s']", list, name)
                         : text_format(scope, "%s[%zu]", list, index);
}

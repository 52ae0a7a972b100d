#include "formats/onnx/tensor.h"

#include "formats/packed.h"
#include "tensor/tiny_types.h"

#include <inttypes.h>
#include <string.h>

static bool read_shape(Scope *scope, const int64_t *dims, size_t rank, Shape *shape) {
    if (!rank_check(scope, rank))
        return false;
    *shape = (Shape){.rank = (int)rank};
    for (size_t i = 0; i < rank; i++) {
        if (dims[i] < 0)
            return fail(scope, ERROR_INPUT, "its shape %s has a negative size",
                        ints_text(dims, rank).text);
        shape->dim[i] = dims[i];
    }
    return shape_check(scope, shape);
}

// The field that holds a type's values when they are not raw.
typedef struct {
    const void *items;
    size_t count, width;
} TypedField;

static TypedField typed_field(const TensorProto *proto, DType type) {
    switch (type) {
    case DTYPE_FLOAT32: return (TypedField){proto->float_data, proto->n_float_data, 4};
    case DTYPE_FLOAT64: return (TypedField){proto->double_data, proto->n_double_data, 8};
    case DTYPE_INT64: return (TypedField){proto->int64_data, proto->n_int64_data, 8};
    case DTYPE_UINT32:
    case DTYPE_UINT64: return (TypedField){proto->uint64_data, proto->n_uint64_data, 8};
    default: return (TypedField){proto->int32_data, proto->n_int32_data, 4};
    }
}

static bool read_typed(ProtoFile *file, const TensorProto *proto, Tensor *tensor) {
    TypedField field = typed_field(proto, tensor->type);
    size_t count = tensor_count(tensor), size = dtype_size(tensor->type);
    if (field.count != count)
        return fail(file->scope, ERROR_INPUT, "holds %zu value%s, but %s %s needs %zu", field.count,
                    plural((int64_t)field.count), dtype_name(tensor->type),
                    shape_text(&tensor->shape).text, count);
    tensor->data = field.items;
    if (count && field.width == size)
        return true;
    // A narrow element, or a 16-bit float's bits, is the low bytes of its item.
    char *narrow = arena_alloc(&file->arena, count, size);
    for (size_t i = 0; narrow && i < count; i++)
        memcpy(narrow + i * size, (const char *)field.items + i * field.width, size);
    tensor->data = narrow;
    return narrow != NULL;
}

static bool read_data(ProtoFile *file, const TensorProto *proto, Tensor *tensor) {
    size_t size = tensor_count(tensor) * dtype_size(tensor->type);
    tensor->storage = tensor->type;
    if (size && proto->data_location == LOCATION_EXTERNAL) {
        FileBytes bytes;
        if (!onnx_external_bytes(file, proto, size, &bytes))
            return false;
        tensor->data = bytes.data;
        tensor->mapped = bytes.mapped;
        return true;
    }
    tensor->data = proto->raw_data.data;
    if (proto->raw_data.len ? !packed_size_check(file->scope, tensor, proto->raw_data.len)
                            : !read_typed(file, proto, tensor))
        return false;
    tensor->mapped = file->bytes.mapped &&
                     (uintptr_t)tensor->data - (uintptr_t)file->bytes.data < file->bytes.size;
    return true;
}

static bool read_tiny_type(ProtoFile *file, const TensorProto *proto, Tensor *tensor) {
    int64_t bits = shape_count(&tensor->shape) * tiny_type_bits(tensor->type);
    Tensor bytes = tensor_declare(DTYPE_UINT8, SHAPE(ceil_div(bits, 8)));
    return read_data(file, proto, &bytes) && tiny_type_widen(file->scope, bytes.data, tensor);
}

static bool read_contents(ProtoFile *file, const TensorProto *proto, Tensor *tensor) {
    Shape shape;
    if (proto->data_type <= DTYPE_UNKNOWN)
        return fail(file->scope, ERROR_INPUT,
                    "has no element type, so it is damaged or is not an ONNX tensor");
    if (!read_shape(file->scope, proto->dims, proto->n_dims, &shape))
        return false;
    *tensor = tensor_declare((DType)proto->data_type, shape);
    if (tiny_type_bits(tensor->type))
        return read_tiny_type(file, proto, tensor);
    return !dtype_size(tensor->type) || read_data(file, proto, tensor);
}

bool onnx_read_tensor(ProtoFile *file, Span span, NamedTensor *out) {
    const TensorProto *proto = proto_unpack(file, &subset__tensor_proto__descriptor, span);
    if (!proto)
        return false;
    out->name = or_empty(proto->name);
    if (read_contents(file, proto, &out->tensor))
        return true;
    return *out->name ? fail_at(file->scope, "tensor '%s'", out->name) : false;
}

// Indices are either offsets, or rows of coordinates. ABSENT if this one is out of range.
static int64_t sparse_offset(const Tensor *indices, size_t item, const Shape *shape) {
    Shape ranges = indices->shape.rank == 1 ? SHAPE(shape_count(shape)) : *shape;
    int64_t offset = 0;
    for (int axis = 0; axis < ranges.rank; axis++) {
        int64_t index = to_int64(tensor_at(indices, item * (size_t)ranges.rank + (size_t)axis));
        if (index < 0 || index >= ranges.dim[axis])
            return ABSENT;
        offset = offset * ranges.dim[axis] + index;
    }
    return offset;
}

static bool densify(Scope *scope, const Tensor *values, const Tensor *indices, Tensor *dense) {
    int64_t count = shape_count(&values->shape);
    if (!indices->data || (!shape_equal(&indices->shape, &SHAPE(count)) &&
                           !shape_equal(&indices->shape, &SHAPE(count, dense->shape.rank))))
        return fail(scope, ERROR_INPUT, "indices of shape %s do not go with %" PRId64 " values",
                    shape_text(&indices->shape).text, count);
    size_t size = dtype_size(values->storage);
    char *data = scope_alloc(scope, tensor_count(dense), size);
    if (!data)
        return false;
    for (size_t i = 0; i < (size_t)count; i++) {
        int64_t offset = sparse_offset(indices, i, &dense->shape);
        if (offset == ABSENT)
            return fail(scope, ERROR_INPUT, "index %zu lies outside its shape %s", i,
                        shape_text(&dense->shape).text);
        memcpy(data + (size_t)offset * size, (const char *)values->data + i * size, size);
    }
    dense->data = data;
    dense->storage = values->storage;
    return true;
}

bool onnx_read_sparse_tensor(ProtoFile *file, Span span, NamedTensor *out) {
    enum { MAX_DENSE_ELEMENTS = 1 << 26 }; // a few bytes must not ask for gigabytes
    const SparseTensorProto *proto =
        proto_unpack(file, &subset__sparse_tensor_proto__descriptor, span);
    NamedTensor values, indices;
    Shape shape;
    if (!proto || !onnx_read_tensor(file, proto->values, &values) ||
        !onnx_read_tensor(file, proto->indices, &indices) ||
        !read_shape(file->scope, proto->dims, proto->n_dims, &shape))
        return false;
    *out = (NamedTensor){values.name, tensor_declare(values.tensor.type, shape)};
    if (!values.tensor.data || file->densified + shape_count(&shape) > MAX_DENSE_ELEMENTS)
        return true;
    file->densified += shape_count(&shape);
    return densify(file->scope, &values.tensor, &indices.tensor, &out->tensor) ||
           fail_at(file->scope, "sparse tensor '%s'", out->name);
}

static bool read_declared_shape(Scope *scope, const Subset__TensorShapeProto *proto, Shape *shape) {
    if (!rank_check(scope, proto->n_dim))
        return false;
    *shape = shape_unknown((int)proto->n_dim);
    for (size_t i = 0; i < proto->n_dim; i++)
        if (proto->dim[i]->has_dim_value && proto->dim[i]->dim_value >= 0)
            shape->dim[i] = proto->dim[i]->dim_value;
    return shape_check(scope, shape);
}

bool onnx_read_declaration(Scope *scope, const ValueInfoProto *info, Tensor *declared) {
    const Subset__TypeProto *type = info->type;
    *declared = tensor_declare(DTYPE_UNKNOWN, shape_unknown(UNKNOWN));
    if (type && (type->has_sequence_type || type->has_map_type || type->has_optional_type ||
                 type->has_sparse_tensor_type))
        declared->type = DTYPE_NOT_A_TENSOR;
    if (!type || !type->tensor_type)
        return true;
    declared->type = (DType)max_i64(type->tensor_type->elem_type, DTYPE_UNKNOWN);
    return !type->tensor_type->shape ||
           read_declared_shape(scope, type->tensor_type->shape, &declared->shape) ||
           fail_at(scope, "'%s'", or_empty(info->name));
}

bool onnx_tensor_message(Scope *scope, const char *name, const Tensor *tensor, TensorProto *proto) {
    *proto = (TensorProto)SUBSET__TENSOR_PROTO__INIT;
    proto->name = *name ? (char *)name : NULL;
    proto->has_data_type = proto->has_raw_data = true;
    proto->data_type = tensor->type;
    proto->raw_data.data = (uint8_t *)packed_values(scope, tensor, tensor->type);
    if (!proto->raw_data.data)
        return false;
    proto->raw_data.len = tensor_count(tensor) * dtype_size(tensor->type);
    proto->n_dims = (size_t)tensor->shape.rank;
    proto->dims = (int64_t *)tensor->shape.dim;
    return true;
}

#include "formats/tensor_file.h"

#include "formats/numpy/npy.h"
#include "formats/onnx/tensor.h"

static bool read_pb(Scope *scope, const char *path, NamedTensor *out) {
    ProtoFile file;
    return proto_open(scope, path, &file) &&
           (onnx_read_tensor(&file, file.whole, out) || fail_at(scope, "%s", path));
}

static bool read_npy(Scope *scope, const char *path, NamedTensor *out) {
    FileBytes bytes;
    out->name = "";
    return data_file_read(scope, path, &bytes) &&
           (npy_parse(scope, bytes, &out->tensor) || fail_at(scope, "%s", path));
}

bool tensor_file_read(Scope *scope, const char *path, NamedTensor *tensor) {
    if (has_extension(path, ".pb"))
        return read_pb(scope, path, tensor);
    if (has_extension(path, ".npy"))
        return read_npy(scope, path, tensor);
    return fail(scope, ERROR_INPUT, "%s: a tensor file must end in .pb, .npy or .npz", path);
}

static bool write_pb(Scope *scope, const char *path, const char *name, const Tensor *tensor) {
    TensorProto proto;
    return onnx_tensor_message(scope, name, tensor, &proto) &&
           proto_write(scope, path, &proto.base);
}

bool tensor_file_write(Scope *scope, const char *path, const char *name, const Tensor *tensor) {
    bool pb = has_extension(path, ".pb");
    if (!pb && !has_extension(path, ".npy"))
        return fail(scope, ERROR_INPUT, "%s: a tensor is written as .pb or .npy", path);
    Scope scratch = scope_open(scope->context);
    bool ok = pb ? write_pb(&scratch, path, name, tensor) : npy_write(&scratch, path, tensor);
    scope_close(&scratch);
    return ok;
}

bool sequence_file_write(Scope *scope, const char *path, const char *name, const Tensor *tensors,
                         size_t count) {
    enum { OF_TENSORS = 1 };
    Scope scratch = scope_open(scope->context);
    Subset__SequenceProto proto = SUBSET__SEQUENCE_PROTO__INIT;
    proto.name = (char *)name;
    proto.has_elem_type = true;
    proto.elem_type = OF_TENSORS;
    proto.n_tensor_values = count;
    proto.tensor_values = scope_alloc(&scratch, count, sizeof *proto.tensor_values);
    bool ok = proto.tensor_values != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        TensorProto item;
        ok = onnx_tensor_message(&scratch, "", &tensors[i], &item) &&
             proto_pack(&scratch, &item.base, &proto.tensor_values[i]);
    }
    ok = ok && proto_write(&scratch, path, &proto.base);
    scope_close(&scratch);
    return ok;
}

// Between ONNX's tensor messages and our tensors.
#ifndef CONVCHECK_FORMATS_ONNX_TENSOR_H
#define CONVCHECK_FORMATS_ONNX_TENSOR_H

#include "formats/onnx/protobuf.h"
#include "formats/tensor_file.h"
#include "graph/graph.h"

enum { LOCATION_EXTERNAL = 1 }; // TensorProto.data_location

// A type that we cannot hold gives a tensor without data. Errors name the tensor, not the file.
bool onnx_read_tensor(ProtoFile *file, Span span, NamedTensor *out);

// Gives the dense tensor.
bool onnx_read_sparse_tensor(ProtoFile *file, Span span, NamedTensor *out);

// The type and shape that a value is declared with, as far as they are given.
bool onnx_read_declaration(Scope *scope, const ValueInfoProto *info, Tensor *declared);

// The value of one of the tensor's external_data entries, or NULL.
const char *onnx_external_entry(const TensorProto *proto, const char *key);

// The `size` bytes of a tensor with external data. Each file is read once, and only from the
// model's folder or from the folder of the file that the model links to.
bool onnx_external_bytes(ProtoFile *file, const TensorProto *proto, size_t size, FileBytes *bytes);

// A message with the values as raw data. It points at `name` and into `tensor`.
bool onnx_tensor_message(Scope *scope, const char *name, const Tensor *tensor, TensorProto *proto);

// An AttributeProto's bytes, as NodeProto.attribute holds them.
bool onnx_pack_attribute(Scope *scope, const Attribute *value, Span *span);

#endif

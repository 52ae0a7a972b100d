// Tensors in .pb and .npy files.
#ifndef CONVCHECK_FORMATS_TENSOR_FILE_H
#define CONVCHECK_FORMATS_TENSOR_FILE_H

#include "tensor/tensor.h"

typedef struct {
    const char *name; // "" if the file gives none
    Tensor tensor;
} NamedTensor;

typedef struct {
    size_t count;
    NamedTensor *items;
} NamedTensors;

// Chooses the format by the extension. An .npz is for numpy/npy.h to read.
bool tensor_file_read(Scope *scope, const char *path, NamedTensor *tensor);

// Writes .pb or .npy, by extension, rounding the values to the tensor's type.
bool tensor_file_write(Scope *scope, const char *path, const char *name, const Tensor *tensor);

// Writes ONNX's SequenceProto, whatever the extension.
bool sequence_file_write(Scope *scope, const char *path, const char *name, const Tensor *tensors,
                         size_t count);

#endif

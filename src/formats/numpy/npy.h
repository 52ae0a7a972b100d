// numpy's .npy and .npz files.
#ifndef CONVCHECK_FORMATS_NUMPY_NPY_H
#define CONVCHECK_FORMATS_NUMPY_NPY_H

#include "formats/cases/data_file.h"
#include "formats/tensor_file.h"

// The tensor points into the bytes where it can. Text and complex numbers give a tensor
// without data. Errors do not name the file.
bool npy_parse(Scope *scope, FileBytes bytes, Tensor *tensor);

// bfloat16, which numpy lacks, is written as float32.
bool npy_write(Scope *scope, const char *path, const Tensor *tensor);

// Appends the arrays in the file's order; with `names_only`, without reading them.
bool npz_read(Scope *scope, const char *path, bool names_only, NamedTensors *tensors);

#endif

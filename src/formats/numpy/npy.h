// numpy's .npy and .npz files.
#ifndef CONVCHECK_FORMATS_NUMPY_NPY_H
#define CONVCHECK_FORMATS_NUMPY_NPY_H

#include "formats/data_file.h"
#include "formats/tensor_file.h"

// The tensor points into the bytes where it can. Text and complex numbers give a tensor
// without data. Errors do not name the file.
bool npy_parse(Scope *scope, FileBytes bytes, Tensor *tensor);

// bfloat16, which numpy lacks, is written as float32.
bool npy_write(Scope *scope, const char *path, const Tensor *tensor);

// Sets the type and shape from the start of a .npy file, if that holds a readable header.
void npy_declare(Scope *scope, FileBytes start, Tensor *declared);

typedef struct Archive Archive;

// An entry of an .npz file that has not been read yet.
typedef struct {
    const char *name;
    Tensor declared; // of unknown type if it is no array that we can read, such as a pickled one
    const Archive *archive;
    size_t index, size;
} ArchivedArray;

typedef struct {
    size_t count;
    ArchivedArray *items;
} ArchivedArrays;

// In the file's order. The file stays open, for one thread, until the scope closes.
bool npz_list(Scope *scope, const char *path, ArchivedArrays *arrays);

// Errors name neither the file nor the array.
bool npz_load(Scope *scope, const ArchivedArray *array, Tensor *tensor);

#endif

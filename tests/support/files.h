// Test files in ONNX's and numpy's formats, written without the code under test.
#ifndef CONVCHECK_TESTS_FILES_H
#define CONVCHECK_TESTS_FILES_H

#include "support/testing.h"

#define OFFICIAL_SCHEMA "/usr/include/onnx/onnx.proto"

// Pieces of protobuf's text format. DECLARED("x", 1, DIM(2) DIM(3)) is a float32 [2,3].
#define DIM(size) "dim {dim_value: " #size "} "
#define DECLARED(name, type, dims) \
    "{name: '" name "' type {tensor_type {elem_type: " #type " shape {" dims "}}}} "
#define MODEL(graph) "ir_version: 8 opset_import {version: 17} graph {" graph "} "

// Has protoc encode an ONNX message from its text, by the official schema. Like the functions
// below, it makes the folders that `name` leads through, and returns the path.
const char *write_onnx(Scope *scope, const char *folder, const char *name, const char *message,
                       const char *text);

const char *write_text(Scope *scope, const char *folder, const char *name, const char *text);

// `shape` is Python's: "(2, 3)".
const char *write_npy(Scope *scope, const char *folder, const char *name, const char *code,
                      const char *shape, const void *data, size_t size);

typedef struct {
    const char *key, *path;
} Member;

// Zips .npy files. `members` ends with an empty one.
const char *write_npz(Scope *scope, const char *folder, const char *name, const Member *members);

#endif

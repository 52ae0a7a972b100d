// Reading and writing ONNX models.
#ifndef CONVCHECK_FORMATS_ONNX_ONNX_H
#define CONVCHECK_FORMATS_ONNX_ONNX_H

#include "base/file.h"
#include "graph/graph.h"

// Weights stay in the file, in their stored type, until they are used.
bool onnx_read_model(Scope *scope, const char *path, Graph *graph);

// With `bytes`, which must outlast the graph, no file is read, and `path` is only a name.
bool onnx_read_model_from(Scope *scope, const char *path, const FileBytes *bytes, Graph *graph);

// Writes a graph that has no branches, with the declared types and shapes of its inputs and
// outputs, and its nodes' opsets. The same graph gives the same bytes.
bool onnx_write_model(Scope *scope, const char *path, const Graph *graph);

// The same bytes, in memory.
bool onnx_pack_model(Scope *scope, const Graph *graph, FileBytes *bytes);

// For a graph from a file: the bytes of that or, if it has external data, the above.
bool onnx_whole_bytes(Scope *scope, const Graph *graph, FileBytes *bytes);

#endif

// A model, with its values at hand by name.
#ifndef CONVCHECK_FORMATS_CASES_INDEXED_MODEL_H
#define CONVCHECK_FORMATS_CASES_INDEXED_MODEL_H

#include "base/name_map.h"
#include "formats/onnx/onnx.h"

typedef struct {
    Graph graph;
    NameMap values;
    unsigned char *roles; // of each value
} IndexedModel;

// `bytes` is as for onnx_read_model_from.
bool model_index_read(Scope *scope, const char *path, const FileBytes *bytes, IndexedModel *model);

typedef enum { SIDE_INPUTS, SIDE_OUTPUTS } Side;

// The values that positions count.
typedef struct {
    const char *noun;
    size_t count;
    const int *values;
} Ends;

Ends ends_of(const Graph *graph, Side side);

// "the model has 2 inputs: 'x', 'w'"
Snippet model_ends_text(const Graph *graph, Side side);

// The value that a name in a file stands for on that side, or ABSENT.
int model_lookup(const IndexedModel *model, Side side, const char *name);

// As model_lookup, for a name that the user typed: fails, naming the nearest, if there is none.
bool model_require(Scope *scope, const IndexedModel *model, Side side, const char *name,
                   int *value);

#endif

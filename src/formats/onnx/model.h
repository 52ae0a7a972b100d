// A model as its file nests it, with values still going by name: the step before a flat Graph.
#ifndef CONVCHECK_FORMATS_ONNX_MODEL_H
#define CONVCHECK_FORMATS_ONNX_MODEL_H

#include "formats/onnx/onnx.h"
#include "formats/onnx/tensor.h"

enum {
    MAX_ATTRIBUTES = 256,     // of one node
    MAX_LINKS = 8 * MAX_NODES // inputs and attributes of all nodes, once inlined
};

typedef struct Body Body;

typedef struct {
    Attribute value;
    const char *reference; // optional: the attribute of the enclosing function that it stands for
    size_t body_count;
    Body *bodies; // its subgraphs
} BodyAttribute;

typedef struct {
    size_t count;
    BodyAttribute *items;
} BodyAttributes;

typedef struct {
    const NodeProto *proto;
    const char *name, *op, *domain;
    int opset;
    int origin;   // its offset in the file
    int function; // the one that it calls, or ABSENT
    BodyAttributes attributes;
} BodyNode;

// A graph, a subgraph, or the inside of a function.
struct Body {
    size_t node_count;
    BodyNode *nodes;
    NamedTensors inputs, outputs, initializers;
    size_t info_count;
    ValueInfoProto *const *infos; // unread, since a file may declare tensors that it lacks
};

typedef struct {
    const char *name;
    BodyAttributes defaults;
    Body body;
} Function;

typedef struct {
    int64_t ir_version;
    Body main;
    size_t function_count;
    Function *functions;
} Model;

// Errors do not name the file.
bool onnx_parse(ProtoFile *file, Model *model);

// Fails if a function calls itself, or if inlining would pass a limit. Takes no longer than
// reading did. Sets `called` for each function that the main graph reaches.
bool onnx_measure(Scope *scope, const Model *model, bool *called);

// Whether the node is a call that we inline: one that hands no subgraph to its function.
bool is_inlined_call(const Model *model, const BodyNode *node);

// Inlines subgraphs and functions, keeping the file's order of nodes. Errors do not name the file.
bool onnx_flatten(Arena *arena, const Model *model, Graph *graph);

// Puts each node after those that it needs, moving as few as it can. Fails on a cycle.
bool sort_nodes(Scope *scope, Graph *graph);

#endif

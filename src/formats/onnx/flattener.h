// What flatten.c shares with the files that spell one node out as several.
#ifndef CONVCHECK_FORMATS_ONNX_FLATTENER_H
#define CONVCHECK_FORMATS_ONNX_FLATTENER_H

#include "formats/onnx/model.h"

typedef struct {
    Scope *scope;
    Arena *arena;
    const Model *model;
    Graph *graph;
} Flattener;

// One expansion of a function.
typedef struct {
    const Function *function;
    const char *prefix; // of the names inside
    size_t argument_count;
    const Attribute *arguments;
    bool hypothetical; // nobody calls it, so its arguments are unknown rather than absent
} Call;

// The names that one body can see.
typedef struct Frame {
    Scope scratch;
    const struct Frame *outer; // of a subgraph
    const Call *call;          // NULL outside functions
    int branch;
    NameMap values;  // a function's absent input is LEFT_OUT
    NameMap results; // a function's output names, and the caller's values that they become
} Frame;

// NULL if the node has none of that name.
const Body *find_subgraph(const BodyNode *source, const char *name);

// `formals` and `results` are optional, and receive the values of the subgraph's inputs and
// outputs.
bool add_subgraph(Flattener *flat, const Frame *outer, const Body *body, Branch branch,
                  int *formals, int *results);

// flatten_loop.c
bool is_runnable_loop(const Node *node);
bool add_loop(Flattener *flat, const Frame *frame, const BodyNode *source, const Node *node);

// flatten_layout.c: adds any node, putting one that takes its channels last between two moves.
bool add_in_layout(Flattener *flat, const Node *node);

#endif

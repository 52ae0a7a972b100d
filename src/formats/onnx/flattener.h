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

// flatten_loop.c: a Loop or Scan whose body is being added.
typedef struct {
    Node end;
    Loop *loop;
    size_t start; // the index of its first node
    int *made;    // that node's outputs: the rounds begun, and then the body's inputs
    int *results; // the body's
} OpenLoop;

bool is_runnable_loop(const Node *node);

// Between these two, the caller adds the body, which may be NULL, and fills in its ends.
bool loop_open(Flattener *flat, Scope *scratch, const Node *node, const Body *body, OpenLoop *open);
bool loop_close(Flattener *flat, Scope *scratch, const OpenLoop *open);

// flatten_layout.c: adds any node, putting one that takes its channels last between two moves.
bool add_in_layout(Flattener *flat, const Node *node);

#endif

// What the parts of onnx_edit_model share.
#ifndef CONVCHECK_FORMATS_ONNX_EDITOR_H
#define CONVCHECK_FORMATS_ONNX_EDITOR_H

#include "formats/onnx/edit.h"
#include "formats/onnx/tensor.h"

// The new file of external data, which is created on first need.
typedef struct {
    const char *path;
    NewFile *file;
    size_t size;
    NameMap locations; // that the original names
    Strings originals; // their paths
} ExternalData;

typedef struct {
    Scope *scope;
    ProtoFile file;
    const ModelEdit *edit;
    bool inputs_hold_initializers; // as old files must
    Snippet marker;                // occurs nowhere in the file, so names made with it are new
    size_t names_made, initializers_edited;
    ExternalData external;
} Editor;

// The list of nodes that one graph or function is given.
typedef struct {
    Spans nodes;
    Spans *initializers; // new ones; NULL where constants must be Constant nodes
} NewBody;

// Adds the node as edited, with all that the edit puts before and after it.
bool edit_node(Editor *editor, const NodeEdit *edit, NodeProto *proto, NewBody *body);

// Copies an external tensor's bytes, or `replacement` if that is not NULL, to the new file, and
// points the message there.
bool move_external(Editor *editor, TensorProto *proto, const Span *replacement);

#endif

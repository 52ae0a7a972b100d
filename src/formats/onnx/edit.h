// Changing some nodes and tensors of a model file, and keeping all else, unknown fields included.
#ifndef CONVCHECK_FORMATS_ONNX_EDIT_H
#define CONVCHECK_FORMATS_ONNX_EDIT_H

#include "formats/cases/source.h"

enum { LINK_OPERANDS = 3, EDITED_ATTRIBUTES = 12, EDITED_INPUTS = 4 };

// A new node of ONNX's own domain, whose first input is what came before it in its chain.
typedef struct {
    const char *op;
    size_t attribute_count, constant_count;
    Attribute attributes[LINK_OPERANDS];
    Tensor constants[LINK_OPERANDS]; // its further inputs
    bool takes_handed_on;            // its second input is the edited node's INPUT_HANDED_ON one
} Link;

typedef struct {
    size_t count;
    Link *links;
} Chain;

typedef enum { INPUT_KEPT, INPUT_REMOVED, INPUT_HANDED_ON } InputFate;

// `{0}` changes nothing.
typedef struct {
    size_t position;
    Tensor constant; // if it has data, a new tensor that takes the input's place
    Chain chain;     // what the input then passes through
    InputFate fate;
} InputEdit;

typedef struct {
    int origin; // the Node's
    size_t dropped_count, attribute_count;
    const char *dropped[EDITED_ATTRIBUTES];  // attributes to remove
    Attribute attributes[EDITED_ATTRIBUTES]; // and those to add
    InputEdit inputs[EDITED_INPUTS];
    const size_t *order;    // optional: for each input, its old position
    size_t outputs_dropped; // from the end
    Chain after;            // its last link's output takes the name of the node's
    // The origin of the node that makes the first input, which is then read from that node's own
    // first input; or ABSENT. It must stand in the same graph.
    int bypassed;
    bool remove_bypassed;
} NodeEdit;

// New values, in the same shape, for an initializer of the main graph.
typedef struct {
    const char *name;
    Tensor tensor;
} InitializerEdit;

// Wherever `name` is declared in a way that fits `stale`, the sizes that `shape` knows replace
// those declared.
typedef struct {
    const char *name;
    Shape stale, shape;
} ShapeEdit;

typedef struct {
    size_t node_count, initializer_count, shape_count;
    NodeEdit *nodes; // each origin once
    InitializerEdit *initializers;
    ShapeEdit *shapes;
} ModelEdit;

// Writes the edited model as `path`. If the original has external data, all of it goes to
// `data_path`, which lies beside that; `external` gets the places where it may have been read from.
bool onnx_edit_model(Scope *scope, const char *original, const ModelEdit *edit, const char *path,
                     const char *data_path, Strings *external);

#endif

// A model as one flat list of nodes in evaluation order. Functions are inlined, and so are
// subgraphs, whose nodes carry the branch that they belong to.
#ifndef CONVCHECK_GRAPH_GRAPH_H
#define CONVCHECK_GRAPH_GRAPH_H

#include "tensor/tensor.h"

enum { MAX_NODES = 1000000, MAX_NESTING = 32 };

// Numbered as in ONNX; any other number may occur too.
typedef enum {
    ATTRIBUTE_FLOAT = 1,
    ATTRIBUTE_INT = 2,
    ATTRIBUTE_STRING = 3,
    ATTRIBUTE_TENSOR = 4,
    ATTRIBUTE_GRAPH = 5,
    ATTRIBUTE_FLOATS = 6,
    ATTRIBUTE_INTS = 7,
    ATTRIBUTE_STRINGS = 8,
} AttributeType;

// A single value is a list of one.
typedef struct {
    const char *name;
    AttributeType type;
    size_t count;
    const int64_t *ints;
    const double *floats;
    const char *const *strings;
    const Tensor *tensor;
} Attribute;

// For the nodes that flattening adds.
#define OWN_DOMAIN "convcheck"

// A Loop or Scan becomes two nodes, with its body's nodes between them.
// - The first reads its arguments, and then the outer values that the body reads. It gives the
//   number of rounds begun, which is the body's condition, and then the body's inputs.
// - The second reads the first's outputs, the body's results, and then the first's inputs, which
//   so live through all rounds. It gives the loop's outputs.
typedef struct {
    bool scans;
    size_t argument_count, formal_count, result_count;
    size_t carried;      // from round to round
    const bool *appends; // for each of those: it is a sequence that the body only adds to
} Loop;

// An If lists its condition, then the results of its then-branch, then those of its else-branch,
// as inputs; the nodes of both branches come before it.
typedef struct {
    const char *name; // never empty: a node without one goes by its first output's
    const char *op;
    const char *domain; // "" for ONNX's own
    int opset;          // of that domain
    int branch;         // index into Graph.branches, or ABSENT at the top level
    int origin;         // its offset in the file, shared by all calls of a function; or ABSENT
    size_t input_count, output_count, attribute_count;
    const int *inputs, *outputs; // indices into Graph.values, or ABSENT
    const Attribute *attributes;
    const Loop *loop; // in both nodes of one
    bool repeats;     // it lies in the body of one
} Node;

// The nodes of a subgraph.
typedef struct {
    int parent;    // or ABSENT
    int condition; // a value; ABSENT for a body that we never run, such as a SequenceMap's
    bool when;     // the branch runs when the condition is this
} Branch;

typedef struct {
    const char *name;
    Tensor declared;  // the file's type and shape, as far as it gives them; an initializer's data
    bool initializer; // has no data all the same if its type is one that we cannot hold
    bool replaceable; // an initializer that the model lists as an input too
    bool inlined;     // belongs to a subgraph or function, so its name may not be unique
    int producer;     // index into Graph.nodes, or ABSENT
    bool resizable;   // a replaceable one whose input leaves a size open
} Value;

typedef struct {
    const char *file;   // for messages
    int64_t ir_version; // the file's, or 0
    size_t node_count, value_count, branch_count, input_count, output_count;
    Node *nodes;
    Value *values;
    Branch *branches;
    int *inputs; // in the file's order, without those that have an initializer
    int *outputs;
} Graph;

// A tensor for one of a graph's values.
typedef struct {
    int value;
    Tensor tensor;
} Binding;

typedef struct {
    size_t count;
    Binding *items;
} Bindings;

// Adds a value of unknown type and shape, keeping the name's pointer. ABSENT on failure.
int graph_add_value(Scope *scope, Graph *graph, const char *name);

// Adds the node, keeping its pointers, and makes it the producer of its outputs.
bool graph_add_node(Scope *scope, Graph *graph, const Node *node);

// The value at that position, or ABSENT.
int node_input(const Node *node, size_t position);

// NULL if the node has none of that name.
const Attribute *node_attribute(const Node *node, const char *name);

// "a list of integers"
const char *attribute_type_text(AttributeType type);

// Whether it is that operator of ONNX's own domain.
bool node_is(const Node *node, const char *op);

// Whether the node's operator, in any domain, is in a list that ends with NULL.
bool node_is_any(const Node *node, const char *const *ops);

// The node that makes the value, if it is that operator; else ABSENT.
int graph_made_by(const Graph *graph, int value, const char *op);

static inline bool is_graph_output(const Graph *graph, int value) {
    for (size_t i = 0; i < graph->output_count; i++)
        if (graph->outputs[i] == value)
            return true;
    return false;
}

static inline bool is_loop_start(const Node *node) {
    return node->loop && *node->domain;
}

// Among the arguments and the body's inputs, a Loop has its count and its condition first.
static inline size_t loop_first_carried(const Loop *loop) {
    return loop->scans ? 0 : 2;
}

// For a loop's second node. A Loop's first result is its condition.
static inline int loop_result(const Node *end, size_t position) {
    return end->inputs[1 + end->loop->formal_count + position];
}

// The tensor bound to a value, or NULL.
const Tensor *bindings_find(const Bindings *bindings, int value);
bool bindings_add(Scope *scope, Bindings *bindings, int value, const Tensor *tensor);

// Adds each of the graph's outputs that is not there yet, without data.
bool bindings_add_outputs(Scope *scope, Bindings *bindings, const Graph *graph);

// The first node of that name, or ABSENT.
int graph_node_called(const Graph *graph, const char *name);

// The name of the first input that is given no data, or NULL.
const char *graph_missing_input(const Graph *graph, const Bindings *inputs);

#endif

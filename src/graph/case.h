// A graph with what is stored for it.
#ifndef CONVCHECK_GRAPH_CASE_H
#define CONVCHECK_GRAPH_CASE_H

#include "conv/plan.h"
#include "graph/trace.h"

typedef struct {
    const char *path; // as reached from the user's argument
    const char *name; // of the data set or YAML case; "" for a model without data
    const Graph *graph;
    // Each has its value's declared type and fits its declared shape. One without data only fixes
    // a shape, or has a type that we cannot hold.
    Bindings inputs;
    // Stored outputs, or stored tensors from anywhere in the graph; any shape. One without data
    // has a type that we cannot hold.
    Bindings stored;
    const Trace *trace; // optional
    bool worked; // from a case file or the suite: it states one fact, however little else it tests
    bool seeded; // some input is made up, so it may be unlike any that the model is meant for
    size_t catch_count;
    const char *const *catches; // ids of causes that the case must be able to detect
    const char *unused;         // optional: a list of what the data set holds besides
} Case;

// A graph of one node called `op`, with inputs "x", "w" and, if b is not NULL, "b", and output "y".
// The case's inputs are bound to the tensors, and y, if not NULL, is stored.
bool case_of_node(Scope *scope, const char *op, const Attribute *attributes, size_t attribute_count,
                  const Tensor *x, const Tensor *w, const Tensor *b, const Tensor *y, Case *out);

// The same, with the inputs "x", "w", "offset", "b" and "mask"; the last two may be NULL.
bool case_of_deform_conv(Scope *scope, const Attribute *attributes, size_t attribute_count,
                         const Tensor *const operands[5], const Tensor *y, Case *out);

// Turns the W and B of a case from case_of_node into initializers, as in a real model.
bool case_embed_weights(Scope *scope, Case *test_case);

// The attributes that say `spec`, leaving out defaults.
bool spec_attributes(Scope *scope, const ConvSpec *spec, Attribute **attributes, size_t *count);

#endif

// Evaluating a graph in one call. evaluation.h has the node-by-node machinery beneath it.
#ifndef CONVCHECK_GRAPH_EVALUATE_H
#define CONVCHECK_GRAPH_EVALUATE_H

#include "graph/graph.h"

// Fills in the tensor of each wanted value, as unrounded float64 or as a view of an input or
// initializer. Fails with ERROR_UNSUPPORTED, naming the node, if one depends on such an operator.
bool graph_evaluate(Scope *scope, const Graph *graph, const Bindings *inputs, Bindings *wanted);

// Gives seeded values to each of the graph's inputs that has no data yet, rounded to its type.
// A binding without data fixes the shape; otherwise an unknown first size is 1, and any other
// unknown size is an error that points to --shape.
bool graph_random_inputs(Scope *scope, const Graph *graph, uint64_t seed, Bindings *inputs);

#endif

// Evaluating a graph in one call. evaluation.h has the node-by-node machinery beneath it.
#ifndef CONVCHECK_GRAPH_EVALUATE_H
#define CONVCHECK_GRAPH_EVALUATE_H

#include "graph/evaluation.h"

// Fills in the tensor of each wanted value, as unrounded float64 or as a view of an input or
// initializer. Fails with ERROR_UNSUPPORTED, naming the node, if one depends on such an operator.
bool graph_evaluate(Scope *scope, const Graph *graph, const Bindings *inputs, Bindings *wanted);

// The same, but a value that cannot be computed is left without data.
bool graph_evaluate_some(Scope *scope, const Graph *graph, const Bindings *given,
                         EvaluationOptions options, Bindings *wanted);

// Records why the evaluation has no data for the value, and gives false.
bool fail_without_data(Scope *scope, const Evaluation *evaluation, int value);

// Gives seeded values to each of the graph's inputs that has no data yet, rounded to its type.
// A binding without data fixes the shape; otherwise an unknown first size is 1, and any other
// unknown size is an error that points to --shape.
bool graph_random_inputs(Scope *scope, const Graph *graph, uint64_t seed, Bindings *inputs);

#endif

// Building small graphs in tests.
#ifndef CONVCHECK_TESTS_NETWORK_H
#define CONVCHECK_TESTS_NETWORK_H

#include "judge/judge.h"
#include "support/application.h"

typedef struct {
    Scope *scope;
    Graph *graph;
    Case test_case;
    Random random;
    int branch; // of the nodes that are added next
} Network;

Network network_start(Scope *scope);

// Each gives the new value.
int network_input(Network *network, const char *name, Tensor tensor);
int network_constant(Network *network, const char *name, Tensor tensor);

// Normal values scaled so that a conv keeps its input's size.
int network_weights(Network *network, const char *name, DType type, Shape shape);

// NODE(network, "name", "Conv", INPUTS(x, w), WITH_INTS("pads", 1, 1)). The output has the node's
// name.
#define NODE(network, name, op, inputs, ...) \
    network_node(network, name, op, inputs, (const Attribute[]){__VA_ARGS__, {0}})
#define PLAIN_NODE(network, name, op, inputs) network_node(network, name, op, inputs, NULL)
#define INPUTS(...) ((const int[]){__VA_ARGS__, END_OF_INPUTS})
enum { END_OF_INPUTS = -2 };

// Copies the inputs and the attributes, which end with an empty one and may be NULL.
int network_node(Network *network, const char *name, const char *op, const int *inputs,
                 const Attribute *attributes);

void network_output(Network *network, int value);

// What the graph makes of a value, rounded to its type, as a tensor that the test may change.
Tensor network_compute(Network *network, int value);

void network_store(Network *network, int value, Tensor tensor);

// NULL for the default options.
CaseResult network_judge(Network *network, const JudgeOptions *options);

// The data of a tensor that the test made.
static inline double *values_of(Tensor tensor) {
    return (double *)tensor.data;
}

#define assert_verdict(result, expected) check_verdict(&(result), expected, __FILE__, __LINE__)
void check_verdict(const CaseResult *result, Verdict expected, const char *file, int line);

// NULL if the result has none with that id.
const Finding *find_finding(const CaseResult *result, const char *id);

#endif

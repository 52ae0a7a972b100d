// Putting a recipe's graph together. A failure sticks, and every later value is ABSENT.
#ifndef CONVCHECK_SUITE_BUILDER_H
#define CONVCHECK_SUITE_BUILDER_H

#include "base/random.h"
#include "suite/spelling.h"

typedef struct {
    Scope *scope;
    const Recipe *recipe;
    Random random; // for all but X, W and B
    int opset;
    Graph *graph;
    Bindings inputs;
    Attributes conv_attributes;
    Shape y_shape;
    int x, conv_inputs[3], conv; // the graph's first input; the conv's X, W and B, and its output
    bool failed;
} Builder;

// A name that is taken gets a number. A tensor without data counts as a failure.
int build_input(Builder *builder, const char *name, Tensor tensor);
int build_constant(Builder *builder, const char *name, Tensor tensor);

// An input or a constant, as the recipe says.
int build_weights(Builder *builder, const char *name, Tensor tensor);

int build_scalar(Builder *builder, const char *name, DType type, double value);

// As draw_multiples, in the recipe's type.
Tensor build_values(Builder *builder, Shape shape, int64_t most, double unit);

// A list of one attribute.
Attributes build_float(Builder *builder, const char *name, double value);
Attributes build_int(Builder *builder, const char *name, int64_t value);

// Gives the node's output. ABSENT inputs at the end are left out.
int build_node(Builder *builder, const char *op, Attributes attributes, const int *inputs,
               size_t count);
#define NODE(builder, op, attributes, ...)                          \
    build_node(builder, op, attributes, (const int[]){__VA_ARGS__}, \
               COUNT_OF(((const int[]){__VA_ARGS__})))
#define NO_ATTRIBUTES ((Attributes){0})

void build_output(Builder *builder, int value, DType type);

// In fusions.c. Each gives the last value.
int build_lead(Builder *builder, int x);
int build_steps(Builder *builder, int y);

// In quantized.c: the whole graph, from the operands' shapes. Also gives the output's type.
int build_quantized(Builder *builder, DType *type);

// Draws a quantized graph's first input again, in the shape that the tensor has.
bool redraw_quantized_input(Builder *builder, Tensor *x);

#endif

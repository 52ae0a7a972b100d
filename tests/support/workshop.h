// A folder with one case on signals, for `fix`. New models are read back by protoc, with the
// official schema.
#ifndef CONVCHECK_TESTS_WORKSHOP_H
#define CONVCHECK_TESTS_WORKSHOP_H

#include "support/command.h"
#include "support/files.h"

#define INTS(name, values) "attribute {name: '" name "' type: INTS ints: " values "} "
#define STRING(name, value) "attribute {name: '" name "' type: STRING s: '" value "'} "
#define SAME STRING("auto_pad", "SAME_UPPER")
#define NODE(op, inputs, output, rest) \
    "node {op_type: '" op "' input: " inputs " output: '" output "' " rest "} "
#define SIGNAL(name, size) DECLARED(name, 1, "dim {dim_value: 1} dim {dim_value: 1} " size)
#define X(size) "input " SIGNAL("x", size)
#define Y(size) "output " SIGNAL("y", size)
#define OPEN "dim {dim_param: 'n'} "
#define WEIGHTS "initializer {name: 'w' data_type: 1 dims: [1, 1, 2] float_data: [1, 10]} "
#define BIAS "initializer {name: 'b' data_type: 1 dims: 1 float_data: 5} "

typedef struct {
    Scope *scope;
    const char *folder;
} Workshop;

Workshop with_model(Scope *scope, const char *text);

// Each tensor is given from its last size on.
void store_set(Workshop workshop, int set, const char *x, const char *y);

// x = [1,2,3,4], and the expected y.
void store(Workshop workshop, const char *values, int count);

Finished shell(Workshop workshop, const char *script, int status);

// new.onnx as text on one line.
const char *decoded(Workshop workshop);

void assert_passes(Workshop workshop);

#endif

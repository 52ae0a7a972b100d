// What the adapter needs of a runtime. Put yours behind this, in place of runtime.c.
#ifndef RUNTIME_H
#define RUNTIME_H

#include "protobuf.h"

// Runs a model of one input and one output, and allocates y's data. Returns NULL, or why it
// declines the model.
const char *runtime_run(Bytes model, const Tensor *x, Tensor *y);

#endif

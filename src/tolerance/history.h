// What has happened to a value on its way through the graph, which decides its tolerance.
#ifndef CONVCHECK_TOLERANCE_HISTORY_H
#define CONVCHECK_TOLERANCE_HISTORY_H

#include "graph/evaluation.h"

typedef struct {
    double roundoff; // the largest of any step that rounds floats; 0 if the value is exact
    bool discrete;   // a step that a tiny change can flip
    bool quantized;  // rounding to integers
    double step;     // the distance between its values, if it is a quantized tensor; else 0
} History;

// One for each value of a finished evaluation.
History *histories_of(Scope *scope, const Evaluation *evaluation);

#endif

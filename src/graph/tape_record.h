// What a tape holds, between tape.c, which records it, and sweep.c, which reads it.
#ifndef CONVCHECK_GRAPH_TAPE_RECORD_H
#define CONVCHECK_GRAPH_TAPE_RECORD_H

#include "graph/steps/slopes.h"
#include "graph/tape.h"

typedef struct {
    Tensor tensor;  // has data only if a step reads it
    bool active;    // it gets a gradient
    int derivation; // for a large value: how many nodes make it again from data that is here
    int decision;   // for an If's condition: 1, 0 or UNKNOWN
} TapeValue;

typedef enum { NODE_NOT_RUN, NODE_WITHOUT_STEP, NODE_WITH_STEP } NodeState;

typedef struct {
    NodeState state;
    unsigned reads; // the inputs whose values its step needs
    const void *kept;
    const Slopes *unsaturated; // for a quantizer
} TapeNode;

struct Tape {
    Context context;
    Scope scope;
    const Schedule *schedule;
    bool repeated;
    double blur;
    TapeValue *values;
    TapeNode *nodes;
};

#endif

// A Pad node's settings, whichever opset wrote them.
#ifndef CONVCHECK_GRAPH_OPS_PAD_H
#define CONVCHECK_GRAPH_OPS_PAD_H

#include "graph/operator.h"

typedef struct {
    bool known; // false while an input that holds the pads, axes or constant has no data
    int64_t begin[MAX_RANK], end[MAX_RANK]; // for each axis of the input; a negative one crops
    Border border;
    double constant;
} PadSettings;

// The attribute `mode` for each Border; ends with NULL.
extern const char *const PAD_MODES[];

// Needs the call's scope, node and inputs.
bool pad_read(OpCall *call, PadSettings *settings);

#endif

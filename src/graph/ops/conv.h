// The parts of computing a node whose operator is OP_CONV, for a hook that solves it otherwise.
#ifndef CONVCHECK_GRAPH_OPS_CONV_H
#define CONVCHECK_GRAPH_OPS_CONV_H

#include "conv/problem.h"
#include "conv/validate.h"
#include "graph/operator.h"

// Filled in by infer. Computing reads its operands from here, not from the call.
struct ConvCall {
    ConvAttributes attributes;
    ConvProblem problem; // quantized operands are still integers
    bool rearranged;     // set by a hook whose output is not laid out as the problem's
};

// Positions among the node's inputs. The last two may lie past them.
typedef struct {
    size_t x, w, b, offsets;
} ConvInputs;

ConvInputs conv_inputs(const Operator *op);

// Whether the node's output is the convolution itself, with no rounding or activation after it.
bool conv_is_bare(const Operator *op);

// Dequantizes the problem's operands, which must have data.
bool conv_dequantize(OpCall *call);

// Requantizes or activates `y`, whose data the caller owns, in place.
bool conv_finish(OpCall *call, const Tensor *y);

// Whether a node, supported or not, is some kind of convolution, going by its operator's name.
bool is_named_conv(const Node *node);
bool may_have_conv(const Graph *graph);

#endif

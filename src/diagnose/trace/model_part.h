// A stretch of one model as ordinary operators, whatever form a quantizer has given it.
#ifndef CONVCHECK_DIAGNOSE_TRACE_MODEL_PART_H
#define CONVCHECK_DIAGNOSE_TRACE_MODEL_PART_H

#include "diagnose/trace/constants.h"
#include "graph/schedule.h"

enum { BIAS = 2 }; // among the operands of a conv or a Gemm

typedef struct {
    const Cutter *cutter;
    const Schedule *schedule;
    const bool *constant; // optional: for each value, whether it came out so
    Indices nodes;
    int scale, bias; // of its one product, where other nodes apply them; or ABSENT
} ModelPart;

// Leaves out the nodes that conversions add and remove freely. With `joins_bias`, that includes an
// Add that gives a MatMul its bias.
bool part_list_nodes(Scope *scope, const Indices *all, bool joins_bias, ModelPart *part);

bool part_has_constant(const ModelPart *part, int value);

// QLinearConv, ConvInteger and FusedConv are a Conv too. Either may be NULL.
bool nodes_correspond(const Node *ours, const Node *theirs);

// For a node that stands for another operator: how many of that one's operands it is known to have.
size_t shared_operands(const ModelPart *part, const Node *node);

// The operand at that position of the operator which the node is, or stands for.
Constant ordinary_operand(const ModelPart *part, const Node *node, size_t position);

// Whether only theirs holds its second factor transposed.
bool lacks_transpose(const Node *ours, const Node *theirs);

#endif

// A conv node in an evaluation: what surrounds it in the graph, and how a replay changes it.
#ifndef CONVCHECK_GRAPH_CONV_STEP_H
#define CONVCHECK_GRAPH_CONV_STEP_H

#include "graph/evaluation.h"
#include "graph/survey.h"

// After infer: shows the node to the observer, and gives the output a replay's shape.
bool conv_step_begin(Evaluation *evaluation, OpCall *call);

// Gives the output its data, allocated in the call's scope.
bool conv_step_compute(Evaluation *evaluation, OpCall *call);

bool conv_outer_pad(const Evaluation *evaluation, const OpCall *call, OuterPad *pad);

// The node's problem as causes see it: dequantized if its operands have data, and knowing how the
// DequantizeLinear nodes before it quantize. Call it once for each call.
bool conv_step_problem(const Evaluation *evaluation, OpCall *call, bool with_outer_pad,
                       ConvProblem *problem);

// The same for the conv that the evaluation is about to handle. `present` is false, and the
// problem unusable, if that node is no conv with data, or has no outer Pad to count.
bool evaluation_next_conv(const Evaluation *evaluation, Scope *scope, bool with_outer_pad,
                          ConvProblem *problem, bool *present);

bool mistake_reaches(const Mistake *mistake, size_t node, const ConvProblem *problem);

#endif

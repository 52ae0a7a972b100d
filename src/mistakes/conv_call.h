// A conv of a graph as causes see it: dequantized, and knowing how the DequantizeLinear nodes
// before it quantize. With its outer Pad, X is that node's input, and its pads count as the conv's.
#ifndef CONVCHECK_MISTAKES_CONV_CALL_H
#define CONVCHECK_MISTAKES_CONV_CALL_H

#include "graph/survey.h"

// The conv alone and then, if asked and it has one, with its Pad. There is neither while its shapes
// are open. It dequantizes the inferred call, so call it once.
bool problems_of_call(const Evaluation *evaluation, OpCall *call, bool with_outer_pad,
                      ConvProblem problems[2], int *count);

// Notes how the values x and w were quantized, if DequantizeLinear nodes make them. `axis` is where
// w has the output channels.
void note_dequantizers(const Evaluation *evaluation, int x, int w, int axis, ConvProblem *problem);

// The conv that the evaluation is about to handle. `present` is false, and the problem unusable, if
// that node is no conv with data, or has no outer Pad to count.
bool evaluation_next_conv(const Evaluation *evaluation, Scope *scope, bool with_outer_pad,
                          ConvProblem *problem, bool *present);

// Any site's, evaluated from `inputs`.
bool site_problem(Scope *scope, const Graph *graph, const Survey *survey, const ConvSite *site,
                  const Bindings *inputs, bool with_outer_pad, ConvProblem *problem);

#endif

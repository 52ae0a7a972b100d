// Mistakes in an evaluation: the conv that a cause sees there, and the hook that applies them.
#ifndef CONVCHECK_MISTAKES_REPLAY_H
#define CONVCHECK_MISTAKES_REPLAY_H

#include "graph/survey.h"
#include "mistakes/cause.h"

// The conv that the evaluation is about to handle, as causes see it: dequantized, and knowing how
// the DequantizeLinear nodes before it quantize. `present` is false, and the problem unusable, if
// that node is no conv with data, or has no outer Pad to count.
bool evaluation_next_conv(const Evaluation *evaluation, Scope *scope, bool with_outer_pad,
                          ConvProblem *problem, bool *present);

// The same for any site, evaluated from `inputs`. With `with_outer_pad`, X is the input of the Pad
// node, if there is one, and its pads count as the conv's.
bool site_problem(Scope *scope, const Graph *graph, const Survey *survey, const ConvSite *site,
                  const Bindings *inputs, bool with_outer_pad, ConvProblem *problem);

bool mistake_reaches(const Mistake *mistake, size_t node, const ConvProblem *problem);

// Makes an evaluation commit the mistake, which must outlast it. NULL gives an empty hook.
Hook mistake_hook(const Mistake *mistake);

#endif

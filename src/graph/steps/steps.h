// Backward steps that several operators share. One that needs its family's own reading of the
// attributes stands in that family's file.
#ifndef CONVCHECK_GRAPH_STEPS_STEPS_H
#define CONVCHECK_GRAPH_STEPS_STEPS_H

#include "graph/backward.h"
#include "graph/ops/windows.h"
#include "graph/steps/slopes.h"

// The output has the first input's elements in their order.
extern const Backward BACKWARD_UNCHANGED;

// The outputs copy elements of the first input, of all but the first (Where), or of the
// first and third (Scatter).
extern const Backward BACKWARD_MOVED, BACKWARD_CHOSEN, BACKWARD_SCATTERED;

// The first output copies those elements that win a comparison.
extern const Backward BACKWARD_SELECTED, BACKWARD_SELECTED_AMONG_ALL;

extern const Backward BACKWARD_RECURRENT;

// The step for a `keep` that gives Slopes.
bool step_by_slopes(BackCall *back);

// The adjoint of summing or weighing those windows, or of taking their first elements.
bool step_by_windows(BackCall *back, const Resampling *resampling);

#endif

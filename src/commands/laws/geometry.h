// Problems and plans that derive from a node's own.
#ifndef CONVCHECK_COMMANDS_LAWS_GEOMETRY_H
#define CONVCHECK_COMMANDS_LAWS_GEOMETRY_H

#include "conv/problem.h"

// T*, with explicit pads. Its output is as large as T's input, or larger where T's output goes on
// for a stride or more past its last tap; that excess stands for nothing.
ConvProblem adjoint_problem(const ConvProblem *problem);

// A ConvTranspose of stride 1 as a Conv: channels exchanged, kernel flipped, pads span - 1 - p.
bool transposed_as_conv(Scope *scope, const ConvProblem *problem, ConvProblem *conv);

// The least shift of the input that moves the output along with it, and how far that moves.
static inline int64_t input_step(const ConvPlan *plan, int axis) {
    return plan->transposed ? 1 : plan->axis[axis].stride;
}

static inline int64_t output_step(const ConvPlan *plan, int axis) {
    return plan->transposed ? plan->axis[axis].stride : 1;
}

// The same node, with the same pads, on an input that is longer by some steps; X loses its data.
ConvProblem lengthened(const ConvProblem *problem, int axis, int64_t steps);

// Multiply-adds, and their equivalent for handling each element.
double plan_work(const ConvPlan *plan);

// Shortens the axes until the work is within `limit`, or only a few windows are left.
ConvProblem shortened(const ConvProblem *problem, double limit);

// Keeps `size` input positions from `first` on, and the outputs that can depend on them.
void restrict_axis(ConvPlan *plan, int axis, int64_t first, int64_t size);

// At stride 1, the positions that are multiples of the dilation share no output with the others.
// Keeps only those, which leaves a dilation of 1.
void undilate_axis(ConvPlan *plan, int axis);

// One group, for one item of the batch.
ConvPlan group_plan(const ConvPlan *plan);

int64_t count_inputs(const ConvPlan *plan);
int64_t count_outputs(const ConvPlan *plan);

#endif

// Each law, and what else is reported about a node. They fail as probe_apply does.
#ifndef CONVCHECK_COMMANDS_LAWS_CHECKS_H
#define CONVCHECK_COMMANDS_LAWS_CHECKS_H

#include "commands/laws/probe.h"

// What the reference must meet: element by element, and in sums over whole tensors.
#define ELEMENT_TOLERANCE 1e-12
#define SUM_TOLERANCE 1e-10

typedef bool LawCheck(Probe *probe, NodeLaws *node);

LawCheck check_linear, check_affine, check_adjoint, check_injective, check_shift;

// These use the reference only.
LawCheck tabulate_shifts, note_checkerboard, add_examples;

// Moves the values along the spatial axes, within their frame; zeros come in.
bool shift_values(Scope *scope, const Tensor *in, const int64_t *by, Tensor *out);

// The largest difference between T(shift X) and shift(TX), where X keeps its size and the problem's
// border is made from it.
bool framed_shift_error(Scope *scope, const ConvProblem *problem, const ShiftRow *row,
                        double *error);

#endif

// Attributes that place a conv's windows where a mistake does, at every size that the model admits.
#ifndef CONVCHECK_COMMANDS_FIX_GEOMETRY_H
#define CONVCHECK_COMMANDS_FIX_GEOMETRY_H

#include "mistakes/cause.h"

typedef struct {
    const ConvProblem *problem; // its sizes may be unknown; its data is not read
    const ConvPlan *declared;   // its unknown input sizes are those that may vary
    const Mistake *mistake;
    bool may_compute_pads; // auto_pad or output_shape will do, if explicit pads do not
} GeometryGoal;

// The spec's pads may be negative, and its output_padding is then 0. `found` is false, and the
// spec right for the problem's own size only, if no one spec serves every size.
bool geometry_choose(Scope *scope, const GeometryGoal *goal, ConvSpec *spec, bool *found);

// For each spatial axis, the beginning and the end.
typedef struct {
    bool any;
    int64_t begin[MAX_SPATIAL], end[MAX_SPATIAL];
} Margins;

// A valid spec without corners, and what is left for other nodes to do: first adding margins, then
// cutting some off. They work on a Conv's input, or on a ConvTranspose's output before its bias.
typedef struct {
    ConvSpec spec;
    Margins added, cut;
} Geometry;

// `read` tells the kernel and the border.
Geometry geometry_spell_out(const ConvSpec *spec, const ConvProblem *read);

#endif

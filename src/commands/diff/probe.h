// Inputs that show what the user's own may miss of a change.
#ifndef CONVCHECK_COMMANDS_DIFF_PROBE_H
#define CONVCHECK_COMMANDS_DIFF_PROBE_H

#include "graph/graph.h"

// Whether one is the same all along an axis, as a flat or a grey image is.
bool has_plain_input(const Bindings *inputs);

// For a probe that is left without data, so that it is seeded to suit a quantized model.
static const double SUITED_SIZE = 0;

// Has normal values of that size for each float input, except the few that hold a setting.
bool probe_inputs(Scope *scope, const Bindings *inputs, uint64_t seed, double size,
                  Bindings *probe);

#endif

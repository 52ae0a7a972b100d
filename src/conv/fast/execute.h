// The loops over tasks, channels and maps that feed the kernels.
#ifndef CONVCHECK_CONV_FAST_EXECUTE_H
#define CONVCHECK_CONV_FAST_EXECUTE_H

#include "conv/fast/layer.h"

// Writes every output that belongs to a phase. What lies off the input counts as zero. Kernels of
// floats give up, leaving `in_range` false, once a value leaves their range at either end.
bool layer_execute(Scope *scope, const Layer *layer, const Kernels *kernels, bool *in_range);

#endif

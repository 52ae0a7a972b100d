// Gross mistakes that fit every conv, to see whether anything would notice.
#ifndef CONVCHECK_MISTAKES_GROSS_H
#define CONVCHECK_MISTAKES_GROSS_H

#include "graph/evaluation.h"

// Each changes the weights of the conv `*node`. If shuffling them leaves its output as it is, they
// are lost instead.
Hook lost_weights_hook(const size_t *node);
Hook shuffled_weights_hook(const size_t *node);

#endif

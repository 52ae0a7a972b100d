// Making an evaluation commit a mistake.
#ifndef CONVCHECK_MISTAKES_REPLAY_H
#define CONVCHECK_MISTAKES_REPLAY_H

#include "mistakes/conv_call.h"
#include "mistakes/target.h"

// The mistake must outlast the evaluation. NULL gives an empty hook. A variant passes by a node
// that it does not fit. The outputs change in evaluation_finish.
Hook mistake_hook(const Mistake *mistake);

// What the evaluation must hold for that hook, or NULL.
const Value *mistake_held_value(const Mistake *mistake, const Graph *graph);

// The mistake changes nothing before this node, so a fork may start there.
size_t mistake_first_node(const Mistake *mistake, const Graph *graph);

#endif

// What an `unchecked` verdict says when operators are in the way.
#ifndef CONVCHECK_JUDGE_OBSTACLES_H
#define CONVCHECK_JUDGE_OBSTACLES_H

#include "diagnose/outputs.h"

// Follows the sentence on the first obstacle: the others, the convs left unjudged, and the way
// round. `judged` has an entry for each output.
bool describe_obstacles(Scope *scratch, const Outputs *outputs, const bool *judged, Text *message);

#endif

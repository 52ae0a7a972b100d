// Small random recipes with chosen features.
#ifndef CONVCHECK_SUITE_DRAW_H
#define CONVCHECK_SUITE_DRAW_H

#include "base/random.h"
#include "suite/features.h"

// Whether one node of that operator can be asked for all of them.
bool features_go_together(bool transposed, Features features);

// A valid recipe that has the features, corners included, and as few other corners as they allow.
// `plain` gives the type, the operator and the rank.
Recipe draw_recipe(Random *random, const Recipe *plain, Features features);

// Any small valid recipe, whatever corners it stands on.
Recipe draw_any_recipe(Random *random, DType type);

#endif

// From a recipe to its graph and its data.
#ifndef CONVCHECK_SUITE_MODEL_H
#define CONVCHECK_SUITE_MODEL_H

#include "suite/recipe.h"

// Consecutive cases of one graph.
typedef struct {
    size_t count;
    Case items[SERIES_REQUESTS];
} Requests;

// Nothing is stored in them.
bool recipe_requests(Scope *scope, const Recipe *recipe, uint64_t seed, Requests *requests);

// Stores the right outputs in a case, as their types would hold them.
bool case_store_outputs(Scope *scope, Case *test_case);

#endif

// How a recipe's conv node is written.
#ifndef CONVCHECK_SUITE_SPELLING_H
#define CONVCHECK_SUITE_SPELLING_H

#include "suite/recipe.h"

typedef struct {
    size_t count;
    const Attribute *items;
} Attributes;

bool recipe_attributes(Scope *scope, const Recipe *recipe, Attributes *attributes);

#endif

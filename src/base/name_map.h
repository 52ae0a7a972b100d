// A hash map from names to indices.
#ifndef CONVCHECK_BASE_NAME_MAP_H
#define CONVCHECK_BASE_NAME_MAP_H

#include "base/text.h"

// Starts as {0}.
typedef struct {
    size_t count, capacity;
    struct NameSlot *slots;
} NameMap;

// ABSENT if the name is not there.
int name_map_get(const NameMap *map, const char *name);

// Keeps the name's pointer, and replaces an earlier index.
bool name_map_put(Scope *scope, NameMap *map, const char *name, int index);

#endif

#include "base/name_map.h"

#include "base/random.h"

#include <string.h>

typedef struct NameSlot {
    const char *name; // NULL while the slot is free
    uint32_t hash;
    int index;
} NameSlot;

static uint32_t hash_of(const char *name) {
    return (uint32_t)hash_bytes(0, name, strlen(name));
}

static NameSlot *slot_for(const NameMap *map, const char *name, uint32_t hash) {
    for (size_t at = hash;; at++) {
        NameSlot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->name || (slot->hash == hash && text_equal(slot->name, name)))
            return slot;
    }
}

int name_map_get(const NameMap *map, const char *name) {
    const NameSlot *slot = map->count ? slot_for(map, name, hash_of(name)) : NULL;
    return slot && slot->name ? slot->index : ABSENT;
}

static bool grow(Scope *scope, NameMap *map) {
    NameMap larger = {.count = map->count, .capacity = map->capacity ? 4 * map->capacity : 16};
    larger.slots = scope_alloc(scope, larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].name)
            *slot_for(&larger, map->slots[i].name, map->slots[i].hash) = map->slots[i];
    scope_free(map->slots);
    *map = larger;
    return true;
}

bool name_map_put(Scope *scope, NameMap *map, const char *name, int index) {
    if (2 * map->count >= map->capacity && !grow(scope, map))
        return false;
    uint32_t hash = hash_of(name);
    NameSlot *slot = slot_for(map, name, hash);
    map->count += !slot->name;
    *slot = (NameSlot){name, hash, index};
    return true;
}

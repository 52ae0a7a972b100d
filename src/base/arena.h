// Many small allocations, cut from a few large ones that a scope owns.
#ifndef CONVCHECK_BASE_ARENA_H
#define CONVCHECK_BASE_ARENA_H

#include "base/scope.h"

// `Arena arena = {.scope = scope}`
typedef struct {
    Scope *scope;
    char *next;
    size_t room;
    size_t used; // bytes handed out so far
} Arena;

// Not zeroed, and aligned for any integer, double or pointer.
void *arena_alloc(Arena *arena, size_t count, size_t size);

// The bytes and a closing zero.
char *arena_string(Arena *arena, const void *bytes, size_t length);

#endif

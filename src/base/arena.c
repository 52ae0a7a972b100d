#include "base/arena.h"

#include <string.h>

// Chunks grow with what is used, so that a small model wastes little, and a large one few calls.
enum { ALIGNMENT = 8, SMALLEST_CHUNK = 4 << 10, LARGEST_CHUNK = 1 << 20 };

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    if ((double)count * (double)size > SMALLEST_CHUNK) {
        void *own = scope_alloc_raw(arena->scope, count, size);
        arena->used += own ? count * size : 0;
        return own;
    }
    size_t bytes = (count * size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->next || bytes > arena->room) {
        size_t chunk = SMALLEST_CHUNK + (size_t)min_i64((int64_t)arena->used, LARGEST_CHUNK);
        arena->next = scope_alloc_raw(arena->scope, chunk, 1);
        if (!arena->next)
            return NULL;
        arena->room = chunk;
    }
    void *piece = arena->next;
    arena->next += bytes;
    arena->room -= bytes;
    arena->used += bytes;
    return piece;
}

char *arena_string(Arena *arena, const void *bytes, size_t length) {
    char *string = arena_alloc(arena, length + 1, 1);
    if (!string)
        return NULL;
    if (length)
        memcpy(string, bytes, length);
    string[length] = '\0';
    return string;
}

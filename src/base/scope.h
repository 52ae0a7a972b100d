// A scope owns allocations and frees them together, so an error path only has to return.
// Throughout the library, a function that takes a scope allocates its results there, and returns
// false or NULL after recording an error in the scope's context.
#ifndef CONVCHECK_BASE_SCOPE_H
#define CONVCHECK_BASE_SCOPE_H

#include "base/context.h"

typedef struct Block Block;

// Must stay at one address from its first allocation until it is closed.
typedef struct {
    Context *context;
    Block *blocks;
} Scope;

static inline Scope scope_open(Context *context) {
    return (Scope){.context = context};
}

// Frees everything, newest first. The scope can be used again.
void scope_close(Scope *scope);

// Asks the process's allocator to keep freed memory for reuse. Each node frees a tensor and needs
// the next, and fresh pages cost more than most operators. For a program to call when it starts.
// Keeping blocks `however_large` leaves gaps between them, which no limit counts.
void keep_freed_memory(bool however_large);

// Zeroed. Checks count * size and the memory limit; a count of 0 gives a valid pointer.
void *scope_alloc(Scope *scope, size_t count, size_t size);

// Not zeroed. From 1 KiB up, aligned to 64 bytes.
void *scope_alloc_raw(Scope *scope, size_t count, size_t size);

void *scope_copy(Scope *scope, const void *items, size_t count, size_t size);

// Frees one allocation ahead of its scope. Accepts NULL.
void scope_free(const void *allocation);

// Moves one allocation, or all of another scope's, into `scope`.
void scope_adopt(Scope *scope, const void *allocation);
void scope_merge(Scope *scope, Scope *other);

// Calls release(resource) when the scope closes, or at once if that cannot be arranged.
bool scope_defer(Scope *scope, void (*release)(void *), void *resource);

// Calls visit(state, resource) for each resource that waits for `release`, until one gives false.
bool scope_each_deferred(const Scope *scope, void (*release)(void *),
                         bool (*visit)(void *state, const void *resource), void *state);

// Adds a zeroed element to an array that starts as NULL with a size_t count of 0, and gives its
// address. Earlier elements may move.
#define APPEND(scope, items, count) scope_append(scope, &(items), &(count), sizeof(items)[0])
void *scope_append(Scope *scope, void *items_address, size_t *count, size_t size);

// The same, for an element that is at hand; gives whether it was added. The value is worked out
// after the array has grown, so must not point into it.
#define PUSH(scope, items, count, ...) \
    (APPEND(scope, items, count) ? ((items)[(count)-1] = (__VA_ARGS__), true) : false)

// Records an error and gives false. A macro, so that static analysis sees the false.
#define fail(scope, kind, ...) (error_set(scope, kind, __VA_ARGS__), false)
void error_set(Scope *scope, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3, 4);

// Records "PATH: " and what errno says.
#define fail_with_errno(scope, path) (error_from_errno(scope, path), false)
void error_from_errno(Scope *scope, const char *path);

// Puts "PLACE: " before the recorded message and gives false.
#define fail_at(scope, ...) (error_locate(scope, __VA_ARGS__), false)
void error_locate(Scope *scope, const char *format, ...) PRINTF_LIKE(2, 3);

static inline const Error *scope_error(const Scope *scope) {
    return &scope->context->error;
}

// For a caller that can go on after some errors: whether the recorded one is of that sort. Only a
// verdict (judge/result.h) and the evaluator tell more kinds apart.
bool error_blames_file(const Scope *scope);
bool error_blames_node(const Scope *scope);
bool error_is_limit(const Scope *scope);
bool error_is_cancellation(const Scope *scope);

// Reports progress. False, with ERROR_CANCELLED, once the run is cancelled.
bool scope_progress(Scope *scope, const char *activity, size_t done, size_t total);

#endif

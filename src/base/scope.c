#include "base/scope.h"

#include "base/snippet.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, ALIGNED_FROM = 1024, PAGE = 4096, HUGE_PAGE = 2 << 20 };

// Lies right before the bytes that it describes.
struct Block {
    Block *next;
    Block **link; // the pointer that leads here
    Context *context;
    void *start; // as malloc gave it
    size_t size;
    void (*release)(void *); // if set, the bytes are a pointer to pass to it
};

static Block *block_of(const void *allocation) {
    return (Block *)allocation - 1;
}

static void attach(Scope *scope, Block *block) {
    block->context = scope->context;
    block->next = scope->blocks;
    block->link = &scope->blocks;
    if (block->next)
        block->next->link = &block->next;
    scope->blocks = block;
    scope->context->used_memory += sizeof *block + block->size;
}

static void detach(Block *block) {
    *block->link = block->next;
    if (block->next)
        block->next->link = block->link;
    block->context->used_memory -= sizeof *block + block->size;
}

static void destroy(Block *block) {
    detach(block);
    if (block->release)
        block->release(*(void **)(block + 1));
    free(block->start);
}

void scope_close(Scope *scope) {
    for (Block *block = scope->blocks, *next = NULL; block; block = next) {
        next = block->next;
        destroy(block);
    }
    scope->blocks = NULL;
}

static void prefer_huge_pages(char *data, size_t size) {
    madvise(data - (uintptr_t)data % PAGE, size, MADV_HUGEPAGE);
}

void keep_freed_memory(bool however_large) {
#ifdef __GLIBC__
    // The first is the most that glibc accepts. A small case stays within the last.
    enum { LARGEST_IN_HEAP = 32 << 20, KEPT = 128 << 20, IN_SMALL_PAGES = 1 << 20 };
    mallopt(M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
    mallopt(M_TRIM_THRESHOLD, however_large ? -1 : KEPT);
    if (however_large)
        mallopt(M_MMAP_MAX, 0);
    // The heap grows by so much, untouched, and small tensors then share its huge pages.
    char *heap = malloc(LARGEST_IN_HEAP - HUGE_PAGE);
    if (heap)
        prefer_huge_pages(heap + IN_SMALL_PAGES, LARGEST_IN_HEAP - HUGE_PAGE - IN_SMALL_PAGES);
    free(heap);
#else
    (void)however_large;
#endif
}

static bool within_limit(Scope *scope, size_t count, size_t size) {
    const Context *context = scope->context;
    double needed = (double)count * (double)size + (double)context->used_memory;
    if (needed <= (double)context->max_memory && needed < (double)PTRDIFF_MAX)
        return true;
    return fail(scope, ERROR_LIMIT, "needs %s of memory, but the limit is %s (--max-memory)",
                bytes_text(needed).text, bytes_text((double)context->max_memory).text);
}

void *scope_alloc_raw(Scope *scope, size_t count, size_t size) {
    if (!within_limit(scope, count, size))
        return NULL;
    size_t bytes = count * size;
    size_t slack = bytes >= ALIGNED_FROM ? CACHE_LINE : 0;
    char *start = malloc(sizeof(Block) + slack + bytes);
    if (!start) {
        error_set(scope, ERROR_LIMIT, "out of memory");
        return NULL;
    }
    char *data = start + sizeof(Block);
    if (slack)
        data += -(uintptr_t)data % CACHE_LINE;
    if (bytes >= HUGE_PAGE) // faulting in small pages costs more than filling them
        prefer_huge_pages(data, bytes);
    *block_of(data) = (Block){.start = start, .size = bytes};
    attach(scope, block_of(data));
    return data;
}

void *scope_alloc(Scope *scope, size_t count, size_t size) {
    void *data = scope_alloc_raw(scope, count, size);
    return data ? memset(data, 0, count * size) : NULL;
}

void *scope_copy(Scope *scope, const void *items, size_t count, size_t size) {
    void *data = scope_alloc_raw(scope, count, size);
    return data && count ? memcpy(data, items, count * size) : data;
}

void scope_free(const void *allocation) {
    if (allocation)
        destroy(block_of(allocation));
}

void scope_adopt(Scope *scope, const void *allocation) {
    detach(block_of(allocation));
    attach(scope, block_of(allocation));
}

void scope_merge(Scope *scope, Scope *other) {
    // Moving the blocks reverses them, so move them twice.
    Scope reversed = scope_open(scope->context);
    while (other->blocks)
        scope_adopt(&reversed, other->blocks + 1);
    while (reversed.blocks)
        scope_adopt(scope, reversed.blocks + 1);
}

bool scope_defer(Scope *scope, void (*release)(void *), void *resource) {
    void **slot = scope_alloc_raw(scope, 1, sizeof *slot);
    if (!slot) {
        release(resource);
        return false;
    }
    *slot = resource;
    block_of(slot)->release = release;
    return true;
}

bool scope_each_deferred(const Scope *scope, void (*release)(void *),
                         bool (*visit)(void *state, const void *resource), void *state) {
    for (const Block *block = scope->blocks; block; block = block->next)
        if (block->release == release && !visit(state, *(void *const *)(block + 1)))
            return false;
    return true;
}

void *scope_append(Scope *scope, void *items_address, size_t *count, size_t size) {
    char *items = NULL;
    memcpy(&items, items_address, sizeof items);
    if (!items || (*count + 1) * size > block_of(items)->size) {
        char *larger = scope_alloc_raw(scope, *count ? 2 * *count : 2, size);
        if (!larger)
            return NULL;
        if (items)
            memcpy(larger, items, *count * size);
        scope_free(items);
        items = larger;
        memcpy(items_address, &items, sizeof items);
    }
    return memset(items + (*count)++ * size, 0, size);
}

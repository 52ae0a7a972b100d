// One of several stable shares of a run's cases.
#ifndef CONVCHECK_BASE_SHARD_H
#define CONVCHECK_BASE_SHARD_H

#include "base/random.h"

#include <stdbool.h>
#include <string.h>

// The index counts from 1. A count of 0 takes every case.
typedef struct {
    int index, count;
} Shard;

static inline bool shard_holds(Shard shard, const char *path, const char *name) {
    uint64_t hash = hash_bytes(hash_bytes(0, path, strlen(path)), name, strlen(name));
    return !shard.count || hash % (uint64_t)shard.count + 1 == (uint64_t)shard.index;
}

#endif

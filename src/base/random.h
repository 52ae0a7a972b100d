// Seeded random numbers and stable hashes: the same on every machine.
#ifndef CONVCHECK_BASE_RANDOM_H
#define CONVCHECK_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

// `Random random = {seed}`
typedef struct {
    uint64_t state;
} Random;

uint64_t random_bits(Random *random);

// From low to high, both included.
int64_t random_between(Random *random, int64_t low, int64_t high);

// In [0, 1).
double random_unit(Random *random);

// Mean 0, variance 1.
double random_normal(Random *random);

// Chain calls by passing one result as the next seed.
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);

#endif

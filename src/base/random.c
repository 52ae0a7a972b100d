#include "base/random.h"

#include <math.h>

// SplitMix64.
uint64_t random_bits(Random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

int64_t random_between(Random *random, int64_t low, int64_t high) {
    return low + (int64_t)(random_bits(random) % (uint64_t)(high - low + 1));
}

double random_unit(Random *random) {
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

// Box and Muller.
double random_normal(Random *random) {
    double radius = sqrt(-2 * log(1 - random_unit(random)));
    return radius * cos(2 * M_PI * random_unit(random));
}

// FNV-1a, mixed at the end so that the low bits are as good as the high ones.
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size) {
    Random hash = {seed ^ 0xcbf29ce484222325U};
    for (size_t i = 0; i < size; i++)
        hash.state = (hash.state ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3U;
    return random_bits(&hash);
}

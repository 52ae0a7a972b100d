// The inner loops, of which each instruction set has two builds: one whose buffers hold doubles,
// and one, for estimates, whose buffers hold floats. The output is float64 in both.
#ifndef CONVCHECK_CONV_FAST_KERNELS_H
#define CONVCHECK_CONV_FAST_KERNELS_H

#include "tensor/dtype.h"

#include <stdint.h>

enum { CACHE_LINE = 64 }; // bytes; no vector is wider

// Elements in their stored type, at any alignment.
typedef struct {
    const char *bytes;
    DType storage;
    int64_t size; // of one element
} Source;

static inline Source source_at(Source source, int64_t offset) {
    source.bytes += offset * source.size;
    return source;
}

// `count` elements to copy, between two offsets.
typedef struct {
    int64_t from, to, count;
} CopyRange;

// The same runs, in each of several planes.
typedef struct {
    const CopyRange *runs;
    int64_t run_count;
    int64_t step; // between a run's elements in the tensor; in the buffer they are adjacent
    int64_t planes, from_pitch, to_pitch;
} Copy;

// Where one term of a sum finds its two factors.
typedef struct {
    int64_t x, w;
    int64_t fetch; // its share of the stored weights that come next, in bytes from their start
} Term;

// sums[row, p] = start + the sum over terms of w[row * w_pitch + term.w] * x[term.x + p]
typedef struct {
    int64_t rows, positions;
    const Term *terms;
    int64_t term_count;
    const void *x; // read up to a vector past the last position
    const void *w;
    int64_t w_pitch;
    const char *next_weights; // fetched into the cache meanwhile
    const void *start;        // one per row, or NULL to add to the sums
    void *sums;
    int64_t sums_pitch;
} Product;

typedef struct {
    int64_t size; // of an element in the buffers
    int lanes;
    int rows; // the most that a product may have; a power of two
    void (*gather)(const Copy *copy, Source from, void *to);
    void (*square)(void *values, int64_t count, double factor); // after scaling; 0 if not finite
    void (*multiply)(const Product *product);
    void (*scatter)(const Copy *copy, const void *from, double *to);
} Kernels;

extern const Kernels kernels_baseline, kernels_baseline_float;
extern const Kernels kernels_avx2, kernels_avx2_float;     // x86-64 only
extern const Kernels kernels_avx512, kernels_avx512_float; // x86-64 only

#endif

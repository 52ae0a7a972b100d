// The inner loops, written once. The file that includes this one defines for its instruction set:
//   KERNELS             the name of the table
//   LANES, Vector       its doubles
//   ROWS, ACCUMULATORS  the shape of the block of sums that fits its registers
//   multiply_add        a * b + c, always fused or never
//   evens_then_odds     the even lanes of one vector, then the odd lanes of another
//   HAS_MASKS           if it brings its own load_part and store_part
#ifndef CONVCHECK_CONV_FAST_KERNEL_LOOPS_H
#define CONVCHECK_CONV_FAST_KERNEL_LOOPS_H

#include "conv/fast/kernels.h"

#include <string.h>

// Such a function is compiled anew for each set of constant arguments.
#define SPECIALISED static inline __attribute__((always_inline))

// Sums stay in registers only if the loops over them vanish.
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 8")
#endif

enum { MAX_VECTORS = 8 };

SPECIALISED Vector load(const void *from) {
    Vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

SPECIALISED void store(double *to, Vector vector) {
    memcpy(to, &vector, sizeof vector);
}

// Subtracting zero changes no value, not even the sign of a zero, so it costs nothing.
SPECIALISED Vector broadcast(double value) {
    return value - (Vector){0};
}

#ifndef HAS_MASKS
// The first `count` lanes; the others are zero.
SPECIALISED Vector load_part(const void *from, int64_t count) {
    if (count == LANES)
        return load(from);
    Vector vector = {0};
    UNROLLED for (int lane = 0; lane < LANES - 1; lane++) {
        double value = 0;
        if (lane < count)
            memcpy(&value, (const char *)from + lane * sizeof value, sizeof value);
        vector[lane] = value;
    }
    return vector;
}

SPECIALISED void store_part(double *to, Vector vector, int64_t count) {
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        if (lane < count)
            to[lane] = vector[lane];
    }
}
#endif

// A block of sums that stays in registers. Its last vector has `last_lanes` positions.
SPECIALISED void multiply_block(const Product *product, int64_t position, int rows, int vectors,
                                int64_t last_lanes, bool prefetch) {
    Vector sum[ROWS][MAX_VECTORS];
    double *sums = product->sums + position;
    const int64_t sums_pitch = product->sums_pitch;
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            const double *from = sums + row * sums_pitch + v * LANES;
            sum[row][v] = product->start    ? broadcast(product->start[row])
                          : v + 1 < vectors ? load(from)
                                            : load_part(from, last_lanes);
        }
    }
    const double *inputs = product->x + position;
    const Term *term = product->terms;
    const Term *end = term + product->term_count;
    do {
        Vector x[MAX_VECTORS];
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            x[v] = load(inputs + term->x + v * LANES);
        }
        if (prefetch)
            __builtin_prefetch(product->next_weights + term->fetch, 0, 2);
        const double *weights = product->w + term->w;
        UNROLLED for (int64_t row = 0; row < rows; row++) {
            Vector w = broadcast(weights[row * product->w_pitch]);
            UNROLLED for (int v = 0; v < vectors; v++) {
                sum[row][v] = multiply_add(w, x[v], sum[row][v]);
            }
        }
    } while (++term < end);
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            double *to = sums + row * sums_pitch + v * LANES;
            if (v + 1 < vectors)
                store(to, sum[row][v]);
            else
                store_part(to, sum[row][v], last_lanes);
        }
    }
}

// Takes blocks of so many vectors while they fit, and gives the position that it reached.
SPECIALISED int64_t multiply_blocks(const Product *product, int64_t position, int rows,
                                    int vectors) {
    const int64_t before_last = (int64_t)(vectors - 1) * LANES;
    for (; position + before_last < product->positions; position += before_last + LANES) {
        int64_t left = product->positions - position - before_last;
        if (vectors == 3 && left > LANES && left <= 2 * LANES)
            break; // two blocks of two are faster than three and one
        int64_t last_lanes = left < LANES ? left : LANES;
        if (rows == ROWS && position == 0)
            multiply_block(product, position, rows, vectors, last_lanes, true);
        else
            multiply_block(product, position, rows, vectors, last_lanes, false);
    }
    return position;
}

// Takes so many rows off the product, if it has them.
SPECIALISED void multiply_rows(Product *product, int rows) {
    if (rows > ROWS || product->rows < rows)
        return;
    const int widest = ACCUMULATORS / rows < MAX_VECTORS ? ACCUMULATORS / rows : MAX_VECTORS;
    int64_t position = multiply_blocks(product, 0, rows, widest);
    if (widest > 4)
        position = multiply_blocks(product, position, rows, 4);
    if (widest > 2)
        position = multiply_blocks(product, position, rows, 2);
    multiply_blocks(product, position, rows, 1);
    product->rows -= rows;
    if (product->rows > 0) {
        product->w += rows * product->w_pitch;
        product->sums += rows * product->sums_pitch;
        product->start = product->start ? product->start + rows : NULL;
    }
}

static void multiply(const Product *product) {
    Product rest = *product;
    multiply_rows(&rest, 8);
    multiply_rows(&rest, 4);
    multiply_rows(&rest, 3);
    multiply_rows(&rest, 2);
    multiply_rows(&rest, 1);
}

SPECIALISED Vector widen(const char *from) {
    Vector vector = {0};
    float narrow[LANES];
    memcpy(narrow, from, sizeof narrow);
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        vector[lane] = narrow[lane];
    }
    return vector;
}

SPECIALISED double read_element(const char *from, DType storage, int64_t index) {
    double wide;
    float narrow;
    if (storage == DTYPE_FLOAT64) {
        memcpy(&wide, from + index * sizeof wide, sizeof wide);
        return wide;
    }
    memcpy(&narrow, from + index * sizeof narrow, sizeof narrow);
    return narrow;
}

// Elements `step` apart, from the `first` such on. Touches nothing past the last of them.
SPECIALISED Vector read_vector(const char *from, DType storage, int64_t step, int64_t first) {
    if (storage == DTYPE_FLOAT64 && step == 1)
        return load(from + first * sizeof(double));
    if (storage == DTYPE_FLOAT32 && step == 1)
        return widen(from + first * sizeof(float));
    if (storage == DTYPE_FLOAT64 && step == 2) {
        const char *low = from + 2 * first * sizeof(double);
        return evens_then_odds(load(low), load(low + (LANES - 1) * sizeof(double)));
    }
    Vector vector = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        vector[lane] = read_element(from, storage, (first + lane) * step);
    }
    return vector;
}

// From float64 or float32. The last vector of a run overlaps the one before it.
SPECIALISED void copy_run(const char *from, DType storage, int64_t step, int64_t count,
                          double *to) {
    if (count >= LANES) {
        for (int64_t next = 0; next < count; next += LANES) {
            int64_t i = next < count - LANES ? next : count - LANES;
            store(to + i, read_vector(from, storage, step, i));
        }
    } else if (storage == DTYPE_FLOAT64 && step == 1) {
        store_part(to, load_part(from, count), count);
    } else {
        for (int64_t i = 0; i < count; i++)
            to[i] = read_element(from, storage, i * step);
    }
}

SPECIALISED void gather_run(Source from, DType storage, int64_t step, int64_t count, double *to) {
    if (storage == DTYPE_FLOAT64 || storage == DTYPE_FLOAT32)
        copy_run(from.bytes, storage, step, count, to);
    else if (step == 1)
        dtype_decode(storage, from.bytes, (size_t)count, to);
    else
        for (int64_t i = 0; i < count; i++)
            dtype_decode(storage, source_at(from, i * step).bytes, 1, to + i);
}

SPECIALISED void gather_planes(Copy copy, Source from, DType storage, int64_t step, double *to) {
    for (int64_t plane = 0; plane < copy.planes; plane++) {
        for (const CopyRange *run = copy.runs; run < copy.runs + copy.run_count; run++) {
            gather_run(source_at(from, plane * copy.from_pitch + run->from), storage, step,
                       run->count, to + plane * copy.to_pitch + run->to);
        }
    }
}

static void gather(const Copy *copy, Source from, double *to) {
    if (from.storage == DTYPE_FLOAT64 && copy->step == 1)
        gather_planes(*copy, from, DTYPE_FLOAT64, 1, to);
    else if (from.storage == DTYPE_FLOAT64 && copy->step == 2)
        gather_planes(*copy, from, DTYPE_FLOAT64, 2, to);
    else if (from.storage == DTYPE_FLOAT32 && copy->step == 1)
        gather_planes(*copy, from, DTYPE_FLOAT32, 1, to);
    else
        gather_planes(*copy, from, from.storage, copy->step, to);
}

static bool all_finite(const Copy *copy, const double *to) {
    typedef int64_t Mask __attribute__((vector_size(sizeof(Vector))));
    Mask found = {0};
    for (int64_t plane = 0; plane < copy->planes; plane++) {
        for (const CopyRange *run = copy->runs; run < copy->runs + copy->run_count; run++) {
            const double *values = to + plane * copy->to_pitch + run->to;
            int64_t i = 0;
            for (; i + LANES < run->count; i += LANES)
                found |= load(values + i) * 0 != 0;
            found |= load_part(values + i, run->count - i) * 0 != 0;
        }
    }
    int64_t any = 0;
    for (int lane = 0; lane < LANES; lane++)
        any |= found[lane];
    return any == 0;
}

static void scatter(const Copy *shared, const double *from, double *to) {
    const Copy copy = *shared;
    for (int64_t plane = 0; plane < copy.planes; plane++) {
        for (const CopyRange *run = copy.runs; run < copy.runs + copy.run_count; run++) {
            const double *sums = from + plane * copy.from_pitch + run->from;
            double *y = to + plane * copy.to_pitch + run->to;
            if (copy.step == 1) {
                copy_run((const char *)sums, DTYPE_FLOAT64, 1, run->count, y);
                continue;
            }
            for (int64_t i = 0; i < run->count; i++)
                y[i * copy.step] = sums[i];
        }
    }
}

const Kernels KERNELS = {LANES, ROWS, gather, all_finite, multiply, scatter};

#endif

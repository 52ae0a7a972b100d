// The inner loops, written once. The file that includes this one defines for its instruction set:
//   KERNELS               the name of the table
//   Real, LANES, Vector   what the sums are kept in
//   ROWS, ACCUMULATORS    the shape of the block of sums that fits its registers
//   multiply_add          a * b + c, always fused or never
//   HAS_MASKS             if it brings its own versions of the functions in lanes.h
#ifndef CONVCHECK_CONV_FAST_KERNEL_LOOPS_H
#define CONVCHECK_CONV_FAST_KERNEL_LOOPS_H

#include "conv/fast/lanes.h"

enum { MAX_VECTORS = 8 };

// A block of sums that stays in registers. Its last vector has `last_lanes` positions.
SPECIALISED void multiply_block(const Product *product, int64_t position, int rows, int vectors,
                                int64_t last_lanes, bool prefetch) {
    Vector sum[ROWS][MAX_VECTORS];
    Real *sums = (Real *)product->sums + position;
    const Real *start = product->start;
    const int64_t sums_pitch = product->sums_pitch;
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            const Real *from = sums + row * sums_pitch + v * LANES;
            sum[row][v] = start             ? broadcast(start[row])
                          : v + 1 < vectors ? load(from)
                                            : load_part(from, last_lanes);
        }
    }
    const Real *inputs = (const Real *)product->x + position;
    const Term *term = product->terms;
    const Term *end = term + product->term_count;
    do {
        Vector x[MAX_VECTORS];
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            x[v] = load(inputs + term->x + v * LANES);
        }
        if (prefetch)
            __builtin_prefetch(product->next_weights + term->fetch, 0, 2);
        const Real *weights = (const Real *)product->w + term->w;
        UNROLLED for (int64_t row = 0; row < rows; row++) {
            Vector w = broadcast(weights[row * product->w_pitch]);
            UNROLLED for (int v = 0; v < vectors; v++) {
                sum[row][v] = multiply_add(w, x[v], sum[row][v]);
            }
        }
    } while (++term < end);
    UNROLLED for (int64_t row = 0; row < rows; row++) {
        UNROLLED for (int64_t v = 0; v < vectors; v++) {
            Real *to = sums + row * sums_pitch + v * LANES;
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
        product->w = (const Real *)product->w + rows * product->w_pitch;
        product->sums = (Real *)product->sums + rows * product->sums_pitch;
        product->start = product->start ? (const Real *)product->start + rows : NULL;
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

// The first `count` of the elements that lie `step` apart. Touches nothing past the last of them.
SPECIALISED Vector read_lanes(const char *from, DType storage, int64_t step, int64_t count) {
    if (step == 1)
        return storage == DTYPE_FLOAT64 ? load_doubles(from, count) : load_floats(from, count);
    if (storage == DTYPE_FLOAT64 && step == 2)
        return load_even_doubles(from, count);
    return load_each(from, storage, step, count);
}

// Any other stored type goes through doubles.
static void decode_run(Source from, int64_t step, int64_t count, Real *to) {
    enum { PIECE = 256 };
    double values[PIECE];
    for (int64_t first = 0; first < count; first += PIECE) {
        int64_t size = min_i64(PIECE, count - first);
        if (step == 1)
            dtype_decode(from.storage, source_at(from, first).bytes, (size_t)size, values);
        for (int64_t i = 0; step != 1 && i < size; i++)
            dtype_decode(from.storage, source_at(from, (first + i) * step).bytes, 1, values + i);
        for (int64_t i = 0; i < size; i++)
            to[first + i] = (Real)values[i];
    }
}

// Meanwhile fetches the same run from `ahead` bytes further on.
SPECIALISED void gather_run(Source from, DType storage, int64_t step, int64_t count, int64_t ahead,
                            Real *to) {
    if (storage != DTYPE_FLOAT64 && storage != DTYPE_FLOAT32) {
        decode_run(from, step, count, to);
        return;
    }
    const int64_t bytes =
        step * (int64_t)(storage == DTYPE_FLOAT64 ? sizeof(double) : sizeof(float));
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        for (int64_t line = 0; step <= 2 && line < LANES * bytes; line += CACHE_LINE)
            __builtin_prefetch(from.bytes + i * bytes + ahead + line);
        store(to + i, read_lanes(from.bytes + i * bytes, storage, step, LANES));
    }
    __builtin_prefetch(from.bytes + (count - 1) * bytes + ahead);
    if (i < count)
        store_part(to + i, read_lanes(from.bytes + i * bytes, storage, step, count - i), count - i);
}

SPECIALISED void gather_planes(Copy copy, Source from, DType storage, int64_t step, Real *to) {
    // Planes lie too far apart for the processor to foresee. Short ones need a longer lead.
    enum { SHORT_PLANE = 64, LONG_LEAD = 16 };
    int64_t distance = copy.run_count * copy.runs->count < SHORT_PLANE ? LONG_LEAD : 1;
    for (int64_t plane = 0; plane < copy.planes; plane++) {
        int64_t ahead = plane + distance < copy.planes ? distance * copy.from_pitch * from.size : 0;
        for (const CopyRange *run = copy.runs; run < copy.runs + copy.run_count; run++) {
            gather_run(source_at(from, plane * copy.from_pitch + run->from), storage, step,
                       run->count, ahead, to + plane * copy.to_pitch + run->to);
        }
    }
}

static void gather(const Copy *copy, Source from, void *to) {
    if (from.storage == DTYPE_FLOAT64 && copy->step == 1)
        gather_planes(*copy, from, DTYPE_FLOAT64, 1, to);
    else if (from.storage == DTYPE_FLOAT64 && copy->step == 2)
        gather_planes(*copy, from, DTYPE_FLOAT64, 2, to);
    else if (from.storage == DTYPE_FLOAT32 && copy->step == 1)
        gather_planes(*copy, from, DTYPE_FLOAT32, 1, to);
    else
        gather_planes(*copy, from, from.storage, copy->step, to);
}

static void square(void *buffer, int64_t count, double factor) {
    Real *values = buffer;
    for (int64_t i = 0; i < count; i++) {
        Real scaled = (values[i] - values[i] == 0 ? values[i] : 0) * (Real)factor;
        values[i] = scaled * scaled;
    }
}

SPECIALISED void scatter_run(const Real *sums, int64_t step, int64_t count, double *y) {
    int64_t i = 0;
    for (; step == 1 && i + LANES <= count; i += LANES)
        store_doubles(y + i, load(sums + i), LANES);
    if (step == 1 && i < count)
        store_doubles(y + i, load_part(sums + i, count - i), count - i);
    for (; step != 1 && i < count; i++)
        y[i * step] = sums[i];
}

SPECIALISED void scatter_planes(Copy copy, int64_t step, const Real *from, double *to) {
    for (int64_t plane = 0; plane < copy.planes; plane++) {
        for (const CopyRange *run = copy.runs; run < copy.runs + copy.run_count; run++) {
            scatter_run(from + plane * copy.from_pitch + run->from, step, run->count,
                        to + plane * copy.to_pitch + run->to);
        }
    }
}

// Where the maps lie side by side in the output, as a matrix's columns do.
static void scatter_across(Copy copy, const Real *from, double *to) {
    for (const CopyRange *run = copy.runs; run < copy.runs + copy.run_count; run++) {
        for (int64_t i = 0; i < run->count; i++) {
            const Real *sums = from + run->from + i;
            double *y = to + run->to + i * copy.step;
            UNROLLED for (int64_t plane = 0; plane < ROWS; plane++) {
                y[plane] = sums[plane * copy.from_pitch];
            }
        }
    }
}

static void scatter(const Copy *copy, const void *from, double *to) {
    if (copy->step == 1)
        scatter_planes(*copy, 1, from, to);
    else if (copy->to_pitch == 1 && copy->planes == ROWS)
        scatter_across(*copy, from, to);
    else
        scatter_planes(*copy, copy->step, from, to);
}

const Kernels KERNELS = {sizeof(Real), LANES, ROWS, gather, square, multiply, scatter};

#endif

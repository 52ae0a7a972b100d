#include "graph/ops/lines.h"

#include "base/pool.h"
#include "graph/ops/vector.h"

// Strided lines are gathered this many at a time, which uses each cache line whole.
enum { TILE = 16 };

typedef struct {
    Lines lines;
    LineKernel *kernel;
    const void *settings;
    const double *x;
    double *y;
    size_t tile_width, tiles_per_block, tile_count, tiles_per_task;
    double *scratch; // one tile of x and one of y for each worker
} LinesJob;

Lines lines_along(const Shape *shape, int first, int end) {
    size_t length = (size_t)shape_product(shape, first, end);
    return (Lines){(size_t)shape_product(shape, 0, first), length,
                   (size_t)shape_product(shape, end, shape->rank), length};
}

static void apply_contiguous(void *argument, size_t begin, size_t end) {
    const LinesJob *job = argument;
    for (size_t line = begin; line < end; line++) {
        job->kernel(job->settings, job->x + line * job->lines.length, job->lines.length,
                    job->y + line * job->lines.out_length);
    }
}

static void apply_tile(const LinesJob *job, size_t tile, double *in, double *out) {
    Lines lines = job->lines;
    size_t block = tile / job->tiles_per_block;
    size_t first = tile % job->tiles_per_block * job->tile_width;
    size_t width = (size_t)min_i64((int64_t)job->tile_width, (int64_t)(lines.inner - first));
    for (size_t i = 0; i < lines.length; i++) {
        const double *row = job->x + (block * lines.length + i) * lines.inner + first;
        for (size_t line = 0; line < width; line++) {
            in[line * lines.length + i] = row[line];
        }
    }
    for (size_t line = 0; line < width; line++) {
        job->kernel(job->settings, in + line * lines.length, lines.length,
                    out + line * lines.out_length);
    }
    for (size_t i = 0; i < lines.out_length; i++) {
        double *row = job->y + (block * lines.out_length + i) * lines.inner + first;
        for (size_t line = 0; line < width; line++) {
            row[line] = out[line * lines.out_length + i];
        }
    }
}

static void apply_tiles(void *argument, size_t task, int worker) {
    const LinesJob *job = argument;
    size_t in_size = job->tile_width * job->lines.length;
    size_t out_size = job->tile_width * job->lines.out_length;
    double *in = job->scratch + (size_t)worker * (in_size + out_size);
    size_t first = task * job->tiles_per_task;
    for (size_t tile = first; tile < first + job->tiles_per_task && tile < job->tile_count;
         tile++) {
        apply_tile(job, tile, in, in + in_size);
    }
}

bool lines_apply(Scope *scope, Lines lines, LineKernel *kernel, const void *settings,
                 const double *x, double *y) {
    LinesJob job = {.lines = lines, .kernel = kernel, .settings = settings, .x = x};
    job.y = y;
    if (lines.inner == 1) {
        parallel_ranges(scope, lines.outer, 1 + GRAIN / (lines.length + 1), apply_contiguous, &job);
        return true;
    }
    job.tile_width = lines.inner < TILE ? lines.inner : TILE;
    job.tiles_per_block = (lines.inner + TILE - 1) / TILE;
    job.tile_count = lines.outer * job.tiles_per_block;
    job.tiles_per_task = 1 + GRAIN / (job.tile_width * lines.length + 1);
    job.scratch = scope_alloc_raw(scope, job.tile_width * (lines.length + lines.out_length),
                                  (size_t)parallel_width(scope) * sizeof(double));
    if (!job.scratch) {
        return false;
    }
    parallel_for(scope, (job.tile_count + job.tiles_per_task - 1) / job.tiles_per_task, apply_tiles,
                 &job);
    return true;
}

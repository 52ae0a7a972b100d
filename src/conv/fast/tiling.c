#include "conv/fast/tiling.h"

// Sizes in cache lines. The staged inputs and the sums stay in the second-level cache, and a slice
// of weights in the first.
enum { STAGE_LINES = 3 * 1024, SUMS_LINES = 8 * 1024, SLICE_LINES = 576 };

enum {
    SLICE_TERMS = 288, // enough to repay loading and storing the sums
    NARROW_TILE = 30,  // cache lines of positions: enough to repay converting a weight
    WIDE_TILE = 256,
    TASKS_PER_THREAD = 4,
};

// Rough costs in cycles.
static const double COPY_COST = 0.3;
static const double RUN_COST = 4;
static const double TASK_COST = 20000; // less work is not worth another thread

static int64_t round_up(int64_t value, int64_t unit) {
    return ceil_div(value, unit) * unit;
}

// An odd number of cache lines, so that equally spaced rows do not evict each other.
static int64_t spread_pitch(const Tiling *tiling, int64_t size) {
    return (ceil_div(size, tiling->line) | 1) * tiling->line;
}

// Parts of nearly equal size: at most `most`, before rounding up to a multiple of `unit`.
static Split split_evenly(int64_t total, int64_t most, int64_t unit) {
    if (total <= most)
        return (Split){total, 1};
    int64_t size = min_i64(total, round_up(ceil_div(total, ceil_div(total, most)), unit));
    return (Split){size, ceil_div(total, size)};
}

static void set_sharing(TileAxis *tile, const Axis *axis, bool shared) {
    tile->shared = shared;
    if (axis->transposed) {
        int64_t reach = tap_start(axis, 0) - tap_start(axis, axis->kernel - 1);
        tile->segments = shared ? 1 : min_i64(axis->kernel, reach + 1);
        tile->halo = shared ? reach : 0;
    } else {
        tile->segments = shared ? min_i64(axis->kernel, axis->period) : axis->kernel;
        tile->halo = shared ? (axis->kernel - 1) / axis->period * axis->shift : 0;
    }
}

static double staged_length(const TileAxis *tile) {
    return (double)tile->segments * (double)(tile->size + tile->halo);
}

// Whole inner axes and a part of the next, each staged in the way that takes less room. The
// parts are as many as the threads can share evenly.
static void shape_tile(Tiling *tiling, const Layer *layer, int64_t positions, int lanes,
                       int threads) {
    tiling->tiles = 1;
    for (int a = layer->rank - 1; a >= 0; a--) {
        const Axis *axis = &layer->axis[a];
        int64_t count = ceil_div(axis->grid, positions);
        int64_t most = count > threads ? ceil_div(axis->grid, round_up(count, threads)) : positions;
        Split split =
            split_evenly(axis->grid, most, a == layer->rank - 1 && most > lanes ? lanes : 1);
        TileAxis apart = {.size = split.size, .count = split.count};
        TileAxis shared = apart;
        set_sharing(&apart, axis, false);
        set_sharing(&shared, axis, true);
        tiling->axis[a] = staged_length(&shared) < staged_length(&apart) ? shared : apart;
        tiling->tiles *= split.count;
        positions = split.count > 1 ? 1 : max_i64(1, (positions + split.size / 2) / split.size);
    }
}

typedef struct {
    double staged, input_runs;
    double positions; // with the halos between rows
    double outputs, output_runs;
    bool direct;
} Footprint;

static Footprint footprint(const Tiling *tiling, const Layer *layer) {
    Footprint sizes = {1, 1, 1,
                       1, 1, layer->phases == 1 && tiling->line * sizeof(double) == CACHE_LINE};
    double pitch = 1;
    for (int a = layer->rank - 1; a >= 0; a--) {
        const TileAxis *tile = &tiling->axis[a];
        const Axis *axis = &layer->axis[a];
        bool innermost = a == layer->rank - 1;
        sizes.staged *= staged_length(tile);
        sizes.input_runs *= innermost ? (double)tile->segments : staged_length(tile);
        sizes.positions += (double)(tile->size - 1) * pitch;
        sizes.outputs *= (double)(axis->phases * tile->size);
        sizes.output_runs *= (double)(axis->phases * (innermost ? 1 : tile->size));
        sizes.direct &=
            axis->write_step == 1 && (tile->size == 1 || pitch == (double)axis->y_pitch);
        pitch *= (double)(tile->size + tile->halo);
    }
    sizes.direct &= sizes.positions == sizes.outputs;
    return sizes;
}

// Cycles for one tile of one group.
static double tile_cost(const Footprint *sizes, const Layer *layer, const Kernels *kernels) {
    double vectors = (double)(int64_t)((sizes->positions - 1) / kernels->lanes) + 1;
    double products = vectors * (double)layer->maps * (double)layer->taps / 2;
    double staging = sizes->staged * COPY_COST + sizes->input_runs * RUN_COST;
    double storing = sizes->direct ? 0 : sizes->outputs * COPY_COST + sizes->output_runs * RUN_COST;
    return (products + staging) * (double)layer->channels + storing * (double)layer->maps;
}

// Gives up sharing on each axis where the halo costs more than the extra copies.
static Footprint drop_costly_halos(Tiling *tiling, const Layer *layer, const Kernels *kernels) {
    Footprint best = footprint(tiling, layer);
    for (int a = layer->rank - 1; a > 0 && tiling->axis[a].count == 1; a--) {
        if (tiling->axis[a].halo == 0)
            continue;
        set_sharing(&tiling->axis[a], &layer->axis[a], false);
        Footprint apart = footprint(tiling, layer);
        if (apart.staged <= (double)(STAGE_LINES * tiling->line) &&
            tile_cost(&apart, layer, kernels) < tile_cost(&best, layer, kernels))
            best = apart;
        else
            set_sharing(&tiling->axis[a], &layer->axis[a], true);
    }
    return best;
}

// A thin layer can afford wide tiles, and needs them: it has few products to hide its halos behind.
static int64_t wanted_positions(const Layer *layer, int64_t line) {
    int64_t depth = min_i64(layer->channels, 2 * layer->maps);
    int64_t positions = min_i64(STAGE_LINES * line / 2 / depth, WIDE_TILE * line) / layer->phases;
    return max_i64(positions, NARROW_TILE * line / (layer->phases > 4 ? 2 : 1));
}

static Footprint choose_tile(Tiling *tiling, const Layer *layer, const Kernels *kernels,
                             int threads) {
    // Only a huge kernel needs a second round.
    for (int64_t positions = wanted_positions(layer, tiling->line);; positions /= 2) {
        shape_tile(tiling, layer, positions, kernels->lanes, threads);
        Footprint sizes = footprint(tiling, layer);
        double room = (double)(STAGE_LINES * tiling->line) + 4 * (double)layer->taps;
        if (positions == 1 ||
            (sizes.staged <= room && sizes.positions * (double)layer->phases <= room))
            return drop_costly_halos(tiling, layer, kernels);
    }
}

static void lay_out_buffers(Tiling *tiling, const Layer *layer, const Footprint *sizes) {
    int64_t pitch = 1;
    for (int a = layer->rank - 1; a >= 0; a--) {
        tiling->axis[a].pitch = pitch;
        pitch *= tiling->axis[a].size + tiling->axis[a].halo;
    }
    int64_t phase_pitch = round_up((int64_t)sizes->positions, tiling->line);
    for (int a = layer->rank - 1; a >= 0; a--) {
        tiling->axis[a].segment_pitch = pitch;
        tiling->axis[a].phase_pitch = phase_pitch;
        pitch *= tiling->axis[a].segments;
        phase_pitch *= layer->axis[a].phases;
    }
    tiling->channel_pitch = spread_pitch(tiling, pitch);
    tiling->map_pitch = spread_pitch(tiling, phase_pitch);
    tiling->most_runs =
        max_i64(layer->taps, max_i64((int64_t)sizes->input_runs, (int64_t)sizes->output_runs));
    tiling->direct = sizes->direct;
}

static void split_channels(Tiling *tiling, const Layer *layer, const Kernels *kernels) {
    tiling->panel = min_i64(layer->maps, kernels->rows);
    int64_t terms =
        min_i64(SLICE_TERMS * layer->phases, SLICE_LINES * tiling->line / tiling->panel);
    int64_t chunk = max_i64(1, STAGE_LINES * tiling->line / tiling->channel_pitch);
    tiling->chunk = split_evenly(layer->channels, chunk, 1).size;
    tiling->slice = split_evenly(tiling->chunk, max_i64(1, terms / layer->taps), 1).size;
    tiling->weight_pitch = layer->channel_major ? tiling->panel * layer->taps
                                                : spread_pitch(tiling, tiling->slice * layer->taps);
}

// Splitting the maps makes each part stage the same inputs, so it is the last resort.
static void split_tasks(Tiling *tiling, const Layer *layer, const Kernels *kernels, double cost,
                        int threads) {
    double affordable = cost * (double)tiling->tiles * (double)layer->groups / TASK_COST;
    tiling->threads = affordable < threads ? (int)max_i64(1, (int64_t)affordable) : threads;
    int64_t tasks = tiling->threads > 1 ? (int64_t)tiling->threads * TASKS_PER_THREAD : 1;
    int64_t parts = ceil_div(tasks, tiling->tiles);
    tiling->groups = split_evenly(layer->groups, ceil_div(layer->groups, parts), 1);

    int64_t so_far = tiling->tiles * tiling->groups.count;
    parts = 1;
    while (so_far * parts < tasks && so_far * parts % tiling->threads != 0)
        parts++;
    int64_t most = ceil_div(layer->maps, parts);
    if (tiling->chunk < layer->channels)
        most = min_i64(most, max_i64(1, SUMS_LINES * tiling->line / tiling->map_pitch));
    tiling->maps = split_evenly(layer->maps, most, kernels->rows);
}

void tiling_choose(Tiling *tiling, const Layer *layer, const Kernels *kernels, int threads) {
    tiling->line = CACHE_LINE / kernels->size;
    Footprint sizes = choose_tile(tiling, layer, kernels, threads);
    lay_out_buffers(tiling, layer, &sizes);
    split_channels(tiling, layer, kernels);
    split_tasks(tiling, layer, kernels, tile_cost(&sizes, layer, kernels), threads);
}

#include "conv/fast/addresses.h"

#include <string.h>

// A list is built from the innermost axis outwards: each axis repeats the runs so far, once for
// each of its own offsets.
typedef struct {
    CopyRange *runs;
    int64_t count;
    int64_t repeats; // runs of the next list, which follows this one in memory
} List;

static void list_repeat(List *list, int64_t from, int64_t to) {
    CopyRange *next = list->runs + list->count + list->repeats;
    for (int64_t i = 0; i < list->count; i++) {
        const CopyRange *run = &list->runs[i];
        next[i] = (CopyRange){run->from + from, run->to + to, run->count};
    }
    list->repeats += list->count;
}

static void list_finish_axis(List *list) {
    memmove(list->runs, list->runs + list->count, (size_t)list->repeats * sizeof(CopyRange));
    list->count = list->repeats;
    list->repeats = 0;
}

void tile_locate(Tile *tile, const Layer *layer, const Tiling *tiling, int64_t index) {
    tile->positions = 1;
    for (int a = layer->rank - 1; a >= 0; a--) {
        const TileAxis *axis = &tiling->axis[a];
        tile->first[a] = index % axis->count * axis->size;
        tile->size[a] = min_i64(axis->size, layer->axis[a].grid - tile->first[a]);
        tile->positions += (tile->size[a] - 1) * axis->pitch;
        index /= axis->count;
    }
}

// Whether segments are numbered by where they start, since several taps may start alike.
static bool segments_by_start(const Axis *axis, const TileAxis *tile) {
    return axis->transposed && (tile->shared || tile->segments < axis->kernel);
}

// The input that a segment holds first, for grid position 0.
static int64_t segment_start(const Axis *axis, const TileAxis *tile, int64_t segment) {
    return segments_by_start(axis, tile) ? tap_start(axis, axis->kernel - 1) + segment
                                         : tap_start(axis, segment);
}

// Where a tap's values begin in the staged inputs.
static int64_t tap_offset(const Axis *axis, const TileAxis *tile, int64_t tap) {
    if (segments_by_start(axis, tile)) {
        int64_t distance = tap_start(axis, tap) - tap_start(axis, axis->kernel - 1);
        return distance * (tile->shared ? tile->pitch : tile->segment_pitch);
    }
    return tap % tile->segments * tile->segment_pitch +
           tap / tile->segments * axis->shift * tile->pitch;
}

Copy input_runs(const Layer *layer, const Tiling *tiling, const Tile *tile, CopyRange *runs) {
    const Axis *innermost = &layer->axis[layer->rank - 1];
    List list = {.runs = runs};
    for (int a = layer->rank - 1; a >= 0; a--) {
        const Axis *axis = &layer->axis[a];
        const TileAxis *staged = &tiling->axis[a];
        int64_t step = axis->read_step;
        for (int64_t segment = 0; segment < staged->segments; segment++) {
            int64_t start = tile->first[a] * step + segment_start(axis, staged, segment);
            int64_t first = max_i64(0, ceil_div(-start, step));
            int64_t end = min_i64(tile->size[a] + staged->halo, ceil_div(axis->in - start, step));
            for (int64_t i = first; i < end; i++) {
                int64_t from = (start + i * step) * axis->x_pitch;
                int64_t to = segment * staged->segment_pitch + i * staged->pitch;
                if (axis == innermost) {
                    runs[list.repeats++] = (CopyRange){from, to, end - first};
                    break;
                }
                list_repeat(&list, from, to);
            }
        }
        list_finish_axis(&list);
    }
    return (Copy){.runs = runs,
                  .run_count = list.count,
                  .step = innermost->read_step * innermost->x_pitch,
                  .from_pitch = layer->x_channel_pitch,
                  .to_pitch = tiling->channel_pitch};
}

Copy output_runs(const Layer *layer, const Tiling *tiling, const Tile *tile, CopyRange *runs) {
    const Axis *innermost = &layer->axis[layer->rank - 1];
    List list = {.runs = runs};
    for (int a = layer->rank - 1; a >= 0; a--) {
        const Axis *axis = &layer->axis[a];
        const TileAxis *sums = &tiling->axis[a];
        int64_t step = axis->write_step;
        for (int64_t phase = 0; phase < axis->phases; phase++) {
            int64_t start = tile->first[a] * step + phase_start(axis, phase);
            int64_t end = min_i64(tile->size[a], ceil_div(axis->out - start, step));
            for (int64_t i = 0; i < end; i++) {
                int64_t from = phase * sums->phase_pitch + i * sums->pitch;
                int64_t to = (start + i * step) * axis->y_pitch;
                if (axis == innermost) {
                    runs[list.repeats++] = (CopyRange){from, to, end};
                    break;
                }
                list_repeat(&list, from, to);
            }
        }
        list_finish_axis(&list);
    }
    return (Copy){.runs = runs,
                  .run_count = list.count,
                  .step = innermost->write_step * innermost->y_pitch,
                  .from_pitch = tiling->map_pitch,
                  .to_pitch = layer->y_map_pitch};
}

// One run per tap of the phase: from its place in the kernel to its place in the staged inputs.
static Phase list_taps(const Layer *layer, const Tiling *tiling, int64_t index, CopyRange *runs) {
    runs[0] = (CopyRange){0};
    List list = {.runs = runs, .count = 1};
    int64_t kernel_pitch = 1;
    int64_t sums = 0;
    for (int a = layer->rank - 1; a >= 0; a--) {
        const Axis *axis = &layer->axis[a];
        int64_t phase = index % axis->phases;
        index /= axis->phases;
        for (int64_t tap = phase; tap < axis->kernel; tap += axis->phases)
            list_repeat(&list, tap * kernel_pitch, tap_offset(axis, &tiling->axis[a], tap));
        list_finish_axis(&list);
        kernel_pitch *= axis->kernel;
        sums += phase * tiling->axis[a].phase_pitch;
    }
    return (Phase){.taps = list.count, .sums = sums};
}

// A slice has as many stored weights per term as its panel has maps. This deals them out in pieces
// that lie together in memory.
static int64_t weight_share(const Layer *layer, const Tiling *tiling, int64_t channel,
                            int64_t tap) {
    int64_t term = channel * layer->taps + tap;
    int64_t map = term & (tiling->panel - 1);
    int64_t offset = layer->channel_major
                         ? channel * layer->maps * layer->taps + tap * tiling->panel
                         : map * layer->channels * layer->taps + term - map;
    return offset * layer->w.size;
}

void list_phases(const Layer *layer, const Tiling *tiling, CopyRange *runs, Phase *phases,
                 Term *terms) {
    int64_t w_pitch = layer->channel_major ? tiling->weight_pitch : layer->taps;
    for (int64_t index = 0; index < layer->phases; index++) {
        Phase *phase = &phases[index];
        *phase = list_taps(layer, tiling, index, runs);
        phase->terms = terms;
        for (int64_t channel = 0; channel < tiling->slice; channel++) {
            for (int64_t tap = 0; tap < phase->taps; tap++) {
                *terms++ = (Term){.x = channel * tiling->channel_pitch + runs[tap].to,
                                  .w = channel * w_pitch + runs[tap].from,
                                  .fetch = weight_share(layer, tiling, channel, runs[tap].from)};
            }
        }
    }
}

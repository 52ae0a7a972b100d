#include "conv/fast/execute.h"

#include "base/pool.h"
#include "conv/fast/addresses.h"

#include <fenv.h>
#include <string.h>

// A float has lost its digits, or its value.
enum { OUT_OF_RANGE = FE_OVERFLOW | FE_UNDERFLOW };

// Byte offsets of one thread's buffers.
typedef struct {
    size_t staged, weights, sums, input_runs, output_runs, size;
} Workspace;

typedef struct {
    const Layer *layer;
    const Kernels *kernels;
    Tiling tiling;
    Phase *phases;
    char *bias; // in the kernels' type
    Workspace workspace;
    char *workspaces;
    atomic_int_fast64_t next_task;
    int64_t end_task; // of the current round
    atomic_bool out_of_range;
} Job;

typedef struct {
    Job *job;
    Tile tile;
    Copy input, output;
    char *staged, *weights, *sums;
    int64_t group, first_map, end_map;
} Task;

static Source stored_weights(const Task *task, int64_t map, int64_t channel) {
    const Layer *layer = task->job->layer;
    int64_t pair =
        layer->channel_major ? channel * layer->maps + map : map * layer->channels + channel;
    return source_at(layer->w, (task->group * layer->maps * layer->channels + pair) * layer->taps);
}

// The slice that follows the one at (map, channel), while channels [first, end) are staged.
static Source next_weights(const Task *task, int64_t map, int64_t channel, int64_t first,
                           int64_t end) {
    const Tiling *tiling = &task->job->tiling;
    if (channel + tiling->slice < end)
        return stored_weights(task, map, channel + tiling->slice);
    if (map + tiling->panel < task->end_map)
        return stored_weights(task, map + tiling->panel, first);
    return stored_weights(task, task->first_map, end < task->job->layer->channels ? end : 0);
}

// Converts the weights that join some channels to some maps of the task's group.
static void convert_weights(const Task *task, int64_t map, int64_t maps, int64_t channel,
                            int64_t channels) {
    const Layer *layer = task->job->layer;
    bool by_channel = layer->channel_major;
    CopyRange line = {.count = (by_channel ? maps : channels) * layer->taps};
    Copy copy = {.runs = &line,
                 .run_count = 1,
                 .step = 1,
                 .planes = by_channel ? channels : maps,
                 .from_pitch = (by_channel ? layer->maps : layer->channels) * layer->taps,
                 .to_pitch = task->job->tiling.weight_pitch};
    task->job->kernels->gather(&copy, stored_weights(task, map, channel), task->weights);
    const Kernels *kernels = task->job->kernels;
    for (int64_t i = 0; layer->w_factor != 0 && i < copy.planes; i++)
        kernels->square(task->weights + i * copy.to_pitch * kernels->size, line.count,
                        layer->w_factor);
}

// Adds the staged channels [first, end) to a panel of maps, and stores it after the last channel.
static void compute_panel(Task *task, int64_t map, int64_t first, int64_t end) {
    const Job *job = task->job;
    const Layer *layer = job->layer;
    const Tiling *tiling = &job->tiling;
    int64_t y_map = task->group * layer->maps + map;
    double *y = layer->y + y_map * layer->y_map_pitch;
    int64_t kept_maps = tiling->chunk < layer->channels ? map - task->first_map : 0;
    int64_t size = job->kernels->size;
    char *sums = tiling->direct ? (char *)(y + task->output.runs[0].to)
                                : task->sums + kept_maps * tiling->map_pitch * size;
    Product product = {.rows = min_i64(job->tiling.panel, task->end_map - map),
                       .positions = task->tile.positions,
                       .w = task->weights,
                       .w_pitch = layer->channel_major ? layer->taps : tiling->weight_pitch,
                       .sums_pitch = tiling->direct ? layer->y_map_pitch : tiling->map_pitch};
    for (int64_t channel = first; channel < end; channel += tiling->slice) {
        int64_t channels = min_i64(tiling->slice, end - channel);
        convert_weights(task, map, product.rows, channel, channels);
        product.next_weights = next_weights(task, map, channel, first, end).bytes;
        product.x = task->staged + (channel - first) * tiling->channel_pitch * size;
        product.start = channel == 0 ? job->bias + y_map * size : NULL;
        for (const Phase *phase = job->phases; phase < job->phases + layer->phases; phase++) {
            product.terms = phase->terms;
            product.term_count = phase->taps * channels;
            product.sums = sums + phase->sums * size;
            job->kernels->multiply(&product);
        }
    }
    if (end == layer->channels && !tiling->direct) {
        task->output.planes = product.rows;
        job->kernels->scatter(&task->output, sums, y);
    }
}

static void compute_group(Task *task) {
    const Job *job = task->job;
    const Layer *layer = job->layer;
    for (int64_t first = 0; first < layer->channels; first += job->tiling.chunk) {
        int64_t end = min_i64(first + job->tiling.chunk, layer->channels);
        int64_t offset = (task->group * layer->channels + first) * layer->x_channel_pitch;
        task->input.planes = end - first;
        if (task->input.run_count > 0)
            job->kernels->gather(&task->input, source_at(layer->x, offset), task->staged);
        if (layer->x_factor != 0)
            job->kernels->square(task->staged, (end - first) * job->tiling.channel_pitch,
                                 layer->x_factor);
        for (int64_t map = task->first_map; map < task->end_map; map += job->tiling.panel)
            compute_panel(task, map, first, end);
    }
}

// Zeroes whatever may be read and is not staged. That is the same for every chunk and group.
static void clear_padding(const Task *task) {
    const Tiling *tiling = &task->job->tiling;
    int64_t filled = 0;
    for (int64_t i = 0; i < task->input.run_count && task->input.runs[i].to == filled; i++)
        filled += task->input.runs[i].count;
    int64_t size = task->job->kernels->size, pitch = tiling->channel_pitch * size;
    for (int64_t channel = 0; channel < tiling->chunk; channel++)
        memset(task->staged + channel * pitch + filled * size, 0, (size_t)(pitch - filled * size));
    memset(task->staged + tiling->chunk * pitch, 0, CACHE_LINE);
}

static void run_task(Job *job, int64_t index, char *memory) {
    const Layer *layer = job->layer;
    const Tiling *tiling = &job->tiling;
    Task task;
    task.job = job;
    task.staged = memory + job->workspace.staged;
    task.weights = memory + job->workspace.weights;
    task.sums = memory + job->workspace.sums;

    int64_t part = index / tiling->tiles;
    tile_locate(&task.tile, layer, tiling, index % tiling->tiles);
    task.first_map = part % tiling->maps.count * tiling->maps.size;
    task.end_map = min_i64(task.first_map + tiling->maps.size, layer->maps);
    task.input =
        input_runs(layer, tiling, &task.tile, (CopyRange *)(memory + job->workspace.input_runs));
    task.output =
        output_runs(layer, tiling, &task.tile, (CopyRange *)(memory + job->workspace.output_runs));
    clear_padding(&task);

    int64_t first_group = part / tiling->maps.count * tiling->groups.size;
    int64_t end_group = min_i64(first_group + tiling->groups.size, layer->groups);
    for (task.group = first_group; task.group < end_group; task.group++)
        compute_group(&task);
}

// One call per workspace, so that memory follows the threads at work and not the pool's size.
static void run_tasks(void *shared, size_t workspace, int worker) {
    (void)worker;
    Job *job = shared;
    bool in_floats = job->kernels->size == sizeof(float);
    if (in_floats)
        feclearexcept(OUT_OF_RANGE);
    for (int64_t index; !atomic_load(&job->out_of_range) &&
                        (index = atomic_fetch_add(&job->next_task, 1)) < job->end_task;) {
        run_task(job, index, job->workspaces + workspace * job->workspace.size);
        if (in_floats && fetestexcept(OUT_OF_RANGE))
            atomic_store(&job->out_of_range, true);
    }
}

// Gives the offset of a new array at the end of a block that has `*size` bytes so far.
static size_t reserve(size_t *size, int64_t count, size_t item_size) {
    size_t offset = *size;
    *size += ((size_t)count * item_size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return offset;
}

static Workspace plan_workspace(const Layer *layer, const Tiling *tiling, size_t size) {
    int64_t kept_maps = tiling->chunk < layer->channels ? tiling->maps.size : tiling->panel;
    int64_t lines = layer->channel_major ? tiling->slice : tiling->panel;
    Workspace space = {0};
    space.staged = reserve(&space.size, tiling->chunk * tiling->channel_pitch + tiling->line, size);
    space.weights = reserve(&space.size, lines * tiling->weight_pitch, size);
    space.sums = reserve(&space.size, tiling->direct ? 0 : kept_maps * tiling->map_pitch, size);
    space.input_runs = reserve(&space.size, 2 * tiling->most_runs, sizeof(CopyRange));
    space.output_runs = reserve(&space.size, 2 * tiling->most_runs, sizeof(CopyRange));
    return space;
}

// Threads must not push a layer over a memory limit that one thread would keep.
static size_t affordable_threads(const Job *job, const Context *context) {
    size_t room =
        context->max_memory > context->used_memory ? context->max_memory - context->used_memory : 0;
    size_t fitting = room / 2 / job->workspace.size;
    return (size_t)max_i64(1, min_i64(job->tiling.threads, (int64_t)fitting));
}

// Makes one allocation, which begins with the workspaces, and fills what all tasks share.
static bool prepare(Scope *scope, Job *job, size_t threads) {
    const Layer *layer = job->layer;
    int64_t maps = layer->groups * layer->maps;
    size_t size = job->workspace.size * threads;
    size_t phases = reserve(&size, layer->phases, sizeof(Phase));
    size_t terms = reserve(&size, job->tiling.slice * layer->taps, sizeof(Term));
    size_t bias = reserve(&size, maps, sizeof(double));
    char *memory = scope_alloc_raw(scope, size, 1);
    if (!memory)
        return false;
    job->workspaces = memory;
    job->phases = (Phase *)(memory + phases);
    job->bias = memory + bias;
    list_phases(layer, &job->tiling, (CopyRange *)(memory + job->workspace.input_runs), job->phases,
                (Term *)(memory + terms));
    CopyRange all = {.count = maps};
    if (layer->bias.bytes)
        job->kernels->gather(&(Copy){&all, 1, .step = 1, .planes = 1}, layer->bias, job->bias);
    else
        memset(job->bias, 0, (size_t)maps * sizeof(double));
    return true;
}

// A layer that takes seconds runs in rounds, between which it shows progress and can be cancelled.
static bool run_rounds(Scope *scope, Job *job, size_t threads) {
    static const double PRODUCTS_PER_ROUND = 1e10;
    const Layer *layer = job->layer;
    int64_t tasks = job->tiling.tiles * job->tiling.groups.count * job->tiling.maps.count;
    double products = layer_products(layer);
    int64_t round =
        products > PRODUCTS_PER_ROUND
            ? ((int64_t)((double)tasks * PRODUCTS_PER_ROUND / products) + 1) * (int64_t)threads
            : tasks;
    for (int64_t first = 0; first < tasks; first += round) {
        if (first && !scope_progress(scope, "convolving", (size_t)first, (size_t)tasks))
            return false;
        atomic_store(&job->next_task, first);
        job->end_task = min_i64(first + round, tasks);
        parallel_for(scope, threads, run_tasks, job);
    }
    return true;
}

bool layer_execute(Scope *scope, const Layer *layer, const Kernels *kernels, bool *in_range) {
    Job job = {.layer = layer, .kernels = kernels};
    tiling_choose(&job.tiling, layer, kernels, parallel_width(scope));
    job.workspace = plan_workspace(layer, &job.tiling, (size_t)kernels->size);
    size_t threads = affordable_threads(&job, scope->context);
    if (!prepare(scope, &job, threads))
        return false;
    bool ok = run_rounds(scope, &job, threads);
    scope_free(job.workspaces);
    *in_range = !atomic_load(&job.out_of_range);
    return ok;
}

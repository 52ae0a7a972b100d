#include "kernel/layer.h"

enum { SIDE = 8, TAPS = 3 };

typedef struct {
    int rows, columns;
    float at[SIDE][SIDE];
} Patch;

typedef struct {
    Patch input, filter, output;
} Transforms;

// Cook and Toom's construction: evaluate at these points and at infinity, then interpolate.
static Transforms transforms_of(int tile) {
    static const double POINTS[] = {0, 1, -1, 2, -2, 0.5, -0.5};
    int side = tile + TAPS - 1, last = side - 1;
    Transforms made = {{side, side, {{0}}}, {side, TAPS, {{0}}}, {tile, side, {{0}}}};
    for (int j = 0; j < side; j++) {
        double product[SIDE + 1] = {1}, divisor = 1; // of (x - p) over the other points
        for (int other = 0; other < last; other++) {
            for (int i = side; other != j && i >= 0; i--)
                product[i] = (i ? product[i - 1] : 0) - POINTS[other] * product[i];
            divisor *= other != j && j < last ? POINTS[j] - POINTS[other] : 1;
        }
        for (int i = 0; i < side; i++) {
            made.input.at[j][i] = (float)product[i];
            made.filter.at[j][i] = (float)(j < last ? pow(POINTS[j], i) / divisor : i == TAPS - 1);
            made.output.at[i][j] = (float)(j < last ? pow(POINTS[j], i) : i == tile - 1);
        }
    }
    return made;
}

// M B M'
static Patch transform(const Patch *m, Patch patch) {
    for (int turn = 0; turn < 2; turn++) {
        Patch turned = {patch.columns, m->rows, {{0}}};
        for (int i = 0; i < m->rows; i++)
            for (int k = 0; k < m->columns; k++)
                for (int j = 0; j < patch.columns; j++)
                    turned.at[j][i] += m->at[i][k] * patch.at[k][j];
        patch = turned;
    }
    return patch;
}

static Patch read_patch(const double *plane, int64_t height, int64_t width, int64_t top,
                        int64_t left, int side) {
    Patch patch = {side, side, {{0}}};
    for (int64_t i = max_i64(top, 0); i < min_i64(top + side, height); i++)
        for (int64_t j = max_i64(left, 0); j < min_i64(left + side, width); j++)
            patch.at[i - top][j - left] = (float)plane[i * width + j];
    return patch;
}

typedef struct {
    const Layer *l;
    Transforms transforms;
    Patch *filters, *inputs;
    double *y;
} Job;

// `image` counts the groups of each item of the batch.
static void compute_tile(const Job *job, int64_t image, int64_t top, int64_t left) {
    const Layer *l = job->l;
    int side = job->transforms.input.rows, tile = job->transforms.output.rows;
    for (int64_t c = 0; c < l->channels; c++)
        job->inputs[c] =
            transform(&job->transforms.input,
                      read_patch(l->x + (image * l->channels + c) * l->h.in * l->w.in, l->h.in,
                                 l->w.in, top - l->h.pad_begin, left - l->w.pad_begin, side));
    for (int64_t m = 0; m < l->maps; m++) {
        int64_t map = image % l->groups * l->maps + m;
        Patch sum = {side, side, {{0}}};
        for (int64_t c = 0; c < l->channels; c++)
            for (int i = 0; i < SIDE; i++)
                for (int j = 0; j < SIDE; j++)
                    sum.at[i][j] +=
                        job->inputs[c].at[i][j] * job->filters[map * l->channels + c].at[i][j];
        sum = transform(&job->transforms.output, sum);
        double *y = job->y + (image * l->maps + m) * l->pixels;
        for (int64_t i = top; i < min_i64(top + tile, l->h.out); i++)
            for (int64_t j = left; j < min_i64(left + tile, l->w.out); j++)
                y[i * l->w.out + j] = sum.at[i - top][j - left] + (l->bias ? l->bias[map] : 0);
    }
}

bool winograd_conv(Scope *scope, int tile, const Layer *l, double *y) {
    int64_t filters = l->groups * l->maps * l->channels;
    Job job = {l, transforms_of(tile), scope_alloc_raw(scope, (size_t)filters, sizeof(Patch)),
               .inputs = scope_alloc_raw(scope, (size_t)l->channels, sizeof(Patch))};
    job.y = y;
    if (!job.filters || !job.inputs)
        return false;
    for (int64_t i = 0; i < filters; i++)
        job.filters[i] = transform(&job.transforms.filter, read_patch(l->weights + i * TAPS * TAPS,
                                                                      TAPS, TAPS, 0, 0, TAPS));
    for (int64_t image = 0; image < l->batch * l->groups; image++)
        for (int64_t top = 0; top < l->h.out; top += tile)
            for (int64_t left = 0; left < l->w.out; left += tile)
                compute_tile(&job, image, top, left);
    return true;
}

// GridSample: reads an image at the positions that another tensor lists.
#include "base/pool.h"
#include "graph/backward.h"
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/interpolate.h"
#include "graph/ops/vector.h"

enum { MAX_GRID_RANK = 3, MAX_TAPS = 4 * 4 * 4 };
enum { OUTSIDE_ZEROS, OUTSIDE_BORDER, OUTSIDE_REFLECTION };

typedef struct {
    Filter filter;
    int outside;
    bool align_corners;
} Sampler;

// The elements of a channel that one position reads.
typedef struct {
    int count;
    int64_t offsets[MAX_TAPS];
    double weights[MAX_TAPS];
} Taps;

static bool read_sampler(OpCall *call, Sampler *sampler) {
    static const char *const MODES[] = {"nearest", "linear", "cubic", "bilinear", "bicubic", NULL};
    static const Filter FILTERS[] = {FILTER_NEAREST, FILTER_LINEAR, FILTER_CUBIC, FILTER_LINEAR,
                                     FILTER_CUBIC};
    static const char *const OUTSIDES[] = {"zeros", "border", "reflection", NULL};
    int mode = 1;
    *sampler = (Sampler){0};
    bool ok = READ_OPTIONS(call, {"mode", .choice = &mode, .choices = MODES},
                           {"padding_mode", .choice = &sampler->outside, .choices = OUTSIDES},
                           {"align_corners", .flag = &sampler->align_corners});
    sampler->filter = FILTERS[mode];
    return ok;
}

static int taps_per_axis(const Sampler *sampler) {
    return sampler->filter == FILTER_NEAREST ? 1 : 2 * (1 + (sampler->filter == FILTER_CUBIC));
}

static bool infer_grid_sample(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    Sampler sampler;
    if (!read_sampler(call, &sampler) || !input_check_rank(call, 0, 3, MAX_RANK)) {
        return false;
    }
    int rank = in->rank - 2;
    if (rank > MAX_GRID_RANK || shape_product(in, 2, in->rank) == 0) {
        return fail(call->scope, ERROR_UNSUPPORTED, "an image of shape %s is not supported",
                    shape_text(in).text);
    }
    Shape grid = shape_unknown(in->rank);
    grid.dim[0] = in->dim[0];
    grid.dim[1 + rank] = rank;
    call->out->shape = *in;
    memcpy(call->out->shape.dim + 2, call->in[1]->shape.dim + 1, (size_t)rank * sizeof(int64_t));
    call->terms = pow(taps_per_axis(&sampler), rank);
    return input_check_shape(call, 1, grid);
}

// The element that stands for a position, or ABSENT for a zero.
static int64_t source_of(const Sampler *sampler, int64_t position, int64_t size) {
    if (position >= 0 && position < size)
        return position;
    if (sampler->outside != OUTSIDE_REFLECTION) {
        return border_source(sampler->outside == OUTSIDE_ZEROS ? BORDER_CONSTANT : BORDER_EDGE,
                             position, size);
    }
    if (sampler->align_corners) {
        return border_source(BORDER_REFLECT, position, size);
    }
    int64_t folded = border_source(BORDER_WRAP, position, 2 * size);
    return min_i64(folded, 2 * size - 1 - folded);
}

// Adds to `result` the taps so far, combined with those of the next axis. With `by_slope`, that
// axis's weights are differentiated by its coordinate.
static void add_axis(const Sampler *sampler, const Taps *taps, double coordinate, int64_t size,
                     bool by_slope, Taps *result) {
    double extent = (double)(size - sampler->align_corners) / 2;
    double position = (coordinate + 1) * extent - (sampler->align_corners ? 0 : 0.5);
    double bounded = position < MAX_ELEMENTS ? larger(position, -MAX_ELEMENTS) : MAX_ELEMENTS;
    int count = taps_per_axis(sampler);
    int64_t first =
        (int64_t)(count == 1 ? rintf((float)bounded) : floor(bounded)) - (count - 1) / 2;
    for (int64_t tap = first; tap < first + count; tap++) {
        int64_t source = source_of(sampler, tap, size);
        double distance = bounded - (double)tap;
        double weight = count == 1 ? !by_slope
                        : by_slope ? extent * filter_slope(sampler->filter, USUAL_CUBIC_A, distance)
                                   : filter_weight(sampler->filter, USUAL_CUBIC_A, distance);
        for (int i = 0; source != ABSENT && i < taps->count; i++) {
            result->offsets[result->count] = taps->offsets[i] * size + source;
            result->weights[result->count++] = taps->weights[i] * weight;
        }
    }
}

typedef struct {
    Sampler sampler;
    const Shape *image;
    int rank;
    int64_t area, points; // of one channel of the image, and of the output
    const double *x, *grid;
    double *y;
} Sampling;

static bool start_sampling(OpCall *call, Sampling *s) {
    const Shape *image = &call->in[0]->shape;
    *s = (Sampling){.image = image,
                    .rank = image->rank - 2,
                    .area = shape_product(image, 2, image->rank),
                    .points = shape_product(&call->out->shape, 2, image->rank),
                    .x = call->x[0],
                    .grid = call->x[1],
                    .y = call->y[0]};
    return read_sampler(call, &s->sampler);
}

// A grid lists coordinates from the last axis to the first.
static int64_t coordinate_offset(const Sampling *s, int64_t point, int axis) {
    return (point + 1) * s->rank - 1 - axis;
}

// `room` holds two. `slope_axis` may be ABSENT.
static const Taps *taps_of(const Sampling *s, int64_t point, int slope_axis, Taps *room) {
    Taps *taps = room, *spare = room + 1;
    taps->count = 1;
    taps->offsets[0] = 0;
    taps->weights[0] = 1;
    for (int axis = 0; axis < s->rank; axis++) {
        Taps *earlier = taps;
        spare->count = 0;
        add_axis(&s->sampler, earlier, s->grid[coordinate_offset(s, point, axis)],
                 s->image->dim[2 + axis], axis == slope_axis, spare);
        taps = spare;
        spare = earlier;
    }
    return taps;
}

static double weigh(const Taps *taps, const double *plane) {
    double sum = 0;
    for (int i = 0; i < taps->count; i++)
        sum += plane[taps->offsets[i]] * taps->weights[i];
    return sum;
}

static void sample_points(void *argument, size_t begin, size_t end) {
    const Sampling *s = argument;
    int64_t channels = s->image->dim[1];
    Taps room[2];
    for (int64_t point = (int64_t)begin; point < (int64_t)end; point++) {
        const Taps *taps = taps_of(s, point, ABSENT, room);
        int64_t first = point / s->points * channels, place = point % s->points;
        for (int64_t plane = first; plane < first + channels; plane++)
            s->y[plane * s->points + place] = weigh(taps, s->x + plane * s->area);
    }
}

static bool compute_grid_sample(OpCall *call) {
    Sampling s;
    if (!start_sampling(call, &s))
        return false;
    parallel_ranges(call->scope, (size_t)(s.image->dim[0] * s.points),
                    1 + GRAIN / (size_t)(s.image->dim[1] * (int64_t)call->terms), sample_points,
                    &s);
    return true;
}

// `dx` and `d_grid` are optional.
static void step_point(const Sampling *s, int64_t point, const double *dy, double *dx,
                       double *d_grid) {
    int64_t channels = s->image->dim[1], first = point / s->points * channels;
    Taps room[2];
    dy += point % s->points;
    const Taps *taps = taps_of(s, point, ABSENT, room);
    for (int64_t plane = first; dx && plane < first + channels; plane++)
        for (int i = 0; i < taps->count; i++)
            dx[plane * s->area + taps->offsets[i]] += taps->weights[i] * dy[plane * s->points];
    for (int axis = 0; d_grid && axis < s->rank; axis++) {
        taps = taps_of(s, point, axis, room);
        for (int64_t plane = first; plane < first + channels; plane++)
            d_grid[coordinate_offset(s, point, axis)] +=
                dy[plane * s->points] * weigh(taps, s->x + plane * s->area);
    }
}

// The nearest element is a decision, so then the grid gets no gradient.
static bool step_grid_sample(BackCall *back) {
    OpCall *call = &back->call;
    Sampling s;
    if (!operator_prepare(call) || !start_sampling(call, &s))
        return false;
    for (size_t i = 0; i < (s.sampler.filter == FILTER_NEAREST ? 1 : 2); i++)
        if (back->wanted[i] &&
            !(back->dx[i] = scope_alloc(call->scope, tensor_count(call->in[i]), sizeof(double))))
            return false;
    for (int64_t point = 0; point < s.image->dim[0] * s.points; point++)
        step_point(&s, point, back->dy[0], back->dx[0], back->dx[1]);
    return true;
}

static const Backward BACKWARD_GRID_SAMPLE = {{INPUT(1), INPUT(0) | INPUT(1)},
                                              .step = step_grid_sample};

const Operator GRID_OPERATORS[] = {
    {"GridSample", .required = 2, .flags = OP_ACCUMULATES, .infer = infer_grid_sample,
     .compute = compute_grid_sample, .backward = &BACKWARD_GRID_SAMPLE},
    {0},
};

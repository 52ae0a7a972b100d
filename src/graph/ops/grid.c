// GridSample: reads an image at the positions that another tensor lists.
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

// Combines the taps found so far with those of the next axis.
static Taps add_axis(const Sampler *sampler, const Taps *taps, double coordinate, int64_t size) {
    double position = sampler->align_corners ? (coordinate + 1) / 2 * (double)(size - 1)
                                             : ((coordinate + 1) * (double)size - 1) / 2;
    double bounded = fmax(fmin(position, MAX_ELEMENTS), -MAX_ELEMENTS);
    int count = taps_per_axis(sampler);
    int64_t first = to_int64(count == 1 ? rintf((float)bounded) : floor(bounded)) - (count - 1) / 2;
    Taps result;
    result.count = 0;
    for (int64_t tap = first; tap < first + count; tap++) {
        int64_t source = source_of(sampler, tap, size);
        double weight =
            count == 1 ? 1 : filter_weight(sampler->filter, -0.75, (double)tap - bounded);
        for (int i = 0; source != ABSENT && i < taps->count; i++) {
            result.offsets[result.count] = taps->offsets[i] * size + source;
            result.weights[result.count++] = taps->weights[i] * weight;
        }
    }
    return result;
}

// A grid lists coordinates from the last axis to the first.
static bool compute_grid_sample(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    Sampler sampler;
    if (!read_sampler(call, &sampler)) {
        return false;
    }
    int rank = in->rank - 2;
    int64_t area = shape_product(in, 2, in->rank);
    int64_t points = shape_product(&call->out->shape, 2, in->rank);
    for (int64_t point = 0; point < in->dim[0] * points; point++) {
        Taps taps = {.count = 1, .weights = {1}};
        for (int axis = 0; axis < rank; axis++) {
            taps = add_axis(&sampler, &taps, call->x[1][(point + 1) * rank - 1 - axis],
                            in->dim[2 + axis]);
        }
        for (int64_t channel = 0; channel < in->dim[1]; channel++) {
            int64_t plane = point / points * in->dim[1] + channel;
            double sum = 0;
            for (int i = 0; i < taps.count; i++) {
                sum += call->x[0][plane * area + taps.offsets[i]] * taps.weights[i];
            }
            call->y[0][plane * points + point % points] = sum;
        }
    }
    return true;
}

const Operator GRID_OPERATORS[] = {
    {"GridSample", .required = 2, .flags = OP_ACCUMULATES, .infer = infer_grid_sample,
     .compute = compute_grid_sample},
    {0},
};

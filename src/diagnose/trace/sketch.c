#include "diagnose/trace/sketch.h"

#include "base/random.h"
#include "graph/ops/vector.h"

#include <float.h>
#include <math.h>

// With this many samples, a distance is known to about a tenth.
enum { SAMPLES = 128, PIECE = 1024 };

// Either layout exchanges the last two axes of this shape.
static Shape three_axes(const Shape *shape, Layout layout) {
    if (layout == LAYOUT_SAME || shape->rank < 3)
        return SHAPE(1, 1, shape_count(shape));
    int split = layout == LAYOUT_CHANNELS_LAST ? 2 : shape->rank - 1;
    return SHAPE(shape->dim[0], shape_product(shape, 1, split),
                 shape_product(shape, split, shape->rank));
}

static size_t sample_count(const Sketch *sketch) {
    return sketch->count < SAMPLES ? sketch->count : SAMPLES;
}

static size_t sampled_place(Random *random, size_t count, size_t turn) {
    return count <= SAMPLES ? turn : random_bits(random) % count;
}

Masking masking_of(const Tensor *tensor) {
    static const double LOWEST_SCORE = -1000;
    size_t count = tensor_count(tensor), masked = 0;
    double least = INFINITY, most = -INFINITY;
    Random random = {count};
    for (size_t i = 0; i < count && i < SAMPLES; i++) {
        double value = tensor_at(tensor, sampled_place(&random, count, i));
        masked += value < MASKED;
        least = value < MASKED ? least : fmin(least, value);
        most = fmax(most, value);
    }
    if (!masked || least < LOWEST_SCORE || least > most)
        return MASKS_NOTHING;
    return least < most ? MASKS_SCORES : MASKS_ALONE;
}

WIDE static void take_magnitudes(const double *values, size_t count, double zero, double lowest,
                                 double *sizes) {
    for (size_t i = 0; i < count; i++) {
        double size = fabs(values[i] - zero);
        sizes[i] = size <= DBL_MAX && values[i] >= lowest ? size : 0;
    }
}

static double mean_magnitude(const Tensor *tensor, size_t count, double zero, double lowest) {
    const double *own = tensor_doubles(tensor);
    double mean = 0, piece[PIECE];
    for (size_t first = 0; first < count; first += PIECE) {
        size_t length = count - first < PIECE ? count - first : PIECE;
        if (!own)
            tensor_read(tensor, first, length, piece);
        take_magnitudes(own ? own + first : piece, length, zero, lowest, piece);
        mean += values_sum(piece, length) / (double)count;
    }
    return fmin(mean, DBL_MAX);
}

static double spread_of(const Sketch *sketch) {
    const double *samples = sketch->samples[LAYOUT_SAME];
    size_t count = sample_count(sketch);
    double scaled[SAMPLES];
    for (size_t i = 0; i < count; i++)
        scaled[i] = samples[i] / fmax(sketch->magnitude, DBL_MIN);
    double mean = count < FEW ? 0 : values_sum(scaled, count) / (double)count;
    return sqrt(values_spread(scaled, count, mean) / (double)count);
}

bool sketch_make(Scope *scope, const Tensor *tensor, int layouts, double step, double zero,
                 Sketch *sketch) {
    size_t count = tensor_count(tensor);
    double lowest = masking_of(tensor) == MASKS_SCORES ? MASKED : -DBL_MAX;
    *sketch = (Sketch){count, tensor_is_constant(tensor),
                       .magnitude = fabs(step) * mean_magnitude(tensor, count, zero, lowest)};
    for (int layout = 0; layout < layouts; layout++) {
        Shape axes = three_axes(&tensor->shape, (Layout)layout);
        size_t rows = (size_t)axes.dim[1], columns = (size_t)axes.dim[2];
        if (layout != LAYOUT_SAME && (rows == 1 || columns == 1))
            continue;
        double *samples = scope_alloc_raw(scope, sample_count(sketch), sizeof *samples);
        if (!samples)
            return false;
        Random random = {count};
        for (size_t i = 0; i < sample_count(sketch); i++) {
            size_t theirs = sampled_place(&random, count, i);
            size_t within = theirs % (rows * columns);
            double value =
                tensor_at(tensor, theirs - within + within % rows * columns + within / rows);
            samples[i] = isfinite(value) && value >= lowest ? (value - zero) * step : 0;
        }
        sketch->samples[layout] = samples;
    }
    sketch->spread = spread_of(sketch);
    return true;
}

double magnitude_distance(const Sketch *ours, const Sketch *theirs) {
    return fabs(ours->magnitude - theirs->magnitude) /
           larger(larger(ours->magnitude, theirs->magnitude), DBL_MIN);
}

WIDE static void scale_differences(const double *a, const double *b, size_t count, double unit,
                                   double *differences) {
    for (size_t i = 0; i < count; i++)
        differences[i] = (a[i] - b[i]) * unit;
}

double sketch_distance(const Sketch *ours, Layout layout, const Sketch *theirs) {
    const double *a = ours->samples[layout], *b = theirs->samples[LAYOUT_SAME];
    if (!a)
        return INFINITY;
    size_t count = sample_count(ours);
    double unit = 1 / larger(larger(ours->magnitude, theirs->magnitude), DBL_MIN);
    double spread = theirs->spread * (theirs->magnitude * unit), differences[SAMPLES];
    scale_differences(a, b, count, unit, differences);
    double distance =
        sqrt(values_spread(differences, count, 0) / (double)count) / (spread > 0 ? spread : 1) +
        magnitude_distance(ours, theirs);
    return isnan(distance) ? INFINITY : distance;
}

typedef struct {
    double least, most;
} Range;

static Range range_of(const double *samples, size_t count) {
    Range range = {INFINITY, -INFINITY};
    for (size_t i = 0; i < count; i++)
        range = (Range){smaller(range.least, samples[i]), larger(range.most, samples[i])};
    return range;
}

static bool is_inside(Range range, double value) {
    return range.least < value && value < range.most;
}

bool sketch_differs_in_few(const Sketch *ours, Layout layout, const Sketch *theirs) {
    // Over the magnitude: what float32 sums differ by, and what no rounding reaches.
    static const double EQUAL = 1e-5, APART = 1e-2;
    static const double MOST = 0.75;
    const double *a = ours->samples[layout], *b = theirs->samples[LAYOUT_SAME];
    size_t count = sample_count(ours), equal = 0, varied = 0;
    bool differs = false;
    Range our_range = range_of(a, count), their_range = range_of(b, count);
    for (size_t i = 0; i < count; i++) {
        if (!is_inside(our_range, a[i]) || !is_inside(their_range, b[i]))
            continue;
        double error = fabs(a[i] - b[i]);
        varied++;
        equal += error <= EQUAL * ours->magnitude;
        differs |= error > APART * ours->magnitude;
    }
    return differs && equal >= FEW && (double)equal >= MOST * (double)varied;
}

static Shape squeezed(const Shape *shape, Layout layout) {
    Shape result = {0};
    int last = shape->rank - 1;
    for (int i = 0; i <= last; i++) {
        int axis = layout == LAYOUT_SAME || i == 0  ? i
                   : layout == LAYOUT_CHANNELS_LAST ? (i == last ? 1 : i + 1)
                                                    : (i == 1 ? last : i - 1);
        if (shape->dim[axis] != 1)
            result.dim[result.rank++] = shape->dim[axis];
    }
    return result;
}

bool layout_fits(const Shape *ours, Layout layout, const Shape *theirs) {
    Shape a = squeezed(ours, layout), b = squeezed(theirs, LAYOUT_SAME);
    return shape_equal(&a, &b);
}

bool layout_undo(Scope *scope, const Shape *ours, Layout layout, Tensor *tensor) {
    Shape axes = three_axes(ours, layout);
    tensor->shape = SHAPE(axes.dim[0], axes.dim[2], axes.dim[1]);
    if (layout != LAYOUT_SAME && !tensor_transpose(scope, tensor, (int[]){0, 2, 1}, tensor))
        return false;
    tensor->shape = *ours;
    return true;
}

#include "graph/ops/interpolate.h"

#include "graph/ops/vector.h"

// Each step is rounded to `type`.
static double source_position(Transform transform, const ResizeAxis *axis, double x, DType type) {
    double last = (double)(axis->in - 1);
    double scale = as_stored(type, axis->scale);
    double centre = as_stored(type, (x + 0.5) / scale);
    switch (transform) {
    case TRANSFORM_HALF_PIXEL: return centre - 0.5;
    case TRANSFORM_PYTORCH_HALF_PIXEL: return axis->out > 1 ? centre - 0.5 : 0;
    case TRANSFORM_HALF_PIXEL_SYMMETRIC: {
        double adjustment = as_stored(type, (double)axis->out / as_stored(type, axis->length));
        double offset = as_stored(type, (double)axis->in / 2 * (1 - adjustment));
        return offset + (x + 0.5) / scale - 0.5;
    }
    case TRANSFORM_ALIGN_CORNERS: return axis->out > 1 ? x * last / (axis->length - 1) : 0;
    case TRANSFORM_ASYMMETRIC: return x / scale;
    case TRANSFORM_TF_HALF_PIXEL_FOR_NN: return centre;
    case TRANSFORM_TF_CROP_AND_RESIZE: break;
    }
    if (axis->out == 1) {
        return as_stored(type, axis->roi_start + axis->roi_end) * last / 2;
    }
    double extent = as_stored(type, x * as_stored(type, axis->roi_end - axis->roi_start));
    return as_stored(type, axis->roi_start * last) +
           as_stored(type, as_stored(type, extent * last) / (double)(axis->out - 1));
}

static int64_t clamp_position(double position, int64_t size) {
    return max_i64(min_i64(to_int64(position), size - 1), 0);
}

static double round_position(Rounding rounding, double position, double scale) {
    switch (rounding) {
    case ROUND_PREFER_FLOOR: return ceil(position - 0.5);
    case ROUND_PREFER_CEIL: return floor(position + 0.5);
    case ROUND_FLOOR: return floor(position);
    case ROUND_CEIL: return ceil(position);
    case ROUND_BY_DIRECTION: break;
    }
    return scale < 1 ? ceil(position) : floor(position);
}

double filter_weight(Filter filter, double cubic_a, double distance) {
    double d = fabs(distance);
    if (filter == FILTER_LINEAR) {
        return d < 1 ? 1 - d : 0;
    }
    if (d <= 1) {
        return ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1;
    }
    return d < 2 ? cubic_a * (((d - 5) * d + 8) * d - 4) : 0;
}

double filter_slope(Filter filter, double cubic_a, double distance) {
    double d = fabs(distance), sign = distance < 0 ? -1 : 1;
    if (filter == FILTER_LINEAR)
        return distance >= -1 && distance < 1 ? -sign : 0;
    if (d <= 1)
        return sign * (3 * (cubic_a + 2) * d - 2 * (cubic_a + 3)) * d;
    return d < 2 ? sign * cubic_a * ((3 * d - 10) * d + 8) : 0;
}

// Antialiasing widens the filter by as much as the axis shrinks.
static double filter_stretch(const Interpolation *how, const ResizeAxis *axis) {
    return how->antialias && axis->scale < 1 ? 1 / axis->scale : 1;
}

double interpolation_taps(const Interpolation *how, const ResizeAxis *axis) {
    if (how->filter == FILTER_NEAREST) {
        return 1;
    }
    return 2 * ceil((how->filter == FILTER_CUBIC ? 2 : 1) * filter_stretch(how, axis));
}

// `weights` is zeroed. A tap beyond either end adds its weight to the element at that end.
static Window weighted_window(const Interpolation *how, const ResizeAxis *axis, double position,
                              int64_t taps, double *weights) {
    int64_t start = to_int64(floor(position)) - taps / 2 + 1;
    int64_t first = clamp_position((double)start, axis->in);
    int64_t count = clamp_position((double)(start + taps - 1), axis->in) - first + 1;
    double stretch = filter_stretch(how, axis);
    for (int64_t tap = start; tap < start + taps; tap++) {
        int64_t source = clamp_position((double)tap, axis->in);
        if (source == tap || !how->exclude_outside) {
            weights[source - first] +=
                filter_weight(how->filter, how->cubic_a, ((double)tap - position) / stretch);
        }
    }
    double total = values_sum(weights, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        weights[i] /= total;
    }
    return (Window){first, count, .weights = weights};
}

// PyTorch has the scale as it was typed, such as 2.3, of which the file holds the nearest float32.
static double as_typed(double scale) {
    static const double DECIMALS = 1e4;
    double typed = rint(scale * DECIMALS) / DECIMALS;
    return (float)typed == scale ? typed : scale;
}

// At a boundary, float32 rounding decides which element is nearest. onnxruntime divides by the
// scale; the other reading is exact or, for PyTorch's own transform, multiplies by the inverse.
static Window nearest_window(OpCall *call, const Interpolation *how, const ResizeAxis *axis,
                             double x, double rough) {
    double other = how->transform == TRANSFORM_ASYMMETRIC
                       ? (float)(x * (float)(1 / as_typed(axis->scale)))
                       : source_position(how->transform, axis, x, DTYPE_FLOAT64);
    int64_t readings[] = {
        clamp_position(round_position(how->rounding, rough, axis->scale), axis->in),
        clamp_position(round_position(how->rounding, other, axis->scale), axis->in)};
    bool takes_other = readings[0] != readings[1] && takes_other_reading(call, DISPUTE_NEAREST_TIE);
    return (Window){readings[takes_other], .count = 1};
}

// A runtime's float32 position is off in proportion to its size, which far along an axis outweighs
// all other rounding. Only steps of a power of two are exact.
static double position_slip(const OpCall *call, Transform transform, const ResizeAxis *axis) {
    double step = source_position(transform, axis, 1, DTYPE_FLOAT64) -
                  source_position(transform, axis, 0, DTYPE_FLOAT64);
    int exponent = 0;
    return frexp(step, &exponent) == 0.5 ? 0 : call->slip;
}

// Runtimes compute positions in float32, which decides whether one is inside. Weights vary
// smoothly, so they come from the exact position.
const Window *interpolation_windows(OpCall *call, const Interpolation *how,
                                    const ResizeAxis *axis) {
    size_t taps = (size_t)interpolation_taps(how, axis);
    Window *windows = scope_alloc(call->scope, (size_t)axis->out, sizeof *windows);
    double *weights = scope_alloc(call->scope, (size_t)axis->out, taps * sizeof *weights);
    if (!windows || !weights) {
        return NULL;
    }
    double slip = position_slip(call, how->transform, axis);
    // Each axis and sample has its own signs, or two axes' slips would always cancel in one place.
    uint64_t pattern = call->slip_seed = hash_bytes(0, &call->slip_seed, sizeof call->slip_seed);
    for (int64_t i = 0; i < axis->out; i++) {
        double rough = (float)source_position(how->transform, axis, (double)i, DTYPE_FLOAT32);
        bool inside = rough >= 0 && rough <= (double)(axis->in - 1);
        if (how->transform == TRANSFORM_TF_CROP_AND_RESIZE && !inside) {
            continue;
        }
        if (how->filter == FILTER_NEAREST) {
            windows[i] = nearest_window(call, how, axis, (double)i, rough);
        } else {
            double exact = source_position(how->transform, axis, (double)i, DTYPE_FLOAT64);
            exact += slip * (fabs(exact) + 1) * scattered_sign(pattern + (uint64_t)i);
            exact = fmax(fmin(exact, 2.0 * MAX_ELEMENTS), -2.0 * MAX_ELEMENTS);
            windows[i] = weighted_window(how, axis, exact, (int64_t)taps, weights + i * taps);
        }
    }
    return windows;
}

// Outputs mix scales, so a search counts each error in units of its element's noise.
#include "diagnose/sorting.h"
#include "diagnose/view.h"
#include "graph/ops/vector.h"

#include <float.h>

enum { PIECE = 256, SAMPLED = 255 };

// Relative noises where none has been measured: some tens of roundings, or a quantizer's step.
static const double USUAL_ROUNDINGS = 16, USUAL_STEP = 1.0 / 128;

// The median magnitude of a sample, leaving out what is next to zero or not finite; else 0.
static double typical_size(const double *values, size_t count) {
    double sizes[SAMPLED];
    size_t found = 0, stride = (count / SAMPLED) | 1;
    for (size_t i = 0; i < count && found < SAMPLED; i += stride)
        if (fabs(values[i]) > FLT_MIN && isfinite(values[i]))
            sizes[found++] = fabs(values[i]);
    sort_doubles(sizes, found);
    return found ? sizes[found / 2] : 0;
}

// A few samples underrate some elements' noise, and say nothing of the noise at the expected
// values. So each element also gets the typical relative noise, of itself and of a typical value.
static double *weigh_output(Scope *scope, const Output *output) {
    const Comparison *comparison = &output->comparison;
    const double *noise = comparison->noise ? comparison->noise : comparison->allowed;
    // A replay arranges a selection's rows anew, so the weights are for the rows as they were
    // given.
    Tensor expected = *output->stored;
    if (output->unarranged && !shape_equal(&output->unarranged->shape, &expected.shape)) {
        expected = *output->unarranged;
        noise = NULL;
    }
    size_t count = tensor_count(&expected);
    double *weights = tensor_detach(scope, &expected);
    if (!weights)
        return NULL;
    double size = typical_size(weights, count), relative = 0;
    const double *own = noise ? tensor_doubles(&output->computed.tensor) : NULL;
    double own_size = own ? typical_size(own, count) : 0;
    if (noise && own_size > 0)
        relative = fmin(typical_size(noise, count) / own_size, 1);
    if (output->history.quantized || !dtype_is_float(expected.type))
        relative = fmax(relative, USUAL_STEP);
    if (relative == 0)
        relative = USUAL_ROUNDINGS * fmax(output->history.roundoff, dtype_roundoff(DTYPE_FLOAT32));
    size = size > 0 ? size : own_size > 0 ? own_size : 1;
    for (size_t i = 0; i < count; i++) {
        double magnitude = isfinite(weights[i]) ? fabs(weights[i]) : 0;
        weights[i] = 1 / ((noise ? noise[i] : 0) + relative * (magnitude + size));
    }
    return weights;
}

double **weigh_outputs(Scope *scope, const Outputs *outputs) {
    double **weights = scope_alloc(scope, outputs->count, sizeof *weights);
    for (size_t i = 0; weights && i < outputs->count; i++)
        if (!(weights[i] = weigh_output(scope, &outputs->items[i])))
            return NULL;
    return weights;
}

// What an output of another shape, or a value that should be finite, is taken to be off by.
static double gross_error(double expected, double weight) {
    return fmax(isfinite(expected) ? fabs(expected) * weight : 0, weight > 0 ? 1 / USUAL_STEP : 0);
}

// Arranged rows may outnumber those that were given, and then borrow their weights.
static double weight_at(const View *view, size_t output, size_t i, size_t given) {
    return i < given ? view->weights[output][i] : given ? view->weights[output][i % given] : 0;
}

static size_t given_count(const View *view, size_t output) {
    return tensor_count(&view->setup->stored.items[output].tensor);
}

static double squared_errors(const View *view, size_t index, const Output *output) {
    size_t given = given_count(view, index);
    double sum = 0, own[PIECE], expected[PIECE];
    bool compared = output->state == OUTPUT_COMPARED;
    for (size_t first = 0, count = tensor_count(output->stored); first < count; first += PIECE) {
        size_t length = (size_t)min_i64(PIECE, (int64_t)(count - first));
        tensor_read(output->stored, first, length, expected);
        if (compared)
            tensor_read(&output->computed.tensor, first, length, own);
        for (size_t i = 0; i < length; i++) {
            double weight = weight_at(view, index, first + i, given);
            double error = compared ? (expected[i] - own[i]) * weight : NAN;
            if (!(fabs(error) <= FLT_MAX))
                error = compared && distance(dtype_round(output->stored->type, own[i]),
                                             expected[i]) == 0
                            ? 0
                            : gross_error(expected[i], weight);
            sum += error * error;
        }
    }
    return sum;
}

bool view_is_comparable(const View *view) {
    for (size_t i = 0; i < view->outputs.count; i++)
        if (view->outputs.items[i].state != OUTPUT_COMPARED)
            return false;
    return true;
}

size_t view_value_count(const View *view) {
    size_t count = 0;
    for (size_t i = 0; i < view->setup->stored.count; i++)
        for (size_t j = 0, end = given_count(view, i); j < end; j++)
            count += view->weights[i][j] > 0;
    return count;
}

double view_distance(const View *view, const Outputs *outputs) {
    double sum = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        sum += squared_errors(view, i, &outputs->items[i]);
        *view->spent += WORK_OF_ELEMENT * (double)tensor_count(outputs->items[i].stored);
    }
    return sqrt(sum / fmax((double)view_value_count(view), 1));
}

static double weighted_change(const Output *from, const Tensor *to, size_t i, double weight) {
    double change = (tensor_at(to, i) - tensor_at(&from->computed.tensor, i)) * weight;
    return fabs(change) <= FLT_MAX ? change : 0;
}

void view_sketch(const View *view, const Outputs *outputs, size_t rows, double *sums) {
    size_t position = 0;
    values_fill(sums, rows, 0);
    for (size_t i = 0; i < view->outputs.count; i++) {
        const Output *own = &view->outputs.items[i];
        const Tensor *to = outputs ? &outputs->items[i].computed.tensor : own->stored;
        bool usable = own->state == OUTPUT_COMPARED &&
                      (!outputs || outputs->items[i].state == OUTPUT_COMPARED) &&
                      shape_equal(&to->shape, &own->stored->shape);
        size_t given = given_count(view, i);
        for (size_t j = 0, count = tensor_count(own->stored); j < count; j++) {
            double weight = weight_at(view, i, j, given);
            if (weight > 0 && usable)
                sums[position % rows] +=
                    scattered_sign(position) * weighted_change(own, to, j, weight);
            position += weight > 0;
        }
    }
    *view->spent += 2 * WORK_OF_ELEMENT * (double)position;
}

bool view_seed(Scope *scope, const View *view, const double *of_row, size_t rows, Bindings *seeds) {
    size_t position = 0;
    *seeds = (Bindings){0};
    for (size_t i = 0; i < view->outputs.count; i++) {
        const Output *own = &view->outputs.items[i];
        Tensor seed = tensor_declare(DTYPE_FLOAT64, own->stored->shape);
        double *values = tensor_alloc(scope, &seed);
        if (!values || !bindings_add(scope, seeds, own->value, &seed))
            return false;
        size_t given = given_count(view, i);
        for (size_t j = 0, count = tensor_count(&seed); j < count; j++) {
            double weight = weight_at(view, i, j, given), factor = of_row[position % rows];
            values[j] = factor != 0 ? weight * factor * scattered_sign(position) : 0;
            position += weight > 0;
        }
    }
    return true;
}

// How far apart two tensors at one place are.
#include "diagnose/trace/tracer.h"
#include "graph/ops/vector.h"

enum { PIECE = 1024 };

WIDE static void square_differences(const double *a, const double *b, size_t count,
                                    double *squares) {
    for (size_t i = 0; i < count; i++)
        squares[i] = (a[i] - b[i]) * (a[i] - b[i]);
}

// Of a - b or, without b, of a - zero. Not finite if a square is not.
static double quick_rms(const double *a, const double *b, double zero, size_t count) {
    double sum = 0, squares[PIECE], zeros[PIECE];
    values_fill(zeros, PIECE, zero);
    for (size_t first = 0; first < count; first += PIECE) {
        size_t length = count - first < PIECE ? count - first : PIECE;
        square_differences(a + first, b ? b + first : zeros, length, squares);
        sum += values_sum(squares, length);
    }
    return sqrt(sum / (double)count);
}

double rms_of(const double *values, double zero, size_t count) {
    double rms = quick_rms(values, NULL, zero, count);
    return isfinite(rms) ? rms : finite_rms(values, count);
}

// Over the rms of the scores that are not masked. Two masked ones are equal.
static double error_of_scores(const Pair *pair) {
    double errors = 0, squares = 0;
    for (size_t i = 0; i < pair->count; i++) {
        double ours = larger(pair->reference[i], MASKED), theirs = larger(pair->stored[i], MASKED);
        errors += (ours - theirs) * (ours - theirs);
        squares += theirs > MASKED ? theirs * theirs : 0;
    }
    return errors == 0 ? 0 : sqrt(errors / squares);
}

bool relative_error(Scope *scope, const Spot *spot, const Tensor *ours, const Tensor *theirs,
                    double *error) {
    Pair pair;
    *error = NAN;
    if (!ours->data || !shape_equal(&ours->shape, &theirs->shape))
        return true;
    if (!pair_make(scope, ours, theirs, &pair))
        return false;
    if (masking_of(theirs) && isfinite(*error = error_of_scores(&pair)))
        return true;
    double residual = quick_rms(pair.reference, pair.stored, 0, pair.count);
    double size = rms_of(pair.stored, spot->zero, pair.count);
    residual = isfinite(residual) ? residual : pair_residual(&pair);
    *error = residual == 0 ? 0 : size > 0 ? residual / size : 1;
    return true;
}

static size_t top_class(const Tensor *scores, size_t first, size_t classes) {
    size_t top = first;
    for (size_t i = first; i < first + classes; i++)
        top = tensor_at(scores, i) > tensor_at(scores, top) ? i : top;
    return top;
}

static void compare_top_classes(const Tensor *ours, const Tensor *theirs, Matched *layer) {
    const Shape *shape = &theirs->shape;
    if (!ours->data || !shape_equal(&ours->shape, shape) || !dtype_is_float(ours->type) ||
        shape->rank < 2 || shape->dim[1] < 2 || shape_product(shape, 2, shape->rank) != 1)
        return;
    size_t classes = (size_t)shape->dim[1];
    layer->rows = (size_t)shape->dim[0];
    layer->rows_moved = 0;
    for (size_t first = 0; first < layer->rows * classes; first += classes)
        layer->rows_moved += top_class(ours, first, classes) != top_class(theirs, first, classes);
}

bool measure_so_far(Scope *scope, Tracer *tracer, int value, const Tensor *theirs) {
    Spot *spot = &tracer->spots[value];
    Evaluation *plain = &tracer->plain;
    size_t end = (size_t)tracer->graph->values[value].producer + 1;
    if (plain->next > end || (plain->next == end && !plain->slots[value].tensor.data))
        return true;
    spot->measured = true;
    if (!evaluation_advance(plain, end))
        return false;
    const Tensor *ours = &plain->slots[value].tensor;
    spot->vanished = tracer->quantization_rounds && ours->data && tensor_count(ours) >= FEW &&
                     tensor_is_constant(ours) && !tensor_is_constant(theirs) &&
                     dtype_is_float(tracer->entries[spot->match.entry].tensor.type);
    if (spot->is_output)
        compare_top_classes(&plain->slots[value].tensor, theirs, &spot->layer);
    return relative_error(scope, spot, &plain->slots[value].tensor, theirs, &spot->layer.error);
}

// Channels that hold one value, as behind a Relu, would agree whatever came before.
bool most_channels_agree(const Tensor *stored, const bool *wrong) {
    const Shape *shape = &stored->shape;
    const double *values = stored->data;
    if (shape->rank < 3 || !wrong)
        return false;
    size_t channels = (size_t)shape->dim[1], run = (size_t)shape_product(shape, 2, shape->rank);
    size_t count = tensor_count(stored), agreeing = 0;
    for (size_t channel = 0; channel < channels; channel++) {
        bool varies = false, differs = false;
        for (size_t first = channel * run; first < count && !differs; first += channels * run)
            for (size_t i = first; i < first + run; i++) {
                varies |= values[i] != values[channel * run];
                differs |= wrong[i];
            }
        agreeing += varies && !differs;
    }
    return 2 * agreeing > channels;
}

WIDE static size_t count_unrounded(const double *a, const double *b, size_t count, DType type) {
    double unit = dtype_roundoff(type), highest = dtype_highest(type);
    size_t unrounded = 0;
    for (size_t i = 0; i < count; i++)
        unrounded += !(fabs(a[i] - b[i]) <= unit * fabs(b[i])) | (fabs(b[i]) > highest);
    return unrounded;
}

bool is_rounded(const Tensor *ours, const Tensor *theirs) {
    const double *a = tensor_doubles(ours);
    return a && shape_equal(&ours->shape, &theirs->shape) &&
           !count_unrounded(a, theirs->data, tensor_count(ours), theirs->type);
}

#include "commands/diff/probe.h"

#include "base/random.h"
#include "commands/diff/ends.h"
#include "diagnose/trace/sketch.h"
#include "graph/ops/vector.h"

// Of a setting: this leaves a gain other than 1, and a whole number with a fraction unless it is a
// multiple of 64.
static const double SETTING_FACTOR = 47.0 / 64;

enum { PADDED_PART = 3 }; // one in so many of a sequence's places

static bool holds_signal(const Tensor *input) {
    return input->data && dtype_is_float(input->type) && tensor_count(input) >= FEW;
}

bool is_one_varied_signal(const Bindings *inputs) {
    const Tensor *input = inputs->count == 1 ? &inputs->items->tensor : NULL;
    if (!input || !holds_signal(input))
        return false;
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (input->shape.dim[axis] > 1 && tensor_is_flat_along(input, axis))
            return false;
    return true;
}

// Tokens, masks and types alike: each row is reversed, and ends in padding, or in a second segment.
static void pad_rows(double *values, size_t count, size_t length, double padding) {
    for (double *row = values; row < values + count; row += length) {
        for (size_t i = 0; i < length / 2; i++) {
            double first = row[i];
            row[i] = row[length - 1 - i];
            row[length - 1 - i] = first;
        }
        values_fill(row + length - length / PADDED_PART, length / PADDED_PART, padding);
    }
}

static bool vary_input(Scope *scope, Random *random, double size, Tensor *tensor) {
    size_t count = tensor_count(tensor);
    size_t length = tensor->shape.rank ? (size_t)tensor->shape.dim[tensor->shape.rank - 1] : 1;
    bool is_signal = holds_signal(tensor), is_float = dtype_is_float(tensor->type);
    double *values = tensor_detach(scope, tensor);
    if (!values)
        return false;
    bool holds_pixels = dtype_size(tensor->type) == 1 && values_largest(values, count) > 1;
    if (count >= FEW && (is_signal ? size == SUITED_SIZE : holds_pixels))
        *tensor = tensor_declare(tensor->type, tensor->shape);
    else if (is_signal)
        for (size_t i = 0; i < count; i++)
            values[i] = dtype_round(tensor->type, size * random_normal(random));
    else if (is_float && count == 1)
        *values = dtype_round(tensor->type, SETTING_FACTOR * *values);
    else if (!is_float && length >= FEW)
        pad_rows(values, count, length, tensor_is_zeros(tensor));
    return true;
}

bool probe_inputs(Scope *scope, const Bindings *inputs, uint64_t seed, double size,
                  Bindings *probe) {
    Random random = {seed};
    *probe = (Bindings){0};
    for (const Binding *input = inputs->items; input < inputs->items + inputs->count; input++) {
        Tensor tensor = input->tensor;
        if ((tensor.data && dtype_size(tensor.type) &&
             !vary_input(scope, &random, size, &tensor)) ||
            !bindings_add(scope, probe, input->value, &tensor))
            return false;
    }
    return true;
}

// Halving keeps a large input cheap, and doubling a small one valid behind its strides.
static int64_t other_size(const Shape *given, int axis, Sizes sizes) {
    enum { LARGE = 64 };
    int64_t size = given->dim[axis], other = size >= LARGE ? size / 2 : 2 * size;
    bool repeats = axis > 1 && given->dim[axis - 1] == size;
    if (sizes != SIZES_AWKWARD)
        return sizes == SIZES_OBLONG && repeats ? size : other;
    if (axis == 0 && given->rank > 1)
        return size == 1 ? 2 : 1;
    return other + (other % 2 == size % 2) + (repeats ? 2 : 0);
}

bool probe_sizes(Scope *scope, const Case *first, const Graph *second, Sizes sizes,
                 Resized *resized) {
    const Graph *graph = first->graph;
    const int *paired = pair_inputs(scope, graph, second);
    *resized = (Resized){0};
    for (size_t i = 0; paired && i < graph->input_count; i++) {
        const Tensor *given = bindings_find(&first->inputs, graph->inputs[i]);
        const Shape *ours = &graph->values[graph->inputs[i]].declared.shape,
                    *theirs = &second->values[paired[i]].declared.shape;
        if (!given)
            continue;
        Tensor tensor = *given;
        for (int axis = 0; axis < ours->rank && axis < given->shape.rank; axis++) {
            if (ours->dim[axis] != UNKNOWN)
                continue;
            if (axis < theirs->rank && theirs->dim[axis] != UNKNOWN) {
                resized->fixed = &second->values[paired[i]];
                continue;
            }
            tensor = tensor_declare(tensor.type, tensor.shape);
            tensor.shape.dim[axis] = other_size(&given->shape, axis, sizes);
        }
        if (!*resized->said.text && !shape_equal(&tensor.shape, &given->shape))
            resized->said =
                snippet_format("%.300s of the shape %s", graph->values[graph->inputs[i]].name,
                               shape_text(&tensor.shape).text);
        if (!bindings_add(scope, &resized->inputs, graph->inputs[i], &tensor))
            return false;
    }
    return paired != NULL;
}

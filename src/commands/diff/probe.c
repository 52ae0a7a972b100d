#include "commands/diff/probe.h"

#include "commands/diff/ends.h"
#include "diagnose/trace/sketch.h"
#include "graph/ops/vector.h"

// Of a setting: this leaves a gain other than 1, and a whole number with a fraction unless it is a
// multiple of 64.
static const double SETTING_FACTOR = 47.0 / 64;

enum { PADDED_PART = 3 }; // one in so many of a sequence's places

bool is_one_varied_signal(const Bindings *inputs) {
    const Tensor *input = inputs->count == 1 ? &inputs->items->tensor : NULL;
    if (!input || !input->data || !dtype_is_float(input->type) || tensor_count(input) < FEW)
        return false;
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (input->shape.dim[axis] > 1 && tensor_is_flat_along(input, axis))
            return false;
    return true;
}

// A vector, such as one of lengths, has the batch of an input beside it.
static bool is_batch(const Bindings *inputs, int axis, int64_t size) {
    for (size_t i = 0; axis == 0 && i < inputs->count; i++)
        if (inputs->items[i].tensor.shape.rank > 1 && inputs->items[i].tensor.shape.dim[0] == size)
            return true;
    return false;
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

// Beside other inputs, one of only ones and zeros is taken for a mask, whatever its type.
static bool is_mask(const Tensor *tensor, const Bindings *inputs) {
    size_t count = tensor_count(tensor);
    for (size_t i = 0; i < count; i++)
        if (tensor_at(tensor, i) != 0 && tensor_at(tensor, i) != 1)
            return false;
    return inputs->count > 1 && count >= PADDED_PART && !tensor_is_zeros(tensor);
}

// Whether any values will do for it, as for an image. The others may have rules, as a few boxes
// or a camera's matrix have.
static bool takes_any_values(const Tensor *tensor, const Bindings *inputs) {
    int64_t longest = 0;
    for (int axis = 0; axis < tensor->shape.rank; axis++)
        longest = max_i64(longest, tensor->shape.dim[axis]);
    return longest >= FEW && !is_mask(tensor, inputs) &&
           (dtype_is_float(tensor->type) ||
            (dtype_size(tensor->type) == 1 && tensor->type != DTYPE_BOOL));
}

// Lengths, steps, sizes and gains. Each gets another factor, the later the larger, which keeps a
// box's corners in order. A lone 0 becomes 1, and no count falls below 1.
static void lower_settings(DType type, double *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        double lowered = values[i] * pow(SETTING_FACTOR, 2 - (double)(i + 1) / (double)count);
        values[i] = count == 1 && values[i] == 0 ? 1
                    : dtype_is_float(type)       ? dtype_round(type, lowered)
                    : values[i] < 0              ? values[i]
                                                 : fmax(floor(lowered), 1);
    }
}

// A Log or a Sqrt may rely on that.
static bool is_positive(const Tensor *tensor) {
    for (size_t i = 0, count = tensor_count(tensor); i < count; i++)
        if (tensor_at(tensor, i) < 0)
            return false;
    return dtype_is_float(tensor->type) && !tensor_is_zeros(tensor);
}

// Evenly, from a tenth of the largest given value up to that.
static bool draw_positive(Scope *scope, const Tensor *given, Random *random, Tensor *tensor) {
    static const double LEAST = 0.1;
    const double *own = tensor_values(scope, given);
    double largest = own ? values_largest_finite(own, tensor_count(given)) : 0;
    double *values = own ? tensor_alloc(scope, tensor) : NULL;
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] =
            dtype_round(tensor->type, largest * (LEAST + (1 - LEAST) * random_unit(random)));
    return values != NULL;
}

static bool vary_input(Scope *scope, const Bindings *inputs, Probe *probe, Tensor *tensor) {
    size_t count = tensor_count(tensor);
    size_t length = tensor->shape.rank ? (size_t)tensor->shape.dim[tensor->shape.rank - 1] : 1;
    bool is_free = takes_any_values(tensor, inputs), is_float = dtype_is_float(tensor->type);
    if (is_free && probe->cautious && is_positive(tensor))
        return draw_positive(scope, tensor, &probe->random, tensor);
    if (is_free && (!is_float || probe->size == SUITED_SIZE)) {
        *tensor = tensor_declare(tensor->type, tensor->shape);
        return true;
    }
    double *values = tensor_detach(scope, tensor);
    if (!values)
        return false;
    if (is_free)
        for (size_t i = 0; i < count; i++)
            values[i] = dtype_round(tensor->type, probe->size * random_normal(&probe->random));
    else if (!is_batch(inputs, tensor->shape.rank - 1, (int64_t)length) &&
             (length >= FEW || is_mask(tensor, inputs)))
        pad_rows(values, count, length, tensor_is_zeros(tensor));
    else if (!probe->cautious)
        lower_settings(tensor->type, values, count);
    return true;
}

bool probe_inputs(Scope *scope, const Bindings *inputs, Probe probe, Bindings *varied) {
    *varied = (Bindings){0};
    for (const Binding *input = inputs->items; input < inputs->items + inputs->count; input++) {
        Tensor tensor = input->tensor;
        if ((tensor.data && dtype_size(tensor.type) && tensor_count(&tensor) &&
             !vary_input(scope, inputs, &probe, &tensor)) ||
            !bindings_add(scope, varied, input->value, &tensor))
            return false;
    }
    return true;
}

// Halving keeps a large input cheap, and doubling a small one valid behind its strides. Two sides
// must differ by so much that strides leave them different.
static int64_t other_size(const Bindings *inputs, const Shape *given, int axis, Sizes sizes) {
    enum { LARGE = 64 };
    int64_t size = given->dim[axis], other = size >= LARGE ? size / 2 : 2 * size;
    bool repeats = axis > 1 && given->dim[axis - 1] == size;
    if (sizes != SIZES_AWKWARD)
        return sizes == SIZES_OBLONG && repeats ? size : other;
    if (is_batch(inputs, axis, size))
        return size == 1 ? 2 : 1;
    other += repeats ? other / 2 : 0;
    return other + (other % 2 == size % 2);
}

// Repeats or drops places evenly, so that the values keep their rules.
static bool stretch_values(Scope *scope, const Tensor *given, Tensor *tensor) {
    double *values = tensor_alloc(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++) {
        int64_t at[MAX_RANK], offset = 0;
        shape_index(&tensor->shape, (int64_t)i, at);
        for (int axis = 0; axis < given->shape.rank; axis++)
            offset = offset * given->shape.dim[axis] +
                     at[axis] * given->shape.dim[axis] / tensor->shape.dim[axis];
        values[i] = tensor_at(given, (size_t)offset);
    }
    return values != NULL;
}

// Leaves a signal that may be seeded without data.
static bool fill_resized(Scope *scope, const Bindings *inputs, const Tensor *given, Random *random,
                         Tensor *tensor) {
    if (!given->data || !tensor_count(given))
        return true;
    if (!takes_any_values(given, inputs))
        return stretch_values(scope, given, tensor);
    return !is_positive(given) || draw_positive(scope, given, random, tensor);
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
            tensor.shape.dim[axis] = other_size(&first->inputs, &given->shape, axis, sizes);
        }
        if (!*resized->said.text && !shape_equal(&tensor.shape, &given->shape))
            resized->said =
                snippet_format("%.300s of the shape %s", graph->values[graph->inputs[i]].name,
                               shape_text(&tensor.shape).text);
        if (!tensor.data && !fill_resized(scope, &first->inputs, given, &(Random){i}, &tensor))
            return false;
        if (!bindings_add(scope, &resized->inputs, graph->inputs[i], &tensor))
            return false;
    }
    return paired != NULL;
}

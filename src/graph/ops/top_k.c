// TopK: the best elements of each line, and their positions.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/lines.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

typedef struct {
    DType type;
    int64_t axis, k;
    bool largest, sorted, last_of_equals;
} TopK;

bool leaves_order_open(const Node *node) {
    const Attribute *sorted = node_is(node, "TopK") ? node_attribute(node, "sorted") : NULL;
    return sorted && sorted->type == ATTRIBUTE_INT && !sorted->ints[0];
}

static bool read_top_k(OpCall *call, TopK *top) {
    const Tensor *k = op_input(call, 1);
    *top = (TopK){call->in[0]->type, .axis = -1, .largest = true, .sorted = true,
                  .last_of_equals = call->slip > 0};
    if (!READ_OPTIONS(call, {"axis", .integer = &top->axis}, {"largest", .flag = &top->largest},
                      {"sorted", .flag = &top->sorted},
                      {"k", .required = !k, .integer = &top->k}) ||
        !input_read_integer(call, 1, &top->k))
        return false;
    if (top->k < 0)
        return fail(call->scope, ERROR_INVALID, "k is negative");
    top->k = k && !k->data ? UNKNOWN : top->k;
    return axis_resolve(call, &top->axis, call->in[0]->shape.rank);
}

// Whether position a comes after position b in the result. A NaN counts as the largest value.
static bool ranks_after(const TopK *top, const double *x, double a, double b) {
    double first = as_stored(top->type, x[(size_t)a]), second = as_stored(top->type, x[(size_t)b]);
    if (first == second || (isnan(first) && isnan(second)))
        return (a > b) != top->last_of_equals;
    return (first < second || isnan(second)) == top->largest;
}

// Puts `position` into a heap whose root ranks last, starting from the hole at `at`.
static void sift_down(const TopK *top, const double *x, double *heap, size_t size, size_t at,
                      double position) {
    for (size_t child = 2 * at + 1; child < size; at = child, child = 2 * at + 1) {
        child += child + 1 < size && ranks_after(top, x, heap[child + 1], heap[child]);
        if (!ranks_after(top, x, heap[child], position))
            break;
        heap[at] = heap[child];
    }
    heap[at] = position;
}

static void top_positions(const void *settings, const double *x, size_t length, double *heap) {
    const TopK *top = settings;
    size_t k = (size_t)top->k;
    for (size_t i = k; i-- > 0;)
        sift_down(top, x, heap, k, i, (double)i);
    for (size_t i = k; i < length; i++)
        if (ranks_after(top, x, heap[0], (double)i))
            sift_down(top, x, heap, k, 0, (double)i);
    for (size_t size = k - 1; size > 0; size--) {
        double moved = heap[size];
        heap[size] = heap[0];
        sift_down(top, x, heap, size, 0, moved);
    }
}

static bool infer_top_k(OpCall *call) {
    TopK top;
    if (!read_top_k(call, &top))
        return false;
    Shape shape = call->in[0]->shape;
    int64_t length = shape.dim[top.axis];
    if (length != UNKNOWN && top.k > length)
        return fail(call->scope, ERROR_INVALID, "k is %" PRId64 ", but the axis has size %" PRId64,
                    top.k, length);
    shape.dim[top.axis] = top.k;
    call->out[0].shape = shape;
    call->out[1] = tensor_declare(DTYPE_INT64, shape);
    return true;
}

static void shuffle_lines(Random random, Lines lines, double *values) {
    for (size_t line = 0; line < lines.outer * lines.inner; line++) {
        double *first = values + line_start(lines.out_length, lines.inner, line);
        for (size_t last = lines.out_length; last-- > 1;) {
            double *a = first + last * lines.inner, kept = *a;
            double *b = first + (size_t)random_between(&random, 0, (int64_t)last) * lines.inner;
            *a = *b;
            *b = kept;
        }
    }
}

static bool compute_top_k(OpCall *call) {
    TopK top;
    if (!read_top_k(call, &top))
        return false;
    Lines lines = lines_along(&call->in[0]->shape, (int)top.axis, (int)top.axis + 1);
    lines.out_length = (size_t)top.k;
    if (!lines_apply(call->scope, lines, top_positions, &top, call->x[0], call->y[1]))
        return false;
    if (!top.sorted && call->slip != 0)
        shuffle_lines((Random){2 * call->slip_seed + top.last_of_equals}, lines, call->y[1]);
    for (size_t i = 0, count = tensor_count(call->out); i < count; i++) {
        size_t row = i / (lines.out_length * lines.inner) * lines.length + (size_t)call->y[1][i];
        call->y[0][i] = call->x[0][row * lines.inner + i % lines.inner];
    }
    return true;
}

const Operator TOP_K_OPERATORS[] = {
    {"TopK", .required = 1, .max_outputs = 2, .flags = OP_EXACT | OP_DISCRETE | OP_SELECTS,
     .shape_inputs = INPUT(1), .infer = infer_top_k, .compute = compute_top_k,
     .backward = &BACKWARD_SELECTED},
    {0},
};

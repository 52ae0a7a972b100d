// Moving a tensor's elements: transposing, padding and cropping.
#include "base/pool.h"
#include "tensor/tensor.h"

#include <string.h>

enum { ELEMENTS_PER_TASK = 1 << 14 };

typedef struct {
    const double *in;
    double *out;
    Shape shape; // the result's
    Shape in_shape;
    int64_t strides[MAX_RANK]; // in `in`, for each axis of the result
    const int64_t *begin;
    Border border;
    double constant;
} Move;

// Allocates the result, and fills it a range of innermost rows at a time.
static bool move_rows(Scope *scope, const Tensor *in, Move *move, RangeTask *task, Tensor *out) {
    Tensor result = tensor_declare(in->type, move->shape);
    if (in->data) {
        bool converted = !tensor_doubles(in);
        move->in = tensor_values(scope, in);
        move->out = move->in ? tensor_alloc(scope, &result) : NULL;
        if (!move->out)
            return false;
        size_t count = tensor_count(&result);
        size_t length = (size_t)move->shape.dim[move->shape.rank - 1];
        if (count)
            parallel_ranges(scope, count / length, ELEMENTS_PER_TASK / length, task, move);
        if (converted)
            scope_free(move->in);
    }
    *out = result;
    return true;
}

static void transpose_rows(void *job, size_t begin, size_t end) {
    const Move *move = job;
    int last = move->shape.rank - 1;
    int64_t length = move->shape.dim[last], step = move->strides[last], index[MAX_RANK];
    shape_index(&move->shape, (int64_t)begin * length, index);
    for (size_t row = begin; row < end; row++) {
        const double *from = move->in;
        double *to = move->out + (int64_t)row * length;
        for (int axis = 0; axis < last; axis++)
            from += index[axis] * move->strides[axis];
        for (int64_t i = 0; i < length; i++)
            to[i] = from[i * step];
        index_next(last, move->shape.dim, index);
    }
}

// Axes that stay neighbours move as one, which makes the rows longer.
static void join_neighbours(Move *move) {
    int rank = 1;
    for (int axis = 1; axis < move->shape.rank; axis++) {
        int64_t size = move->shape.dim[axis], stride = move->strides[axis];
        if (size == 1)
            continue;
        if (move->strides[rank - 1] == size * stride)
            size *= move->shape.dim[rank - 1];
        else
            rank++;
        move->shape.dim[rank - 1] = size;
        move->strides[rank - 1] = stride;
    }
    move->shape.rank = rank;
}

static bool copy_scalar(Scope *scope, const Tensor *in, Tensor *out) {
    *out = *in;
    return !in->data || tensor_detach(scope, out);
}

bool tensor_transpose(Scope *scope, const Tensor *in, const int *order, Tensor *out) {
    if (in->shape.rank < 1)
        return copy_scalar(scope, in, out);
    Shape shape = in->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dim[axis] = in->shape.dim[order[axis]];
    Move move = {.shape = shape};
    if (in->data) {
        int64_t strides[MAX_RANK];
        shape_strides(&in->shape, strides);
        for (int axis = 0; axis < shape.rank; axis++)
            move.strides[axis] = strides[order[axis]];
        join_neighbours(&move);
    }
    if (!move_rows(scope, in, &move, transpose_rows, out))
        return false;
    out->shape = shape;
    return true;
}

int64_t border_source(Border border, int64_t position, int64_t size) {
    if (position >= 0 && position < size)
        return position;
    if (border == BORDER_CONSTANT || size < 1)
        return -1;
    if (border == BORDER_EDGE || size == 1)
        return position < 0 ? 0 : size - 1;
    int64_t period = border == BORDER_WRAP ? size : 2 * (size - 1);
    position -= floor_div(position, period) * period;
    return position < size ? position : period - position;
}

// The input row that a row of the result copies, or NULL if it lies in a constant border.
static const double *source_row(const Move *move, const int64_t *index) {
    const double *row = move->in;
    for (int axis = 0; axis < move->shape.rank - 1; axis++) {
        int64_t source =
            border_source(move->border, index[axis] - move->begin[axis], move->in_shape.dim[axis]);
        if (source < 0)
            return NULL;
        row += source * move->strides[axis];
    }
    return row;
}

static void fill_border(const Move *move, const double *from, double *to, int64_t first,
                        int64_t end) {
    int last = move->shape.rank - 1;
    for (int64_t i = first; i < end; i++) {
        int64_t source =
            border_source(move->border, i - move->begin[last], move->in_shape.dim[last]);
        to[i] = from && source >= 0 ? from[source] : move->constant;
    }
}

static void pad_rows(void *job, size_t begin, size_t end) {
    const Move *move = job;
    int last = move->shape.rank - 1;
    int64_t length = move->shape.dim[last], shift = move->begin[last], index[MAX_RANK];
    int64_t first = min_i64(max_i64(shift, 0), length);
    int64_t inner = max_i64(min_i64(shift + move->in_shape.dim[last], length) - first, 0);
    shape_index(&move->shape, (int64_t)begin * length, index);
    for (size_t row = begin; row < end; row++) {
        const double *from = source_row(move, index);
        double *to = move->out + (int64_t)row * length;
        int64_t copied = from ? inner : 0;
        fill_border(move, from, to, 0, first);
        if (copied)
            memcpy(to + first, from + first - shift, (size_t)copied * sizeof *to);
        fill_border(move, from, to, first + copied, length);
        index_next(last, move->shape.dim, index);
    }
}

bool tensor_pad(Scope *scope, const Tensor *in, const int64_t *begin, const int64_t *end,
                Border border, double constant, Tensor *out) {
    if (in->shape.rank < 1)
        return copy_scalar(scope, in, out);
    Move move = {.shape = in->shape,
                 .in_shape = in->shape,
                 .begin = begin,
                 .border = border,
                 .constant = constant};
    for (int axis = 0; axis < in->shape.rank; axis++)
        if (in->shape.dim[axis] != UNKNOWN)
            move.shape.dim[axis] = max_i64(in->shape.dim[axis] + begin[axis] + end[axis], 0);
    if (in->data)
        shape_strides(&in->shape, move.strides);
    return shape_check(scope, &move.shape) && move_rows(scope, in, &move, pad_rows, out);
}

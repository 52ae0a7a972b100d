// Moving a tensor's elements: transposing, padding and cropping.
#include "base/loops.h"
#include "base/pool.h"
#include "tensor/tensor.h"

#include <string.h>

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

static void move_rows(const Scope *scope, Move *move, RangeTask *task) {
    size_t count = (size_t)shape_count(&move->shape);
    if (move->shape.rank == 0) {
        move->out[0] = move->in[0];
    } else if (count) {
        size_t length = (size_t)move->shape.dim[move->shape.rank - 1];
        parallel_ranges(scope, count / length, GRAIN / length, task, move);
    }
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

void transpose_values(const Scope *scope, const double *x, const Shape *in, const int *order,
                      double *y) {
    Move move = {.in = x, .shape = *in};
    int64_t strides[MAX_RANK];
    move.out = y;
    shape_strides(in, strides);
    for (int axis = 0; axis < in->rank; axis++) {
        move.shape.dim[axis] = in->dim[order[axis]];
        move.strides[axis] = strides[order[axis]];
    }
    if (in->rank > 1)
        join_neighbours(&move);
    move_rows(scope, &move, transpose_rows);
}

bool tensor_transpose(Scope *scope, const Tensor *in, const int *order, Tensor *out) {
    Tensor from = *in;
    *out = tensor_declare(from.type, from.shape);
    for (int axis = 0; axis < from.shape.rank; axis++)
        out->shape.dim[axis] = from.shape.dim[order[axis]];
    if (!from.data)
        return true;
    const double *x = tensor_values(scope, &from);
    double *y = x ? tensor_alloc(scope, out) : NULL;
    if (y)
        transpose_values(scope, x, &from.shape, order, y);
    return y != NULL;
}

bool tensor_slice(Scope *scope, const Tensor *in, int axis, int64_t start, int64_t length,
                  Tensor *out) {
    int64_t outer = shape_product(&in->shape, 0, axis),
            inner = shape_product(&in->shape, axis + 1, in->shape.rank);
    *out = tensor_declare(in->type, in->shape);
    out->shape.dim[axis] = length;
    double *values = tensor_alloc(scope, out);
    for (int64_t block = 0; values && length * inner > 0 && block < outer; block++)
        tensor_read(in, (size_t)((block * in->shape.dim[axis] + start) * inner),
                    (size_t)(length * inner), values + block * length * inner);
    return values != NULL;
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

void pad_values(const Scope *scope, const double *x, const Shape *in, const Shape *out,
                const int64_t *begin, Border border, double constant, double *y) {
    Move move = {.in = x,
                 .shape = *out,
                 .in_shape = *in,
                 .begin = begin,
                 .border = border,
                 .constant = constant};
    move.out = y;
    shape_strides(in, move.strides);
    move_rows(scope, &move, pad_rows);
}

bool tensor_pad(Scope *scope, const Tensor *in, const int64_t *begin, const int64_t *end,
                Border border, double constant, Tensor *out) {
    Tensor from = *in;
    *out = tensor_declare(from.type, from.shape);
    for (int axis = 0; axis < from.shape.rank; axis++)
        if (from.shape.dim[axis] != UNKNOWN)
            out->shape.dim[axis] = max_i64(from.shape.dim[axis] + begin[axis] + end[axis], 0);
    if (!shape_check(scope, &out->shape))
        return false;
    if (!from.data)
        return true;
    const double *x = tensor_values(scope, &from);
    double *y = x ? tensor_alloc(scope, out) : NULL;
    if (y)
        pad_values(scope, x, &from.shape, &out->shape, begin, border, constant, y);
    return y != NULL;
}

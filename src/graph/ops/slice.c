// Operators that cut tensors apart and join them.
#include "base/pool.h"
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

typedef struct {
    Shape shape;
    int64_t start[MAX_RANK], step[MAX_RANK];
} Slice;

static void slice_axis(Slice *slice, int axis, int64_t start, int64_t end, int64_t step) {
    int64_t size = slice->shape.dim[axis];
    if (size == UNKNOWN || size == 0) {
        return;
    }
    step = max_i64(min_i64(step, size), -size);
    int64_t last = step > 0 ? size : size - 1;
    start = min_i64(max_i64(start < 0 ? start + size : start, 0), last);
    end = min_i64(max_i64(end < 0 ? end + size : end, step > 0 ? 0 : -1), last);
    int64_t count = step > 0 ? ceil_div(end - start, step) : ceil_div(start - end, -step);
    slice->shape.dim[axis] = max_i64(count, 0);
    slice->start[axis] = start;
    slice->step[axis] = step;
}

typedef struct {
    IntList starts, ends, axes, steps;
} SliceLists;

static bool read_slice_lists(OpCall *call, SliceLists *lists) {
    *lists = (SliceLists){0};
    return READ_OPTIONS(call, {"starts", .required = !op_input(call, 1), .list = &lists->starts},
                        {"ends", .required = !op_input(call, 2), .list = &lists->ends},
                        {"axes", .list = &lists->axes}) &&
           list_from_input(call, 1, &lists->starts) && list_from_input(call, 2, &lists->ends) &&
           list_from_input(call, 3, &lists->axes) && list_from_input(call, 4, &lists->steps) &&
           list_check_length(call, &lists->ends, "ends", lists->starts.count) &&
           list_check_length(call, &lists->axes, "axes", lists->starts.count) &&
           list_check_length(call, &lists->steps, "steps", lists->starts.count);
}

static bool read_slice(OpCall *call, Slice *slice) {
    int rank = call->in[0]->shape.rank;
    int axes[MAX_RANK] = {0};
    SliceLists lists;
    *slice = (Slice){.shape = call->in[0]->shape};
    for (int axis = 0; axis < rank; axis++) {
        slice->step[axis] = 1;
        axes[axis] = axis;
    }
    if (!read_slice_lists(call, &lists)) {
        return false;
    }
    int64_t count = lists.axes.given ? lists.axes.count : lists.starts.count;
    if (lists.axes.pending || count == UNKNOWN) {
        slice->shape = shape_unknown(rank);
        return true;
    }
    if (count > rank) {
        return fail(call->scope, ERROR_INVALID, "%" PRId64 " axes are sliced at rank %d", count,
                    rank);
    }
    if (!axes_resolve(call, &lists.axes, rank, axes)) {
        return false;
    }
    for (int64_t i = 0; i < count; i++) {
        if (lists.starts.pending || lists.ends.pending || lists.steps.pending) {
            slice->shape.dim[axes[i]] = UNKNOWN;
            continue;
        }
        int64_t step = lists.steps.given ? lists.steps.values[i] : 1;
        if (step == 0) {
            return fail(call->scope, ERROR_INVALID, "steps[%" PRId64 "] must not be 0", i);
        }
        // onnxruntime takes the largest integer to mean "to the end", in either direction.
        int64_t end = lists.ends.values[i];
        if (step < 0 && (end == INT32_MAX || end == INT64_MAX) &&
            !takes_other_reading(call, DISPUTE_SLICE_END)) {
            end = INT64_MIN;
        }
        slice_axis(slice, axes[i], lists.starts.values[i], end, step);
    }
    return true;
}

static bool infer_slice(OpCall *call) {
    Slice slice;
    bool ok = read_slice(call, &slice);
    call->out->shape = slice.shape;
    return ok;
}

static bool compute_slice(OpCall *call) {
    Slice slice;
    if (!read_slice(call, &slice)) {
        return false;
    }
    const Shape *in = &call->in[0]->shape;
    Walk walk = walk_over(&slice.shape);
    walk_add(&walk, call->x[0] + shape_offset(in, slice.start), in);
    for (int axis = 0; axis < in->rank; axis++) {
        walk.stride[0][axis] *= slice.step[axis];
    }
    walk_copy(call->scope, &walk, call->y[0]);
    return true;
}

static bool read_concat_axis(OpCall *call, int64_t *axis) {
    *axis = 1;
    return READ_OPTIONS(call, {"axis", .required = call->node->opset >= 4, .integer = axis}) &&
           axis_resolve(call, axis, call->in[0]->shape.rank);
}

static bool infer_concat(OpCall *call) {
    int64_t joined = 0;
    if (!read_concat_axis(call, &joined) || !inputs_check_present(call)) {
        return false;
    }
    Shape *out = &call->out->shape;
    *out = call->in[0]->shape;
    for (size_t i = 1; i < call->input_count; i++) {
        const Shape *in = &call->in[i]->shape;
        bool fits = in->rank == out->rank;
        for (int axis = 0; fits && axis < in->rank; axis++) {
            fits = axis == joined || size_merge(&out->dim[axis], in->dim[axis]);
        }
        if (!fits) {
            return fail(call->scope, ERROR_INVALID,
                        "shapes %s and %s cannot be joined on axis %" PRId64,
                        shape_text(&call->in[0]->shape).text, shape_text(in).text, joined);
        }
        out->dim[joined] = size_sum(out->dim[joined], in->dim[joined]);
    }
    return true;
}

// One input of a Concat: rows of `length` that lie `stride` apart in the output.
typedef struct {
    const double *x;
    double *y;
    size_t length, stride;
} Piece;

static void place_piece(void *argument, size_t begin, size_t end) {
    const Piece *piece = argument;
    size_t row = begin / piece->length;
    for (size_t skipped = begin % piece->length; begin < end; row++, skipped = 0) {
        size_t count =
            piece->length - skipped < end - begin ? piece->length - skipped : end - begin;
        memcpy(piece->y + row * piece->stride + skipped, piece->x + begin, count * sizeof(double));
        begin += count;
    }
}

static bool compute_concat(OpCall *call) {
    const Shape *out = &call->out->shape;
    int64_t axis = 0;
    if (!read_concat_axis(call, &axis)) {
        return false;
    }
    Piece piece = {.y = call->y[0], .stride = (size_t)shape_product(out, (int)axis, out->rank)};
    for (size_t i = 0; i < call->input_count; i++) {
        piece.x = call->x[i];
        piece.length = (size_t)shape_product(&call->in[i]->shape, (int)axis, out->rank);
        parallel_ranges(call->scope, tensor_count(call->in[i]), GRAIN, place_piece, &piece);
        piece.y += piece.length;
    }
    return true;
}

// One part of a tensor that is cut along `axis`; gives where the next part starts.
static const double *cut_part(const Scope *scope, const double *start, const Shape *whole,
                              const Shape *part, int64_t axis, double *y) {
    Walk walk = walk_over(part);
    walk_add(&walk, start, whole);
    if (y) {
        walk_copy(scope, &walk, y);
    }
    return start + shape_product(part, (int)axis, part->rank);
}

static bool step_concat(BackCall *back) {
    OpCall *call = &back->call;
    const double *start = back->dy[0];
    int64_t axis = 0;
    bool ok = read_concat_axis(call, &axis);
    for (size_t i = 0; ok && i < call->input_count; i++) {
        ok =
            !back->wanted[i] ||
            (back->dx[i] = scope_alloc_raw(call->scope, tensor_count(call->in[i]), sizeof(double)));
        start =
            cut_part(call->scope, start, &call->out->shape, &call->in[i]->shape, axis, back->dx[i]);
    }
    return ok;
}

static bool read_split(OpCall *call, int64_t *axis, IntList *sizes) {
    int64_t outputs = (int64_t)call->node->output_count;
    int64_t stated = outputs;
    *axis = 0;
    *sizes = (IntList){0};
    if (!READ_OPTIONS(call, {"axis", .integer = axis}, {"split", .list = sizes},
                      {"num_outputs", .integer = &stated}) ||
        !axis_resolve(call, axis, call->in[0]->shape.rank) || !list_from_input(call, 1, sizes)) {
        return false;
    }
    if (stated != outputs || outputs == 0) {
        return fail(call->scope, ERROR_INVALID,
                    "num_outputs is %" PRId64 ", but the node has %" PRId64, stated, outputs);
    }
    sizes->given = sizes->count != 0;
    return list_check_length(call, sizes, "split", outputs);
}

// Without sizes, the parts are equal but for the last.
static bool infer_split(OpCall *call) {
    int64_t axis = 0;
    IntList sizes;
    if (!read_split(call, &axis, &sizes)) {
        return false;
    }
    int64_t parts = (int64_t)call->node->output_count;
    int64_t whole = call->in[0]->shape.dim[axis];
    int64_t total = 0;
    for (int64_t i = 0; i < parts; i++) {
        int64_t size = UNKNOWN;
        if (sizes.given && !sizes.pending) {
            size = sizes.values[i];
            if (size < 0) {
                return fail(call->scope, ERROR_INVALID, "split[%" PRId64 "] is negative", i);
            }
        } else if (!sizes.given && whole != UNKNOWN) {
            size = min_i64(ceil_div(whole, parts), whole - total);
        }
        call->out[i] = tensor_declare(call->in[0]->type, call->in[0]->shape);
        call->out[i].shape.dim[axis] = size;
        total = size_sum(total, size);
    }
    return size_merge(&total, whole) ||
           fail(call->scope, ERROR_INVALID,
                "split adds up to %" PRId64 ", but the axis has size %" PRId64, total, whole);
}

static bool compute_split(OpCall *call) {
    int64_t axis = 0;
    IntList sizes;
    if (!read_split(call, &axis, &sizes)) {
        return false;
    }
    const Shape *in = &call->in[0]->shape;
    const double *x = call->x[0];
    for (size_t i = 0; i < call->node->output_count; i++) {
        x = cut_part(call->scope, x, in, &call->out[i].shape, axis, call->y[i]);
    }
    return true;
}

static const Backward BACKWARD_CONCAT = {.step = step_concat};

const Operator SLICE_OPERATORS[] = {
    {"Concat", .required = 1, .flags = OP_EXACT, .infer = infer_concat, .compute = compute_concat,
     .backward = &BACKWARD_CONCAT},
    {"Slice", .required = 1, .flags = OP_EXACT,
     .shape_inputs = INPUT(1) | INPUT(2) | INPUT(3) | INPUT(4), .infer = infer_slice,
     .compute = compute_slice, .backward = &BACKWARD_MOVED},
    {"Split", .required = 1, .max_outputs = 4096, .flags = OP_EXACT, .shape_inputs = INPUT(1),
     .infer = infer_split, .compute = compute_split, .backward = &BACKWARD_MOVED},
    {0},
};

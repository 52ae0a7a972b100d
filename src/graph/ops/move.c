// Operators that reorder or repeat elements.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/strided.h"
#include "graph/steps/steps.h"

#include <inttypes.h>
#include <string.h>

static bool read_order(OpCall *call, int *order) {
    int rank = call->in[0]->shape.rank;
    IntList perm = {0};
    for (int axis = 0; axis < rank; axis++) {
        order[axis] = rank - 1 - axis;
    }
    return READ_OPTIONS(call, {"perm", .list = &perm}) &&
           list_check_length(call, &perm, "perm", rank) && axes_resolve(call, &perm, rank, order);
}

static bool infer_transpose(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    int order[MAX_RANK] = {0};
    if (!read_order(call, order)) {
        return false;
    }
    call->out->shape = *in;
    for (int axis = 0; axis < in->rank; axis++) {
        call->out->shape.dim[axis] = in->dim[order[axis]];
    }
    return true;
}

static bool compute_transpose(OpCall *call) {
    int order[MAX_RANK] = {0};
    if (!read_order(call, order)) {
        return false;
    }
    transpose_values(call->scope, call->x[0], &call->in[0]->shape, order, call->y[0]);
    return true;
}

static bool step_transpose(BackCall *back) {
    OpCall *call = &back->call;
    int order[MAX_RANK] = {0}, inverse[MAX_RANK] = {0};
    if (!read_order(call, order) ||
        !(back->dx[0] = scope_alloc_raw(call->scope, tensor_count(call->out), sizeof(double)))) {
        return false;
    }
    for (int axis = 0; axis < call->out->shape.rank; axis++) {
        inverse[order[axis]] = axis;
    }
    transpose_values(call->scope, back->dy[0], &call->out->shape, inverse, back->dx[0]);
    return true;
}

static bool infer_expand(OpCall *call) {
    IntList sizes = {0};
    if (!no_options(call) || !list_from_input(call, 1, &sizes) || !output_from_list(call, &sizes)) {
        return false;
    }
    return sizes.count == UNKNOWN ||
           broadcast_with(call->scope, &call->out->shape, &call->in[0]->shape);
}

static bool compute_expand(OpCall *call) {
    copy_broadcast(call->scope, call->x[0], &call->in[0]->shape, &call->out->shape, call->y[0]);
    return true;
}

static bool infer_tile(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    IntList repeats = {0};
    if (op_input(call, 2)) {
        return fail(call->scope, ERROR_UNSUPPORTED, "the axis input of opset 1 is not supported");
    }
    if (!no_options(call) || !list_from_input(call, 1, &repeats) ||
        !list_check_length(call, &repeats, "repeats", in->rank)) {
        return false;
    }
    repeats.count = in->rank;
    if (!output_from_list(call, &repeats)) {
        return false;
    }
    for (int axis = 0; axis < in->rank; axis++) {
        call->out->shape.dim[axis] = size_product(call->out->shape.dim[axis], in->dim[axis]);
    }
    return true;
}

// Each output axis is a pair: the repetition, which does not move in x, and x's own axis.
static bool compute_tile(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    int64_t strides[MAX_RANK];
    shape_strides(in, strides);
    Walk walk = {.operand_count = 1, .data = {call->x[0]}};
    for (int axis = 0; axis < in->rank; axis++) {
        walk.size[walk.rank++] = call->out->shape.dim[axis] / in->dim[axis];
        walk.stride[0][walk.rank] = strides[axis];
        walk.size[walk.rank++] = in->dim[axis];
    }
    walk_copy(call->scope, &walk, call->y[0]);
    return true;
}

typedef struct {
    int64_t size;
    int channel_first; // CRD, not DCR: a block's elements lie in adjacent channels
} Blocks;

static bool read_blocks(OpCall *call, Blocks *blocks) {
    static const char *const MODES[] = {"DCR", "CRD", NULL};
    *blocks = (Blocks){0};
    if (!READ_OPTIONS(call, {"blocksize", .required = true, .integer = &blocks->size},
                      {"mode", .choice = &blocks->channel_first, .choices = MODES})) {
        return false;
    }
    if (blocks->size < 1) {
        return fail(call->scope, ERROR_INVALID, "blocksize is %" PRId64 ", but must be at least 1",
                    blocks->size);
    }
    return input_check_rank(call, 0, 4, 4);
}

static bool divide_axis(OpCall *call, int axis, int64_t divisor) {
    int64_t *size = &call->out->shape.dim[axis];
    if (*size == UNKNOWN) {
        return true;
    }
    if (*size % divisor != 0) {
        return fail(call->scope, ERROR_INVALID,
                    "axis %d has size %" PRId64 ", but must be a multiple of %" PRId64, axis, *size,
                    divisor);
    }
    *size /= divisor;
    return true;
}

static bool infer_depth_to_space(OpCall *call) {
    const int64_t *in = call->in[0]->shape.dim;
    Blocks blocks;
    if (!read_blocks(call, &blocks)) {
        return false;
    }
    call->out->shape =
        SHAPE(in[0], in[1], size_product(in[2], blocks.size), size_product(in[3], blocks.size));
    return divide_axis(call, 1, size_product(blocks.size, blocks.size));
}

static bool compute_depth_to_space(OpCall *call) {
    const int64_t *in = call->in[0]->shape.dim;
    int64_t channels = call->out->shape.dim[1];
    Blocks blocks;
    if (!read_blocks(call, &blocks)) {
        return false;
    }
    Shape split = blocks.channel_first
                      ? SHAPE(in[0], channels, blocks.size, blocks.size, in[2], in[3])
                      : SHAPE(in[0], blocks.size, blocks.size, channels, in[2], in[3]);
    static const int ORDERS[2][6] = {{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}};
    transpose_values(call->scope, call->x[0], &split, ORDERS[blocks.channel_first], call->y[0]);
    return true;
}

static bool infer_space_to_depth(OpCall *call) {
    const int64_t *in = call->in[0]->shape.dim;
    Blocks blocks;
    if (!read_blocks(call, &blocks)) {
        return false;
    }
    call->out->shape =
        SHAPE(in[0], size_product(in[1], size_product(blocks.size, blocks.size)), in[2], in[3]);
    return divide_axis(call, 2, blocks.size) && divide_axis(call, 3, blocks.size);
}

static bool compute_space_to_depth(OpCall *call) {
    const int64_t *out = call->out->shape.dim;
    Blocks blocks;
    if (!read_blocks(call, &blocks)) {
        return false;
    }
    Shape split =
        SHAPE(out[0], call->in[0]->shape.dim[1], out[2], blocks.size, out[3], blocks.size);
    static const int ORDERS[2][6] = {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}};
    transpose_values(call->scope, call->x[0], &split, ORDERS[blocks.channel_first], call->y[0]);
    return true;
}

// Time and batch are the first two axes, in either order.
static bool read_batch_axis(OpCall *call, int64_t *batch_axis) {
    int64_t time_axis = 0;
    *batch_axis = 1;
    if (!READ_OPTIONS(call, {"batch_axis", .integer = batch_axis},
                      {"time_axis", .integer = &time_axis})) {
        return false;
    }
    return ((time_axis == 0 || time_axis == 1) && *batch_axis == 1 - time_axis) ||
           fail(call->scope, ERROR_INVALID, "batch_axis and time_axis must be 0 and 1, or 1 and 0");
}

static bool infer_reverse_sequence(OpCall *call) {
    int64_t batch_axis = 0;
    call->out->shape = call->in[0]->shape;
    return read_batch_axis(call, &batch_axis) && input_check_rank(call, 0, 2, MAX_RANK) &&
           input_check_shape(call, 1, SHAPE(call->out->shape.dim[batch_axis]));
}

static bool compute_reverse_sequence(OpCall *call) {
    const Shape *shape = &call->out->shape;
    int64_t batch_axis = 0;
    if (!read_batch_axis(call, &batch_axis)) {
        return false;
    }
    int64_t strides[MAX_RANK] = {0};
    shape_strides(shape, strides);
    int64_t steps = shape->dim[1 - batch_axis];
    int64_t stride = strides[1 - batch_axis];
    for (int64_t b = 0; b < shape->dim[batch_axis]; b++) {
        int64_t length = to_int64(call->x[1][b]);
        if (length < 0 || length > steps) {
            return fail(call->scope, ERROR_INVALID,
                        "sequence_lens holds %" PRId64 ", but there are %" PRId64 " steps", length,
                        steps);
        }
        int64_t first = b * strides[batch_axis];
        for (int64_t step = 0; step < steps; step++) {
            int64_t source = step < length ? length - 1 - step : step;
            memcpy(call->y[0] + first + step * stride, call->x[0] + first + source * stride,
                   (size_t)strides[1] * sizeof(double));
        }
    }
    return true;
}

static const Backward BACKWARD_TRANSPOSE = {.step = step_transpose};

const Operator MOVE_OPERATORS[] = {
    {"Transpose", .required = 1, .flags = OP_EXACT, .infer = infer_transpose,
     .compute = compute_transpose, .backward = &BACKWARD_TRANSPOSE},
    {"Expand", .required = 2, .flags = OP_EXACT, .shape_inputs = INPUT(1), .infer = infer_expand,
     .compute = compute_expand, .backward = &BACKWARD_MOVED},
    {"Tile", .required = 2, .flags = OP_EXACT, .shape_inputs = INPUT(1), .infer = infer_tile,
     .compute = compute_tile, .backward = &BACKWARD_MOVED},
    {"DepthToSpace", .required = 1, .flags = OP_EXACT, .infer = infer_depth_to_space,
     .compute = compute_depth_to_space, .backward = &BACKWARD_MOVED},
    {"SpaceToDepth", .required = 1, .flags = OP_EXACT, .infer = infer_space_to_depth,
     .compute = compute_space_to_depth, .backward = &BACKWARD_MOVED},
    {"ReverseSequence", .required = 2, .flags = OP_EXACT, .infer = infer_reverse_sequence,
     .compute = compute_reverse_sequence, .backward = &BACKWARD_MOVED},
    {0},
};

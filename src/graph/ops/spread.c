// Operators that spread values over a larger tensor: Col2Im, MaxUnpool, OneHot and AffineGrid.
#include "graph/ops/composition.h"
#include "graph/ops/families.h"
#include "graph/ops/vector.h"
#include "graph/ops/window_axes.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

// The windows are those of a Conv over the output, whose own output has a position for each column.
static bool read_columns(OpCall *call, ConvPlan *plan) {
    const Shape *in = &call->in[0]->shape;
    WindowLists lists = {0};
    IntList image = {0};
    if (!READ_OPTIONS(call, {"strides", .list = &lists.strides},
                      {"dilations", .list = &lists.dilations}, {"pads", .list = &lists.pads}) ||
        !input_check_rank(call, 0, 3, 3) || !list_from_input(call, 1, &image) ||
        !list_from_input(call, 2, &lists.kernel))
        return false;
    if (image.pending || lists.kernel.pending)
        return output_rank(call, image.count == UNKNOWN ? UNKNOWN : image.count + 2);
    int64_t sizes[MAX_SPATIAL] = {0}, taps = 1, columns = 1;
    *plan = (ConvPlan){.rank = (int)min_i64(image.count, MAX_RANK)};
    if (!output_rank(call, image.count + 2) ||
        !window_axes_read(call, &lists, plan->rank, plan->axis) ||
        !list_read_bounded(call, &image, "image_shape", plan->rank, 1, sizes))
        return false;
    for (int i = 0; i < plan->rank; i++) {
        ConvAxis *axis = &plan->axis[i];
        call->out->shape.dim[2 + i] = axis->in = sizes[i];
        conv_set_pads(plan, i, axis->pad_begin, axis->pad_end);
        taps = size_product(taps, axis->kernel);
        columns = size_product(columns, max_i64(axis->out, 0));
    }
    int64_t channels = in->dim[1] == UNKNOWN ? UNKNOWN : in->dim[1] / taps;
    call->out->shape.dim[0] = in->dim[0];
    call->out->shape.dim[1] = channels;
    call->terms = (double)taps;
    return input_check_shape(call, 0, SHAPE(in->dim[0], size_product(channels, taps), columns));
}

static bool infer_columns(OpCall *call) {
    ConvPlan plan;
    return read_columns(call, &plan);
}

// Adds each element of the columns to its place in the image, or, as the adjoint, reads it there.
static bool fold_columns(OpCall *call, bool adjoint, const double *from, double *to) {
    ConvPlan plan = {0};
    if (!read_columns(call, &plan))
        return false;
    int64_t sizes[2 * MAX_SPATIAL] = {0}, at[2 * MAX_SPATIAL] = {0}, plane = 0;
    for (int i = 0; i < plan.rank; i++) {
        sizes[i] = plan.axis[i].kernel;
        sizes[plan.rank + i] = plan.axis[i].out;
    }
    values_fill(to, tensor_count(adjoint ? call->in[0] : call->out), 0);
    for (size_t element = 0, count = tensor_count(call->in[0]); element < count; element++) {
        int64_t place = plane;
        for (int i = 0; i < plan.rank && place != ABSENT; i++) {
            const ConvAxis *axis = &plan.axis[i];
            int64_t position =
                at[plan.rank + i] * axis->stride + at[i] * axis->dilation - axis->pad_begin;
            place = position >= 0 && position < axis->in ? place * axis->in + position : ABSENT;
        }
        if (place != ABSENT)
            to[adjoint ? element : (size_t)place] += from[adjoint ? (size_t)place : element];
        plane += !index_next(2 * plan.rank, sizes, at);
    }
    return true;
}

static bool compute_columns(OpCall *call) {
    return fold_columns(call, false, call->x[0], call->y[0]);
}

static bool step_columns(BackCall *back) {
    OpCall *call = &back->call;
    return (back->dx[0] =
                scope_alloc_raw(call->scope, tensor_count(call->in[0]), sizeof(double))) &&
           fold_columns(call, true, back->dy[0], back->dx[0]);
}

// The shape that the attributes give, whatever `output_shape` says.
static bool read_unpooled(OpCall *call, Shape *shape) {
    WindowLists lists = {0};
    ConvAxis axes[MAX_SPATIAL];
    *shape = call->in[0]->shape;
    if (!READ_OPTIONS(call, {"kernel_shape", .required = true, .list = &lists.kernel},
                      {"strides", .list = &lists.strides}, {"pads", .list = &lists.pads}) ||
        !input_check_rank(call, 0, 3, MAX_RANK) || !input_check_shape(call, 1, *shape) ||
        !window_axes_read(call, &lists, shape->rank - 2, axes))
        return false;
    for (int i = 0; i < shape->rank - 2; i++) {
        int64_t *size = &shape->dim[2 + i], covered = size_product(*size, axes[i].stride);
        if (*size != UNKNOWN)
            *size = max_i64(
                covered - axes[i].stride + axes[i].kernel - axes[i].pad_begin - axes[i].pad_end, 0);
    }
    return shape_check(call->scope, shape);
}

static bool infer_unpool(OpCall *call) {
    IntList sizes = {0};
    return read_unpooled(call, &call->out->shape) && list_from_input(call, 2, &sizes) &&
           list_check_length(call, &sizes, "output_shape", call->in[0]->shape.rank) &&
           (!sizes.given || output_from_list(call, &sizes));
}

// Runtimes take the indices to count in the output; ONNX's own test, in the attributes' shape.
static bool compute_unpool(OpCall *call) {
    const Shape *out = &call->out->shape;
    Shape counted;
    if (!read_unpooled(call, &counted))
        return false;
    bool smaller =
        !shape_equal(&counted, out) &&
        values_largest(call->x[1], tensor_count(call->in[1])) < (double)shape_count(&counted);
    for (int axis = 0; axis < out->rank; axis++)
        smaller &= counted.dim[axis] <= out->dim[axis];
    if (!smaller || !takes_other_reading(call, DISPUTE_UNPOOL_INDICES))
        counted = *out;
    values_fill(call->y[0], tensor_count(call->out), 0);
    for (size_t i = 0, count = tensor_count(call->in[0]); i < count; i++) {
        int64_t offset = to_int64(call->x[1][i]), index[MAX_RANK];
        if (offset < 0 || offset >= shape_count(&counted))
            return fail(call->scope, ERROR_INVALID,
                        "the index %" PRId64 " lies outside the output %s", offset,
                        shape_text(out).text);
        shape_index(&counted, offset, index);
        call->y[0][shape_offset(out, index)] = call->x[0][i];
    }
    return true;
}

static bool read_one_hot(OpCall *call, int64_t *axis) {
    *axis = -1;
    return READ_OPTIONS(call, {"axis", .integer = axis}) &&
           axis_resolve(call, axis, call->in[0]->shape.rank + 1);
}

static bool infer_one_hot(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    int64_t axis = 0;
    if (!read_one_hot(call, &axis) || !input_check_scalar(call, 1) ||
        !input_check_shape(call, 2, SHAPE(2)) || !output_rank(call, in->rank + 1))
        return false;
    call->out->type = call->in[2]->type;
    for (int i = 0; i < in->rank; i++)
        call->out->shape.dim[i + (i >= axis)] = in->dim[i];
    if (call->in[1]->data &&
        (call->out->shape.dim[axis] = size_from_real(tensor_at(call->in[1], 0))) < 1)
        return fail(call->scope, ERROR_INVALID, "depth must be at least 1");
    return true;
}

static bool compute_one_hot(OpCall *call) {
    const Shape *out = &call->out->shape;
    int64_t axis = 0;
    if (!read_one_hot(call, &axis))
        return false;
    int64_t depth = out->dim[axis], inner = shape_product(out, (int)axis + 1, out->rank);
    values_fill(call->y[0], tensor_count(call->out), call->x[2][0]);
    for (int64_t i = 0, count = shape_count(&call->in[0]->shape); i < count; i++) {
        int64_t hot = to_int64(as_stored(call->in[0]->type, call->x[0][i]));
        hot += hot < 0 ? depth : 0;
        if (hot >= 0 && hot < depth)
            call->y[0][(i / inner * depth + hot) * inner + i % inner] = call->x[2][1];
    }
    return true;
}

// Each point is (x, y, 1) or (x, y, z, 1). Its coordinates are counted up from -1, as a runtime
// does.
static Part grid_points(Composition *c, const Shape *grid, bool align_corners) {
    int rank = grid->rank - 2;
    int64_t points = shape_product(grid, 1, rank + 1), at[MAX_RANK] = {0};
    DType type = c->call->in[0]->type;
    Part distances = 0;
    double *values = part_table(c, type, SHAPE(points, rank + 1), &distances);
    for (int64_t point = 0; values && point < points;
         point++, index_next(rank, grid->dim + 1, at)) {
        for (int axis = rank; axis-- > 0;) {
            double size = (double)grid->dim[1 + axis], place = (double)at[axis];
            *values++ = align_corners ? 2 * place / (size - 1) : (2 * place + 1) / size;
        }
        *values++ = 2;
    }
    Part one = part_scalar(c, type, 1);
    return STEP(c, "Sub", {STEP(c, "Mul", {distances, one}), one});
}

static bool compose_affine_grid(Composition *c) {
    OpCall *call = c->call;
    IntList sizes = {0};
    bool align_corners = false;
    if (!READ_OPTIONS(call, {"align_corners", .flag = &align_corners}) ||
        !input_check_rank(call, 0, 3, 3) || !list_from_input(call, 1, &sizes))
        return false;
    int rank = sizes.count == 5 || call->in[0]->shape.dim[1] == 3 ? 3 : 2;
    int64_t given[MAX_RANK] = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    if (!list_check_length(call, &sizes, "size", rank + 2) ||
        (!sizes.pending && !list_read_bounded(call, &sizes, "size", rank + 2, 0, given)) ||
        !input_check_shape(call, 0, SHAPE(given[0], rank, rank + 1)))
        return false;
    Shape grid = {rank + 2, {call->in[0]->shape.dim[0], given[2], given[3], given[4]}};
    grid.dim[rank + 1] = rank;
    if (!shape_check(call->scope, &grid))
        return false;
    for (int axis = 1; align_corners && axis <= rank; axis++)
        if (grid.dim[axis] == 1)
            return fail(call->scope, ERROR_UNSUPPORTED,
                        "runtimes disagree on align_corners with a size of 1");
    Part theta = part_transposed(c, part_input(c, 0), (int64_t[]){0, 2, 1});
    c->results[0] =
        part_view(c, STEP(c, "MatMul", {grid_points(c, &grid, align_corners), theta}), grid);
    return true;
}

static const Backward BACKWARD_COLUMNS = {.step = step_columns};

const Operator SPREAD_OPERATORS[] = {
    {"Col2Im", .required = 3, .flags = OP_ACCUMULATES, .shape_inputs = INPUT(1) | INPUT(2),
     .infer = infer_columns, .compute = compute_columns, .backward = &BACKWARD_COLUMNS},
    {"MaxUnpool", .required = 2, .flags = OP_EXACT, .shape_inputs = INPUT(2), .infer = infer_unpool,
     .compute = compute_unpool, .backward = &BACKWARD_MOVED},
    {"OneHot", .required = 3, .flags = OP_EXACT | OP_DISCRETE, .shape_inputs = INPUT(1),
     .infer = infer_one_hot, .compute = compute_one_hot},
    {"AffineGrid", .required = 2, .shape_inputs = INPUT(1), COMPOSED(compose_affine_grid, 0)},
    {0},
};

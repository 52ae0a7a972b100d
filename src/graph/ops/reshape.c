// Operators that give the same data another shape.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

static bool infer_identity(OpCall *call) {
    call->out->shape = call->in[0]->shape;
    return no_options(call);
}

static bool infer_dropout(OpCall *call) {
    call->out[0].shape = call->in[0]->shape;
    call->out[1] = tensor_declare(call->node->opset < 10 ? call->in[0]->type : DTYPE_BOOL,
                                  output_wanted(call, 1) ? call->in[0]->shape : SHAPE(0));
    if (!READ_OPTIONS(call, {.name = "ratio"}, {.name = "seed"}, {.name = "is_test"}) ||
        !input_check_scalar(call, 1) || !input_check_scalar(call, 2)) {
        return false;
    }
    const Tensor *ratio = op_input(call, 1);
    const Tensor *training = op_input(call, 2);
    bool known = training && training->data && (!ratio || ratio->data);
    if (known && input_scalar(call, 2, 0) != 0 && input_scalar(call, 1, 0.5) != 0) {
        return fail(call->scope, ERROR_UNSUPPORTED, "in training mode, the result is random");
    }
    return true;
}

static bool compute_dropout(OpCall *call) {
    memmove(call->y[0], call->x[0], tensor_count(call->out) * sizeof(double));
    values_fill(call->y[1], tensor_count(&call->out[1]), 1);
    return true;
}

static bool reject_reshape(OpCall *call, const IntList *sizes) {
    return fail(call->scope, ERROR_INVALID, "shape %s cannot become %s",
                shape_text(&call->in[0]->shape).text,
                ints_text(sizes->values, (size_t)sizes->count).text);
}

// A copied size appears on both sides, so the one left out can be found without knowing it.
static bool resolve_reshape(OpCall *call, const IntList *sizes, bool allow_zero) {
    Shape *out = &call->out->shape;
    Shape uncopied = call->in[0]->shape;
    int64_t listed = 1;
    int left_out = ABSENT;
    for (int axis = 0; axis < out->rank; axis++) {
        int64_t size = sizes->values[axis];
        bool copied = size == 0 && !allow_zero;
        if (size < -1 || (size == -1 && left_out != ABSENT) || (copied && axis >= uncopied.rank)) {
            return reject_reshape(call, sizes);
        }
        if (copied) {
            out->dim[axis] = uncopied.dim[axis];
            uncopied.dim[axis] = 1;
        } else if (size == -1) {
            left_out = axis;
        } else {
            out->dim[axis] = size;
            listed = size_product(listed, size);
        }
    }
    int64_t rest = shape_count(&uncopied);
    if (left_out != ABSENT && listed == 0) {
        return reject_reshape(call, sizes);
    }
    if (left_out != ABSENT && rest != UNKNOWN) {
        out->dim[left_out] = rest / listed;
    }
    if (!shape_check(call->scope, out)) {
        return false;
    }
    int64_t count = shape_count(out);
    return size_merge(&count, shape_count(&call->in[0]->shape)) || reject_reshape(call, sizes);
}

static bool infer_reshape(OpCall *call) {
    IntList sizes = {0};
    bool allow_zero = false;
    if (!READ_OPTIONS(call, {"allowzero", .flag = &allow_zero},
                      {"shape", .required = !op_input(call, 1), .list = &sizes}) ||
        !list_from_input(call, 1, &sizes) || !output_rank(call, sizes.count)) {
        return false;
    }
    return sizes.pending || resolve_reshape(call, &sizes, allow_zero);
}

static bool infer_flatten(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    int64_t axis = 1;
    if (!READ_OPTIONS(call, {"axis", .integer = &axis}) ||
        (axis != in->rank && !axis_resolve(call, &axis, in->rank))) {
        return false;
    }
    call->out->shape =
        SHAPE(shape_product(in, 0, (int)axis), shape_product(in, (int)axis, in->rank));
    return true;
}

static bool infer_squeeze(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    IntList axes = {0};
    unsigned mask = 0;
    if (!READ_OPTIONS(call, {"axes", .list = &axes}) || !list_from_input(call, 1, &axes)) {
        return false;
    }
    if (axes.pending) {
        bool counted = axes.count != UNKNOWN && axes.count <= in->rank;
        return output_rank(call, counted ? in->rank - axes.count : UNKNOWN);
    }
    if (axes.count == 0 && !shape_known(in)) {
        return true;
    }
    if (!axes_mask(call, &axes, in->rank, &mask)) {
        return false;
    }
    Shape *out = &call->out->shape;
    out->rank = 0;
    for (int axis = 0; axis < in->rank; axis++) {
        int64_t size = in->dim[axis];
        bool removed = axes.count == 0 ? size == 1 : mask & (1U << axis);
        if (!removed) {
            out->dim[out->rank++] = size;
        } else if (!size_merge(&size, 1)) {
            return fail(call->scope, ERROR_INVALID, "axis %d has size %" PRId64 ", but must have 1",
                        axis, size);
        }
    }
    return true;
}

static bool infer_unsqueeze(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    Shape *out = &call->out->shape;
    IntList axes = {0};
    unsigned mask = 0;
    if (!READ_OPTIONS(call, {"axes", .required = !op_input(call, 1), .list = &axes}) ||
        !list_from_input(call, 1, &axes) || !output_rank(call, size_sum(in->rank, axes.count))) {
        return false;
    }
    if (axes.pending) {
        return true;
    }
    int distinct[MAX_RANK];
    if (!axes_resolve(call, &axes, out->rank, distinct) ||
        !axes_mask(call, &axes, out->rank, &mask)) {
        return false;
    }
    for (int axis = 0, next = 0; axis < out->rank; axis++) {
        out->dim[axis] = mask & (1U << axis) ? 1 : in->dim[next++];
    }
    return true;
}

enum { VIEW = OP_VIEW | OP_EXACT };

const Operator RESHAPE_OPERATORS[] = {
    {"Identity", .required = 1, .flags = VIEW, .infer = infer_identity,
     .backward = &BACKWARD_UNCHANGED},
    {"Reshape", .required = 1, .flags = VIEW, .shape_inputs = INPUT(1), .infer = infer_reshape,
     .backward = &BACKWARD_UNCHANGED},
    {"Flatten", .required = 1, .flags = VIEW, .infer = infer_flatten,
     .backward = &BACKWARD_UNCHANGED},
    {"Squeeze", .required = 1, .flags = VIEW, .shape_inputs = INPUT(1), .infer = infer_squeeze,
     .backward = &BACKWARD_UNCHANGED},
    {"Unsqueeze", .required = 1, .flags = VIEW, .shape_inputs = INPUT(1), .infer = infer_unsqueeze,
     .backward = &BACKWARD_UNCHANGED},
    {"Dropout", .required = 1, .max_outputs = 2, .flags = OP_EXACT | OP_IN_PLACE,
     .shape_inputs = INPUT(1) | INPUT(2), .infer = infer_dropout, .compute = compute_dropout,
     .backward = &BACKWARD_UNCHANGED},
    {0},
};

// Operators whose values decide how much they give. Without data, that size is unknown.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/lines.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <stdlib.h>

// The positions that a call picks, in order.
typedef struct {
    int64_t count; // or UNKNOWN
    int64_t *positions;
} Picks;

static bool pick_nonzero(OpCall *call, const Tensor *tensor, Picks *picks) {
    *picks = (Picks){.count = UNKNOWN};
    if (!tensor->data)
        return true;
    size_t count = tensor_count(tensor);
    *picks = (Picks){0, scope_alloc_raw(call->scope, count, sizeof(int64_t))};
    for (size_t i = 0; picks->positions && i < count; i++)
        if (as_stored(tensor->type, tensor_at(tensor, i)) != 0)
            picks->positions[picks->count++] = (int64_t)i;
    return picks->positions != NULL;
}

static bool infer_nonzero(OpCall *call) {
    Picks picks;
    if (!no_options(call) || !pick_nonzero(call, call->in[0], &picks))
        return false;
    *call->out =
        tensor_declare(DTYPE_INT64, SHAPE(max_i64(call->in[0]->shape.rank, 1), picks.count));
    return true;
}

static bool compute_nonzero(OpCall *call) {
    Picks picks;
    if (!pick_nonzero(call, call->in[0], &picks) ||
        !output_check_settled(call, picks.count, call->out->shape.dim[1]))
        return false;
    for (int64_t i = 0; i < picks.count; i++) {
        int64_t index[MAX_RANK] = {0};
        shape_index(&call->in[0]->shape, picks.positions[i], index);
        for (int64_t axis = 0; axis < call->out->shape.dim[0]; axis++)
            call->y[0][axis * picks.count + i] = (double)index[axis];
    }
    return true;
}

// The input as it is cut into slices: along the attribute's axis, or else flattened.
typedef struct {
    Shape shape;
    int64_t axis;
} Slicing;

static bool read_slicing(OpCall *call, Slicing *slicing, bool *sorted) {
    const Shape *in = &call->in[0]->shape;
    *slicing = (Slicing){node_attribute(call->node, "axis") ? *in : SHAPE(shape_count(in)), 0};
    Option options[] = {{"axis", .integer = &slicing->axis}, {"sorted", .flag = sorted}};
    return options_read(call, options, sorted ? 2 : 1) &&
           axis_resolve(call, &slicing->axis, slicing->shape.rank);
}

static Lines lines_of(const Slicing *slicing) {
    return lines_along(&slicing->shape, (int)slicing->axis, (int)slicing->axis + 1);
}

static void copy_slices(const OpCall *call, const Slicing *slicing, const Picks *picks) {
    Lines lines = lines_of(slicing);
    double *y = call->y[0];
    for (size_t block = 0; block < lines.outer; block++)
        for (int64_t i = 0; i < picks->count; i++, y += lines.inner)
            memcpy(y,
                   call->x[0] + (block * lines.length + (size_t)picks->positions[i]) * lines.inner,
                   lines.inner * sizeof *y);
}

static bool read_compress(OpCall *call, Slicing *slicing, Picks *picks) {
    if (!read_slicing(call, slicing, NULL) || !input_check_rank(call, 1, 1, 1) ||
        !pick_nonzero(call, call->in[1], picks))
        return false;
    int64_t size = slicing->shape.dim[slicing->axis];
    while (size != UNKNOWN && picks->count > 0 && picks->positions[picks->count - 1] >= size)
        picks->count--;
    return true;
}

static bool infer_compress(OpCall *call) {
    Slicing slicing;
    Picks picks;
    if (!read_compress(call, &slicing, &picks))
        return false;
    call->out->shape = slicing.shape;
    call->out->shape.dim[slicing.axis] = picks.count;
    return true;
}

static bool compute_compress(OpCall *call) {
    Slicing slicing;
    Picks picks;
    if (!read_compress(call, &slicing, &picks) ||
        !output_check_settled(call, picks.count, call->out->shape.dim[slicing.axis]))
        return false;
    copy_slices(call, &slicing, &picks);
    return true;
}

typedef struct {
    Slicing slicing;
    Lines lines;
    const Tensor *x;
    Picks firsts;    // where each distinct slice first occurs
    int64_t *groups; // for each slice, which of those it is
} Distinct;

static int compare_slices(const Distinct *distinct, int64_t a, int64_t b) {
    const Lines *lines = &distinct->lines;
    for (size_t i = 0; i < lines->outer * lines->inner; i++) {
        size_t first = line_start(lines->length, lines->inner, i);
        double left =
            as_stored(distinct->x->type, tensor_at(distinct->x, first + (size_t)a * lines->inner));
        double right =
            as_stored(distinct->x->type, tensor_at(distinct->x, first + (size_t)b * lines->inner));
        if (left != right)
            return left < right ? -1 : 1;
    }
    return 0;
}

static int order_slices(const void *a, const void *b, void *distinct) {
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    int order = compare_slices(distinct, left, right);
    return order ? order : (left > right) - (left < right);
}

static bool group_slices(Scope *scope, Distinct *distinct, bool sorted) {
    size_t count = distinct->lines.length;
    int64_t *order = scope_alloc_raw(scope, count, 4 * sizeof *order);
    if (!order)
        return false;
    int64_t *leaders = order + count;
    distinct->groups = leaders + count;
    distinct->firsts = (Picks){0, distinct->groups + count};
    for (size_t i = 0; i < count; i++)
        order[i] = (int64_t)i;
    qsort_r(order, count, sizeof *order, order_slices, distinct);
    for (size_t i = 0; i < count; i++)
        leaders[order[i]] = i && !compare_slices(distinct, order[i - 1], order[i])
                                ? leaders[order[i - 1]]
                                : order[i];
    for (size_t i = 0; i < count; i++) {
        int64_t slice = sorted ? order[i] : (int64_t)i;
        if (leaders[slice] == slice)
            distinct->firsts.positions[distinct->firsts.count++] = slice;
        distinct->groups[slice] =
            leaders[slice] == slice ? distinct->firsts.count - 1 : distinct->groups[leaders[slice]];
    }
    return true;
}

static bool read_unique(OpCall *call, Distinct *distinct) {
    bool sorted = true;
    *distinct = (Distinct){.x = call->in[0], .firsts.count = UNKNOWN};
    if (!read_slicing(call, &distinct->slicing, &sorted))
        return false;
    if (!distinct->x->data)
        return true;
    for (size_t i = 0, count = tensor_count(distinct->x); i < count; i++)
        if (isnan(tensor_at(distinct->x, i)))
            return fail(call->scope, ERROR_UNSUPPORTED, "ONNX does not say where a NaN belongs");
    distinct->lines = lines_of(&distinct->slicing);
    return group_slices(call->scope, distinct, sorted);
}

static bool infer_unique(OpCall *call) {
    Distinct distinct;
    if (!read_unique(call, &distinct))
        return false;
    const Slicing *slicing = &distinct.slicing;
    call->out[0].shape = slicing->shape;
    call->out[0].shape.dim[slicing->axis] = distinct.firsts.count;
    call->out[1] = call->out[3] = tensor_declare(DTYPE_INT64, SHAPE(distinct.firsts.count));
    call->out[2] = tensor_declare(DTYPE_INT64, SHAPE(slicing->shape.dim[slicing->axis]));
    return true;
}

static bool compute_unique(OpCall *call) {
    Distinct distinct;
    if (!read_unique(call, &distinct) ||
        !output_check_settled(call, distinct.firsts.count, call->out[1].shape.dim[0]))
        return false;
    copy_slices(call, &distinct.slicing, &distinct.firsts);
    for (int64_t i = 0; i < distinct.firsts.count; i++) {
        call->y[1][i] = (double)distinct.firsts.positions[i];
        call->y[3][i] = 0;
    }
    for (size_t i = 0; i < distinct.lines.length; i++) {
        call->y[2][i] = (double)distinct.groups[i];
        call->y[3][distinct.groups[i]]++;
    }
    return true;
}

const Operator SELECT_OPERATORS[] = {
    {"NonZero", .required = 1, .flags = OP_EXACT | OP_DISCRETE | OP_SELECTS,
     .stored_inputs = INPUT(0), .infer = infer_nonzero, .compute = compute_nonzero},
    {"Compress", .required = 2, .flags = OP_EXACT | OP_SELECTS, .infer = infer_compress,
     .compute = compute_compress, .backward = &BACKWARD_MOVED},
    {"Unique", .required = 1, .max_outputs = 4, .flags = OP_EXACT | OP_DISCRETE | OP_SELECTS,
     .infer = infer_unique, .compute = compute_unique},
    {0},
};

// Operators that read, write or keep elements by their indices.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/lines.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

static inline bool resolve_index(OpCall *call, double value, int64_t size, int64_t *index) {
    *index = fabs(value) <= MAX_ELEMENTS ? (int64_t)value : to_int64(value);
    if (*index < -size || *index >= size) {
        return fail(call->scope, ERROR_INVALID,
                    "index %" PRId64 " is outside an axis of size %" PRId64, *index, size);
    }
    *index += *index < 0 ? size : 0;
    return true;
}

// Copies axes [first, end) to `at` and gives the position after them.
static int copy_axes(Shape *to, int at, const Shape *from, int first, int end) {
    for (int axis = first; axis < end; axis++) {
        to->dim[at++] = from->dim[axis];
    }
    return at;
}

static bool read_axis(OpCall *call, int64_t *axis) {
    *axis = 0;
    return READ_OPTIONS(call, {"axis", .integer = axis}) &&
           axis_resolve(call, axis, call->in[0]->shape.rank);
}

static bool infer_gather(OpCall *call) {
    const Shape *data = &call->in[0]->shape;
    const Shape *indices = &call->in[1]->shape;
    int64_t axis = 0;
    if (!read_axis(call, &axis) || !output_rank(call, data->rank - 1 + indices->rank)) {
        return false;
    }
    Shape *out = &call->out->shape;
    int at = copy_axes(out, 0, data, 0, (int)axis);
    at = copy_axes(out, at, indices, 0, indices->rank);
    copy_axes(out, at, data, (int)axis + 1, data->rank);
    return true;
}

static bool compute_gather(OpCall *call) {
    size_t count = tensor_count(call->in[1]);
    int64_t *indices = scope_alloc_raw(call->scope, count, sizeof *indices);
    int64_t axis = 0;
    if (!indices || !read_axis(call, &axis)) {
        return false;
    }
    Lines lines = lines_along(&call->in[0]->shape, (int)axis, (int)axis + 1);
    for (size_t i = 0; i < count; i++) {
        if (!resolve_index(call, call->x[1][i], (int64_t)lines.length, &indices[i])) {
            return false;
        }
    }
    const double *singles = lines.inner == 1 ? tensor_doubles(call->in[0]) : NULL;
    double *y = call->y[0];
    for (size_t block = 0; block < lines.outer; block++) {
        for (size_t i = 0; i < count; i++, y += lines.inner) {
            size_t row = block * lines.length + (size_t)indices[i];
            if (singles) {
                *y = singles[row];
            } else {
                tensor_read(call->in[0], row * lines.inner, lines.inner, y);
            }
        }
    }
    return true;
}

static bool check_element_indices(OpCall *call, int64_t indexed) {
    const Shape *data = &call->in[0]->shape;
    const Shape *indices = &call->in[1]->shape;
    bool fits = indices->rank == data->rank;
    for (int axis = 0; fits && axis < data->rank; axis++) {
        fits =
            axis == indexed || data->dim[axis] == UNKNOWN || indices->dim[axis] <= data->dim[axis];
    }
    return fits || fail(call->scope, ERROR_INVALID, "indices of shape %s do not fit data of %s",
                        shape_text(indices).text, shape_text(data).text);
}

// For each index, the offset of the element that it names. NULL on failure.
static const int64_t *element_offsets(OpCall *call, int64_t axis) {
    const Shape *data = &call->in[0]->shape;
    size_t count = tensor_count(call->in[1]);
    int64_t *offsets = scope_alloc_raw(call->scope, count, sizeof *offsets);
    int last = data->rank - 1;
    int64_t at[MAX_RANK] = {0}, stride = shape_product(data, (int)axis + 1, data->rank);
    int64_t length = call->in[1]->shape.dim[last], step = axis != last;
    for (size_t first = 0; offsets && first < count; first += (size_t)length) {
        int64_t row = shape_offset(data, at) - at[axis] * stride, index = 0;
        for (int64_t i = 0; i < length; i++) {
            if (!resolve_index(call, call->x[1][first + (size_t)i], data->dim[axis], &index))
                return NULL;
            offsets[first + (size_t)i] = row + i * step + index * stride;
        }
        index_next(last, call->in[1]->shape.dim, at);
    }
    return offsets;
}

static bool infer_gather_elements(OpCall *call) {
    int64_t axis = 0;
    call->out->shape = call->in[1]->shape;
    return read_axis(call, &axis) && check_element_indices(call, axis);
}

static bool gather_slices(OpCall *call, const int64_t *offsets, size_t length) {
    size_t count = tensor_count(call->out) / length;
    for (size_t i = 0; offsets && i < count; i++) {
        if (length == 1)
            call->y[0][i] = call->x[0][offsets[i]];
        else
            memcpy(call->y[0] + i * length, call->x[0] + offsets[i], length * sizeof(double));
    }
    return offsets != NULL;
}

static bool compute_gather_elements(OpCall *call) {
    int64_t axis = 0;
    return read_axis(call, &axis) && gather_slices(call, element_offsets(call, axis), 1);
}

// The last axis of the indices holds tuples, each naming a slice of the data after its batch axes.
// Gives the shape of all those slices together.
static bool slices_shape(OpCall *call, int64_t batch_rank, Shape *slices) {
    const Shape *data = &call->in[0]->shape;
    const Shape *indices = &call->in[1]->shape;
    bool fits = batch_rank >= 0 && batch_rank < indices->rank && batch_rank < data->rank;
    int64_t tuple = fits ? indices->dim[indices->rank - 1] : 0;
    for (int axis = 0; fits && axis < batch_rank; axis++) {
        int64_t size = data->dim[axis];
        fits = size_merge(&size, indices->dim[axis]);
    }
    if (!fits || tuple > data->rank - batch_rank) {
        return fail(call->scope, ERROR_INVALID,
                    "indices of shape %s do not fit data of %s with %" PRId64 " batch axes",
                    shape_text(indices).text, shape_text(data).text, batch_rank);
    }
    int first = (int)(batch_rank + tuple);
    if (!output_rank(call, tuple == UNKNOWN ? UNKNOWN : indices->rank - 1 + data->rank - first)) {
        return false;
    }
    *slices = call->out->shape;
    if (tuple != UNKNOWN) {
        copy_axes(slices, copy_axes(slices, 0, indices, 0, indices->rank - 1), data, first,
                  data->rank);
    }
    return true;
}

// For each tuple, the offset of the slice that it names. NULL on failure.
static const int64_t *slice_offsets(OpCall *call, int batch_rank, size_t *length) {
    const Shape *data = &call->in[0]->shape;
    const Shape *indices = &call->in[1]->shape;
    int tuple = (int)indices->dim[indices->rank - 1];
    int64_t count = shape_product(indices, 0, indices->rank - 1);
    int64_t per_batch = shape_product(indices, batch_rank, indices->rank - 1);
    *length = (size_t)shape_product(data, batch_rank + tuple, data->rank);
    int64_t *offsets = scope_alloc_raw(call->scope, (size_t)count, sizeof *offsets);
    for (int64_t i = 0; offsets && i < count; i++) {
        int64_t slice = i / per_batch;
        for (int part = 0; part < tuple; part++) {
            int64_t size = data->dim[batch_rank + part];
            int64_t index = 0;
            if (!resolve_index(call, call->x[1][i * tuple + part], size, &index)) {
                return NULL;
            }
            slice = slice * size + index;
        }
        offsets[i] = slice * (int64_t)*length;
    }
    return offsets;
}

static bool infer_gather_nd(OpCall *call) {
    int64_t batch_rank = 0;
    return READ_OPTIONS(call, {"batch_dims", .integer = &batch_rank}) &&
           slices_shape(call, batch_rank, &call->out->shape);
}

static bool compute_gather_nd(OpCall *call) {
    const Attribute *batch_rank = node_attribute(call->node, "batch_dims");
    size_t length = 0;
    const int64_t *offsets =
        slice_offsets(call, batch_rank ? (int)batch_rank->ints[0] : 0, &length);
    return gather_slices(call, offsets, length);
}

typedef enum { UPDATE_REPLACE, UPDATE_ADD, UPDATE_MULTIPLY, UPDATE_MAX, UPDATE_MIN } Update;

static const char *const UPDATES[] = {"none", "add", "mul", "max", "min", NULL};

static double updated(Update update, double old, double value) {
    switch (update) {
    case UPDATE_ADD: return old + value;
    case UPDATE_MULTIPLY: return old * value;
    case UPDATE_MAX: return larger(old, value);
    case UPDATE_MIN: return smaller(old, value);
    case UPDATE_REPLACE: break;
    }
    return value;
}

static bool scatter_slices(OpCall *call, Update update, const int64_t *offsets, size_t length) {
    size_t count = tensor_count(call->in[2]) / length;
    memcpy(call->y[0], call->x[0], tensor_count(call->out) * sizeof(double));
    for (size_t slice = 0; offsets && slice < count; slice++) {
        double *y = call->y[0] + offsets[slice];
        for (size_t i = 0; i < length; i++) {
            y[i] = updated(update, y[i], call->x[2][slice * length + i]);
        }
    }
    return offsets != NULL;
}

static bool read_scatter_elements(OpCall *call, int64_t *axis, int *update) {
    return READ_OPTIONS(call, {"axis", .integer = axis},
                        {"reduction", .choice = update, .choices = UPDATES}) &&
           axis_resolve(call, axis, call->in[0]->shape.rank);
}

static bool infer_scatter_elements(OpCall *call) {
    int64_t axis = 0;
    int update = UPDATE_REPLACE;
    call->out->shape = call->in[0]->shape;
    return read_scatter_elements(call, &axis, &update) && check_element_indices(call, axis) &&
           input_check_shape(call, 2, call->in[1]->shape);
}

static bool compute_scatter_elements(OpCall *call) {
    int64_t axis = 0;
    int update = UPDATE_REPLACE;
    return read_scatter_elements(call, &axis, &update) &&
           scatter_slices(call, (Update)update, element_offsets(call, axis), 1);
}

static bool read_scatter_nd(OpCall *call, int *update) {
    return READ_OPTIONS(call, {"reduction", .choice = update, .choices = UPDATES});
}

static bool infer_scatter_nd(OpCall *call) {
    int update = UPDATE_REPLACE;
    Shape updates;
    bool ok = read_scatter_nd(call, &update) && slices_shape(call, 0, &updates) &&
              input_check_shape(call, 2, updates);
    call->out->shape = call->in[0]->shape;
    return ok;
}

static bool compute_scatter_nd(OpCall *call) {
    int update = UPDATE_REPLACE;
    size_t length = 0;
    const int64_t *offsets = slice_offsets(call, 0, &length);
    return offsets && read_scatter_nd(call, &update) &&
           scatter_slices(call, (Update)update, offsets, length);
}

static bool infer_trilu(OpCall *call) {
    call->out->shape = call->in[0]->shape;
    return READ_OPTIONS(call, {"upper", .type = ATTRIBUTE_INT}) &&
           input_check_rank(call, 0, 2, MAX_RANK) && input_check_scalar(call, 1);
}

static bool compute_trilu(OpCall *call) {
    const Shape *shape = &call->out->shape;
    const Attribute *attribute = node_attribute(call->node, "upper");
    bool upper = !attribute || attribute->ints[0] != 0;
    int64_t k = to_int64(input_scalar(call, 1, 0));
    int64_t columns = shape->dim[shape->rank - 1];
    int64_t rows = shape_product(shape, 0, shape->rank - 1);
    for (int64_t row = 0; row < rows; row++) {
        int64_t diagonal = row % shape->dim[shape->rank - 2];
        for (int64_t column = 0; column < columns; column++) {
            bool kept = upper ? column - diagonal >= k : column - diagonal <= k;
            call->y[0][row * columns + column] = kept ? call->x[0][row * columns + column] : 0;
        }
    }
    return true;
}

const Operator GATHER_OPERATORS[] = {
    {"Gather", .required = 2, .flags = OP_EXACT, .stored_inputs = INPUT(0), .infer = infer_gather,
     .compute = compute_gather, .backward = &BACKWARD_MOVED},
    {"GatherElements", .required = 2, .flags = OP_EXACT, .infer = infer_gather_elements,
     .compute = compute_gather_elements, .backward = &BACKWARD_MOVED},
    {"GatherND", .required = 2, .flags = OP_EXACT, .infer = infer_gather_nd,
     .compute = compute_gather_nd, .backward = &BACKWARD_MOVED},
    {"Scatter", .required = 3, .flags = OP_EXACT, .infer = infer_scatter_elements,
     .compute = compute_scatter_elements, .backward = &BACKWARD_SCATTERED},
    {"ScatterElements", .required = 3, .infer = infer_scatter_elements,
     .compute = compute_scatter_elements, .backward = &BACKWARD_SCATTERED},
    {"ScatterND", .required = 3, .infer = infer_scatter_nd, .compute = compute_scatter_nd,
     .backward = &BACKWARD_SCATTERED},
    {"Trilu", .required = 1, .flags = OP_EXACT | OP_IN_PLACE, .infer = infer_trilu,
     .compute = compute_trilu, .backward = &BACKWARD_MOVED},
    {0},
};

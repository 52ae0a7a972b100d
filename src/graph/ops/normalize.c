// Normalisations by a row's own statistics.
#include "graph/ops/normalize.h"

#include "base/pool.h"
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

WIDE void norm_affine(const double *x, double center, double factor, Run scale, Run bias, double *y,
                      size_t count) {
    if (scale.step) {
        for (size_t i = 0; i < count; i++) {
            y[i] = (x[i] - center) * factor * scale.at[i] + bias.at[i];
        }
        return;
    }
    double slope = factor * *scale.at;
    double offset = *bias.at;
    for (size_t i = 0; i < count; i++) {
        y[i] = (x[i] - center) * slope + offset;
    }
}

static void normalize_rows(void *argument, size_t begin, size_t end) {
    const RowNorm *norm = argument;
    size_t length = norm->length;
    size_t piece = norm->segment == 1 ? length : norm->segment;
    int64_t step = norm->segment == 1;
    for (size_t row = begin; row < end; row++) {
        const double *x = norm->x + row * length;
        double mean = norm->centered ? values_sum(x, length) / (double)length : 0;
        double variance = values_spread(x, length, mean) / (double)length;
        double factor = 1 / sqrt(variance + norm->epsilon);
        size_t at = row * length / norm->segment % norm->period;
        for (size_t first = 0; first < length; first += piece, at++) {
            norm_affine(x + first, mean, factor, (Run){norm->scale + at, step},
                        (Run){norm->bias + at, step}, norm->y + row * length + first, piece);
        }
        if (norm->means) {
            norm->means[row] = mean;
            norm->factors[row] = factor;
        }
    }
}

// InstanceNormalization has a group for each channel.
static bool read_group_norm(OpCall *call, double *epsilon, int64_t *groups) {
    bool grouped = node_is(call->node, "GroupNormalization");
    *epsilon = DEFAULT_EPSILON;
    if (!READ_OPTIONS(call, {"epsilon", .real = epsilon}, {.name = "stash_type"},
                      {"num_groups", .required = grouped, .integer = groups}) ||
        !input_check_rank(call, 0, 2, MAX_RANK)) {
        return false;
    }
    int64_t channels = call->in[0]->shape.dim[1];
    if (!grouped) {
        *groups = channels;
    } else if (*groups < 1 || (channels != UNKNOWN && channels % *groups != 0)) {
        return fail(call->scope, ERROR_INVALID,
                    "num_groups is %" PRId64 ", but must divide the channels of %s", *groups,
                    shape_text(&call->in[0]->shape).text);
    }
    return true;
}

// Opset 18 had a scale and a bias for each group, not for each channel.
static bool infer_group_norm(OpCall *call) {
    double epsilon = 0;
    int64_t groups = 0;
    call->out->shape = call->in[0]->shape;
    if (!read_group_norm(call, &epsilon, &groups) || !input_check_rank(call, 1, 1, 1)) {
        return false;
    }
    Shape parameters = SHAPE(call->out->shape.dim[1]);
    if (call->node->opset < 21 && shape_compatible(&call->in[1]->shape, &SHAPE(groups))) {
        parameters = call->in[1]->shape;
    }
    return input_check_shape(call, 1, parameters) && input_check_shape(call, 2, parameters);
}

static bool lay_out_groups(OpCall *call, RowNorm *norm) {
    *norm = (RowNorm){.centered = true, .scale = call->x[1], .bias = call->x[2]};
    int64_t groups = 0;
    if (!read_group_norm(call, &norm->epsilon, &groups)) {
        return false;
    }
    const Shape *shape = &call->out->shape;
    int64_t sample = shape_product(shape, 1, shape->rank);
    norm->period = tensor_count(call->in[1]);
    norm->length = (size_t)(sample / groups);
    norm->segment = (size_t)sample / norm->period;
    norm->rows = (size_t)(shape->dim[0] * groups);
    return true;
}

static bool read_layer_norm(OpCall *call, double *epsilon, int64_t *axis) {
    int64_t stash_type = DTYPE_FLOAT32;
    *epsilon = DEFAULT_EPSILON;
    *axis = -1;
    if (!READ_OPTIONS(call, {"epsilon", .real = epsilon}, {"axis", .integer = axis},
                      {"stash_type", .integer = &stash_type})) {
        return false;
    }
    if (stash_type != DTYPE_FLOAT32 && stash_type != call->in[0]->type) {
        return fail(call->scope, ERROR_UNSUPPORTED, "stash_type %" PRId64 " is not supported",
                    stash_type);
    }
    return axis_resolve(call, axis, call->in[0]->shape.rank);
}

static bool infer_layer_norm(OpCall *call) {
    const Shape *in = &call->in[0]->shape;
    const Tensor *bias = op_input(call, 2);
    double epsilon = 0;
    int64_t axis = 0;
    if (!read_layer_norm(call, &epsilon, &axis)) {
        return false;
    }
    call->out->shape = *in;
    Shape statistics = *in;
    statistics.rank = (int)axis;
    const Attribute *stash_type = node_attribute(call->node, "stash_type");
    for (int i = 1; i < call->op->max_outputs; i++) {
        call->out[i] = tensor_declare(stash_type ? (DType)stash_type->ints[0] : DTYPE_FLOAT32,
                                      shape_placed(statistics, 0, in->rank));
    }
    return broadcast_check(call->scope, &call->in[1]->shape, in) &&
           (!bias || broadcast_check(call->scope, &bias->shape, in));
}

// An absent input gives zeros.
static const double *expand_input(OpCall *call, size_t position, const Shape *shape) {
    const Tensor *input = op_input(call, position);
    double *values = scope_alloc(call->scope, (size_t)shape_count(shape), sizeof *values);
    if (values && input) {
        copy_broadcast(call->scope, call->x[position], &input->shape, shape, values);
    }
    return values;
}

static bool lay_out_layers(OpCall *call, RowNorm *norm) {
    *norm = (RowNorm){.centered = node_is(call->node, "LayerNormalization"), .segment = 1};
    int64_t axis = 0;
    if (!read_layer_norm(call, &norm->epsilon, &axis)) {
        return false;
    }
    const Shape *shape = &call->out->shape;
    const Tensor *bias = op_input(call, 2);
    int64_t ranks = max_i64(call->in[1]->shape.rank, bias ? bias->shape.rank : 0);
    Shape parameters = *shape;
    for (int i = 0; i < min_i64(axis, shape->rank - ranks); i++) {
        parameters.dim[i] = 1;
    }
    norm->length = (size_t)shape_product(shape, (int)axis, shape->rank);
    norm->period = (size_t)max_i64(shape_count(&parameters), 1);
    norm->scale = expand_input(call, 1, &parameters);
    norm->bias = expand_input(call, 2, &parameters);
    if (!norm->scale || !norm->bias) {
        return false;
    }
    if (norm->centered) {
        norm->means = call->y[1];
        norm->factors = call->y[2];
    }
    norm->rows = (size_t)shape_product(shape, 0, (int)axis);
    return true;
}

bool row_norm_read(OpCall *call, RowNorm *norm) {
    bool ok = call->op->infer == infer_layer_norm ? lay_out_layers(call, norm)
                                                  : lay_out_groups(call, norm);
    norm->x = call->x[0];
    norm->y = call->y[0];
    return ok;
}

static bool compute_row_norm(OpCall *call) {
    RowNorm norm;
    if (!row_norm_read(call, &norm)) {
        return false;
    }
    parallel_ranges(call->scope, norm.rows, 1 + GRAIN / (norm.length + 1), normalize_rows, &norm);
    return true;
}

// With n = (x - mean) / deviation and g = dy * scale, dx = (g - mean(g) - n * mean(g * n)) /
// deviation. The norm's `y` holds dy, and receives dx.
WIDE static void step_rows(void *argument, size_t begin, size_t end) {
    const RowNorm *norm = argument;
    size_t length = norm->length;
    for (size_t row = begin; row < end; row++) {
        const double *x = norm->x + row * length;
        const double *scale = norm->scale + row * length / norm->segment % norm->period;
        double *g = norm->y + row * length;
        for (size_t i = 0; norm->segment == 1 && i < length; i++)
            g[i] *= scale[i];
        for (size_t i = 0; norm->segment > 1 && i < length; i += norm->segment)
            scale_values(g + i, norm->segment, *scale++);
        double mean = norm->centered ? values_sum(x, length) / (double)length : 0;
        double shift = norm->centered ? values_sum(g, length) / (double)length : 0;
        double variance = values_spread(x, length, mean) / (double)length + norm->epsilon;
        double along = 0, factor = 1 / sqrt(variance);
        for (size_t i = 0; i < length; i++)
            along += g[i] * (x[i] - mean);
        along /= (double)length * variance;
        for (size_t i = 0; i < length; i++)
            g[i] = (g[i] - shift - (x[i] - mean) * along) * factor;
    }
}

static bool step_row_norm(BackCall *back) {
    OpCall *call = &back->call;
    const double *x[] = {NULL, NULL, NULL};
    double *y[] = {back->dy[0], NULL, NULL};
    RowNorm norm;
    if (!back->wanted[0])
        return true;
    for (size_t i = 0; i < COUNT_OF(x); i++)
        if (op_input(call, i) && !(x[i] = tensor_values(call->scope, call->in[i])))
            return false;
    OpCall reading = *call;
    reading.x = x;
    reading.y = y;
    if (!row_norm_read(&reading, &norm))
        return false;
    parallel_ranges(call->scope, norm.rows, 1 + GRAIN / norm.length, step_rows, &norm);
    back->dx[0] = back->dy[0];
    return true;
}

static const Backward BACKWARD_ROW_NORM = {{ALL_INPUTS}, .step = step_row_norm};

const Operator NORMALIZE_OPERATORS[] = {
    {"InstanceNormalization", .required = 3, .flags = NORMALIZES, .infer = infer_group_norm,
     .compute = compute_row_norm, .backward = &BACKWARD_ROW_NORM},
    {"GroupNormalization", .required = 3, .flags = NORMALIZES, .infer = infer_group_norm,
     .compute = compute_row_norm, .backward = &BACKWARD_ROW_NORM},
    {"LayerNormalization", .required = 2, .max_outputs = 3, .flags = NORMALIZES,
     .infer = infer_layer_norm, .compute = compute_row_norm, .backward = &BACKWARD_ROW_NORM},
    {"RMSNormalization", .required = 2, .flags = NORMALIZES, .infer = infer_layer_norm,
     .compute = compute_row_norm, .backward = &BACKWARD_ROW_NORM},
    {0},
};

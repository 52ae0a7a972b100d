// Operators that make values from attributes, shapes and scalars, and those that change a type.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

static bool check_type(OpCall *call, DType type) {
    return dtype_size(type) > 0 ||
           fail(call->scope, ERROR_UNSUPPORTED, "type %s is not supported", dtype_name(type));
}

static bool check_tensor_attribute(OpCall *call, const Attribute *value) {
    if (!value->tensor) {
        return fail(call->scope, ERROR_INVALID, "attribute %s holds no tensor", value->name);
    }
    return value->tensor->data || (check_type(call, value->tensor->type) &&
                                   fail(call->scope, ERROR_UNSUPPORTED,
                                        "attribute %s is too large to be made dense", value->name));
}

static bool infer_constant(OpCall *call) {
    const Attribute *value = NULL;
    if (!READ_OPTIONS(call, {"value", .attribute = &value, .type = ATTRIBUTE_TENSOR},
                      {"sparse_value", .attribute = &value, .type = ATTRIBUTE_TENSOR},
                      {"value_float", .attribute = &value, .type = ATTRIBUTE_FLOAT},
                      {"value_floats", .attribute = &value, .type = ATTRIBUTE_FLOATS},
                      {"value_int", .attribute = &value, .type = ATTRIBUTE_INT},
                      {"value_ints", .attribute = &value, .type = ATTRIBUTE_INTS})) {
        return false;
    }
    if (!value) {
        return fail(call->scope, ERROR_INVALID, "attribute value is missing");
    }
    if (value->type == ATTRIBUTE_TENSOR) {
        if (!check_tensor_attribute(call, value)) {
            return false;
        }
        *call->out = *value->tensor;
        return true;
    }
    bool list = value->type == ATTRIBUTE_FLOATS || value->type == ATTRIBUTE_INTS;
    Shape shape = list ? SHAPE((int64_t)value->count) : (Shape){0};
    if (value->type == ATTRIBUTE_FLOAT || value->type == ATTRIBUTE_FLOATS) {
        *call->out = tensor_wrap(DTYPE_FLOAT32, shape, value->floats);
    } else {
        *call->out = (Tensor){DTYPE_INT64, shape, .data = value->ints, .storage = DTYPE_INT64};
    }
    return true;
}

static bool infer_constant_of_shape(OpCall *call) {
    const Attribute *value = NULL;
    IntList sizes = {0};
    if (!READ_OPTIONS(call, {"value", .attribute = &value, .type = ATTRIBUTE_TENSOR}) ||
        (value && !check_tensor_attribute(call, value))) {
        return false;
    }
    if (value && tensor_count(value->tensor) != 1) {
        return fail(call->scope, ERROR_INVALID, "attribute value must hold one element");
    }
    call->out->type = value ? value->tensor->type : DTYPE_FLOAT32;
    return list_from_input(call, 0, &sizes) && output_from_list(call, &sizes);
}

static bool compute_constant_of_shape(OpCall *call) {
    const Attribute *value = node_attribute(call->node, "value");
    values_fill(call->y[0], tensor_count(call->out), value ? tensor_at(value->tensor, 0) : 0);
    return true;
}

static int64_t clamp_axis(int64_t axis, int rank) {
    return axis < 0 ? max_i64(axis + rank, 0) : min_i64(axis, rank);
}

static bool read_shape_range(OpCall *call, int64_t *start, int64_t *count) {
    int rank = call->in[0]->shape.rank;
    int64_t end = rank;
    *start = 0;
    bool ok = READ_OPTIONS(call, {"start", .integer = start}, {"end", .integer = &end});
    *start = clamp_axis(*start, rank);
    *count = max_i64(clamp_axis(end, rank) - *start, 0);
    return ok;
}

static bool infer_shape(OpCall *call) {
    int64_t start = 0;
    *call->out = tensor_declare(DTYPE_INT64, SHAPE(0));
    return read_shape_range(call, &start, &call->out->shape.dim[0]);
}

static bool compute_shape(OpCall *call) {
    int64_t start = 0;
    int64_t count = 0;
    bool ok = read_shape_range(call, &start, &count);
    for (int64_t i = 0; i < count; i++) {
        call->y[0][i] = (double)call->in[0]->shape.dim[start + i];
    }
    return ok;
}

static bool infer_size(OpCall *call) {
    *call->out = tensor_declare(DTYPE_INT64, (Shape){0});
    return no_options(call);
}

static bool compute_size(OpCall *call) {
    call->y[0][0] = (double)tensor_count(call->in[0]);
    return true;
}

static bool infer_range(OpCall *call) {
    call->out->shape = shape_unknown(1);
    double bounds[3];
    for (size_t i = 0; i < 3; i++) {
        if (!no_options(call) || !input_check_scalar(call, i)) {
            return false;
        }
        if (!call->in[i]->data) {
            return true;
        }
        bounds[i] = as_stored(call->in[i]->type, tensor_at(call->in[i], 0));
    }
    double steps = ceil(as_stored(call->out->type, bounds[1] - bounds[0]) / bounds[2]);
    if (!isfinite(steps)) {
        return fail(call->scope, ERROR_INVALID, "the range from %g to %g by %g has no end",
                    bounds[0], bounds[1], bounds[2]);
    }
    call->out->shape.dim[0] = size_from_real(larger(steps, 0));
    return true;
}

static bool compute_range(OpCall *call) {
    for (int64_t i = 0; i < call->out->shape.dim[0]; i++) {
        call->y[0][i] = call->x[0][0] + (double)i * call->x[2][0];
    }
    return true;
}

// `saturate` and `round_mode` concern only 8-bit floats, which we do not hold.
static bool infer_cast(OpCall *call) {
    call->out->shape = call->in[0]->shape;
    return READ_OPTIONS(call, {"to", .required = true, .dtype = &call->out->type},
                        {.name = "saturate"}, {.name = "round_mode"}) &&
           check_type(call, call->out->type);
}

static bool infer_cast_like(OpCall *call) {
    *call->out = tensor_declare(call->in[1]->type, call->in[0]->shape);
    return READ_OPTIONS(call, {.name = "saturate"}, {.name = "round_mode"}) &&
           (call->out->type == DTYPE_UNKNOWN || check_type(call, call->out->type));
}

static void cast_run(const void *settings, const Run *in, double *y, size_t count) {
    const OpCall *call = settings;
    DType from = call->in[0]->type;
    DType to = call->out->type;
    bool decides = to == DTYPE_BOOL;
    for (size_t i = 0; i < count; i++) {
        y[i] = as_stored(to, decides ? as_stored(from, in->at[i]) : in->at[i]);
    }
}

// ONNX leaves a float that the integer type cannot hold undefined. x86 goes through 32 or 64 bits,
// where it gives the lowest integer, and then wraps; ARM and GPUs saturate.
static double cast_undefined(OpCall *call, double whole) {
    DType to = call->out->type;
    DType wide = dtype_highest(to) > INT32_MAX ? DTYPE_INT64 : DTYPE_INT32;
    if (takes_other_reading(call, DISPUTE_CAST_SATURATES)) {
        return isnan(whole) ? 0 : fmax(fmin(whole, dtype_highest(to)), dtype_lowest(to));
    }
    return dtype_round(to, fabs(whole) < -dtype_lowest(wide) ? whole : dtype_lowest(wide));
}

static bool compute_cast(OpCall *call) {
    DType from = call->in[0]->type, to = call->out->type;
    if (dtype_is_float(from) && !dtype_is_float(to) && to != DTYPE_BOOL) {
        double lowest = dtype_lowest(to), end = dtype_highest(to) + 1;
        for (size_t i = 0, count = tensor_count(call->out); i < count; i++) {
            double whole = trunc(as_stored(from, call->x[0][i])) + 0.0; // no integer is -0
            call->y[0][i] = whole >= lowest && whole < end ? whole : cast_undefined(call, whole);
        }
        return true;
    }
    Walk walk = walk_over(&call->out->shape);
    walk_add(&walk, call->x[0], &call->out->shape);
    walk_apply(call->scope, &walk, cast_run, call, call->y[0]);
    return true;
}

const Operator CONSTANT_OPERATORS[] = {
    {"Constant", .flags = OP_EXACT, .infer = infer_constant},
    {"ConstantOfShape", .required = 1, .flags = OP_EXACT, .shape_inputs = INPUT(0),
     .infer = infer_constant_of_shape, .compute = compute_constant_of_shape},
    {"Shape", .required = 1, .flags = OP_EXACT | OP_SHAPE_ONLY, .stored_inputs = INPUT(0),
     .infer = infer_shape, .compute = compute_shape},
    {"Size", .required = 1, .flags = OP_EXACT | OP_SHAPE_ONLY, .stored_inputs = INPUT(0),
     .infer = infer_size, .compute = compute_size},
    {"Range", .required = 3, .shape_inputs = INPUT(0) | INPUT(1) | INPUT(2), .infer = infer_range,
     .compute = compute_range},
    {"Cast", .required = 1, .flags = OP_IN_PLACE, .infer = infer_cast, .compute = compute_cast,
     .backward = &BACKWARD_UNCHANGED},
    {"CastLike", .required = 2, .flags = OP_IN_PLACE, .stored_inputs = INPUT(1),
     .type_inputs = INPUT(1), .infer = infer_cast_like, .compute = compute_cast,
     .backward = &BACKWARD_UNCHANGED},
    {0},
};

#include "graph/ops/quantize.h"

#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/lines.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <inttypes.h>

static bool check_blocks(OpCall *call, const Shape *parameter, Shape shape, int64_t axis,
                         int64_t block_size) {
    if (shape.dim[axis] != UNKNOWN) {
        shape.dim[axis] = ceil_div(shape.dim[axis], block_size);
    }
    return shape_compatible(parameter, &shape) ||
           fail(call->scope, ERROR_INVALID,
                "a scale or zero point has shape %s, but blocks of %" PRId64 " need %s",
                shape_text(parameter).text, block_size, shape_text(&shape).text);
}

// Gives the shape under which the parameter broadcasts; blocks have to be expanded to that first.
static bool place_parameter(OpCall *call, const Quantization *quantization, const Tensor *parameter,
                            const Shape *shape, Shape *placed) {
    int64_t count = parameter ? shape_count(&parameter->shape) : 1;
    int64_t axis = quantization->axis;
    *placed = (Shape){0};
    if (count == 1 || count == UNKNOWN) {
        return true;
    }
    if (!axis_resolve(call, &axis, shape->rank)) {
        return false;
    }
    if (quantization->block_size > 0) {
        *placed = *shape;
        return check_blocks(call, &parameter->shape, *shape, axis, quantization->block_size);
    }
    *placed = parameter->shape;
    if (placed->rank == 1) {
        *placed = shape_placed(*placed, (int)axis, shape->rank);
    }
    return broadcast_check(call->scope, placed, shape) ||
           fail_at(call->scope, "scale or zero point");
}

bool quantization_check(OpCall *call, const Quantization *quantization, const Shape *shape) {
    Shape placed;
    if (quantization->block_size < 0) {
        return fail(call->scope, ERROR_INVALID, "block_size is negative");
    }
    return place_parameter(call, quantization, quantization->scale, shape, &placed) &&
           place_parameter(call, quantization, quantization->zero, shape, &placed);
}

static const double *expand_blocks(OpCall *call, const Quantization *quantization,
                                   const Tensor *parameter, const Shape *shape) {
    int axis = (int)(quantization->axis + shape->rank) % shape->rank;
    Lines lines = lines_along(shape, axis, axis + 1);
    size_t blocks = (size_t)parameter->shape.dim[axis];
    double *values = scope_alloc_raw(call->scope, (size_t)shape_count(shape), sizeof *values);
    for (size_t row = 0; values && lines.inner > 0 && row < lines.outer * lines.length; row++) {
        size_t block = row / lines.length * blocks + row % lines.length / quantization->block_size;
        tensor_read(parameter, block * lines.inner, lines.inner, values + row * lines.inner);
    }
    return values;
}

static bool add_parameter(OpCall *call, const Quantization *quantization, const Tensor *parameter,
                          const double *fallback, const Shape *shape, Walk *walk) {
    Shape placed;
    if (!place_parameter(call, quantization, parameter, shape, &placed)) {
        return false;
    }
    const double *values = fallback;
    if (parameter) {
        values = placed.rank > 0 && quantization->block_size > 0
                     ? expand_blocks(call, quantization, parameter, shape)
                     : tensor_values(call->scope, parameter);
    }
    walk_add(walk, values, &placed);
    return values != NULL;
}

// The walk's operands are x, the scale and the zero point.
static bool start_walk(OpCall *call, const Quantization *quantization, const Shape *shape,
                       const double *x, Walk *walk) {
    static const double ONE = 1;
    static const double ZERO = 0;
    *walk = walk_over(shape);
    walk_add(walk, x, shape);
    return add_parameter(call, quantization, quantization->scale, &ONE, shape, walk) &&
           add_parameter(call, quantization, quantization->zero, &ZERO, shape, walk);
}

WIDE static void dequantize_run(const void *settings, const Run *in, double *y, size_t count) {
    (void)settings;
    const double *x = in[0].at;
    if (in[1].step || in[2].step) {
        for (int64_t i = 0; i < (int64_t)count; i++) {
            y[i] = (x[i] - in[2].at[i * in[2].step]) * in[1].at[i * in[1].step];
        }
        return;
    }
    double scale = *in[1].at;
    double zero = *in[2].at;
    for (size_t i = 0; i < count; i++) {
        y[i] = (x[i] - zero) * scale;
    }
}

bool dequantize(OpCall *call, const Quantization *quantization, const Shape *shape, const double *x,
                double *y) {
    Walk walk;
    if (!start_walk(call, quantization, shape, x, &walk)) {
        return false;
    }
    walk_apply(call->scope, &walk, dequantize_run, NULL, y);
    return true;
}

typedef struct {
    double lowest, highest;
    DType precision;
    double slip; // in levels
    bool truncates;
} Target;

// Saturating first keeps the value small enough to round by adding. NaN takes the lowest level.
static inline double quantize_one(Target target, double x, double scale, double zero) {
    double steps =
        as_stored(target.precision, as_stored(target.precision, x) / scale) + target.slip;
    steps = steps >= target.lowest - zero ? steps : target.lowest - zero;
    steps = steps > target.highest - zero ? target.highest - zero : steps;
    return (target.truncates ? trunc(steps) : round_small(steps)) + zero;
}

WIDE static void quantize_run(const void *settings, const Run *in, double *y, size_t count) {
    Target target = *(const Target *)settings;
    const double *x = in[0].at;
    if (in[1].step || in[2].step || target.precision != DTYPE_FLOAT32 || target.truncates) {
        for (int64_t i = 0; i < (int64_t)count; i++) {
            y[i] = quantize_one(target, x[i], in[1].at[i * in[1].step], in[2].at[i * in[2].step]);
        }
        return;
    }
    double scale = *in[1].at;
    double zero = *in[2].at;
    Target usual = {target.lowest, target.highest, DTYPE_FLOAT32, target.slip,
                    false}; // constants vectorise
    for (size_t i = 0; i < count; i++) {
        y[i] = quantize_one(usual, x[i], scale, zero);
    }
}

bool quantize(OpCall *call, const Quantization *quantization, const double *x) {
    Target target = {dtype_lowest(call->out->type), dtype_highest(call->out->type),
                     dtype_is_float(quantization->precision) ? quantization->precision
                                                             : DTYPE_FLOAT32,
                     level_slip(call), quantization->truncates};
    if (quantization->wraps) {
        target.lowest = INT32_MIN;
        target.highest = INT32_MAX;
    }
    Walk walk;
    if (!start_walk(call, quantization, &call->out->shape, x, &walk)) {
        return false;
    }
    walk_apply(call->scope, &walk, quantize_run, &target, call->y[0]);
    size_t wrapped = quantization->wraps ? tensor_count(call->out) : 0;
    for (size_t i = 0; i < wrapped; i++) {
        call->y[0][i] = dtype_round(call->out->type, rint(call->y[0][i]));
    }
    return true;
}

// `output` stays as it is unless the node names a type.
static bool read_linear(OpCall *call, Quantization *quantization, DType *output) {
    *quantization =
        (Quantization){call->in[1], op_input(call, 2), .axis = 1, .precision = call->in[1]->type};
    return READ_OPTIONS(call, {"axis", .integer = &quantization->axis},
                        {"block_size", .integer = &quantization->block_size},
                        {"output_dtype", .dtype = output},
                        {"precision", .dtype = &quantization->precision}, {.name = "saturate"}) &&
           quantization_check(call, quantization, &call->in[0]->shape);
}

static bool infer_linear(OpCall *call, DType output, bool gives_floats) {
    Quantization quantization;
    if (!read_linear(call, &quantization, &output)) {
        return false;
    }
    *call->out = tensor_declare(output, call->in[0]->shape);
    if (output != DTYPE_UNKNOWN &&
        (!dtype_size(output) || dtype_is_float(output) != gives_floats)) {
        return fail(call->scope, ERROR_UNSUPPORTED, "an output of type %s is not supported",
                    dtype_name(output));
    }
    return true;
}

static bool infer_quantize(OpCall *call) {
    const Tensor *zero = op_input(call, 2);
    return infer_linear(call, zero ? zero->type : DTYPE_UINT8, false);
}

static bool compute_quantize(OpCall *call) {
    Quantization quantization;
    if (!read_linear(call, &quantization, &call->out->type)) {
        return false;
    }
    // Runtimes divide 16-bit floats in float32, and onnxruntime then truncates a float16's level.
    quantization.truncates =
        call->in[0]->type == DTYPE_FLOAT16 && takes_other_reading(call, DISPUTE_QUANTIZE_TRUNCATES);
    if (dtype_roundoff(quantization.precision) > dtype_roundoff(DTYPE_FLOAT32) &&
        takes_other_reading(call, DISPUTE_QUANTIZE_PRECISION)) {
        quantization.precision = DTYPE_FLOAT32;
    }
    return quantize(call, &quantization, call->x[0]);
}

static bool infer_dequantize(OpCall *call) {
    return infer_linear(call, call->in[1]->type, true);
}

static bool compute_dequantize(OpCall *call) {
    Quantization quantization;
    return read_linear(call, &quantization, &call->out->type) &&
           dequantize(call, &quantization, &call->out->shape, call->x[0], call->y[0]);
}

static bool infer_dynamic(OpCall *call) {
    call->out[0] = tensor_declare(DTYPE_UINT8, call->in[0]->shape);
    call->out[1] = tensor_declare(DTYPE_FLOAT32, (Shape){0});
    call->out[2] = tensor_declare(DTYPE_UINT8, (Shape){0});
    return no_options(call);
}

// The range always holds 0, so that 0 is exact.
static bool compute_dynamic(OpCall *call) {
    size_t count = tensor_count(call->in[0]);
    double lowest = 0;
    double highest = 0;
    bool only_nan = count > 0;
    for (size_t i = 0; i < count; i++) {
        only_nan &= isnan(call->x[0][i]) != 0;
        lowest = call->x[0][i] < lowest ? call->x[0][i] : lowest;
        highest = call->x[0][i] > highest ? call->x[0][i] : highest;
    }
    float range = only_nan ? NAN : (float)highest - (float)lowest;
    *call->y[1] = range == 0 ? 1 : range / UINT8_MAX;
    *call->y[2] = rint(fmin((float)(-(float)lowest / *call->y[1]), UINT8_MAX));
    Tensor scale = tensor_wrap(DTYPE_FLOAT32, (Shape){0}, call->y[1]);
    Tensor zero = tensor_wrap(DTYPE_UINT8, (Shape){0}, call->y[2]);
    return quantize(call, &(Quantization){.scale = &scale, .zero = &zero}, call->x[0]);
}

bool dequantize_back(OpCall *call, Quantization quantization, const Shape *shape, double *values) {
    quantization.zero = NULL;
    return dequantize(call, &quantization, shape, values, values);
}

bool quantize_back(OpCall *call, Quantization quantization, const Shape *shape, double *values) {
    Tensor inverse = *quantization.scale;
    double *factors = tensor_detach(call->scope, &inverse);
    for (size_t i = 0; factors && i < tensor_count(&inverse); i++) {
        factors[i] = 1 / factors[i];
    }
    quantization.scale = &inverse;
    return factors && dequantize_back(call, quantization, shape, values);
}

static bool step_linear(BackCall *back) {
    OpCall *call = &back->call;
    Quantization quantization;
    back->dx[0] = back->dy[0];
    return read_linear(call, &quantization, &call->out->type) &&
           (has_flag(call->op, OP_QUANTIZES) ? quantize_back : dequantize_back)(
               call, quantization, &call->out->shape, back->dx[0]);
}

static bool keep_dynamic_scale(OpCall *call, Scope *tape, const void **kept) {
    return operator_compute(call) && (*kept = scope_copy(tape, call->y[1], 1, sizeof(double)));
}

static bool step_dynamic(BackCall *back) {
    scale_values(back->dy[0], tensor_count(back->call.out), 1 / *(const double *)back->kept);
    back->dx[0] = back->dy[0];
    return true;
}

static const Backward BACKWARD_LINEAR = {.step = step_linear};
static const Backward BACKWARD_DYNAMIC = {.keep = keep_dynamic_scale, .step = step_dynamic};

#define LINEAR(op_name, op_flags, op_infer, op_compute)                  \
    .name = (op_name), .required = 2, .flags = OP_IN_PLACE | (op_flags), \
    .shape_inputs = INPUT(1) | INPUT(2), .infer = (op_infer), .compute = (op_compute)

const Operator QUANTIZE_OPERATORS[] = {
    {LINEAR("QuantizeLinear", OP_QUANTIZES, infer_quantize, compute_quantize),
     .backward = &BACKWARD_LINEAR},
    {LINEAR("DequantizeLinear", 0, infer_dequantize, compute_dequantize),
     .backward = &BACKWARD_LINEAR},
    {LINEAR("QuantizeLinear", OP_QUANTIZES, infer_quantize, compute_quantize), .domain = MICROSOFT,
     .backward = &BACKWARD_LINEAR},
    {LINEAR("DequantizeLinear", 0, infer_dequantize, compute_dequantize), .domain = MICROSOFT,
     .backward = &BACKWARD_LINEAR},
    {"DynamicQuantizeLinear", .required = 1, .max_outputs = 3, .flags = OP_QUANTIZES,
     .infer = infer_dynamic, .compute = compute_dynamic, .backward = &BACKWARD_DYNAMIC},
    {0},
};

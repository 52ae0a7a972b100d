// The nodes that runtimes fold into a conv. Their constants are short binary fractions.
#include "suite/builder.h"

#include <math.h>

// Before this opset, Pad and Clip have attributes where they now have inputs.
enum { INPUTS_OPSET = 11 };

// [channels, 1, ...], which broadcasts over a tensor of that shape.
static Shape per_channel(const Shape *shape) {
    Shape result = SHAPE(shape->dim[1]);
    while (result.rank + 1 < shape->rank)
        result.dim[result.rank++] = 1;
    return result;
}

static int fractions(Builder *builder, const char *name, Shape shape) {
    return build_constant(builder, name, build_values(builder, shape, 7, 0.25));
}

// With the large epsilon each deviation is a power of two, and some variances are zero. Without
// one, the variances are small enough for the default to matter.
static int build_norm(Builder *builder, int x, int64_t channels, bool has_epsilon) {
    static const double EPSILON = 1.0 / 64, SMALL_DEVIATION = 1.0 / 128;
    Shape shape = SHAPE(channels);
    Tensor variance = tensor_declare(builder->recipe->type, shape);
    double *values = tensor_alloc(builder->scope, &variance);
    for (int64_t i = 0; values && i < channels; i++) {
        double square = ldexp(1, 2 * (int)((i + 1) % 4));
        values[i] =
            has_epsilon ? EPSILON * (square - 1) : SMALL_DEVIATION * SMALL_DEVIATION * square;
    }
    int scale = build_constant(
        builder, "scale", build_values(builder, shape, 7, has_epsilon ? 0.0625 : SMALL_DEVIATION));
    int shift = fractions(builder, "shift", shape), mean = fractions(builder, "mean", shape);
    int spread = build_constant(builder, "variance", variance);
    return NODE(builder, "BatchNormalization",
                has_epsilon ? build_float(builder, "epsilon", EPSILON) : NO_ATTRIBUTES, x, scale,
                shift, mean, spread);
}

static int build_pad(Builder *builder, int x) {
    static const char *const MODES[] = {
        [LEAD_PAD_ZEROS] = "constant",  [LEAD_PAD_VALUE] = "constant",
        [LEAD_PAD_REFLECT] = "reflect", [LEAD_PAD_EDGE] = "edge",
        [LEAD_PAD_WRAP] = "wrap",       [LEAD_PAD_CHANNELS] = "constant"};
    static const double VALUE = 3;
    const Recipe *recipe = builder->recipe;
    int rank = recipe->rank + 2;
    struct {
        int64_t sizes[2 * MAX_RANK];
        double values[2 * MAX_RANK];
        Attribute attributes[3];
    } *pads = scope_alloc(builder->scope, 1, sizeof *pads);
    builder->failed |= !pads;
    if (!pads)
        return ABSENT;
    pads->sizes[1] = recipe->lead == LEAD_PAD_CHANNELS;
    for (int i = 2; i < rank; i++) {
        pads->sizes[i] = recipe->axis[i - 2].margin_begin;
        pads->sizes[rank + i] = recipe->axis[i - 2].margin_end;
    }
    for (int i = 0; i < 2 * rank; i++)
        pads->values[i] = (double)pads->sizes[i];
    pads->attributes[0] = (Attribute){"mode", ATTRIBUTE_STRING, 1, .strings = &MODES[recipe->lead]};
    pads->attributes[1] =
        (Attribute){"pads", ATTRIBUTE_INTS, 2 * (size_t)rank, .ints = pads->sizes};
    pads->attributes[2] = (Attribute){"value", ATTRIBUTE_FLOAT, 1, .floats = &VALUE};
    bool valued = recipe->lead == LEAD_PAD_VALUE;
    if (builder->opset < INPUTS_OPSET)
        return NODE(builder, "Pad", ((Attributes){2 + valued, pads->attributes}), x);
    int sizes = build_constant(builder, "pads",
                               tensor_wrap(DTYPE_INT64, SHAPE(2 * (int64_t)rank), pads->values));
    int value = valued ? build_scalar(builder, "value", recipe->type, VALUE) : ABSENT;
    return NODE(builder, "Pad", ((Attributes){1, pads->attributes}), x, sizes, value);
}

int build_lead(Builder *builder, int x) {
    Shape shape = recipe_input_shape(builder->recipe);
    switch (builder->recipe->lead) {
    case LEAD_NONE: return x;
    case LEAD_NORM: return build_norm(builder, x, shape.dim[1], true);
    case LEAD_RELU: return NODE(builder, "Relu", NO_ATTRIBUTES, x);
    case LEAD_OFFSET:
        return NODE(builder, "Sub", NO_ATTRIBUTES, x,
                    fractions(builder, "offset", per_channel(&shape)));
    default: return build_pad(builder, x);
    }
}

// `bounds` has the max, and then the min if there are two.
static int build_clip(Builder *builder, int y, const Attribute *bounds, size_t count) {
    if (builder->opset < INPUTS_OPSET)
        return NODE(builder, "Clip", ((Attributes){count, bounds}), y);
    DType type = builder->recipe->type;
    int low = count > 1 ? build_scalar(builder, "min", type, bounds[1].floats[0]) : ABSENT;
    int high = build_scalar(builder, "max", type, bounds[0].floats[0]);
    return NODE(builder, "Clip", NO_ATTRIBUTES, y, low, high);
}

static int build_activation(Builder *builder, FusedStep step, int y) {
    static const double BOUNDS[] = {6, 0, 4.25, -2.5};
    static const Attribute CLIPS[] = {{"max", ATTRIBUTE_FLOAT, 1, .floats = &BOUNDS[0]},
                                      {"min", ATTRIBUTE_FLOAT, 1, .floats = &BOUNDS[1]},
                                      {"max", ATTRIBUTE_FLOAT, 1, .floats = &BOUNDS[2]},
                                      {"min", ATTRIBUTE_FLOAT, 1, .floats = &BOUNDS[3]}};
    static const double SLOPE = 0.125, OFFSET = 0.375; // neither ONNX's default nor PyTorch's
    static const Attribute LINE[] = {{"alpha", ATTRIBUTE_FLOAT, 1, .floats = &SLOPE},
                                     {"beta", ATTRIBUTE_FLOAT, 1, .floats = &OFFSET}};
    switch (step) {
    case STEP_RELU6: return build_clip(builder, y, CLIPS, 2);
    case STEP_CLIP: return build_clip(builder, y, CLIPS + 2, 2);
    case STEP_CLIP_ABOVE: return build_clip(builder, y, CLIPS, 1);
    case STEP_LEAKY_RELU:
        return NODE(builder, "LeakyRelu", build_float(builder, "alpha", 0.375), y);
    case STEP_STEEP_LEAKY_RELU:
        return NODE(builder, "LeakyRelu", build_float(builder, "alpha", 1.5), y);
    case STEP_HARD_SIGMOID:
        return NODE(builder, "HardSigmoid", ((Attributes){COUNT_OF(LINE), LINE}), y);
    case STEP_PRELU:
        return NODE(builder, "PRelu", NO_ATTRIBUTES, y,
                    fractions(builder, "slope", per_channel(&builder->y_shape)));
    case STEP_HARD_SWISH: return NODE(builder, "HardSwish", NO_ATTRIBUTES, y);
    case STEP_SILU:
        return NODE(builder, "Mul", NO_ATTRIBUTES, y, NODE(builder, "Sigmoid", NO_ATTRIBUTES, y));
    default: return NODE(builder, "Relu", NO_ATTRIBUTES, y);
    }
}

static int build_pointwise(Builder *builder, int y) {
    Shape shape = builder->y_shape;
    shape.dim[0] = shape.dim[1];
    for (int i = 2; i < shape.rank; i++)
        shape.dim[i] = 1;
    int w = build_constant(builder, "w", build_values(builder, shape, 2, 1));
    return NODE(builder, "Conv", NO_ATTRIBUTES, y, w, fractions(builder, "b", SHAPE(shape.dim[0])));
}

// The recipe's conv once more, with other weights or with its own. Pads make up for more dilation.
static int build_twin(Builder *builder, FusedStep step) {
    Recipe twin = *builder->recipe;
    for (int i = 0; step == STEP_DILATED_SIBLING && i < twin.rank; i++) {
        twin.axis[i].dilation++;
        twin.axis[i].pad_begin += (twin.axis[i].kernel - 1) / 2;
        twin.axis[i].pad_end += twin.axis[i].kernel / 2;
    }
    Attributes attributes = NO_ATTRIBUTES;
    builder->failed |= !recipe_attributes(builder->scope, &twin, &attributes);
    const int *inputs = builder->conv_inputs;
    Shape shape = recipe_problem(builder->recipe).w.shape;
    int w = step == STEP_SHARED ? inputs[1]
                                : build_constant(builder, "w", build_values(builder, shape, 2, 1));
    return NODE(builder, recipe_op(builder->recipe), attributes, inputs[0], w, inputs[2]);
}

static int residual(Builder *builder, Shape shape) {
    return build_input(builder, "z", build_values(builder, shape, 15, 0.5));
}

// What an Add brings in.
static int addend(Builder *builder, FusedStep step) {
    Shape shape = builder->y_shape;
    switch (step) {
    case STEP_SKIP: return builder->x;
    case STEP_REUSED: return builder->conv;
    case STEP_SIBLING:
    case STEP_DILATED_SIBLING:
    case STEP_SHARED: return build_twin(builder, step);
    case STEP_CHANNEL_ADD: return fractions(builder, "addend", per_channel(&shape));
    case STEP_ROW_ADD: return fractions(builder, "addend", SHAPE(shape.dim[shape.rank - 1]));
    case STEP_BROADCAST_RESIDUAL: shape.dim[0] = shape.dim[2] = 1; return residual(builder, shape);
    default: return residual(builder, shape);
    }
}

// A runtime lets the conv write straight into its part of the result.
static int build_concat(Builder *builder, int y) {
    int z = residual(builder, builder->y_shape);
    builder->y_shape.dim[1] *= 2;
    return NODE(builder, "Concat", build_int(builder, "axis", 1), z, y);
}

static int build_step(Builder *builder, FusedStep step, int y) {
    const Shape *shape = &builder->y_shape;
    if (step >= STEP_RELU && step <= STEP_SILU)
        return build_activation(builder, step, y);
    switch (step) {
    case STEP_NONE:
    case STEP_EXPOSED: return y;
    case STEP_NORM:
    case STEP_DEFAULT_NORM: return build_norm(builder, y, shape->dim[1], step == STEP_NORM);
    case STEP_CONCAT: return build_concat(builder, y);
    case STEP_POINTWISE: return build_pointwise(builder, y);
    case STEP_RESIDUAL_FIRST: return NODE(builder, "Add", NO_ATTRIBUTES, addend(builder, step), y);
    case STEP_CHANNEL_MUL:
        return NODE(builder, "Mul", NO_ATTRIBUTES, y,
                    fractions(builder, "factor", per_channel(shape)));
    case STEP_SUBTRACTED:
        return NODE(builder, "Sub", NO_ATTRIBUTES,
                    fractions(builder, "minuend", per_channel(shape)), y);
    default: return NODE(builder, "Add", NO_ATTRIBUTES, y, addend(builder, step));
    }
}

int build_steps(Builder *builder, int y) {
    builder->conv = y;
    for (size_t i = 0; i < MAX_STEPS; i++)
        y = build_step(builder, builder->recipe->steps[i], y);
    return y;
}

// ConvInteger, QLinearConv, and a conv between quantizers.
#include "suite/builder.h"

#include <math.h>

enum { LEVELS = 256, NEAR_ZERO = 3 };

// The integers, and their parameters. `w_zero` and `w_scale` have a value for each map.
typedef struct {
    ConvProblem conv;
    DType x_type, w_type;
    double x_zero, y_zero, x_scale, y_scale;
    double *w_zero, *w_scale, *b_scale;
} Quantized;

static DType byte_type(bool is_signed) {
    return is_signed ? DTYPE_INT8 : DTYPE_UINT8;
}

static double middle_of(DType type) {
    return dtype_lowest(type) + 0.5 * LEVELS;
}

// Neither of the next two is random, so that a later request's input needs only the recipe.
static double input_zero(const Recipe *recipe) {
    return recipe->x_zero ? middle_of(byte_type(recipe->signed_x)) + (recipe->high_zeros ? 53 : -27)
                          : 0;
}

static double input_scale(const Recipe *recipe) {
    return recipe->values == VALUES_TIES ? 0.25 : (float)0.0213;
}

// `share` is the part of the type's range to use. Extreme values lean to the top, so that they add
// up.
static double draw_level(Random *random, Values values, DType type, double zero, double share) {
    int64_t low = (int64_t)dtype_lowest(type), high = (int64_t)dtype_highest(type);
    if (values == VALUES_TIES || values == VALUES_TINY)
        return (double)random_between(random, max_i64(low, (int64_t)zero - NEAR_ZERO),
                                      (int64_t)zero + NEAR_ZERO);
    if (values == VALUES_EXTREME)
        return (double)(random_bits(random) % 16 ? high - random_between(random, 0, 1) : low);
    int64_t unused = (int64_t)((1 - share) * LEVELS / 2);
    return (double)random_between(random, low + unused, high - unused);
}

bool redraw_quantized_input(Builder *builder, Tensor *x) {
    const Recipe *recipe = builder->recipe;
    double *values = tensor_alloc(builder->scope, x), zero = input_zero(recipe);
    for (size_t i = 0, count = tensor_count(x); values && i < count; i++) {
        values[i] =
            draw_level(&builder->random, recipe->values, byte_type(recipe->signed_x), zero, 1);
        if (dtype_is_float(x->type))
            values[i] = (float)((values[i] - zero) * input_scale(recipe));
    }
    return values != NULL;
}

// A ConvTranspose's parameters run along W's second axis, so each group repeats them.
static int64_t parameter_count(const Quantized *q) {
    return q->conv.w.shape.dim[q->conv.plan.transposed];
}

static int64_t map_of_weight(const Quantized *q, size_t i) {
    const Shape *shape = &q->conv.w.shape;
    return (int64_t)i / shape_product(shape, 1 + q->conv.plan.transposed, shape->rank) %
           parameter_count(q);
}

static void draw_parameters(Builder *builder, Quantized *q) {
    const Recipe *recipe = builder->recipe;
    q->x_zero = input_zero(recipe);
    q->x_scale = input_scale(recipe);
    // Even, so that no tie depends on whether it is added before the rounding.
    q->y_zero = recipe->y_zero ? middle_of(q->x_type) + (recipe->high_zeros ? -30 : 14) : 0;
    for (int64_t map = 0; map < q->conv.plan.out_channels; map++) {
        int64_t own = map % parameter_count(q);
        int64_t scale = recipe->channel_scales ? own : 0, zero = recipe->channel_zeros ? own : 0;
        Random random = {builder->random.state + (uint64_t)scale};
        q->w_zero[map] =
            !recipe->w_zero && !recipe->channel_zeros
                ? 0
                : middle_of(q->w_type) + (recipe->high_zeros ? 0 : 5) - (double)(zero * 7 % 23);
        q->w_scale[map] = recipe->values == VALUES_TIES
                              ? ldexp(1, -1 - (int)(scale % 3))
                              : (float)(0.005 + 0.01 * random_unit(&random));
        q->b_scale[map] = (float)(q->x_scale * q->w_scale[map]);
    }
}

// Usual int8 weights have 7 bits, as quantizers give them for processors that saturate. The sums
// leave out the bias.
static bool draw_operands(Builder *builder, Quantized *q, Tensor *sums) {
    const Recipe *recipe = builder->recipe;
    double share = recipe->signed_w && recipe->values == VALUES_SMALL ? 0.5 : 1;
    double *w = tensor_alloc(builder->scope, &q->conv.w);
    if (!w || !redraw_quantized_input(builder, &q->conv.x))
        return false;
    for (size_t i = 0, count = tensor_count(&q->conv.w); i < count; i++)
        w[i] = draw_level(&builder->random, recipe->values, q->w_type,
                          q->w_zero[map_of_weight(q, i)], share);
    ConvProblem centred = conv_problem(&q->conv.spec, &q->conv.x, &q->conv.w, NULL);
    double *x = tensor_detach(builder->scope, &centred.x);
    if (!x || !(w = tensor_detach(builder->scope, &centred.w)))
        return false;
    for (size_t i = 0, count = tensor_count(&centred.x); i < count; i++)
        x[i] = recipe->form == FORM_QDQ ? rint(x[i] / q->x_scale) : x[i] - q->x_zero;
    for (size_t i = 0, count = tensor_count(&centred.w); i < count; i++)
        w[i] -= q->w_zero[map_of_weight(q, i)];
    centred.x.type = centred.w.type = DTYPE_FLOAT64;
    return conv_solve(builder->scope, &centred, sums);
}

// Y before it is quantized.
static double real_output(const Quantized *q, const Tensor *sums, size_t i) {
    size_t plane = (size_t)shape_product(&sums->shape, 2, sums->shape.rank);
    size_t map = i / plane % (size_t)sums->shape.dim[1];
    double bias = q->conv.b.data ? tensor_at(&q->conv.b, map) : 0;
    return (tensor_at(sums, i) + bias) * q->x_scale * q->w_scale[map];
}

static bool has_near_tie(const Quantized *q, const Tensor *sums) {
    static const double MARGIN = 1e-4; // several roundings of a level in float32
    for (size_t i = 0, count = tensor_count(sums); i < count; i++) {
        double level = real_output(q, sums, i) / q->y_scale;
        if (fabs(level - floor(level) - 0.5) < MARGIN)
            return true;
    }
    return false;
}

// The bias is like the sums in size, and Y's scale lets a few outputs saturate.
static bool fit_to_sums(Builder *builder, Quantized *q, const Tensor *sums) {
    enum { LEVELS_IN_RMS = 60, ATTEMPTS = 64 };
    size_t count = tensor_count(sums);
    double squares = 1, real_squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += tensor_at(sums, i) * tensor_at(sums, i);
    int64_t usual = (int64_t)sqrt(squares / (double)count) + 1;
    double *b = q->conv.has_bias ? tensor_alloc(builder->scope, &q->conv.b) : NULL;
    for (int64_t map = 0; b && map < q->conv.plan.out_channels; map++)
        b[map] = (double)random_between(&builder->random, -usual, usual);
    for (size_t i = 0; i < count; i++)
        real_squares += real_output(q, sums, i) * real_output(q, sums, i);
    bool ties = builder->recipe->values == VALUES_TIES;
    double rms = fmax(sqrt(real_squares / (double)count), q->b_scale[0]);
    q->y_scale = ties ? 2 * q->b_scale[0] : (float)(rms / LEVELS_IN_RMS);
    for (int i = 0; !ties && i < ATTEMPTS && has_near_tie(q, sums); i++)
        q->y_scale = (float)(q->y_scale * 1.001);
    return b || !q->conv.has_bias;
}

static int per_map(Builder *builder, const char *name, DType type, const double *values,
                   int64_t count, bool each) {
    return build_constant(builder, name,
                          tensor_wrap(type, each ? SHAPE(count) : (Shape){0}, values));
}

static int input_parameter(Builder *builder, const char *name, DType type, double value) {
    if (builder->recipe->series != SERIES_RANGE)
        return build_scalar(builder, name, type, value);
    const double *kept = scope_copy(builder->scope, &value, 1, sizeof value);
    return build_input(builder, name, tensor_wrap(type, (Shape){0}, kept));
}

static int build_integer(Builder *builder, const Quantized *q) {
    const Recipe *recipe = builder->recipe;
    int w = build_weights(builder, "w", q->conv.w);
    int x_zero = recipe->x_zero ? input_parameter(builder, "x_zero", q->x_type, q->x_zero) : ABSENT;
    int w_zero = recipe->w_zero || recipe->channel_zeros
                     ? per_map(builder, "w_zero", q->w_type, q->w_zero, parameter_count(q),
                               recipe->channel_zeros)
                     : ABSENT;
    return NODE(builder, "ConvInteger", builder->conv_attributes, builder->x, w, x_zero, w_zero);
}

static int build_scaled(Builder *builder, const Quantized *q) {
    const Recipe *recipe = builder->recipe;
    bool each = recipe->channel_scales || recipe->channel_zeros;
    int64_t count = parameter_count(q), maps = q->conv.plan.out_channels;
    int x_scale = input_parameter(builder, "x_scale", DTYPE_FLOAT32, q->x_scale);
    int x_zero = input_parameter(builder, "x_zero", q->x_type, q->x_zero);
    int w = build_weights(builder, "w", q->conv.w);
    int w_scale = per_map(builder, "w_scale", DTYPE_FLOAT32, q->w_scale, count, each);
    int w_zero = per_map(builder, "w_zero", q->w_type, q->w_zero, count, each);
    int y_scale = build_scalar(builder, "y_scale", DTYPE_FLOAT32, q->y_scale);
    int y_zero = build_scalar(builder, "y_zero", q->x_type, q->y_zero);
    int b = recipe->bias ? build_weights(builder, "b", q->conv.b) : ABSENT;
    if (recipe->form == FORM_QLINEAR)
        return NODE(builder, "QLinearConv", builder->conv_attributes, builder->x, x_scale, x_zero,
                    w, w_scale, w_zero, y_scale, y_zero, b);
    int x = NODE(builder, "QuantizeLinear", NO_ATTRIBUTES, builder->x, x_scale, x_zero);
    x = NODE(builder, "DequantizeLinear", NO_ATTRIBUTES, x, x_scale, x_zero);
    w = NODE(builder, "DequantizeLinear",
             each ? build_int(builder, "axis", recipe->transposed) : NO_ATTRIBUTES, w, w_scale,
             w_zero);
    if (recipe->bias) {
        int b_scale = per_map(builder, "b_scale", DTYPE_FLOAT32, q->b_scale, maps, each);
        b = NODE(builder, "DequantizeLinear", each ? build_int(builder, "axis", 0) : NO_ATTRIBUTES,
                 b, b_scale);
    }
    int y =
        build_steps(builder, NODE(builder, recipe_op(recipe), builder->conv_attributes, x, w, b));
    y = NODE(builder, "QuantizeLinear", NO_ATTRIBUTES, y, y_scale, y_zero);
    return NODE(builder, "DequantizeLinear", NO_ATTRIBUTES, y, y_scale, y_zero);
}

int build_quantized(Builder *builder, DType *type) {
    const Recipe *recipe = builder->recipe;
    Quantized q = {recipe_problem(recipe), byte_type(recipe->signed_x),
                   .w_type = byte_type(recipe->signed_w)};
    size_t maps = (size_t)q.conv.plan.out_channels;
    q.conv.x.type = recipe->form == FORM_QDQ ? DTYPE_FLOAT32 : q.x_type;
    q.conv.w.type = q.w_type;
    q.conv.b.type = DTYPE_INT32;
    *type = recipe->form == FORM_INTEGER ? DTYPE_INT32 : q.conv.x.type;
    builder->failed |= !(q.w_zero = scope_alloc(builder->scope, 3 * maps, sizeof(double)));
    if (builder->failed)
        return ABSENT;
    q.w_scale = q.w_zero + maps;
    q.b_scale = q.w_scale + maps;
    draw_parameters(builder, &q);
    Tensor sums;
    builder->failed |= !draw_operands(builder, &q, &sums) || !fit_to_sums(builder, &q, &sums);
    builder->x = build_input(builder, "x", q.conv.x);
    return recipe->form == FORM_INTEGER ? build_integer(builder, &q) : build_scaled(builder, &q);
}

// Operators that combine broadcast inputs element by element.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/strided.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

typedef struct {
    RunKernel *kernel;
    DType result;         // if it is not the first input's type
    RunKernel *slopes[2]; // by a and by b; NULL if it is the other operand
} Binary;

// Loops over a run with an expression in a, b and the inputs' type.
#define LOOPS(name, expression)                                                               \
    static inline double name##_one(DType type, double a, double b) {                         \
        (void)type;                                                                           \
        return (expression);                                                                  \
    }                                                                                         \
    __attribute__((always_inline)) static inline void name##_loops(DType type, const Run *in, \
                                                                   double *y, size_t count) { \
        const double *a = in[0].at, *b = in[1].at;                                            \
        double first_a = *a, first_b = *b;                                                    \
        if (in[0].step && in[1].step)                                                         \
            for (size_t i = 0; i < count; i++)                                                \
                y[i] = name##_one(type, a[i], b[i]);                                          \
        else if (in[0].step)                                                                  \
            for (size_t i = 0; i < count; i++)                                                \
                y[i] = name##_one(type, a[i], first_b);                                       \
        else if (in[1].step)                                                                  \
            for (size_t i = 0; i < count; i++)                                                \
                y[i] = name##_one(type, first_a, b[i]);                                       \
        else                                                                                  \
            values_fill(y, count, name##_one(type, first_a, first_b));                        \
    }

#define KERNEL(name, expression)                                                          \
    LOOPS(name, expression)                                                               \
    WIDE static void name(const void *settings, const Run *in, double *y, size_t count) { \
        name##_loops(*(const DType *)settings, in, y, count);                             \
    }

// It sees what the type holds. With the type as a constant, the loops vectorise.
#define COMPARISON(name, relation)                                                        \
    LOOPS(name, as_stored(type, a) relation as_stored(type, b) ? 1.0F : 0.0F)             \
    WIDE static void name(const void *settings, const Run *in, double *y, size_t count) { \
        if (*(const DType *)settings == DTYPE_FLOAT32)                                    \
            name##_loops(DTYPE_FLOAT32, in, y, count);                                    \
        else                                                                              \
            name##_loops(*(const DType *)settings, in, y, count);                         \
    }

// With the sign of the divisor, as in Python.
static inline double modulo(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

// Variances and Gelu's approximation bring squares, cubes and roots, for which pow is slow.
static inline double power(double a, double b) {
    if (b == 2 || b == 3) {
        return a * a * (b == 3 ? a : 1);
    }
    return b == 0.5 && a > 0 ? sqrt(a) : pow(a, b);
}

KERNEL(apply_add, a + b)
KERNEL(apply_and, a != 0 && b != 0)
KERNEL(apply_div, a / b)
COMPARISON(apply_equal, ==)
KERNEL(apply_fmod, fmod(as_stored(type, a), as_stored(type, b)))
COMPARISON(apply_greater, >)
COMPARISON(apply_greater_or_equal, >=)
COMPARISON(apply_less, <)
COMPARISON(apply_less_or_equal, <=)
KERNEL(apply_max, larger(a, b))
KERNEL(apply_min, smaller(a, b))
KERNEL(apply_mod, modulo(as_stored(type, a), as_stored(type, b)))
KERNEL(apply_mul, (a * b))
KERNEL(apply_or, a != 0 || b != 0)
KERNEL(apply_pow, power(a, b))
KERNEL(apply_prelu, a < 0 ? a * b : a)
KERNEL(apply_sub, a - b)
KERNEL(apply_xor, (a != 0) != (b != 0))

KERNEL(slope_one, ((void)a, (void)b, 1))
KERNEL(slope_minus_one, ((void)a, (void)b, -1))
KERNEL(slope_of_dividend, ((void)a, 1 / b))
KERNEL(slope_of_divisor, -a / (b * b))
KERNEL(slope_of_base, b == 2 ? 2 * a : a == 0 ? b == 1 : b * power(a, b - 1))
KERNEL(slope_of_exponent, a > 0 ? pow(a, b) * log(a) : 0)
KERNEL(slope_of_prelu, a < 0 ? b : 1)
KERNEL(slope_of_leak, ((void)b, a < 0 ? a : 0))

static void combine(OpCall *call, RunKernel *kernel, const double *a, const Shape *a_shape,
                    const double *b, const Shape *b_shape) {
    Walk walk = walk_over(&call->out->shape);
    walk_add(&walk, a, a_shape);
    walk_add(&walk, b, b_shape);
    walk_apply(call->scope, &walk, kernel, &call->in[0]->type, call->y[0]);
}

// Before opset 7, `axis` says where B's axes start, and PRelu's slope runs along the channels.
static bool read_binary(OpCall *call, RunKernel **kernel, Shape *b) {
    *kernel = ((const Binary *)call->op->detail)->kernel;
    *b = call->in[1]->shape;
    if (node_is(call->node, "Mod")) {
        bool like_c = false;
        bool ok = READ_OPTIONS(call, {"fmod", .flag = &like_c});
        *kernel = like_c ? apply_fmod : apply_mod;
        return ok;
    }
    int rank = call->in[0]->shape.rank;
    bool per_channel =
        node_is(call->node, "PRelu") && call->node->opset < 7 && b->rank == 1 && rank > 1;
    int64_t axis = 1;
    if (!READ_OPTIONS(call, {"axis", .integer = &axis}, {"broadcast", .type = ATTRIBUTE_INT})) {
        return false;
    }
    if (b->rank > 0 && (per_channel || node_attribute(call->node, "axis"))) {
        if (!axis_resolve(call, &axis, rank)) {
            return false;
        }
        *b = shape_placed(*b, (int)axis, rank);
    }
    return true;
}

static bool infer_binary(OpCall *call) {
    const Binary *binary = call->op->detail;
    if (binary->result) {
        call->out->type = binary->result;
    }
    call->out->shape = call->in[0]->shape;
    RunKernel *kernel = NULL;
    Shape b;
    return read_binary(call, &kernel, &b) && broadcast_with(call->scope, &call->out->shape, &b);
}

static bool compute_binary(OpCall *call) {
    RunKernel *kernel = NULL;
    Shape b;
    if (!read_binary(call, &kernel, &b)) {
        return false;
    }
    combine(call, kernel, call->x[0], &call->in[0]->shape, call->x[1], &b);
    return true;
}

// An integer quotient is truncated when the evaluator wraps it into its type.
static bool compute_division(OpCall *call) {
    size_t divisors = dtype_is_float(call->out->type) ? 0 : tensor_count(call->in[1]);
    for (size_t i = 0; i < divisors; i++) {
        if (call->x[1][i] == 0) {
            return fail(call->scope, ERROR_UNSUPPORTED, "integer division by zero has no result");
        }
    }
    return compute_binary(call);
}

static bool infer_variadic(OpCall *call) {
    if (!no_options(call) || !inputs_check_present(call)) {
        return false;
    }
    call->terms = (double)call->input_count;
    call->out->shape = call->in[0]->shape;
    for (size_t i = 1; i < call->input_count; i++) {
        if (!broadcast_with(call->scope, &call->out->shape, &call->in[i]->shape)) {
            return false;
        }
    }
    return true;
}

static bool compute_variadic(OpCall *call) {
    const Binary *binary = call->op->detail;
    const double *so_far = call->x[0];
    const Shape *shape = &call->in[0]->shape;
    if (call->input_count == 1) {
        copy_broadcast(call->scope, so_far, shape, shape, call->y[0]);
    }
    for (size_t i = 1; i < call->input_count; i++) {
        combine(call, binary->kernel, so_far, shape, call->x[i], &call->in[i]->shape);
        so_far = call->y[0];
        shape = &call->out->shape;
    }
    return true;
}

static bool compute_mean(OpCall *call) {
    double count = (double)call->input_count;
    compute_variadic(call);
    combine(call, apply_div, call->y[0], &call->out->shape, &count, &(Shape){0});
    return true;
}

static bool infer_where(OpCall *call) {
    call->out->type = call->in[1]->type;
    return infer_variadic(call);
}

static void select_run(const void *settings, const Run *in, double *y, size_t count) {
    (void)settings;
    for (int64_t i = 0; i < (int64_t)count; i++) {
        double yes = in[1].at[i * in[1].step];
        double no = in[2].at[i * in[2].step];
        y[i] = in[0].at[i * in[0].step] != 0 ? yes : no;
    }
}

static bool compute_where(OpCall *call) {
    Walk walk = walk_over(&call->out->shape);
    for (size_t i = 0; i < 3; i++) {
        walk_add(&walk, call->x[i], &call->in[i]->shape);
    }
    walk_apply(call->scope, &walk, select_run, NULL, call->y[0]);
    return true;
}

// The slopes by one operand. They are computed only over the operands that they depend on.
static const double *binary_slopes(OpCall *call, const Shape *shapes, size_t by, Shape *shape) {
    static const double UNREAD = 0;
    const double *operands[] = {&UNREAD, &UNREAD};
    Shape read[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        if (in_mask(call->op->backward->reads[by], i)) {
            operands[i] = tensor_values(call->scope, call->in[i]);
            read[i] = shapes[i];
        }
    }
    *shape = read[0];
    if (!operands[0] || !operands[1] || !broadcast_with(call->scope, shape, &read[1])) {
        return NULL;
    }
    RunKernel *kernel = ((const Binary *)call->op->detail)->slopes[by];
    if (!kernel) { // of a product
        return operands[!by];
    }
    double *slopes = scope_alloc_raw(call->scope, (size_t)shape_count(shape), sizeof *slopes);
    if (slopes) {
        Walk walk = walk_over(shape);
        walk_add(&walk, operands[0], &read[0]);
        walk_add(&walk, operands[1], &read[1]);
        walk_apply(call->scope, &walk, kernel, &call->in[0]->type, slopes);
    }
    return slopes;
}

// Room for one input's gradient in the output's shape. The last input that wants one gets dy's.
static double *room_for_gradient(const BackCall *back, size_t position) {
    for (size_t i = position + 1; i < back->call.input_count; i++) {
        if (back->wanted[i]) {
            return scope_alloc_raw(back->call.scope, tensor_count(back->call.out), sizeof(double));
        }
    }
    return back->dy[0];
}

static bool step_binary(BackCall *back) {
    OpCall *call = &back->call;
    Shape shapes[] = {call->in[0]->shape, {0}};
    RunKernel *kernel = NULL;
    if (!read_binary(call, &kernel, &shapes[1])) {
        return false;
    }
    for (size_t i = 0; i < 2 && dtype_is_float(call->out->type); i++) {
        Shape shape;
        if (!back->wanted[i]) {
            continue;
        }
        const double *slopes = binary_slopes(call, shapes, i, &shape);
        double *values = slopes ? room_for_gradient(back, i) : NULL;
        if (!values) {
            return false;
        }
        OpCall product = *call;
        product.y = &values;
        combine(&product, apply_mul, back->dy[0], &call->out->shape, slopes, &shape);
        back->dx[i] = sum_to_shape(call->scope, values, &call->out->shape, &shapes[i]);
    }
    return true;
}

// Also for integers, since a quantized conv's bias may be added to its int32 sums.
static bool step_sum(BackCall *back) {
    OpCall *call = &back->call;
    Shape placed = call->in[call->input_count > 1]->shape;
    RunKernel *kernel = NULL;
    if (node_is(call->node, "Add") && !read_binary(call, &kernel, &placed)) {
        return false;
    }
    if (node_is(call->node, "Mean")) {
        scale_values(back->dy[0], tensor_count(call->out), 1 / (double)call->input_count);
    }
    for (size_t i = 0; i < call->input_count; i++) {
        double *values = back->wanted[i] ? room_for_gradient(back, i) : NULL;
        if (values && values != back->dy[0]) {
            copy_broadcast(call->scope, back->dy[0], &call->out->shape, &call->out->shape, values);
        }
        if (values) {
            back->dx[i] = sum_to_shape(call->scope, values, &call->out->shape,
                                       i == 1 ? &placed : &call->in[i]->shape);
        }
    }
    return true;
}

enum { BOTH = INPUT(0) | INPUT(1) };
static const Backward BACKWARD_SUM = {.step = step_sum};
static const Backward BACKWARD_SUB = {.step = step_binary};
static const Backward BACKWARD_MUL = {{INPUT(1), INPUT(0)}, .step = step_binary};
static const Backward BACKWARD_DIV = {{INPUT(1), BOTH}, .step = step_binary};
static const Backward BACKWARD_OF_BOTH = {{BOTH, BOTH}, .step = step_binary};

#define BINARY(op_name, op_flags, op_compute, ...)                                              \
    .name = (op_name), .required = 2, .flags = OP_IN_PLACE | (op_flags), .infer = infer_binary, \
    .compute = (op_compute), .detail = &(const Binary) {                                        \
        .kernel = __VA_ARGS__                                                                   \
    }

#define VARIADIC(op_name, op_flags, op_compute, op_kernel)                          \
    .name = (op_name), .required = 1, .flags = (op_flags), .infer = infer_variadic, \
    .compute = (op_compute), .detail = &(const Binary) {                            \
        .kernel = (op_kernel)                                                       \
    }

const Operator BINARY_OPERATORS[] = {
    {BINARY("Add", 0, compute_binary, apply_add), .backward = &BACKWARD_SUM},
    {BINARY("Mul", 0, compute_binary, apply_mul), .backward = &BACKWARD_MUL},
    {BINARY("Sub", 0, compute_binary, apply_sub, .slopes = {slope_one, slope_minus_one}),
     .backward = &BACKWARD_SUB},
    {BINARY("Div", 0, compute_division, apply_div, .slopes = {slope_of_dividend, slope_of_divisor}),
     .backward = &BACKWARD_DIV},
    {BINARY("Mod", OP_DISCRETE, compute_division, apply_mod)},
    {BINARY("Pow", 0, compute_binary, apply_pow, .slopes = {slope_of_base, slope_of_exponent}),
     .backward = &BACKWARD_OF_BOTH},
    {BINARY("PRelu", 0, compute_binary, apply_prelu, .slopes = {slope_of_prelu, slope_of_leak}),
     .backward = &BACKWARD_OF_BOTH},
    {BINARY("And", OP_EXACT, compute_binary, apply_and)},
    {BINARY("Or", OP_EXACT, compute_binary, apply_or)},
    {BINARY("Xor", OP_EXACT, compute_binary, apply_xor)},
    {BINARY("Equal", OP_DISCRETE, compute_binary, apply_equal, DTYPE_BOOL)},
    {BINARY("Greater", OP_DISCRETE, compute_binary, apply_greater, DTYPE_BOOL)},
    {BINARY("GreaterOrEqual", OP_DISCRETE, compute_binary, apply_greater_or_equal, DTYPE_BOOL)},
    {BINARY("Less", OP_DISCRETE, compute_binary, apply_less, DTYPE_BOOL)},
    {BINARY("LessOrEqual", OP_DISCRETE, compute_binary, apply_less_or_equal, DTYPE_BOOL)},
    {VARIADIC("Max", OP_EXACT, compute_variadic, apply_max),
     .backward = &BACKWARD_SELECTED_AMONG_ALL},
    {VARIADIC("Min", OP_EXACT, compute_variadic, apply_min),
     .backward = &BACKWARD_SELECTED_AMONG_ALL},
    {VARIADIC("Sum", OP_ACCUMULATES, compute_variadic, apply_add), .backward = &BACKWARD_SUM},
    {VARIADIC("Mean", OP_ACCUMULATES, compute_mean, apply_add), .backward = &BACKWARD_SUM},
    {"Where", .required = 3, .flags = OP_EXACT, .infer = infer_where, .compute = compute_where,
     .backward = &BACKWARD_CHOSEN},
    {0},
};

// Operators that change each element on its own.
#include "base/pool.h"
#include "graph/ops/activation.h"
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

// So many values are copied and changed at a time, while they are in the nearest cache.
enum { PIECE = 1024 };

typedef void UnaryKernel(double *values, size_t count, double a, double b);

typedef struct {
    UnaryKernel *kernel;
    const char *names[2]; // of the attributes that give a and b
    double defaults[2];
    DType result;       // if it is not the input's type
    UnaryKernel *slope; // optional: the derivative, where that is faster than differences
} Unary;

typedef struct {
    UnaryKernel *kernel;
    double parameters[2];
    const Tensor *x;  // NULL if y already holds the input
    DType rounded_to; // DTYPE_UNKNOWN leaves the input unrounded
    double *y;
} UnaryJob;

// Defines a kernel from an expression in x and the parameters a and b.
#define KERNEL(name, expression)                                              \
    WIDE static void name(double *values, size_t count, double a, double b) { \
        (void)a, (void)b;                                                     \
        for (size_t i = 0; i < count; i++) {                                  \
            double x = values[i];                                             \
            values[i] = (expression);                                         \
        }                                                                     \
    }

static inline double clamp(double x, double low, double high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

// max(x, 0) + log(1 + e), where e = exp(-|x|). The logarithm is 2 atanh(s) for s = e / (2 + e),
// which is at most 1/3, so its series is short.
static inline double softplus(double x) {
    double e = vector_exp(-fabs(x));
    double s = e / (2 + e);
    double series = 0;
#pragma GCC unroll 16
    for (int odd = 31; odd > 0; odd -= 2) {
        series = series * (s * s) + 2.0 / odd;
    }
    return (x > 0 ? x : 0) + s * series;
}

// tanh(softplus(x)), which is rational in exp(x), and 1 to the last place from x = 20.
static inline double mish_gate(double x) {
    double e = vector_exp(x > 20 ? 20 : x);
    return e * (e + 2) / (e * (e + 2) + 2);
}

static inline double exponential_unit(double x, double scale) {
    double below = scale * vector_expm1(x > 0 ? 0 : x);
    return x > 0 ? x : below;
}

KERNEL(apply_abs, fabs(x))
KERNEL(apply_acos, acos(x))
KERNEL(apply_acosh, acosh(x))
KERNEL(apply_asin, asin(x))
KERNEL(apply_asinh, asinh(x))
KERNEL(apply_atan, atan(x))
KERNEL(apply_atanh, atanh(x))
KERNEL(apply_ceil, ceil(x))
KERNEL(apply_celu, larger(x, 0) + smaller(a * expm1(x / a), 0))
KERNEL(apply_clip, clamp(x, a, b))
KERNEL(apply_cosh, cosh(x))
KERNEL(apply_elu, exponential_unit(x, a))
KERNEL(apply_exp, vector_exp(x))
KERNEL(apply_floor, floor(x))
KERNEL(apply_gelu_tanh, vector_sigmoid(M_2_SQRTPI *M_SQRT2 *(x + 0.044715 * x * x * x)) * x)
KERNEL(apply_hard_sigmoid, clamp((a * x) + b, 0, 1))
KERNEL(apply_hard_swish, clamp(x + 3, 0, 6) * (1.0 / 6) * x)
KERNEL(apply_is_inf, (x == INFINITY && a != 0) || (x == -INFINITY && b != 0))
KERNEL(apply_is_nan, isnan(x) != 0)
KERNEL(apply_leaky_relu, x < 0 ? a * x : x)
KERNEL(apply_log, log(x))
KERNEL(apply_mish, mish_gate(x) * x)
KERNEL(apply_neg, -x)
KERNEL(apply_not, x == 0)
KERNEL(apply_reciprocal, 1 / x)
KERNEL(apply_relu, x < 0 ? 0 : x)
KERNEL(apply_round, rint(x))
KERNEL(apply_selu, exponential_unit(x, a) * b)
KERNEL(apply_shrink, x<-a ? x + b : x> a ? x - b : 0)
KERNEL(apply_sigmoid, vector_sigmoid(x))
KERNEL(apply_sign, fabs(x) > 0 ? copysign(1, x) : x)
KERNEL(apply_sinh, sinh(x))
KERNEL(apply_softplus, softplus(x))
KERNEL(apply_softsign, x / (1 + fabs(x)))
KERNEL(apply_sqrt, sqrt(x))
KERNEL(apply_swish, vector_sigmoid((a * x)) * x)
KERNEL(apply_tan, tan(x))
KERNEL(apply_tanh, vector_tanh(x))
KERNEL(apply_thresholded_relu, x > a ? x : 0)

static inline double sigmoid_slope(double x) {
    double e = vector_exp(-fabs(x));
    return e / ((1 + e) * (1 + e));
}

static inline double erf_slope(double x) {
    return M_2_SQRTPI * vector_exp(-x * x);
}

KERNEL(slope_of_erf, erf_slope(x))
KERNEL(slope_of_sigmoid, sigmoid_slope(x))
KERNEL(slope_of_tanh, 4 * sigmoid_slope(2 * x))

static void apply_cos(double *values, size_t count, double a, double b) {
    (void)a, (void)b;
    values_sine(values, count, true);
}

static void apply_sin(double *values, size_t count, double a, double b) {
    (void)a, (void)b;
    values_sine(values, count, false);
}

static void apply_erf(double *values, size_t count, double a, double b) {
    (void)a, (void)b;
    values_erf(values, count, 1, values);
}

WIDE static void apply_gelu(double *values, size_t count, double a, double b) {
    (void)a, (void)b;
    double erfs[PIECE];
    for (size_t first = 0; first < count; first += PIECE) {
        size_t length = count - first < PIECE ? count - first : PIECE;
        values_erf(values + first, length, M_SQRT1_2, erfs);
        for (size_t i = 0; i < length; i++)
            values[first + i] = 0.5 * values[first + i] * (1 + erfs[i]);
    }
}

static void apply_range(void *argument, size_t begin, size_t end) {
    const UnaryJob *job = argument;
    for (size_t first = begin; first < end; first += PIECE) {
        size_t count = end - first < PIECE ? end - first : PIECE;
        double *values = job->y + first;
        if (job->x) {
            tensor_read(job->x, first, count, values);
        }
        for (size_t i = 0; job->rounded_to && i < count; i++) {
            values[i] = as_stored(job->rounded_to, values[i]);
        }
        job->kernel(values, count, job->parameters[0], job->parameters[1]);
    }
}

static size_t parameter_count_of(const Unary *unary) {
    return (size_t)(unary->names[0] != NULL) + (unary->names[1] != NULL);
}

static UnaryJob default_job(const Unary *unary) {
    return (UnaryJob){.kernel = unary->kernel,
                      .parameters = {unary->defaults[0], unary->defaults[1]}};
}

static void apply_either_gelu(double *values, size_t count, double by_tanh, double unused) {
    (by_tanh != 0 ? apply_gelu_tanh : apply_gelu)(values, count, 0, unused);
}

static bool read_gelu(OpCall *call, UnaryJob *job) {
    static const char *const FORMS[] = {"none", "tanh", NULL};
    int form = 0;
    bool ok = READ_OPTIONS(call, {"approximate", .choice = &form, .choices = FORMS});
    job->parameters[0] = form;
    return ok;
}

static bool read_is_inf(OpCall *call, UnaryJob *job) {
    bool positive = true;
    bool negative = true;
    bool ok = READ_OPTIONS(call, {"detect_positive", .flag = &positive},
                           {"detect_negative", .flag = &negative});
    job->parameters[0] = positive;
    job->parameters[1] = negative;
    return ok;
}

static bool read_job(OpCall *call, UnaryJob *job) {
    const Unary *unary = call->op->detail;
    *job = default_job(unary);
    if (node_is(call->node, "Gelu")) {
        return read_gelu(call, job);
    }
    if (node_is(call->node, "IsInf")) {
        return read_is_inf(call, job);
    }
    const Option options[] = {{unary->names[0], .real = &job->parameters[0]},
                              {unary->names[1], .real = &job->parameters[1]}};
    return options_read(call, options, parameter_count_of(unary));
}

static bool infer_unary(OpCall *call) {
    const Unary *unary = call->op->detail;
    call->out->shape = call->in[0]->shape;
    if (unary->result) {
        call->out->type = unary->result;
    }
    UnaryJob job;
    return read_job(call, &job) && input_check_scalar(call, 1) && input_check_scalar(call, 2);
}

// Clip's limits may be inputs, which infer cannot read.
static bool read_whole_job(OpCall *call, UnaryJob *job) {
    bool ok = read_job(call, job);
    for (size_t i = 0; node_is(call->node, "Clip") && i < 2; i++) {
        job->parameters[i] = input_scalar(call, 1 + i, job->parameters[i]);
    }
    return ok;
}

// An absent bound is the type's largest number; to numpy and PyTorch it is none.
static void bound_infinities(OpCall *call) {
    static const char *const NAMES[] = {"min", "max"};
    for (size_t side = 0; side < 2 && dtype_is_float(call->out->type); side++) {
        bool absent = !op_input(call, 1 + side) && !node_attribute(call->node, NAMES[side]);
        double bound = (side ? dtype_highest : dtype_lowest)(call->out->type);
        for (size_t i = 0, count = absent ? tensor_count(call->out) : 0; i < count; i++) {
            if (call->y[0][i] == copysign(INFINITY, bound) &&
                !takes_other_reading(call, DISPUTE_CLIP_INFINITY)) {
                call->y[0][i] = bound;
            }
        }
    }
}

static bool compute_unary(OpCall *call) {
    UnaryJob job;
    if (!read_whole_job(call, &job)) {
        return false;
    }
    Tensor x = tensor_wrap(call->in[0]->type, call->in[0]->shape, call->x[0]);
    job.y = call->y[0];
    job.x = call->x[0] == job.y ? NULL : &x;
    job.rounded_to = call->op->flags & OP_DISCRETE ? x.type : DTYPE_UNKNOWN;
    parallel_ranges(call->scope, tensor_count(&x), GRAIN, apply_range, &job);
    if (node_is(call->node, "Clip")) {
        bound_infinities(call);
    }
    return true;
}

static void apply_kernel(const void *settings, double *values, size_t count) {
    const UnaryJob *job = settings;
    job->kernel(values, count, job->parameters[0], job->parameters[1]);
}

static const Slopes *job_slopes(Scope *scope, const char *name, const UnaryJob *job,
                                const double *x, const Shape *shape, double blur) {
    size_t count = (size_t)shape_count(shape);
    bool clips = text_equal(name, "Clip");
    if (!clips && !text_equal(name, "Relu")) {
        return slopes_of(scope, apply_kernel, job, x, count);
    }
    double low = clips ? job->parameters[0] : 0, high = clips ? job->parameters[1] : INFINITY;
    return blur > 0 ? slopes_blurred(scope, x, shape, low, high, blur)
                    : slopes_between(scope, x, count, low, high);
}

static bool keep_slopes(OpCall *call, Scope *tape, const void **kept) {
    const double *x = tensor_values(call->scope, call->in[0]);
    UnaryJob job;
    if (has_flag(call->op, OP_DISCRETE) || !dtype_is_float(call->out->type)) {
        return true;
    }
    return x && read_whole_job(call, &job) &&
           (*kept = job_slopes(tape, call->op->name, &job, x, &call->out->shape, call->blur));
}

typedef struct {
    UnaryKernel *slope;
    const Tensor *x;
    double *gradient;
} SlopeJob;

WIDE static void step_range(void *argument, size_t begin, size_t end) {
    const SlopeJob *job = argument;
    for (size_t first = begin; first < end; first += PIECE) {
        size_t count = end - first < PIECE ? end - first : PIECE;
        double slopes[PIECE], *gradient = job->gradient + first;
        tensor_read(job->x, first, count, slopes);
        job->slope(slopes, count, 0, 0);
        for (size_t i = 0; i < count; i++) {
            gradient[i] *= isnan(slopes[i]) ? 0 : slopes[i];
        }
    }
}

static bool step_unary(BackCall *back) {
    OpCall *call = &back->call;
    SlopeJob job = {((const Unary *)call->op->detail)->slope, call->in[0], back->dy[0]};
    if (!job.slope) {
        return keep_slopes(call, call->scope, &back->kept) && (!back->kept || step_by_slopes(back));
    }
    parallel_ranges(call->scope, tensor_count(job.x), GRAIN, step_range, &job);
    back->dx[0] = job.gradient;
    return true;
}

// A gate's slopes take a bit each. Any other function keeps its input, which others may share.
static const Backward BACKWARD_GATE = {.keep = keep_slopes, .step = step_by_slopes};
static const Backward BACKWARD_UNARY = {{INPUT(0)}, .step = step_unary};

#define UNARY(op_name, op_flags, ...)                                                          \
    .name = (op_name), .required = 1, .flags = OP_IN_PLACE | (op_flags), .infer = infer_unary, \
    .compute = compute_unary,                                                                  \
    .backward = (op_flags) & (OP_EXACT | OP_DISCRETE) ? &BACKWARD_GATE : &BACKWARD_UNARY,      \
    .detail = &(const Unary) {                                                                 \
        .kernel = __VA_ARGS__                                                                  \
    }

const Operator UNARY_OPERATORS[] = {
    {UNARY("Relu", OP_EXACT, apply_relu)},
    {UNARY("Abs", OP_EXACT, apply_abs)},
    {UNARY("Acos", 0, apply_acos)},
    {UNARY("Acosh", 0, apply_acosh)},
    {UNARY("Asin", 0, apply_asin)},
    {UNARY("Asinh", 0, apply_asinh)},
    {UNARY("Atan", 0, apply_atan)},
    {UNARY("Atanh", 0, apply_atanh)},
    {UNARY("Ceil", OP_DISCRETE, apply_ceil)},
    {UNARY("Celu", OP_APPROXIMATED, apply_celu, {"alpha"}, {1})},
    {UNARY("Clip", OP_EXACT, apply_clip, {"min", "max"}, {-INFINITY, INFINITY})},
    {UNARY("Cos", OP_APPROXIMATED, apply_cos)},
    {UNARY("Cosh", 0, apply_cosh)},
    {UNARY("Elu", OP_APPROXIMATED, apply_elu, {"alpha"}, {1})},
    {UNARY("Erf", OP_APPROXIMATED, apply_erf, .slope = slope_of_erf)},
    {UNARY("Exp", 0, apply_exp)},
    {UNARY("Floor", OP_DISCRETE, apply_floor)},
    {UNARY("Gelu", OP_APPROXIMATED, apply_either_gelu)},
    {UNARY("Gelu", OP_APPROXIMATED, apply_either_gelu), .domain = MICROSOFT},
    {UNARY("HardSigmoid", OP_ACCUMULATES, apply_hard_sigmoid, {"alpha", "beta"}, {0.2F, 0.5})},
    {UNARY("HardSwish", OP_ACCUMULATES, apply_hard_swish)},
    {UNARY("IsInf", OP_DISCRETE, apply_is_inf, .result = DTYPE_BOOL)},
    {UNARY("IsNaN", 0, apply_is_nan, .result = DTYPE_BOOL)},
    {UNARY("LeakyRelu", 0, apply_leaky_relu, {"alpha"}, {0.01F})},
    {UNARY("Log", 0, apply_log)},
    {UNARY("Mish", OP_APPROXIMATED, apply_mish)},
    {UNARY("Neg", OP_EXACT, apply_neg)},
    {UNARY("Not", OP_EXACT, apply_not)},
    {UNARY("QuickGelu", OP_APPROXIMATED, apply_swish, {"alpha"}, {1.702F}), .domain = MICROSOFT},
    {UNARY("Reciprocal", 0, apply_reciprocal)},
    {UNARY("Round", OP_DISCRETE, apply_round)},
    {UNARY("Selu", OP_APPROXIMATED, apply_selu, {"alpha", "gamma"}, {1.67326319F, 1.05070102F})},
    {UNARY("Shrink", OP_DISCRETE, apply_shrink, {"lambd", "bias"}, {0.5, 0})},
    {UNARY("Sigmoid", OP_APPROXIMATED, apply_sigmoid, .slope = slope_of_sigmoid)},
    {UNARY("Sign", OP_DISCRETE, apply_sign)},
    {UNARY("Sin", OP_APPROXIMATED, apply_sin)},
    {UNARY("Sinh", 0, apply_sinh)},
    {UNARY("Softplus", OP_APPROXIMATED, apply_softplus)},
    {UNARY("Softsign", 0, apply_softsign)},
    {UNARY("Sqrt", 0, apply_sqrt)},
    {UNARY("Swish", OP_APPROXIMATED, apply_swish, {"alpha"}, {1})},
    {UNARY("Tan", 0, apply_tan)},
    {UNARY("Tanh", OP_APPROXIMATED, apply_tanh, .slope = slope_of_tanh)},
    {UNARY("ThresholdedRelu", OP_EXACT | OP_DISCRETE, apply_thresholded_relu, {"alpha"}, {1})},
    {0},
};

static const Unary *find_activation(const char *name) {
    for (const Operator *op = UNARY_OPERATORS; op->name; op++) {
        const Unary *unary = op->detail;
        if (text_equal(op->name, name) && !unary->result) {
            return unary;
        }
    }
    return NULL;
}

size_t activation_parameter_count(const char *name) {
    const Unary *unary = find_activation(name);
    return unary ? parameter_count_of(unary) : 0;
}

static bool read_activation(Scope *scope, const char *name, const double *parameters,
                            size_t parameter_count, UnaryJob *job) {
    const Unary *unary = find_activation(name);
    if (!unary) {
        return fail(scope, ERROR_UNSUPPORTED, "activation \"%s\" is not supported", name);
    }
    *job = default_job(unary);
    for (size_t i = 0; i < parameter_count && i < COUNT_OF(job->parameters); i++) {
        job->parameters[i] = parameters[i];
    }
    return true;
}

bool activation_apply(Scope *scope, const char *name, const double *parameters,
                      size_t parameter_count, double *values, size_t count) {
    UnaryJob job;
    if (!read_activation(scope, name, parameters, parameter_count, &job)) {
        return false;
    }
    job.y = values;
    parallel_ranges(scope, count, GRAIN, apply_range, &job);
    return true;
}

const Slopes *activation_slopes(Scope *scope, const char *name, const double *parameters,
                                size_t parameter_count, const double *x, size_t count) {
    UnaryJob job;
    return read_activation(scope, name, parameters, parameter_count, &job)
               ? job_slopes(scope, name, &job, x, &SHAPE((int64_t)count), 0)
               : NULL;
}

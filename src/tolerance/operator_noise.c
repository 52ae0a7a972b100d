#include "tolerance/operator_noise.h"

#include "base/pool.h"
#include "graph/ops/composition.h"
#include "graph/ops/conv.h"
#include "graph/ops/fourier.h"
#include "graph/ops/lines.h"
#include "graph/ops/normalize.h"
#include "graph/ops/vector.h"
#include "tolerance/constants.h"
#include "tolerance/inner_range.h"
#include "tolerance/products.h"
#include "tolerance/sums.h"

static double *new_noise(OpCall *call, Disturbance *disturbance) {
    double *noise = scope_alloc_raw(call->scope, tensor_count(call->out), sizeof *noise);
    disturbance->noise = noise;
    return noise;
}

static bool state_conv(OpCall *call, Disturbance *disturbance) {
    Tensor y = *call->out;
    y.type = disturbance->type;
    disturbance->noise = conv_noise(call->scope, &call->conv->problem, &y, call->conv->rearranged);
    return disturbance->noise != NULL;
}

// The activation may be one that runtimes approximate.
static bool state_fused_conv(OpCall *call, Disturbance *disturbance) {
    const Attribute *name = node_attribute(call->node, "activation");
    const Operator *activation =
        name && name->count ? operator_find(&(Node){.op = name->strings[0], .domain = ""}) : NULL;
    if (has_flag(activation, OP_APPROXIMATED | OP_ACCUMULATES))
        disturbance->absolute = FORMULA_ROUNDINGS * working_roundoff(call->out->type);
    return state_conv(call, disturbance);
}

static bool state_matrix(OpCall *call, Disturbance *disturbance) {
    disturbance->noise = matrix_noise(call);
    return disturbance->noise != NULL;
}

// An approximation's absolute error is multiplied by x, or comes from reducing x to one period.
static bool state_growing(OpCall *call, Disturbance *disturbance) {
    double *noise = new_noise(call, disturbance);
    for (size_t i = 0, count = tensor_count(call->out); noise && i < count; i++)
        noise[i] = disturbance->absolute * fabs(call->x[0][i]);
    return noise != NULL;
}

// Its argument is rounded on the way to a power of two.
static bool state_exp(OpCall *call, Disturbance *disturbance) {
    double *noise = new_noise(call, disturbance), unit = working_roundoff(call->out->type);
    for (size_t i = 0, count = tensor_count(call->out); noise && i < count; i++)
        noise[i] = ONE_ROUNDING * unit * fabs(call->x[0][i]) * call->y[0][i];
    return noise != NULL;
}

// What is made of the sum.
typedef enum { AS_IT_IS, DIVIDED, ROOTED, LOGARITHM } Finish;

typedef struct {
    TermKind kind;
    Finish finish;
    double roundoff;
} Summing;

static SumError sum_line(const Summing *summing, const double *x, size_t length, double *centre) {
    *centre = summing->kind == TERM_EXPONENTIAL ? values_largest(x, length) : 0;
    return sum_error((Terms){x, length, summing->kind, *centre}, summing->roundoff);
}

// Counts do, in any order, such as a voice's durations. Noise would flip the decisions that follow.
static bool adds_up_exactly(const double *x, size_t length, double roundoff) {
    double magnitude = 0;
    for (size_t i = 0; i < length; i++) {
        if (x[i] != trunc(x[i]))
            return false;
        magnitude += fabs(x[i]);
    }
    return magnitude * magnitude * roundoff <= 1; // half of the digits, as for any other result
}

static void reduction_line(const void *settings, const double *x, size_t length, double *noise) {
    const Summing *summing = settings;
    double centre = 0;
    SumError sum = sum_line(summing, x, length, &centre);
    const double divisors[] = {[AS_IT_IS] = 1,
                               [DIVIDED] = (double)length,
                               [ROOTED] = 2 * sqrt(fabs(sum.total)),
                               [LOGARITHM] = fabs(sum.total)};
    bool exact = summing->kind == TERM_VALUE && summing->finish == AS_IT_IS &&
                 adds_up_exactly(x, length, summing->roundoff);
    *noise = sum.noise && !exact ? sum.noise / divisors[summing->finish] : 0;
}

static bool state_reduction(OpCall *call, Disturbance *disturbance, TermKind kind, Finish finish) {
    Summing summing = {kind, finish, working_roundoff(call->out->type)};
    double *noise = new_noise(call, disturbance);
    return noise && reduction_apply(call, reduction_line, &summing, noise);
}

#define REDUCTION(name, kind, finish)                            \
    static bool name(OpCall *call, Disturbance *disturbance) {   \
        return state_reduction(call, disturbance, kind, finish); \
    }

REDUCTION(state_sum, TERM_VALUE, AS_IT_IS)
REDUCTION(state_mean, TERM_VALUE, DIVIDED)
REDUCTION(state_log_sum, TERM_VALUE, LOGARITHM)
REDUCTION(state_l1, TERM_MAGNITUDE, AS_IT_IS)
REDUCTION(state_l2, TERM_SQUARE, ROOTED)
REDUCTION(state_sum_square, TERM_SQUARE, AS_IT_IS)
REDUCTION(state_log_sum_exp, TERM_EXPONENTIAL, LOGARITHM)

// The relative noise of dividing each term by the line's sum.
static void share_line(const void *settings, const double *x, size_t length, double *noise) {
    const Summing *summing = settings;
    double centre = 0;
    SumError sum = sum_line(summing, x, length, &centre);
    if (summing->kind == TERM_SQUARE && summing->roundoff >= dtype_roundoff(DTYPE_FLOAT32))
        sum.noise += subnormal_squares_noise(x, length);
    double shared = sum.noise ? sum.noise / sum.total : 0;
    double of_argument = summing->kind == TERM_EXPONENTIAL ? summing->roundoff : 0;
    for (size_t i = 0; i < length; i++)
        noise[i] = shared + of_argument * (centre - x[i]);
}

static bool state_shares(OpCall *call, Disturbance *disturbance) {
    const Attribute *p = node_attribute(call->node, "p");
    TermKind kind = !node_is(call->node, "LpNormalization") ? TERM_EXPONENTIAL
                    : p && p->ints[0] == 1                  ? TERM_MAGNITUDE
                                                            : TERM_SQUARE;
    Summing summing = {kind, .roundoff = working_roundoff(call->out->type)};
    double *noise = new_noise(call, disturbance);
    if (!noise || !line_operator_apply(call, share_line, &summing, noise))
        return false;
    size_t count = node_is(call->node, "LogSoftmax") ? 0 : tensor_count(call->out);
    for (size_t i = 0; i < count; i++)
        noise[i] *= fabs(call->y[0][i]);
    return true;
}

typedef struct {
    bool reverse;
    double roundoff;
} Running;

// Each stretch is half as long again as the last, and takes the noise at its end.
static void running_line(const void *settings, const double *x, size_t length, double *noise) {
    const Running *running = settings;
    if (adds_up_exactly(x, length, running->roundoff)) {
        values_fill(noise, length, 0);
        return;
    }
    for (size_t begin = 0, end = 0; begin < length; begin = end) {
        end = (size_t)min_i64((int64_t)(begin + begin / 2 + 1), (int64_t)length);
        size_t first = running->reverse ? length - end : 0;
        SumError sum = sum_error((Terms){x + first, .count = end}, running->roundoff);
        values_fill(noise + (running->reverse ? first : begin), end - begin, sum.noise);
    }
}

static bool state_running_sum(OpCall *call, Disturbance *disturbance) {
    const Attribute *reverse = node_attribute(call->node, "reverse");
    Running running = {reverse && reverse->ints[0], working_roundoff(call->out->type)};
    double *noise = new_noise(call, disturbance);
    return noise && line_operator_apply(call, running_line, &running, noise);
}

// onnxruntime adds the step up. Whole numbers come out exactly.
static bool state_range(OpCall *call, Disturbance *disturbance) {
    double *noise = new_noise(call, disturbance), start = call->x[0][0], step = call->x[2][0];
    double unit = start == rint(start) && step == rint(step) ? 0 : dtype_roundoff(call->out->type);
    for (size_t i = 0, count = tensor_count(call->out); noise && i < count; i++)
        noise[i] = unit * sum_roundings((double)i, 1) * fmax(fabs(start), fabs(call->y[0][i]));
    return noise != NULL;
}

typedef struct {
    RowNorm norm;
    const Disturbance *disturbance;
    double *noise, roundoff;
    bool one_pass;
} NormJob;

// onnxruntime takes a layer's variance as the mean square less the squared mean, which may even
// come out below zero.
static void disturb_rows(void *argument, size_t begin, size_t end) {
    const NormJob *job = argument;
    const RowNorm *norm = &job->norm;
    double length = (double)norm->length;
    for (size_t row = begin; row < end; row++) {
        size_t first = row * norm->length;
        const double *x = norm->x + first;
        SumError sum = norm->centered ? sum_error((Terms){x, .count = norm->length}, job->roundoff)
                                      : (SumError){0};
        double mean = sum.total / length, of_mean = sum.noise / length;
        double variance = values_spread(x, norm->length, mean) / length;
        Terms squares = {x, norm->length, TERM_SQUARE, job->one_pass ? 0 : mean};
        double of_variance = sum_error(squares, job->roundoff).noise / length +
                             (job->one_pass ? 2 * fabs(mean) * of_mean : of_mean * of_mean);
        double moved = variance + of_variance * shared_direction(job->disturbance, 2 * row);
        moved = job->one_pass ? moved : fmax(moved, 0);
        double shift = of_mean * shared_direction(job->disturbance, 2 * row + 1);
        double factor = 1 / sqrt(moved + norm->epsilon);
        for (size_t i = 0; i < norm->length; i++) {
            size_t at = (first + i) / norm->segment % norm->period;
            double slope = factor * norm->scale[at];
            norm->y[first + i] = (x[i] - mean - shift) * slope + norm->bias[at];
            job->noise[first + i] =
                job->roundoff * (fabs(slope) * (fabs(x[i]) + fabs(mean)) + fabs(norm->bias[at]));
        }
    }
}

static bool state_row_norm(OpCall *call, Disturbance *disturbance) {
    NormJob job = {.disturbance = disturbance,
                   .noise = new_noise(call, disturbance),
                   .roundoff = working_roundoff(call->out->type),
                   .one_pass = node_is(call->node, "LayerNormalization")};
    if (!job.noise || !row_norm_read(call, &job.norm))
        return false;
    parallel_ranges(call->scope, job.norm.rows, 1 + GRAIN / (job.norm.length + 1), disturb_rows,
                    &job);
    return true;
}

// Each pass of an FFT spreads the whole line's rounding over every bin. For a length that is no
// power of two, onnxruntime also rounds an angle that grows with the length.
static bool state_fourier(OpCall *call, Disturbance *disturbance) {
    double *noise = new_noise(call, disturbance);
    int64_t length = 1;
    if (!noise || !fourier_line_sizes(call, noise, &length))
        return false;
    double roundings = FORMULA_ROUNDINGS * sqrt(1 + log2((double)length)) +
                       (length & (length - 1) ? CHIRP_ROUNDINGS * (double)length : 0);
    for (size_t i = 0, count = tensor_count(call->out); i < count; i++)
        noise[i] = (noise[i] + fabs(call->y[0][i])) * roundings * working_roundoff(call->out->type);
    return true;
}

static bool disturb_step(void *state, OpCall *step) {
    Disturbance *whole = state, own = *whole;
    const OperatorNoise *row = operator_noise(step->op);
    if (has_flag(step->op, OP_EXACT) || !dtype_is_float(step->out->type) ||
        !tensor_count(step->out))
        return true;
    bool changed = false;
    if (!inner_range_apply(step, whole, &changed) || (changed && !operator_compute(step)))
        return false;
    own.seed = whole->seed = hash_bytes(0, &whole->seed, sizeof whole->seed);
    state_by_flags(step, step->out->type, &own);
    if (row->state && !row->state(step, &own))
        return false;
    disturb(step->scope, &own, step->out, step->y[0]);
    return true;
}

// It is computed again, with each step erring by what its own operator states.
static bool state_composed(OpCall *call, Disturbance *disturbance) {
    return compute_composed_visiting(call, disturb_step, disturbance);
}

static const OperatorNoise ROWS[] = {
    {"Conv", .state = state_conv},
    {"Add", .rounds_once = true},
    {"Mul", .rounds_once = true},
    {"Sub", .rounds_once = true},
    {"Div", .rounds_once = true},
    {"Sqrt", .rounds_once = true},
    {"Reciprocal", .rounds_once = true},
    {"Cast", .rounds_once = true},
    {"CastLike", .rounds_once = true},
    {"ConvTranspose", .state = state_conv},
    {"DeformConv", .state = state_conv},
    {"FusedConv", .state = state_fused_conv},
    {"MatMul", .state = state_matrix},
    {"Gemm", .state = state_matrix},
    {"FusedGemm", .state = state_matrix},
    {"Gelu", .state = state_growing},
    {"QuickGelu", .state = state_growing},
    {"Swish", .state = state_growing},
    {"Mish", .state = state_growing},
    {"Sin", .state = state_growing},
    {"Cos", .state = state_growing},
    {"Sigmoid", .limits = (const double[]){0, 1}},
    {"Tanh", .limits = (const double[]){-1, 1}},
    {"Erf", .limits = (const double[]){-1, 1}, .drops_nan = true},
    {"Exp", .state = state_exp},
    {"GlobalAveragePool", .state = state_mean, .power = 1},
    {"ReduceMean", .state = state_mean, .power = 1},
    {"ReduceSum", .state = state_sum},
    {"ReduceLogSum", .state = state_log_sum},
    {"ReduceL1", .state = state_l1},
    {"ReduceL2", .state = state_l2, .power = 2, .rooted = true},
    {"ReduceSumSquare", .state = state_sum_square},
    {"ReduceLogSumExp", .state = state_log_sum_exp},
    {"Softmax", .state = state_shares},
    {"LogSoftmax", .state = state_shares},
    {"LpNormalization", .state = state_shares, .power = 2, .rooted = true},
    {"CumSum", .state = state_running_sum},
    {"DFT", .state = state_fourier},
    {"Range", .state = state_range},
    {"InstanceNormalization", .state = state_row_norm, .power = 2},
    {"GroupNormalization", .state = state_row_norm, .power = 2},
    {"LayerNormalization", .state = state_row_norm, .power = 2},
    {"RMSNormalization", .state = state_row_norm, .power = 2},
    {"LRN", .power = 2},
    {"LpPool", .power = 2, .rooted = true},
    {"AveragePool", .power = 1},
    {"MaxPool", .drops_nan = true},
    {"GlobalMaxPool", .drops_nan = true},
    {"ReduceMax", .drops_nan = true},
    {"ReduceMin", .drops_nan = true},
};

const OperatorNoise *operator_noise(const Operator *op) {
    static const OperatorNoise BY_FLAGS = {0}, BY_STEPS = {.state = state_composed};
    if (has_flag(op, OP_COMPOSED))
        return &BY_STEPS;
    for (size_t i = 0; i < COUNT_OF(ROWS); i++)
        if (text_equal(ROWS[i].op, op->name))
            return &ROWS[i];
    return &BY_FLAGS;
}

// A window's terms may all be equal; a recurrent cell's are products with trained weights.
static double roundings_by_flags(const OpCall *call) {
    return sum_roundings(call->terms, !has_flag(call->op, OP_MULTIPLIES));
}

// Terms that cancel leave their own errors in the sum. A product states those of its two factors.
double operand_roundings(const OpCall *call, size_t position) {
    if (!has_flag(call->op, OP_ACCUMULATES))
        return 0;
    if (!operator_noise(call->op)->state)
        return roundings_by_flags(call);
    bool addend = has_flag(call->op, OP_MULTIPLIES) && !call->conv && position >= 2;
    return addend ? roundings_by_flags(call) : 0;
}

static double output_roundings(const OpCall *call) {
    const OperatorNoise *row = operator_noise(call->op);
    if (row->rounds_once || has_flag(call->op, OP_MULTIPLIES))
        return 0;
    return row->state ? FORMULA_ROUNDINGS : roundings_by_flags(call);
}

void state_by_flags(const OpCall *call, DType type, Disturbance *disturbance) {
    double working = working_roundoff(type);
    disturbance->relative = ONE_ROUNDING * disturbance->roundoff + output_roundings(call) * working;
    disturbance->absolute = has_flag(call->op, OP_APPROXIMATED) ? FORMULA_ROUNDINGS * working : 0;
}

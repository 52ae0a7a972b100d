// Operators that turn each line along one axis into another line.
#include "graph/ops/arguments.h"
#include "graph/ops/families.h"
#include "graph/ops/lines.h"
#include "graph/ops/vector.h"
#include "graph/steps/steps.h"

#include <inttypes.h>
#include <stdatomic.h>

// From here on, rounding a score changes its weight in a Softmax by too much to pass for noise.
static const double COARSE_ROUNDING = 0.25;

typedef struct {
    DType type;
    int64_t axis;
    bool through_last; // the line covers every axis from `axis` on
    int64_t p;
    bool exclusive, reverse;
    bool rounds_coarse_lines;
    atomic_bool *met_coarse_line;
} LineSettings;

typedef struct {
    bool (*read)(OpCall *call, LineSettings *settings);
    LineKernel *kernel;
} LineOperator;

// Before opset 13, the input is a matrix whose rows start at `axis`.
static bool read_softmax(OpCall *call, LineSettings *settings) {
    settings->through_last = call->node->opset < 13;
    settings->axis = settings->through_last && call->in[0]->shape.rank > 1 ? 1 : -1;
    return READ_OPTIONS(call, {"axis", .integer = &settings->axis});
}

// A mask of -1e9 on a whole line leaves float32 no digits for the scores, so their differences are
// gone unless a runtime holds them more widely.
static bool is_coarse(const LineSettings *settings, double largest) {
    return isfinite(largest) && fabs(largest) * dtype_roundoff(settings->type) >= COARSE_ROUNDING;
}

// Copies a line and gives its largest score.
static double read_scores(const LineSettings *settings, const double *x, size_t length, double *y) {
    double largest = values_largest(x, length);
    memmove(y, x, length * sizeof *y);
    if (!is_coarse(settings, largest))
        return largest;
    *settings->met_coarse_line = true;
    for (size_t i = 0; settings->rounds_coarse_lines && i < length; i++)
        y[i] = as_stored(settings->type, y[i]);
    return values_largest(y, length);
}

static void softmax(const void *settings, const double *x, size_t length, double *y) {
    values_exp(y, length, read_scores(settings, x, length, y));
    scale_values(y, length, 1 / values_sum(y, length));
}

// Needs x after writing y, so it does not run in place.
static void log_softmax(const void *settings, const double *x, size_t length, double *y) {
    values_exp(y, length, read_scores(settings, x, length, y));
    double shift = log(values_sum(y, length)), largest = read_scores(settings, x, length, y);
    for (size_t i = 0; i < length; i++)
        y[i] = y[i] - largest - shift;
}

static void hardmax(const void *settings, const double *x, size_t length, double *y) {
    (void)settings;
    double largest = values_largest(x, length);
    bool found = false;
    for (size_t i = 0; i < length; i++) {
        y[i] = !found && (x[i] == largest || isnan(x[i]));
        found |= y[i] != 0;
    }
}

static bool read_lp_normalization(OpCall *call, LineSettings *settings) {
    settings->p = 2;
    if (!READ_OPTIONS(call, {"axis", .integer = &settings->axis}, {"p", .integer = &settings->p})) {
        return false;
    }
    return settings->p == 1 || settings->p == 2 ||
           fail(call->scope, ERROR_INVALID, "p is %" PRId64 ", but must be 1 or 2", settings->p);
}

static void lp_normalize(const void *settings, const double *x, size_t length, double *y) {
    bool euclidean = ((const LineSettings *)settings)->p == 2;
    double norm = euclidean ? sqrt(values_spread(x, length, 0)) : 0;
    for (size_t i = 0; !euclidean && i < length; i++) {
        norm += fabs(x[i]);
    }
    for (size_t i = 0; i < length; i++) {
        y[i] = norm == 0 ? 0 : x[i] / norm;
    }
}

static bool read_cumulative(OpCall *call, LineSettings *settings) {
    return READ_OPTIONS(call, {"exclusive", .flag = &settings->exclusive},
                        {"reverse", .flag = &settings->reverse}) &&
           input_read_integer(call, 1, &settings->axis);
}

static void cumulative_sum(const void *argument, const double *x, size_t length, double *y) {
    const LineSettings *settings = argument;
    double sum = 0;
    for (size_t step = 0; step < length; step++) {
        size_t i = settings->reverse ? length - 1 - step : step;
        double before = sum;
        sum += x[i];
        y[i] = settings->exclusive ? before : sum;
    }
}

static bool read_line(OpCall *call, LineSettings *settings) {
    *settings = (LineSettings){.type = call->in[0]->type, .axis = -1};
    return ((const LineOperator *)call->op->detail)->read(call, settings) &&
           axis_resolve(call, &settings->axis, call->in[0]->shape.rank);
}

static Lines lines_of(const OpCall *call, const LineSettings *settings) {
    const Shape *in = &call->in[0]->shape;
    int first = (int)settings->axis;
    return lines_along(in, first, settings->through_last ? in->rank : first + 1);
}

static bool infer_line(OpCall *call) {
    LineSettings settings;
    call->out->shape = call->in[0]->shape;
    return read_line(call, &settings);
}

bool line_operator_apply(OpCall *call, LineKernel *kernel, const void *settings, double *y) {
    LineSettings own;
    return read_line(call, &own) &&
           lines_apply(call->scope, lines_of(call, &own), kernel, settings, call->x[0], y);
}

static bool compute_line(OpCall *call) {
    const LineOperator *line = call->op->detail;
    LineSettings settings;
    atomic_bool met_coarse_line = false;
    if (!read_line(call, &settings))
        return false;
    settings.rounds_coarse_lines = call->other_readings & DISPUTE_ABSORBED_SCORES;
    settings.met_coarse_line = &met_coarse_line;
    bool ok = lines_apply(call->scope, lines_of(call, &settings), line->kernel, &settings,
                          call->x[0], call->y[0]);
    call->disputes |= met_coarse_line ? DISPUTE_ABSORBED_SCORES : 0;
    return ok;
}

static void mark_fine_line(const void *settings, const double *x, size_t length, double *y) {
    *y = !is_coarse(settings, values_largest(x, length));
}

// In one reading the scores of a coarse line have no effect, so a mistake in them may not show.
static bool stop_at_coarse_lines(OpCall *call, const LineSettings *settings, double *dy) {
    Lines lines = lines_of(call, settings);
    lines.out_length = 1;
    double *fine = scope_alloc_raw(call->scope, lines.outer * lines.inner, sizeof *fine);
    if (!fine || !lines_apply(call->scope, lines, mark_fine_line, settings, call->x[0], fine))
        return false;
    multiply_values(call->scope, dy, &SHAPE(lines.outer, lines.length, lines.inner), fine,
                    &SHAPE(lines.outer, 1, lines.inner));
    return true;
}

// Both have dx = a * dy - b * sum(c * dy) along a line. Softmax has y for all three; LogSoftmax
// has 1, exp(y) and 1.
static bool step_softmax(BackCall *back) {
    OpCall *call = &back->call;
    LineSettings settings;
    if (!read_line(call, &settings) || !operator_compute(call) ||
        (call->disputes & DISPUTE_ABSORBED_SCORES &&
         !stop_at_coarse_lines(call, &settings, back->dy[0]))) {
        return false;
    }
    Lines lines = lines_of(call, &settings);
    Shape whole = SHAPE(lines.outer, lines.length, lines.inner);
    Shape across = SHAPE(lines.outer, 1, lines.inner);
    size_t count = tensor_count(call->out);
    double *dx = back->dy[0], *y = call->y[0];
    if (node_is(call->node, "Softmax")) {
        multiply_values(call->scope, dx, &whole, y, &whole);
    } else {
        values_exp(y, count, 0);
    }
    const double *sums = sum_to_shape(call->scope, dx, &whole, &across);
    if (!sums) {
        return false;
    }
    multiply_values(call->scope, y, &whole, sums, &across);
    scale_values(y, count, -1);
    add_values(call->scope, dx, y, count);
    back->dx[0] = dx;
    return true;
}

// A running sum's adjoint runs the other way.
static bool step_cumulative(BackCall *back) {
    OpCall *call = &back->call;
    LineSettings settings;
    double *dx = scope_alloc_raw(call->scope, tensor_count(call->out), sizeof *dx);
    if (!dx || !read_line(call, &settings)) {
        return false;
    }
    settings.reverse = !settings.reverse;
    back->dx[0] = dx;
    return lines_apply(call->scope, lines_of(call, &settings), cumulative_sum, &settings,
                       back->dy[0], dx);
}

// dx = (dy - slope * sum(y * dy)) / norm, where the norm's slope is y for p = 2, or its sign.
static bool step_lp_normalization(BackCall *back) {
    OpCall *call = &back->call;
    LineSettings settings;
    const double *x = tensor_values(call->scope, call->in[0]);
    if (!x || !read_line(call, &settings)) {
        return false;
    }
    Lines lines = lines_of(call, &settings);
    double *dx = back->dx[0] = back->dy[0];
    for (size_t line = 0; line < lines.outer * lines.inner; line++) {
        size_t first = line_start(lines.length, lines.inner, line);
        size_t end = first + lines.length * lines.inner;
        double norm = 0, along = 0;
        for (size_t i = first; i < end; i += lines.inner) {
            norm += settings.p == 2 ? x[i] * x[i] : fabs(x[i]);
            along += x[i] * dx[i];
        }
        norm = settings.p == 2 ? sqrt(norm) : norm;
        for (size_t i = first; i < end; i += lines.inner) {
            double slope = settings.p == 2 ? x[i] / norm : (x[i] > 0) - (x[i] < 0);
            dx[i] = norm == 0 ? 0 : (dx[i] - slope * along / norm) / norm;
        }
    }
    return true;
}

static const Backward BACKWARD_SOFTMAX = {{INPUT(0)}, .step = step_softmax};
static const Backward BACKWARD_CUMULATIVE = {.step = step_cumulative};
static const Backward BACKWARD_LP_NORMALIZATION = {{INPUT(0)}, .step = step_lp_normalization};

#define LINE(op_name, op_flags, op_read, op_kernel)                                       \
    .name = (op_name), .flags = (op_flags), .infer = infer_line, .compute = compute_line, \
    .detail = &(const LineOperator) {                                                     \
        (op_read), (op_kernel)                                                            \
    }

const Operator AXIS_OPERATORS[] = {
    {LINE("Softmax", OP_IN_PLACE | OP_ACCUMULATES, read_softmax, softmax), .required = 1,
     .backward = &BACKWARD_SOFTMAX},
    {LINE("LogSoftmax", OP_APPROXIMATED | OP_ACCUMULATES, read_softmax, log_softmax), .required = 1,
     .backward = &BACKWARD_SOFTMAX},
    {LINE("Hardmax", OP_DISCRETE, read_softmax, hardmax), .required = 1},
    {LINE("LpNormalization", OP_IN_PLACE, read_lp_normalization, lp_normalize), .required = 1,
     .backward = &BACKWARD_LP_NORMALIZATION},
    {LINE("CumSum", OP_ACCUMULATES, read_cumulative, cumulative_sum), .required = 2,
     .shape_inputs = INPUT(1), .backward = &BACKWARD_CUMULATIVE},
    {0},
};

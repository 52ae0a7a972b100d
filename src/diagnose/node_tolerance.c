#include "diagnose/node_tolerance.h"

#include "conv/definition.h"

#include <string.h>

// Winograd's transforms mix the sums of a whole tile, and magnify their rounding.
enum { WINOGRAD_REACH = 8, WINOGRAD_GAIN = 256 };

typedef struct {
    const Pair *pair;
    MistakenConv conv;
    double stored_roundoff, sum_roundoff, terms, tiniest;

    double *allowed;
} Allowance;

static double bias_size(const MistakenConv *conv, int64_t map) {
    const Tensor *b = &conv->problem.b;
    if (!conv->problem.has_bias)
        return 0;
    if (!conv->reworked)
        return fabs(tensor_at(b, (size_t)map));
    double largest = 0; // the channels have moved, so any bias may be this element's
    for (size_t i = 0; i < tensor_count(b); i++)
        largest = fmax(largest, fabs(tensor_at(b, i)));
    return largest;
}

// In float64 the reference, whose sums start from the bias, rounds as much as what it judges.
static const double OWN_ROUNDOFF = 0x1p-53;

static double for_value(const Allowance *allowance, double y, double b) {
    double own = allowance->sum_roundoff ? OWN_ROUNDOFF * (fabs(y) + b) : 0;
    return (allowance->sum_roundoff * fabs(y) + own) * allowance->terms / 2 +
           4 * allowance->stored_roundoff * (fabs(y) + b) + allowance->tiniest;
}

static double for_magnitudes(const Allowance *allowance, double sum) {
    return isfinite(sum) ? allowance->sum_roundoff * (8 + sqrt(allowance->terms)) * sum : 0;
}

static void allow_for_values(Allowance *allowance) {
    const Pair *pair = allowance->pair;
    const MistakenConv *conv = &allowance->conv;
    size_t plane =
        conv->reworked ? pair->count : (size_t)shape_product(&pair->shape, 2, pair->shape.rank);
    // A fit spreads the rounding of the largest values over all of them.
    double spread = conv->fitted ? finite_rms(pair->stored, pair->count) : 0;
    for (size_t first = 0; first < pair->count; first += plane) {
        double b = bias_size(conv, (int64_t)(first / plane) % pair->shape.dim[1]) + spread;
        for (size_t i = first; i < first + plane; i++)
            allowance->allowed[i] = for_value(allowance, pair->reference[i], b);
    }
}

typedef enum { MAGNITUDES, SQUARES } Size;

static double size_of(double value, Size size) {
    return size == SQUARES ? value * value : fabs(value);
}

static bool replace_by_sizes(Scope *scope, Tensor *tensor, Size size) {
    if (!tensor->data)
        return true;
    double *values = tensor_detach(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] = size_of(values[i], size);
    return values != NULL;
}

// For each element, the sum of its terms' sizes, with what is not finite set to 0.
static double *sum_sizes(Scope *scope, const Mistake *mistake, const MistakenConv *conv,
                         Size size) {
    MistakenConv sized = *conv;
    ConvProblem *problem = &sized.problem;
    problem->border_value = size_of(problem->border_value, size);
    if (!replace_by_sizes(scope, &problem->x, size) ||
        !replace_by_sizes(scope, &problem->w, size) ||
        !replace_by_sizes(scope, &problem->b, size) || !mistake_finish(scope, mistake, &sized))
        return NULL;
    double *sums = (double *)sized.y.data;
    for (size_t i = 0, count = tensor_count(&sized.y); i < count; i++)
        sums[i] = isfinite(sums[i]) ? fabs(sums[i]) : 0;
    return sums;
}

// A 16-bit ConvTranspose may add each tap's sum over channels straight into the output, as PyTorch
// does, and so round once per tap. A partial sum is about the root of the terms' squares, and
// larger where they share a sign.
static bool allow_for_scattering(Scope *scope, const Mistake *mistake, Allowance *allowance,
                                 const double *sums) {
    const ConvPlan *plan = &allowance->conv.problem.plan;
    double taps = allowance->terms / (double)max_i64(plan->in_channels / plan->groups, 1);
    if (!plan->transposed || taps <= 1 || allowance->stored_roundoff == allowance->sum_roundoff)
        return true;
    const double *squares = sum_sizes(scope, mistake, &allowance->conv, SQUARES);
    for (size_t i = 0; squares && i < allowance->pair->count; i++)
        allowance->allowed[i] += 2 * allowance->stored_roundoff * sqrt(taps) *
                                 (sqrt(squares[i]) + sums[i] / sqrt(allowance->terms));
    return squares != NULL;
}

static bool admits_winograd(const ConvPlan *plan) {
    int wide_axes = 0;
    for (int i = 0; i < plan->rank; i++)
        wide_axes += plan->axis[i].kernel >= 3 && plan->axis[i].stride == 1;
    return wide_axes >= 2;
}

// Replaces each value by the largest within reach along one axis.
static void spread_maximum(const Shape *shape, int axis, const double *from, double *to) {
    int64_t size = shape->dim[axis], inner = shape_product(shape, axis + 1, shape->rank);
    int64_t block = size * inner, count = shape_count(shape);
    memcpy(to, from, (size_t)count * sizeof *to);
    for (int64_t first = 0; first < count; first += block)
        for (int64_t shift = inner; shift <= WINOGRAD_REACH * inner && shift < block;
             shift += inner) {
            for (int64_t i = first; i < first + block - shift; i++)
                to[i] = from[i + shift] > to[i] ? from[i + shift] : to[i];
            for (int64_t i = first + shift; i < first + block; i++)
                to[i] = from[i - shift] > to[i] ? from[i - shift] : to[i];
        }
}

static bool allow_for_winograd(Scope *scope, Allowance *allowance, double *sums) {
    const Pair *pair = allowance->pair;
    double *other = scope_alloc_raw(scope, pair->count, sizeof *other);
    if (!other)
        return false;
    for (int axis = allowance->conv.reworked ? 1 : 2; axis < pair->shape.rank; axis++) {
        double *from = sums;
        spread_maximum(&pair->shape, axis, from, other);
        sums = other;
        other = from;
    }
    for (size_t i = 0; i < pair->count; i++)
        allowance->allowed[i] += allowance->sum_roundoff * WINOGRAD_GAIN * sums[i];
    return true;
}

// What only some ways of computing the node need. Overwrites `sums`.
static bool allow_for_algorithms(Scope *scope, const Mistake *mistake, Allowance *allowance,
                                 double *sums) {
    return allow_for_scattering(scope, mistake, allowance, sums) &&
           (!admits_winograd(&allowance->conv.problem.plan) ||
            allow_for_winograd(scope, allowance, sums));
}

typedef struct {
    const ConvProblem *problem;
    double sum, magnitudes;
} InsideSum;

static void add_inside(void *state, const ConvTerm *term) {
    InsideSum *inside = state;
    if (term->x_offset < 0)
        return;
    double product = tensor_at(&inside->problem->x, (size_t)term->x_offset) *
                     tensor_at(&inside->problem->w, (size_t)term->w_offset);
    inside->sum += product;
    inside->magnitudes += fabs(product);
}

// A non-finite weight over the padding gives NaN, but a runtime may also skip that tap.
static bool accept_skipped_taps(Scope *scope, Allowance *allowance, Pair *pair) {
    const ConvProblem *problem = &allowance->conv.problem;
    double *reference = scope_copy(scope, pair->reference, pair->count, sizeof *reference);
    pair->reference = reference;
    for (size_t i = 0; reference && i < pair->count; i++) {
        if (!isnan(reference[i]) || isnan(pair->stored[i]))
            continue;
        int64_t at[MAX_RANK];
        shape_index(&pair->shape, (int64_t)i, at);
        double b = problem->has_bias ? tensor_at(&problem->b, (size_t)at[1]) : 0;
        InsideSum inside = {problem, b, fabs(b)};
        conv_visit_terms(&problem->plan, at, add_inside, &inside);
        double allowed = for_value(allowance, inside.sum, fabs(b)) +
                         for_magnitudes(allowance, inside.magnitudes);
        if (distance(inside.sum, pair->stored[i]) > (isfinite(allowed) ? allowed : 0))
            break; // it fails anyway, and the definition is slow
        reference[i] = pair->stored[i];
    }
    return reference != NULL;
}

// Allows only for the values themselves, which costs no second convolution.
static bool allowance_start(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                            const Pair *pair, Allowance *allowance) {
    *allowance = (Allowance){.pair = pair, .stored_roundoff = dtype_roundoff(pair->type)};
    allowance->allowed = scope_alloc_raw(scope, pair->count, sizeof *allowance->allowed);
    if (!allowance->allowed || !mistake_prepare(scope, mistake, problem, &allowance->conv))
        return false;
    const ConvPlan *plan = &allowance->conv.problem.plan;
    allowance->sum_roundoff = fmin(allowance->stored_roundoff, dtype_roundoff(DTYPE_FLOAT32));
    allowance->tiniest = dtype_tiniest(pair->type);
    allowance->terms = (double)conv_terms(plan);
    allow_for_values(allowance);
    return true;
}

double *node_allowance(Scope *scope, const ConvProblem *problem, const Tensor *y) {
    const Mistake right = {0};
    Pair pair;
    Allowance allowance;
    if (!pair_make(scope, y, y, &pair) ||
        !allowance_start(scope, &right, problem, &pair, &allowance))
        return NULL;
    double *sums = sum_sizes(scope, &right, &allowance.conv, MAGNITUDES);
    for (size_t i = 0; sums && i < pair.count; i++)
        allowance.allowed[i] += for_magnitudes(&allowance, sums[i]);
    return sums && allow_for_algorithms(scope, &right, &allowance, sums) ? allowance.allowed : NULL;
}

// Each stage costs more than the last, and runs only if something still mismatches.
bool compare_node(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                  const Pair *pair, Comparison *comparison) {
    Allowance allowance;
    if (!allowance_start(scope, mistake, problem, pair, &allowance))
        return false;
    double *allowed = allowance.allowed;
    const ConvProblem *read = &allowance.conv.problem;
    if (!compare_within(scope, pair, allowed, comparison))
        return false;
    if (!comparison->mismatched || !dtype_is_float(pair->type))
        return true;

    double *sums = sum_sizes(scope, mistake, &allowance.conv, MAGNITUDES);
    for (size_t i = 0; sums && i < pair->count; i++)
        allowed[i] += for_magnitudes(&allowance, sums[i]);
    if (!sums || !compare_within(scope, pair, allowed, comparison))
        return false;
    if (!comparison->mismatched)
        return true;

    Pair lenient = *pair;
    bool may_skip = !allowance.conv.reworked && !tensor_is_finite(scope, &read->w);
    return allow_for_algorithms(scope, mistake, &allowance, sums) &&
           (!may_skip || accept_skipped_taps(scope, &allowance, &lenient)) &&
           compare_within(scope, &lenient, allowed, comparison);
}

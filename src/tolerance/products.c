#include "tolerance/products.h"

#include "base/pool.h"
#include "conv/compute.h"
#include "graph/ops/vector.h"
#include "tolerance/constants.h"
#include "tolerance/sums.h"

#include <float.h>

double working_roundoff(DType type) {
    return fmin(dtype_roundoff(type), dtype_roundoff(DTYPE_FLOAT32));
}

// A copy over its largest finite magnitude, so that squares stay in range; the rest becomes 0.
static double *scaled_copy(Scope *scope, Tensor *tensor, double *unit) {
    double *values = tensor_detach(scope, tensor);
    size_t count = tensor_count(tensor);
    if (!values)
        return NULL;
    double largest = fmax(values_largest_finite(values, count), DBL_MIN), factor = 1 / largest;
    for (size_t i = 0; i < count; i++)
        values[i] = fabs(values[i]) <= DBL_MAX ? values[i] * factor : 0;
    *unit *= largest;
    return values;
}

WIDE static void square(double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] *= values[i];
}

typedef struct {
    const ConvProblem *problem;
    const double *y, *w;
    double *noise; // comes in as each element's sum of squared terms
    double x_unit, w_unit;
    size_t plane;
    DType type;
    Factors *filters;
    double *spare; // a plane for each worker, if Winograd's algorithm may be in use
} ConvNoise;

static void read_filters(void *argument, size_t begin, size_t end) {
    const ConvNoise *job = argument;
    const ConvPlan *plan = &job->problem->plan;
    const Shape *shape = &job->problem->w.shape;
    size_t taps = (size_t)shape_product(shape, 2, shape->rank);
    size_t channels = (size_t)(plan->in_channels / plan->groups);
    size_t maps = (size_t)(plan->out_channels / plan->groups);
    for (size_t map = begin; map < end; map++) {
        size_t first =
            plan->transposed ? map / maps * channels * maps + map % maps : map * channels;
        job->filters[map] = factors_of(job->w + first * taps, channels,
                                       plan->transposed ? maps * taps : taps, taps);
    }
}

static bool admits_winograd(const ConvPlan *plan) {
    int wide_axes = 0;
    for (int i = 0; i < plan->rank; i++)
        wide_axes += plan->axis[i].kernel >= 3 && plan->axis[i].stride == 1;
    return wide_axes >= 2;
}

WIDE static void take_larger(double *to, const double *from, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] = from[i] > to[i] ? from[i] : to[i];
}

// Each value of a plane becomes the largest within a tile's reach. A dilated conv's tiles are too.
static void spread_over_tiles(const ConvPlan *plan, int64_t count, double *plane, double *spare) {
    int64_t block = count;
    for (int axis = 0; axis < plan->rank; block /= plan->axis[axis++].out) {
        int64_t step = block / plan->axis[axis].out * plan->axis[axis].dilation;
        for (int64_t reach = 1; reach <= WINOGRAD_REACH && reach * step < block; reach *= 2) {
            memcpy(spare, plane, (size_t)count * sizeof *spare);
            for (int64_t first = 0, shift = reach * step; first < count; first += block) {
                take_larger(plane + first, spare + first + shift, block - shift);
                take_larger(plane + first + shift, spare + first, block - shift);
            }
        }
    }
}

// In unit roundoffs of a partial sum. PyTorch's 16-bit ConvTranspose adds each tap's sum over the
// channels straight into the output, and so rounds once for each tap.
static double relative_noise(const ConvPlan *plan, DType type, double repetition) {
    double terms = (double)conv_terms(plan), working = working_roundoff(type);
    double taps = terms / (double)max_i64(plan->in_channels / plan->groups, 1);
    bool scatters = plan->transposed && taps > 1 && dtype_roundoff(type) > working;
    return working * sum_roundings(terms, repetition) +
           (scatters ? dtype_roundoff(type) * RANDOM_SUM * sqrt(taps) : 0);
}

static double winograd_noise(const ConvPlan *plan, DType type) {
    return working_roundoff(type) * (WINOGRAD_TILE + WINOGRAD_SUM * sqrt((double)conv_terms(plan)));
}

// A bias into which a BatchNorm was folded is a difference of larger numbers, which the other side
// may round: the map's usual sum, and the bias before the folding, which is like a weight in size.
static double bias_noise(const ConvNoise *job, size_t map, const double *sizes) {
    if (!job->problem->has_bias)
        return 0;
    double usual = values_sum(sizes, job->plane) / (double)job->plane;
    double weight = job->filters[map].typical * job->w_unit;
    double size = usual > 0 ? fmax(usual, fmin(weight, FOLDED_BIAS * usual)) : weight;
    return ONE_ROUNDING * dtype_roundoff(job->type) * size;
}

static void finish_plane(void *argument, size_t index, int worker) {
    const ConvNoise *job = argument;
    const ConvProblem *problem = job->problem;
    size_t map = index % (size_t)problem->plan.out_channels, count = job->plane;
    double *noise = job->noise + index * count;
    double *nearby = job->spare ? job->spare + 2 * (size_t)worker * count : noise;
    const double *y = job->y + index * count;
    for (size_t i = 0; i < count; i++)
        noise[i] = nearby[i] = sqrt(noise[i]) * job->x_unit * job->w_unit;
    if (job->spare)
        spread_over_tiles(&problem->plan, (int64_t)count, nearby, nearby + count);
    Factors filter = job->filters[map];
    double relative = relative_noise(&problem->plan, job->type, filter.repetition);
    double tiled = job->spare ? winograd_noise(&problem->plan, job->type) : 0;
    double folded = bias_noise(job, map, noise);
    double bias = problem->has_bias ? fabs(tensor_at(&problem->b, map)) : 0;
    for (size_t i = 0; i < count; i++)
        noise[i] =
            relative * (fabs(y[i]) + bias + filter.lean * noise[i]) + tiled * nearby[i] + folded;
}

static bool compute_conv_noise(Scope *scratch, const ConvProblem *problem, const Tensor *y,
                               ConvNoise *job) {
    ConvProblem squared = *problem;
    const ConvPlan *plan = &squared.plan;
    size_t maps = (size_t)plan->out_channels;
    double *x = conv_spell_out_border(scratch, &squared)
                    ? scaled_copy(scratch, &squared.x, &job->x_unit)
                    : NULL;
    double *w = scaled_copy(scratch, &squared.w, &job->w_unit);
    job->w = w;
    job->y = tensor_values(scratch, y);
    job->filters = scope_alloc(scratch, maps, sizeof(Factors));
    if (!x || !w || !job->y || !job->filters ||
        (admits_winograd(plan) &&
         !(job->spare = scope_alloc_raw(scratch, 2 * job->plane,
                                        (size_t)parallel_width(scratch) * sizeof(double)))))
        return false;
    parallel_ranges(scratch, maps, 1 + GRAIN / ((size_t)conv_terms(plan) + 1), read_filters, job);
    square(x, tensor_count(&squared.x));
    square(w, tensor_count(&squared.w));
    if (!conv_compute(scratch, &squared.plan, &squared.x, &squared.w, NULL, job->noise))
        return false;
    size_t planes = (size_t)plan->batch * maps;
    if (planes * job->plane > GRAIN)
        parallel_for(scratch, planes, finish_plane, job);
    else
        for (size_t i = 0; i < planes; i++)
            finish_plane(job, i, 0);
    return true;
}

// A runtime works out where each tap reads in the conv's own type, and X may be steep there.
static bool add_sampling_noise(Scope *scratch, const ConvProblem *problem, const ConvNoise *job,
                               size_t count) {
    ConvPlan plan = problem->plan;
    Tensor moves = problem->x, weights = problem->w;
    double x_unit = 1, w_unit = 1, *sums = scope_alloc_raw(scratch, count, sizeof *sums);
    if (!sums || !deform_spell_out_sensitivity(scratch, &problem->deformation, &plan, &moves))
        return false;
    double *x = scaled_copy(scratch, &moves, &x_unit), *w = scaled_copy(scratch, &weights, &w_unit);
    if (!x || !w)
        return false;
    square(x, tensor_count(&moves));
    square(w, tensor_count(&weights));
    if (!conv_compute(scratch, &plan, &moves, &weights, NULL, sums))
        return false;
    for (size_t i = 0; i < count; i++)
        job->noise[i] += ONE_ROUNDING * dtype_roundoff(job->type) * sqrt(sums[i]) * x_unit * w_unit;
    return true;
}

double *conv_noise(Scope *scope, const ConvProblem *problem, const Tensor *y, bool rearranged) {
    Shape shape = conv_output_shape(&problem->plan);
    size_t count = tensor_count(y);
    rearranged |= !shape_equal(&shape, &y->shape);
    ConvNoise job = {problem,
                     .x_unit = 1,
                     .w_unit = 1,
                     .type = y->type,
                     .plane = (size_t)shape_product(&shape, 2, shape.rank),
                     .noise = scope_alloc_raw(scope,
                                              (size_t)max_i64(shape_count(&shape), (int64_t)count),
                                              sizeof(double))};
    if (!job.noise || !count)
        return job.noise;
    Scope scratch = scope_open(scope->context);
    Tensor sums = *y;
    bool ok = (!rearranged || conv_solve(&scratch, problem, &sums)) &&
              compute_conv_noise(&scratch, problem, &sums, &job) &&
              (!problem->deformation.present ||
               add_sampling_noise(&scratch, problem, &job, tensor_count(&sums)));
    if (ok && rearranged) {
        double largest = values_largest_finite(job.noise, tensor_count(&sums));
        values_fill(job.noise, count, largest);
    }
    scope_close(&scratch);
    return ok ? job.noise : NULL;
}

double *conv_allowance(Scope *scope, const ConvProblem *problem, const Tensor *y, bool rearranged) {
    double *allowed = conv_noise(scope, problem, y, rearranged);
    double rounding = ONE_ROUNDING * dtype_roundoff(y->type), tiniest = dtype_tiniest(y->type);
    for (size_t i = 0, count = tensor_count(y); allowed && i < count; i++) {
        double noise = allowed[i] + rounding * fabs(tensor_at(y, i)) + tiniest;
        allowed[i] = isfinite(noise) ? NOISE_GAIN * noise : 0;
    }
    return allowed;
}

bool compare_conv(Scope *scope, const ConvProblem *problem, bool rearranged, const Pair *pair,
                  Comparison *comparison) {
    Tensor y = tensor_wrap(pair->type, pair->shape, pair->reference);
    const double *allowed = conv_allowance(scope, problem, &y, rearranged);
    return allowed && compare_within(scope, pair, allowed, comparison);
}

// The worst of some of an operand's lines along the summed axis.
static Factors worst_factors(const double *values, const Shape *shape, int axis) {
    enum { LINES = 64 };
    size_t depth = (size_t)shape->dim[axis],
           stride = (size_t)shape_product(shape, axis + 1, shape->rank);
    size_t lines = depth ? (size_t)shape_count(shape) / depth : 0;
    Factors worst = {.lean = 1};
    for (size_t line = 0; line < lines; line += 1 + (lines - 1) / LINES) {
        Factors own =
            factors_of(values + line / stride * stride * depth + line % stride, depth, stride, 1);
        worst = (Factors){fmax(worst.lean, own.lean),
                          .repetition = fmax(worst.repetition, own.repetition)};
    }
    return worst;
}

// The same product, without what Gemm does after it.
static Node bare_product(const Node *node, Attribute kept[2]) {
    Node bare = *node;
    bare.op = node_is(node, "MatMul") ? "MatMul" : "Gemm";
    bare.domain = "";
    bare.attributes = kept;
    bare.attribute_count = 0;
    for (size_t i = 0; i < 2; i++) {
        const Attribute *transposed = node_attribute(node, i ? "transB" : "transA");
        if (transposed)
            kept[bare.attribute_count++] = *transposed;
    }
    return bare;
}

static int summed_axis(const Node *node, const Shape *shape, size_t position) {
    const Attribute *flag = node_attribute(node, position ? "transB" : "transA");
    bool last = (position == 0) != (flag && flag->ints[0]);
    return (int)max_i64(shape->rank - (last ? 1 : 2), 0);
}

double *matrix_noise(OpCall *call) {
    Attribute kept[2];
    Node node = bare_product(call->node, kept);
    Tensor out = tensor_declare(call->out->type, call->out->shape);
    OpCall squares = {call->scope, operator_find(&node), &node, 2, 1, .in = call->in, .out = &out};
    Tensor *operands = operator_own_inputs(&squares);
    const Attribute *alpha = node_attribute(call->node, "alpha");
    double unit = alpha ? fabs(alpha->floats[0]) : 1;
    Factors both = {INFINITY,
                    .repetition =
                        1}; // terms lean, or repeat, only as far as both of their factors do
    for (size_t i = 0; i < 2; i++) {
        double *values = operands ? scaled_copy(call->scope, &operands[i], &unit) : NULL;
        if (!values)
            return NULL;
        const Shape *shape = &operands[i].shape;
        Factors own = worst_factors(values, shape, summed_axis(&node, shape, i));
        both = (Factors){fmin(both.lean, own.lean),
                         .repetition = fmin(both.repetition, own.repetition)};
        square(values, tensor_count(&operands[i]));
    }
    if (!operator_compute(&squares))
        return NULL;
    double relative = working_roundoff(out.type) * sum_roundings(call->terms, both.repetition);
    double *noise = squares.y[0];
    const double *y = call->out->data;
    for (size_t i = 0, count = tensor_count(&out); i < count; i++)
        noise[i] = relative * (fabs(y[i]) + both.lean * unit * sqrt(noise[i]));
    return noise;
}

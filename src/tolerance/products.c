#include "tolerance/products.h"

#include "base/pool.h"
#include "conv/compute.h"
#include "graph/ops/matrix.h"
#include "graph/ops/vector.h"
#include "tolerance/constants.h"
#include "tolerance/sums.h"

#include <float.h>

double working_roundoff(DType type) {
    return fmin(dtype_roundoff(type), dtype_roundoff(DTYPE_FLOAT32));
}

// Squares are summed in floats, so an operand's largest value is scaled to this. That leaves room
// for 2^31 terms above it, and all the rest of the range below.
static const double SCALED_LARGEST = 0x1p24;

static double largest_in_range(const void *tensor, size_t begin, size_t end) {
    enum { PIECE = 1024 };
    double values[PIECE], largest = 0;
    for (size_t first = begin; first < end; first += PIECE) {
        size_t count = end - first < PIECE ? end - first : PIECE;
        tensor_read(tensor, first, count, values);
        largest = fmax(largest, values_largest_finite(values, count));
    }
    return largest;
}

// What is stored in a narrower type cannot leave the range of doubles, on which floats fall back.
static double factor_before_squaring(const Scope *scope, const Tensor *tensor) {
    double largest =
        tensor->storage == DTYPE_FLOAT64
            ? parallel_largest(scope, tensor_count(tensor), GRAIN, largest_in_range, tensor)
            : 1;
    return SCALED_LARGEST / fmax(largest, DBL_MIN * SCALED_LARGEST);
}

static Squaring squaring_of(const Scope *scope, const Tensor *first, const Tensor *second) {
    return (Squaring){factor_before_squaring(scope, first), factor_before_squaring(scope, second)};
}

// `runs` of `length` values, which lie `stride` apart from `first` on, as they are squared.
static Factors read_factors(const Tensor *tensor, double factor, size_t first, size_t runs,
                            size_t stride, size_t length, double *buffer) {
    if (stride == length)
        tensor_read(tensor, first, runs * length, buffer);
    for (size_t run = 0; stride != length && run < runs; run++)
        tensor_read(tensor, first + run * stride, length, buffer + run * length);
    for (size_t i = 0; i < runs * length; i++)
        buffer[i] = fabs(buffer[i]) <= DBL_MAX ? buffer[i] * factor : 0;
    return factors_of(buffer, runs, length, length);
}

typedef struct {
    const ConvProblem *problem;
    const double *y;
    double *noise; // comes in as each element's sum of squared terms
    Squaring squaring;
    size_t plane, filter; // elements of one map, and its weights
    DType type;
    Factors *filters;
    double *weights; // a filter for each worker
    double *spare;   // and two planes, if Winograd's algorithm may be in use
} ConvNoise;

static void read_filter(void *argument, size_t map, int worker) {
    const ConvNoise *job = argument;
    const ConvPlan *plan = &job->problem->plan;
    const Tensor *w = &job->problem->w;
    size_t taps = (size_t)shape_product(&w->shape, 2, w->shape.rank);
    size_t channels = (size_t)(plan->in_channels / plan->groups);
    size_t maps = (size_t)(plan->out_channels / plan->groups);
    size_t first = plan->transposed ? map / maps * channels * maps + map % maps : map * channels;
    job->filters[map] = read_factors(w, job->squaring.second, first * taps, channels,
                                     plan->transposed ? maps * taps : taps, taps,
                                     job->weights + (size_t)worker * job->filter);
}

bool admits_winograd(const ConvPlan *plan) {
    int wide_axes = 0;
    for (int i = 0; i < plan->rank; i++)
        wide_axes += plan->axis[i].kernel >= 3 && plan->axis[i].stride == 1;
    return wide_axes >= 2;
}

// Each value becomes the largest of itself and those `shift` before and after it in its block.
WIDE static void take_largest(const double *restrict from, int64_t count, int64_t block,
                              int64_t shift, double *restrict to) {
    int64_t ends = min_i64(shift, block - shift);
    for (const double *end = from + count; from < end; from += block, to += block) {
        for (int64_t i = 0; i < ends; i++)
            to[i] = from[i + shift] > from[i] ? from[i + shift] : from[i];
        for (int64_t i = ends; i < shift; i++)
            to[i] = from[i];
        for (int64_t i = shift; i < block - shift; i++) {
            double side = from[i + shift] > from[i - shift] ? from[i + shift] : from[i - shift];
            to[i] = side > from[i] ? side : from[i];
        }
        for (int64_t i = block - ends; i < block; i++)
            to[i] = from[i - shift] > from[i] ? from[i - shift] : from[i];
    }
}

// Gives the largest value within a tile's reach of each in the plane. A dilated conv's tiles are
// dilated too. `spare` has room for two planes.
static const double *spread_over_tiles(const ConvPlan *plan, int64_t count, const double *plane,
                                       double *spare) {
    int64_t block = count;
    for (int axis = 0; axis < plan->rank; block /= plan->axis[axis++].out) {
        int64_t step = block / plan->axis[axis].out * plan->axis[axis].dilation;
        for (int64_t reach = 1; reach <= WINOGRAD_REACH && reach * step < block; reach *= 2) {
            double *next = plane == spare ? spare + count : spare;
            take_largest(plane, count, block, reach * step, next);
            plane = next;
        }
    }
    return plane;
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

// cuDNN takes an FFT for such convs, by default where the kernel is large.
static bool admits_fft(const ConvPlan *plan) {
    bool admits = plan->rank <= 2, wide = false;
    for (int i = 0; i < plan->rank; i++) {
        admits &= plan->axis[i].stride <= FFT_STRIDE && plan->axis[i].dilation == 1;
        wide |= plan->axis[i].kernel > 1;
    }
    return admits && wide;
}

// The geometric mean of the sizes that are not zero, within a factor of 2.
WIDE static double usual_size(const double *sizes, size_t count) {
    int64_t exponents = 0, used = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &sizes[i], sizeof bits);
        exponents += (int64_t)(bits >> (DBL_MANT_DIG - 1));
        used += bits != 0;
    }
    return used ? exp2((double)exponents / (double)used - (DBL_MAX_EXP - 1)) : 0;
}

// An FFT spreads the rounding of a whole map over it, even where X is zero. A few huge values, such
// as a mask's, would excuse any fault in the rest, so the usual size bounds that.
static double fft_noise(const ConvNoise *job, const double *sizes, const double *y, double bias) {
    if (!admits_fft(&job->problem->plan))
        return 0;
    double whole = sqrt(values_spread(sizes, job->plane, 0) / (double)job->plane) +
                   sqrt(values_spread(y, job->plane, bias) / (double)job->plane);
    return working_roundoff(job->type) *
           fmin(FFT_ROUNDINGS * whole, FFT_BOUND * usual_size(sizes, job->plane));
}

// A bias into which a BatchNorm was folded is a difference of larger numbers, which the other side
// may round: the map's usual sum, and the bias before the folding, which is like a weight in size.
static double bias_noise(const ConvNoise *job, size_t map, const double *sizes) {
    if (!job->problem->has_bias)
        return 0;
    double usual = values_sum(sizes, job->plane) / (double)job->plane;
    double weight = job->filters[map].typical / job->squaring.second;
    double size = usual > 0 ? fmax(usual, fmin(weight, FOLDED_BIAS * usual)) : weight;
    return ONE_ROUNDING * dtype_roundoff(job->type) * size;
}

WIDE static void take_roots(double *sums, size_t count, Squaring squaring) {
    double first = 1 / squaring.first, second = 1 / squaring.second;
    for (size_t i = 0; i < count; i++)
        sums[i] = sqrt(sums[i]) * first * second;
}

WIDE static void finish_plane(void *argument, size_t index, int worker) {
    const ConvNoise *job = argument;
    const ConvProblem *problem = job->problem;
    size_t map = index % (size_t)problem->plan.out_channels, count = job->plane;
    double *noise = job->noise + index * count;
    const double *y = job->y + index * count, *nearby = noise;
    take_roots(noise, count, job->squaring);
    if (job->spare)
        nearby = spread_over_tiles(&problem->plan, (int64_t)count, noise,
                                   job->spare + 2 * (size_t)worker * count);
    Factors filter = job->filters[map];
    double relative = relative_noise(&problem->plan, job->type, filter.repetition);
    double tiled = job->spare ? winograd_noise(&problem->plan, job->type) : 0;
    double folded = bias_noise(job, map, noise);
    double bias = problem->has_bias ? tensor_at(&problem->b, map) : 0;
    double least = fft_noise(job, noise, y, bias);
    for (size_t i = 0; i < count; i++) {
        double own = relative * (fabs(y[i]) + fabs(bias) + filter.lean * noise[i]) +
                     tiled * nearby[i] + folded;
        noise[i] = own < least ? least : own;
    }
}

static bool compute_conv_noise(Scope *scratch, const ConvProblem *problem, const Tensor *y,
                               ConvNoise *job) {
    ConvProblem plain = *problem;
    const ConvPlan *plan = &plain.plan;
    size_t maps = (size_t)plan->out_channels, planes = (size_t)plan->batch * maps;
    size_t for_each_worker = (size_t)parallel_width(scratch) * sizeof(double);
    job->filter = tensor_count(&problem->w) / (size_t)max_i64(plan->out_channels, 1);
    job->y = tensor_values(scratch, y);
    job->filters = scope_alloc(scratch, maps, sizeof(Factors));
    job->weights = scope_alloc_raw(scratch, job->filter, for_each_worker);
    if (!job->y || !job->filters || !job->weights || !conv_spell_out_border(scratch, &plain) ||
        (admits_winograd(plan) &&
         !(job->spare = scope_alloc_raw(scratch, 2 * job->plane, for_each_worker))))
        return false;
    job->squaring = squaring_of(scratch, &plain.x, &plain.w);
    if (!conv_squares(scratch, plan, &plain.x, &plain.w, job->squaring, job->noise))
        return false;
    parallel_for_sized(scratch, maps, job->filter, read_filter, job);
    parallel_for_sized(scratch, planes, job->plane, finish_plane, job);
    return true;
}

// A runtime works out where each tap reads in the conv's own type, and X may be steep there.
static bool add_sampling_noise(Scope *scratch, const ConvProblem *problem, const ConvNoise *job,
                               size_t count) {
    ConvPlan plan = problem->plan;
    Tensor moves = problem->x;
    double *sums = scope_alloc_raw(scratch, count, sizeof *sums);
    if (!sums || !deform_spell_out_sensitivity(scratch, &problem->deformation, &plan, &moves))
        return false;
    Squaring squaring = squaring_of(scratch, &moves, &problem->w);
    if (!conv_squares(scratch, &plan, &moves, &problem->w, squaring, sums))
        return false;
    take_roots(sums, count, squaring);
    for (size_t i = 0; i < count; i++)
        job->noise[i] += ONE_ROUNDING * dtype_roundoff(job->type) * sums[i];
    return true;
}

double *conv_noise(Scope *scope, const ConvProblem *problem, const Tensor *y, bool rearranged) {
    Shape shape = conv_output_shape(&problem->plan);
    size_t count = tensor_count(y);
    rearranged |= !shape_equal(&shape, &y->shape);
    ConvNoise job = {
        problem, .type = y->type, .plane = (size_t)shape_product(&shape, 2, shape.rank),
        .noise = scope_alloc_raw(scope, (size_t)max_i64(shape_count(&shape), (int64_t)count),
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

// The worst of some of an operand's lines along the summed axis.
static bool worst_factors(Scope *scope, const Tensor *operand, double factor, int axis,
                          Factors *worst) {
    enum { LINES = 64 };
    const Shape *shape = &operand->shape;
    size_t depth = (size_t)shape->dim[axis],
           stride = (size_t)shape_product(shape, axis + 1, shape->rank);
    size_t lines = depth ? (size_t)shape_count(shape) / depth : 0;
    double *buffer = scope_alloc_raw(scope, depth, sizeof *buffer);
    *worst = (Factors){.lean = 1};
    for (size_t line = 0; buffer && line < lines; line += 1 + (lines - 1) / LINES) {
        size_t first = line / stride * stride * depth + line % stride;
        Factors own = read_factors(operand, factor, first, depth, stride, 1, buffer);
        *worst = (Factors){fmax(worst->lean, own.lean),
                           .repetition = fmax(worst->repetition, own.repetition)};
    }
    return buffer != NULL;
}

static int summed_axis(const Node *node, const Shape *shape, size_t position) {
    const Attribute *flag = node_attribute(node, position ? "transB" : "transA");
    bool last = (position == 0) != (flag && flag->ints[0]);
    return (int)max_i64(shape->rank - (last ? 1 : 2), 0);
}

double *matrix_noise(OpCall *call) {
    size_t count = tensor_count(call->out);
    Squaring squaring = squaring_of(call->scope, call->in[0], call->in[1]);
    double *noise = scope_alloc_raw(call->scope, count, sizeof *noise);
    Factors of[2];
    for (size_t i = 0; i < 2; i++)
        if (!worst_factors(call->scope, call->in[i], i ? squaring.second : squaring.first,
                           summed_axis(call->node, &call->in[i]->shape, i), &of[i]))
            return NULL;
    if (!noise || !product_squares(call, squaring, noise))
        return NULL;
    // Terms lean, or repeat, only as far as both of their factors do.
    const Attribute *alpha = node_attribute(call->node, "alpha");
    double lean = fmin(of[0].lean, of[1].lean) * (alpha ? fabs(alpha->floats[0]) : 1);
    double relative = working_roundoff(call->out->type) *
                      sum_roundings(call->terms, fmin(of[0].repetition, of[1].repetition));
    const double *y = call->out->data;
    take_roots(noise, count, squaring);
    for (size_t i = 0; i < count; i++)
        noise[i] = relative * (fabs(y[i]) + lean * noise[i]);
    return noise;
}

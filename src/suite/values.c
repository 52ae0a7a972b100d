#include "suite/values.h"

#include <math.h>

enum { LARGEST = 9, SMALLEST_RANGE = 2, LARGEST_BIAS = 40, LONG_FROM = 1 << 11 };

// Sums below this keep the tolerance, Winograd's share included, well under 1.
static const double COMFORTABLE_SUM = 1 << 14;

// From 1 to `largest` with either sign, and unlike the two before it, so that even a tiny kernel is
// neither constant nor symmetric.
static double *fill(Scope *scope, Random *random, int64_t largest, Tensor *tensor) {
    double *values = tensor_alloc(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        do
            values[i] = (double)random_between(random, -largest, largest);
        while (values[i] == 0 || (i > 0 && values[i] == values[i - 1]) ||
               (i > 1 && values[i] == values[i - 2]));
    return values;
}

static bool make_absolute(Scope *scope, Tensor *tensor) {
    double *values = tensor_detach(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] = fabs(values[i]);
    return values != NULL;
}

// The largest sum of |x||w| in any output element.
static bool largest_sum(Context *context, ConvProblem problem, double *largest) {
    Scope scratch = scope_open(context);
    Tensor sums;
    problem.has_bias = false;
    problem.b.data = NULL;
    bool ok = make_absolute(&scratch, &problem.x) && make_absolute(&scratch, &problem.w) &&
              conv_solve(&scratch, &problem, &sums);
    *largest = 0;
    for (size_t i = 0, count = ok ? tensor_count(&sums) : 0; i < count; i++)
        *largest = fmax(*largest, tensor_at(&sums, i));
    scope_close(&scratch);
    return ok;
}

// Zeroes weights at random until no sum passes the limit.
static bool thin_weights(Scope *scope, Random *random, const ConvProblem *problem, double *w,
                         double limit) {
    for (double largest; largest_sum(scope->context, *problem, &largest);) {
        if (largest <= limit)
            return true;
        double kept = 0.9 * limit / largest;
        for (size_t i = 0, count = tensor_count(&problem->w); i < count; i++)
            w[i] = random_unit(random) < kept ? w[i] : 0;
    }
    return false;
}

// The largest sum of products that leaves room for the bias.
static double exact_limit(DType type) {
    return 1 / dtype_roundoff(type) - LARGEST_BIAS;
}

bool small_values_are_thinned(const ConvProblem *problem) {
    return (double)conv_terms(&problem->plan) * SMALLEST_RANGE * SMALLEST_RANGE >
           exact_limit(problem->x.type);
}

static bool fill_integers(Scope *scope, Random *random, Values values, ConvProblem *problem) {
    bool long_values = values == VALUES_LONG;
    double limit = exact_limit(problem->x.type);
    double terms = (double)max_i64(conv_terms(&problem->plan), 1);
    double largest = floor(sqrt(fmin(limit, COMFORTABLE_SUM) / terms));
    largest = long_values ? SMALLEST_RANGE : fmax(SMALLEST_RANGE, fmin(largest, LARGEST));
    double largest_x = long_values ? 2 * LONG_FROM : largest;
    double *x = fill(scope, random, (int64_t)largest, &problem->x);
    double *w = fill(scope, random, (int64_t)largest, &problem->w);
    if (!x || !w || (problem->has_bias && !fill(scope, random, LARGEST_BIAS, &problem->b)))
        return false;
    for (size_t i = 0; long_values && i < tensor_count(&problem->x); i++)
        x[i] = copysign((double)(random_between(random, LONG_FROM, 2 * LONG_FROM - 1) | 1), x[i]);
    return terms * largest * largest_x <= limit || (values != VALUES_SMALL && !long_values) ||
           thin_weights(scope, random, problem, w, limit);
}

// The tensors here are our own.
static double *data_of(const Tensor *tensor) {
    return (double *)tensor->data;
}

static void shift_exponents(const Tensor *tensor, int bits) {
    for (size_t i = 0, count = tensor->data ? tensor_count(tensor) : 0; i < count; i++)
        data_of(tensor)[i] = ldexp(data_of(tensor)[i], bits);
}

static void scale_operands(const ConvProblem *problem, int x_bits, int w_bits) {
    shift_exponents(&problem->x, x_bits);
    shift_exponents(&problem->w, w_bits);
    shift_exponents(&problem->b, x_bits + w_bits);
}

static int digits_of(DType type) {
    return -ilogb(dtype_roundoff(type));
}

// Odd integers of exactly that many bits, with the signs that the tensor has.
static void widen(Random *random, const Tensor *tensor, int bits) {
    int64_t top = (int64_t)1 << (bits - 1);
    for (size_t i = 0, count = tensor->data ? tensor_count(tensor) : 0; i < count; i++)
        data_of(tensor)[i] =
            copysign((double)(random_between(random, top, 2 * top - 1) | 1), data_of(tensor)[i]);
}

// One operand takes all the bits that keep the sums exact; the others are 1 or 2 in size. All are
// then scaled to fractions.
static bool fill_wide(Scope *scope, Random *random, Values values, ConvProblem *problem) {
    DType type = problem->x.type;
    int digits = digits_of(type), summed = (int)max_i64(digits, digits_of(DTYPE_FLOAT32));
    double reach = SMALLEST_RANGE * (double)(conv_terms(&problem->plan) + problem->has_bias);
    int bits = (int)min_i64(digits, summed - (int)ceil(log2(reach)));
    if (!fill(scope, random, SMALLEST_RANGE, &problem->x) ||
        !fill(scope, random, SMALLEST_RANGE, &problem->w))
        return false;
    if (values == VALUES_WIDE_BIAS) {
        enum { BELOW_BIAS = 3 }; // bits by which the largest sum falls short of it
        int short_by = summed - bits + BELOW_BIAS;
        bits = digits - 1; // adding the sum may carry
        widen(random, &problem->b, bits);
        shift_exponents(&problem->x, (int)max_i64(bits - short_by, 0));
        scale_operands(problem, -bits / 2, -bits / 2);
        return true;
    }
    widen(random, values == VALUES_WIDE_INPUT ? &problem->x : &problem->w, bits);
    scale_operands(problem, values == VALUES_WIDE_INPUT ? -bits : -2,
                   values == VALUES_WIDE_INPUT ? -2 : -bits);
    return true;
}

// Each sum climbs through the first half of its channels or, with one channel, of its taps, and
// comes down again. Partial sums then need more bits than the output does.
static void make_cancelling(Random *random, const ConvProblem *problem) {
    enum { LEAST_X = 8, MOST_X = 15, MOST_W = 7 };
    const ConvPlan *plan = &problem->plan;
    int64_t taps = shape_product(&problem->w.shape, 2, problem->w.shape.rank);
    int64_t channels = plan->in_channels / plan->groups;
    int64_t run = plan->transposed ? taps * problem->w.shape.dim[1] : taps;
    for (size_t i = 0, count = tensor_count(&problem->x); i < count; i++)
        data_of(&problem->x)[i] = (double)random_between(random, LEAST_X, MOST_X);
    for (int64_t i = 0, count = shape_count(&problem->w.shape); i < count; i++) {
        bool climbs = channels > 1 ? 2 * (i / run % channels) < channels : 2 * (i % taps) < taps;
        data_of(&problem->w)[i] = (double)random_between(random, 1, MOST_W) * (climbs ? 1 : -1);
    }
    scale_operands(problem, -2, -2);
}

// Zeroes that share of the values, and all of the second slice of the axis.
static void make_sparse(Random *random, const Tensor *tensor, int axis, double share) {
    size_t run = (size_t)shape_product(&tensor->shape, axis + 1, tensor->shape.rank);
    for (size_t i = 0, count = tensor_count(tensor); i < count; i++)
        if (random_unit(random) < share || i / run % (size_t)tensor->shape.dim[axis] == 1)
            data_of(tensor)[i] = 0;
}

// At the ends of X, where a read beyond a row or an image finds them.
static void make_non_finite(const Tensor *x) {
    size_t count = tensor_count(x), row = (size_t)x->shape.dim[x->shape.rank - 1];
    data_of(x)[row % count] = INFINITY;
    data_of(x)[count / 2] = -INFINITY;
    data_of(x)[count - 1] = NAN;
}

// A power of two that is well within the type's range, and beyond that of the next narrower type.
static int far_exponent(DType type) {
    return type == DTYPE_FLOAT16 ? 6 : type == DTYPE_FLOAT64 ? 160 : 40;
}

bool fill_operands(Scope *scope, uint64_t seed, const Recipe *recipe, ConvProblem *problem) {
    enum { FRACTION_BITS = -5 }; // brings sums to the sizes at which activations bend
    Random random = {seed};
    int far = far_exponent(recipe->type), half = recipe->type == DTYPE_FLOAT16 ? 2 : far;
    if (!fill_integers(scope, &random, recipe->values, problem))
        return false;
    switch (recipe->values) {
    case VALUES_WIDE_INPUT:
    case VALUES_WIDE_WEIGHTS:
    case VALUES_WIDE_BIAS: return fill_wide(scope, &random, recipe->values, problem);
    case VALUES_CANCELLING: make_cancelling(&random, problem); break;
    case VALUES_HUGE_INPUT: scale_operands(problem, far, -far); break;
    case VALUES_HUGE_WEIGHTS: scale_operands(problem, -far, far); break;
    case VALUES_HUGE: scale_operands(problem, half, half); break;
    case VALUES_TINY: scale_operands(problem, -far, -far); break;
    case VALUES_NON_FINITE: make_non_finite(&problem->x); break;
    case VALUES_SPARSE:
        make_sparse(&random, &problem->x, 1, 0.5);
        make_sparse(&random, &problem->w, recipe->transposed, 0.8);
        if (problem->has_bias)
            data_of(&problem->b)[0] = 0;
        break;
    case VALUES_FRACTIONS: scale_operands(problem, 0, FRACTION_BITS); break;
    default: break;
    }
    return true;
}

Tensor draw_multiples(Scope *scope, Random *random, Tensor tensor, int64_t most, double unit) {
    double *values = fill(scope, random, most, &tensor);
    for (size_t i = 0, count = tensor_count(&tensor); values && i < count; i++)
        values[i] *= unit;
    return tensor;
}

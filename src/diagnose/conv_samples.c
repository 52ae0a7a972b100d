#include "diagnose/conv_samples.h"

#include "base/pool.h"
#include "graph/ops/vector.h"
#include "graph/steps/arithmetic.h"

// Products this small beside the bias are lost in its last digits.
static const double LOST_IN_BIAS = 1e-5;

// A pattern that is drawn from a formula is symmetric but for roundings of this share.
static const double NEARLY_EQUAL = 1e-4;

typedef struct {
    size_t offset;
    double change[GROSS_COUNT], magnitude;
} Element;

struct ElementPair {
    Element first, second; // the same element if the output has only one position
    bool can_flip;
};

typedef struct {
    int64_t tap, position; // in a kernel, and in a plane of X
} Tap;

typedef struct {
    const ConvProblem *problem;
    Shape out;
    int64_t kernel, plane, channels; // the last is of one group
    bool levels_count;               // towards a flip
    ElementPair *pairs;
    Tap *taps;       // room for one kernel
    double *weights; // and for those of one output channel; each worker has its own
} Sampler;

// The position along one axis that a tap reads, or a negative number.
static int64_t tap_source(const ConvAxis *axis, bool transposed, int64_t at, int64_t tap) {
    int64_t source = at * axis->stride + tap * axis->dilation - axis->pad_begin;
    if (transposed) {
        int64_t spread = at + axis->pad_begin - tap * axis->dilation;
        source = spread % axis->stride ? -1 : spread / axis->stride;
    }
    return source < axis->in ? source : -1;
}

// Extends the list axis by axis, from its end, so that it can grow in place.
static size_t find_taps(const Sampler *sampler, const int64_t *at) {
    const ConvPlan *plan = &sampler->problem->plan;
    Tap *taps = sampler->taps;
    size_t count = 1;
    taps[0] = (Tap){0, 0};
    for (int a = 0; a < plan->rank; a++) {
        const ConvAxis *axis = &plan->axis[a];
        size_t inside = 0;
        for (int64_t j = 0; j < axis->kernel; j++)
            inside += tap_source(axis, plan->transposed, at[a], j) >= 0;
        for (size_t block = inside, j = 0; block > 0; j++) {
            int64_t source = tap_source(axis, plan->transposed, at[a], (int64_t)j);
            block -= source >= 0;
            for (size_t i = 0; source >= 0 && i < count; i++)
                taps[block * count + i] = (Tap){taps[i].tap * axis->kernel + (int64_t)j,
                                                taps[i].position * axis->in + source};
        }
        count *= inside;
    }
    return count;
}

static void read_weights(const Sampler *sampler, int64_t map) {
    const ConvPlan *plan = &sampler->problem->plan;
    const Tensor *w = &sampler->problem->w;
    int64_t maps = plan->out_channels / plan->groups, kernel = sampler->kernel;
    int64_t first = map / maps * sampler->channels, row = sampler->channels * kernel;
    if (!plan->transposed)
        tensor_read(w, (size_t)(map * row), (size_t)row, sampler->weights);
    for (int64_t c = 0; plan->transposed && c < sampler->channels; c++)
        tensor_read(w, (size_t)(((first + c) * maps + map % maps) * kernel), (size_t)kernel,
                    sampler->weights + c * kernel);
}

// Gives whether the flip brings another weight to one of the taps.
static bool flip_matters(const Sampler *sampler, size_t tap_count) {
    int64_t last = sampler->kernel - 1;
    for (int64_t c = 0; last > 0 && c < sampler->channels; c++) {
        const double *w = sampler->weights + c * sampler->kernel;
        for (const Tap *tap = sampler->taps; tap < sampler->taps + tap_count; tap++)
            if (w[last - tap->tap] != w[tap->tap] && last != 2 * tap->tap)
                return true;
    }
    return false;
}

// Inlined, so that float64 inputs get a loop without calls. The channels lie far apart.
static inline __attribute__((always_inline)) Element
add_terms(const Sampler *sampler, const double *doubles, int64_t first, size_t tap_count) {
    enum { CHANNELS_AHEAD = 16 };
    const Tensor *input = &sampler->problem->x;
    const Tap *taps = sampler->taps;
    int64_t last = sampler->kernel - 1, plane = sampler->plane, channels = sampler->channels;
    double sum = 0, flip = 0, magnitude = 0;
    for (int64_t c = 0; tap_count && c < channels; c++, first += plane) {
        const double *w = sampler->weights + c * (last + 1);
        int64_t ahead = c + CHANNELS_AHEAD < channels ? CHANNELS_AHEAD * plane : 0;
        size_t offset = (size_t)(first + taps->position);
        double level = sampler->levels_count ? 0
                       : doubles             ? doubles[offset]
                                             : tensor_at(input, offset);
        for (const Tap *tap = taps; tap < taps + tap_count; tap++) {
            offset = (size_t)(first + tap->position);
            if (doubles)
                __builtin_prefetch(doubles + offset + ahead);
            double x = doubles ? doubles[offset] : tensor_at(input, offset);
            sum += x * w[tap->tap];
            magnitude += fabs(x * w[tap->tap]);
            flip += (x - level) * (w[last - tap->tap] - w[tap->tap]);
        }
    }
    return (Element){0, {-sum, flip}, magnitude};
}

static Element sample_element(const Sampler *sampler, const int64_t *at, bool *can_flip) {
    const ConvPlan *plan = &sampler->problem->plan;
    const double *doubles = tensor_doubles(&sampler->problem->x);
    int64_t group = at[1] / (plan->out_channels / plan->groups);
    int64_t first = (at[0] * plan->in_channels + group * sampler->channels) * sampler->plane;
    size_t count = find_taps(sampler, at + 2);
    Element element = doubles ? add_terms(sampler, doubles, first, count)
                              : add_terms(sampler, NULL, first, count);
    element.offset = (size_t)shape_offset(&sampler->out, at);
    *can_flip |= flip_matters(sampler, count);
    return element;
}

// The axes with room for a neighbour take turns.
static int neighbour_axis(const Shape *out, size_t turn) {
    int axes[MAX_RANK], count = 0;
    for (int axis = out->rank - 1; axis >= 2; axis--)
        if (out->dim[axis] > 1)
            axes[count++] = axis;
    return count ? axes[turn % (size_t)count] : ABSENT;
}

// The pair's first offset is chosen already.
static void sample_pair(void *job, size_t index, int worker) {
    Sampler sampler = *(const Sampler *)job;
    sampler.taps += worker * (sampler.kernel + 1);
    sampler.weights += worker * sampler.channels * sampler.kernel;
    ElementPair pair = sampler.pairs[index];
    int64_t at[MAX_RANK];
    int axis = neighbour_axis(&sampler.out, index);
    shape_index(&sampler.out, (int64_t)pair.first.offset, at);
    read_weights(&sampler, at[1]);
    pair.first = pair.second = sample_element(&sampler, at, &pair.can_flip);
    if (axis != ABSENT) {
        int64_t size = sampler.out.dim[axis], next = at[axis] + (at[axis] + 1 < size ? 1 : -1);
        // A flip's changes cancel between neighbours. A single tap has none, and a smooth output.
        at[axis] = sampler.kernel > 1 ? next : (at[axis] + size / 2) % size;
        pair.second = sample_element(&sampler, at, &pair.can_flip);
    }
    sampler.pairs[index] = pair;
}

static bool meets_input(const ConvAxis *axis, bool transposed) {
    for (int64_t at = 0; at < axis->out; at++)
        for (int64_t tap = 0; tap < axis->kernel; tap++)
            if (tap_source(axis, transposed, at, tap) >= 0)
                return true;
    return false;
}

bool has_flat_channels(const Tensor *x) {
    size_t plane = (size_t)shape_product(&x->shape, x->shape.rank > 2 ? 2 : 0, x->shape.rank);
    for (size_t first = 0, count = tensor_count(x); first < count; first += plane) {
        double level = tensor_at(x, first);
        for (size_t i = 1; i < plane; i++)
            if (tensor_at(x, first + i) != level)
                return false;
    }
    return true;
}

static bool nearly_equal(const Tensor *x, size_t first, size_t second) {
    double a = tensor_at(x, first), b = tensor_at(x, second);
    return fabs(a - b) <= NEARLY_EQUAL * fabs(a);
}

// Whether what each channel shows on its first value, such as a chessboard or a disc on black, is
// the same when reversed on all axes. That reverses the order of its offsets.
static bool has_mirrored_channels(const Tensor *x) {
    size_t plane = (size_t)shape_product(&x->shape, 2, x->shape.rank);
    for (size_t first = 0, count = tensor_count(x); first < count; first += plane) {
        size_t low = first, high = first + plane - 1;
        while (low < high && nearly_equal(x, first, high))
            high--;
        while (low < high && nearly_equal(x, first, low))
            low++;
        for (; low < high; low++, high--)
            if (!nearly_equal(x, low, high))
                return false;
    }
    return true;
}

static void describe_samples(const Sampler *sampler, ConvSamples *samples) {
    const ConvProblem *problem = sampler->problem;
    size_t plane = (size_t)shape_product(&sampler->out, 2, sampler->out.rank), not_finite = 0;
    samples->silent = true;
    for (size_t i = 0; i < samples->count; i++) {
        Element *element = &samples->pairs[i].first;
        size_t map = element->offset / plane % (size_t)problem->plan.out_channels;
        double bias = problem->has_bias ? fabs(tensor_at(&problem->b, map)) : 0;
        not_finite += !isfinite(element->magnitude + bias);
        samples->silent &= element->magnitude <= LOST_IN_BIAS * bias;
        samples->can_flip |= samples->pairs[i].can_flip;
        element->magnitude += bias;
    }
    for (int axis = 0; samples->count && samples->silent && axis < problem->plan.rank; axis++)
        samples->cropped |= !meets_input(&problem->plan.axis[axis], problem->plan.transposed);
    samples->flat = samples->can_flip && has_flat_channels(&problem->x);
    samples->not_finite = 2 * not_finite > samples->count;
}

bool conv_sample(Scope *scope, const ConvProblem *problem, bool pooled_later, size_t count,
                 uint64_t seed, ConvSamples *samples) {
    const Shape *w = &problem->w.shape, *x = &problem->x.shape;
    Sampler sampler = {problem, conv_output_shape(&problem->plan), shape_product(w, 2, w->rank),
                       shape_product(x, 2, x->rank),
                       .channels = problem->plan.in_channels / problem->plan.groups};
    // Of a flat input, a flip only moves values: the edges' to the other side of the map, and a
    // ConvTranspose's within each stride. Where its taps do not overlap, it does nothing else.
    sampler.levels_count = problem->plan.transposed && !pooled_later;
    size_t elements = (size_t)shape_count(&sampler.out);
    count = count < elements ? count : elements;
    size_t terms = (size_t)(sampler.channels * sampler.kernel);
    size_t workers = (size_t)parallel_width(scope);
    sampler.pairs = scope_alloc(scope, count, sizeof(ElementPair));
    sampler.taps = scope_alloc_raw(scope, (size_t)sampler.kernel + 1, workers * sizeof(Tap));
    sampler.weights = scope_alloc_raw(scope, terms, workers * sizeof(double));
    *samples = (ConvSamples){count, elements, .pairs = sampler.pairs};
    bool ok = sampler.pairs && sampler.taps && sampler.weights;
    Random random = {seed};
    for (size_t i = 0; ok && i < count; i++) { // one from each equal part of the output
        sampler.pairs[i].first.offset = (size_t)random_between(
            &random, (int64_t)(i * elements / count), (int64_t)((i + 1) * elements / count) - 1);
    }
    if (ok) {
        parallel_for_sized(scope, count, 2 * terms, sample_pair, &sampler);
        describe_samples(&sampler, samples);
        samples->mirrored = pooled_later && samples->can_flip && has_mirrored_channels(&problem->x);
    }
    scope_free(sampler.taps);
    scope_free(sampler.weights);
    return ok;
}

// A mean of squares in which the largest, which may be a fluke, counts only for itself.
typedef struct {
    double sum, largest;
} Energy;

static void add_energy(Energy *energy, double square) {
    square = isfinite(square) ? square : 0;
    energy->sum += fmin(square, energy->largest);
    energy->largest = fmax(square, energy->largest);
}

static double norm_of(const Energy *energy, const ConvSamples *samples) {
    return sqrt(energy->sum * (double)samples->elements / (double)samples->count + energy->largest);
}

// Per element. A difference cannot count for more than the two elements do apart.
static double difference_energy(const ElementPair *pair, const double *gradient,
                                GrossMistake which) {
    double g = gradient[pair->first.offset], d = pair->first.change[which];
    double next_g = gradient[pair->second.offset], next_d = pair->second.change[which];
    double apart = g * d * g * d + next_g * next_d * next_g * next_d;
    double differing = (g - next_g) * (d - next_d) / 2;
    if (pair->first.offset == pair->second.offset || !(differing * differing < apart))
        return apart / 2;
    return differing * differing / 2;
}

ConvEffects conv_effects(const Scope *scope, const ConvSamples *samples, const double *gradient) {
    Energy least[GROSS_COUNT] = {0}, of_magnitude = {0};
    double squares = 0;
    if (!gradient || !samples->count)
        return (ConvEffects){.moves = gradient != NULL};
    for (const ElementPair *pair = samples->pairs; pair < samples->pairs + samples->count; pair++) {
        for (GrossMistake which = 0; which < GROSS_COUNT; which++)
            add_energy(&least[which], difference_energy(pair, gradient, which));
        double sum = pair->first.change[GROSS_WEIGHTS_LOST];
        double magnitude = gradient[pair->first.offset] * pair->first.magnitude;
        squares += isfinite(sum) ? sum * sum / (double)samples->count : 0;
        add_energy(&of_magnitude, magnitude * magnitude);
    }
    double energy = sum_of_squares(scope, gradient, samples->elements);
    return (ConvEffects){{norm_of(&least[GROSS_WEIGHTS_LOST], samples),
                          samples->mirrored ? 0 : norm_of(&least[GROSS_KERNEL_FLIPPED], samples)},
                         .as_noise = sqrt(energy * squares),
                         .of_magnitude = norm_of(&of_magnitude, samples),
                         .moves = energy != 0};
}

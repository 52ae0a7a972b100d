#include "tolerance/noise_floor.h"

enum {
    LEAST_IN_A_SLICE = 32,
    // A channel's errors share the rounding of its weights, so they vary more than the tensor's.
    SLICE_SLACK = 3,
    // Noise above this many times `least` is a flipped decision, not rounding.
    JUMP = 256,
};

typedef struct {
    double count, error, noise; // the last two are sums of squares
    double largest_error;
    double drift; // the sum of the signed errors
    double floor, limit;
    bool fails;
} Slice;

// The whole tensor, its slices along axis 1, and those along the last axis: detectors put
// pixels and probabilities side by side on either.
enum { WHOLE, CHANNELS, COLUMNS, PARTITIONS };

typedef struct {
    Slice *slices[PARTITIONS];
    size_t counts[PARTITIONS];
    size_t channel_run; // consecutive elements in one channel
} Slices;

// fmax and fmin are library calls, and these loops run for every element of an output.
static double larger(double a, double b) {
    return a > b ? a : b;
}

static double smaller(double a, double b) {
    return a < b ? a : b;
}

static size_t slice_count(const Shape *shape, int axis) {
    bool enough = shape->rank > 1 && shape_count(shape) >= LEAST_IN_A_SLICE * shape->dim[axis];
    return enough ? (size_t)max_i64(shape->dim[axis], 1) : 1;
}

static bool slices_make(Scope *scope, const Shape *shape, Slices *slices) {
    *slices = (Slices){.counts = {1, slice_count(shape, 1), slice_count(shape, shape->rank - 1)},
                       .channel_run = (size_t)max_i64(shape_product(shape, 2, shape->rank), 1)};
    for (int partition = 0; partition < PARTITIONS; partition++)
        if (!(slices->slices[partition] =
                  scope_alloc(scope, slices->counts[partition], sizeof(Slice))))
            return false;
    return true;
}

static Slice *slice_of(const Slices *slices, int partition, size_t element) {
    if (slices->counts[partition] == 1)
        return slices->slices[partition];
    size_t run = partition == CHANNELS ? element / slices->channel_run : element;
    return &slices->slices[partition][run % slices->counts[partition]];
}

bool noise_samples_start(Scope *scope, const Pair *pair, NoiseSamples *samples) {
    *samples = (NoiseSamples){.energy = scope_alloc(scope, pair->count, sizeof(double))};
    for (size_t i = 0; i < pair->count; i++)
        if (isfinite(pair->reference[i]) && fabs(pair->reference[i]) > samples->unit)
            samples->unit = fabs(pair->reference[i]);
    samples->unit = samples->unit ? fmax(samples->unit, dtype_tiniest(pair->type)) : 1;
    return samples->energy != NULL;
}

void noise_samples_add(NoiseSamples *samples, const Pair *pair, const double *disturbed) {
    for (size_t i = 0; i < pair->count; i++) {
        double deviation = (disturbed[i] - pair->reference[i]) / samples->unit;
        samples->energy[i] += isfinite(deviation * deviation) ? deviation * deviation : 0;
    }
    samples->runs++;
}

typedef struct {
    const Pair *pair;
    const NoiseSamples *samples;
    const NoiseRule *rule;
    double tiniest;
    double rms; // of the reference, in the samples' unit, as is all below
    Slices slices;
} Assessment;

static double measured_noise(const NoiseSamples *samples, size_t i) {
    return sqrt(samples->energy[i] / samples->runs);
}

static double noise_at(const Assessment *assessment, size_t i) {
    double least = assessment->rule->least * fabs(assessment->pair->reference[i]);

    return larger(measured_noise(assessment->samples, i),
                  (least + assessment->tiniest) / assessment->samples->unit);
}

static bool has_jumped(const Assessment *assessment, size_t i, double noise) {
    double size =
        larger(fabs(assessment->pair->reference[i]) / assessment->samples->unit, assessment->rms);
    return assessment->rule->jumps && noise > JUMP * assessment->rule->least * size;
}

// An exact 0 was clipped, and noise that would lift it may never have been sampled. It is held
// to the whole tensor's floor, not to that of a channel which is nearly all zeros.
static int partitions_for(const Assessment *assessment, size_t i) {
    return assessment->pair->reference[i] == 0 ? WHOLE + 1 : PARTITIONS;
}

// Leaves each element's noise in `noises`.
static void gather(Assessment *assessment, double *noises) {
    for (size_t i = 0; i < assessment->pair->count; i++) {
        double error = pair_error(assessment->pair, i) / assessment->samples->unit;
        double noise = noises[i] = noise_at(assessment, i);
        if (!isfinite(error) || !isfinite(noise) || has_jumped(assessment, i, noise))
            continue;
        for (int partition = 0; partition < partitions_for(assessment, i); partition++) {
            Slice *slice = slice_of(&assessment->slices, partition, i);
            slice->count++;
            slice->error += error * error;
            slice->drift +=
                copysign(error, assessment->pair->stored[i] - assessment->pair->reference[i]);
            slice->noise += noise * noise;
        }
    }
}

static void set_limits(Assessment *assessment) {
    const NoiseRule *rule = assessment->rule;
    for (int partition = 0; partition < PARTITIONS; partition++)
        for (size_t i = 0; i < assessment->slices.counts[partition]; i++) {
            Slice *slice = &assessment->slices.slices[partition][i];
            double slack = partition == WHOLE ? 1 : SLICE_SLACK, count = larger(slice->count, 1);
            bool judged = partition == WHOLE || slice->count >= LEAST_IN_A_SLICE;
            slice->floor = judged ? sqrt(slice->noise / count) : INFINITY;
            // Ties round either way. Steps that all go one way are a wrong offset or rounding mode.
            double step = rule->step / assessment->samples->unit;
            bool one_way =
                partition == WHOLE && fabs(slice->drift) > step * (count / 3 + 4 * sqrt(count));
            slice->limit = larger(slack * rule->margin * slice->floor, one_way ? 0 : step);
            slice->error = sqrt(slice->error / count);
            slice->fails = slice->error > slice->limit * (1 + 1e-9);
        }
}

// Where a slice's rms is over its limit, each element is held to that limit: some must exceed it.
static double allowed_at(const Assessment *assessment, size_t i, double noise) {
    double floor = INFINITY, limit = INFINITY;
    for (int partition = 0; partition < partitions_for(assessment, i); partition++) {
        const Slice *slice = slice_of(&assessment->slices, partition, i);
        floor = smaller(floor, slice->floor);
        if (slice->fails && !has_jumped(assessment, i, noise))
            limit = smaller(limit, slice->limit);
    }
    double unit = assessment->samples->unit;
    return smaller(assessment->rule->wild * larger(noise, floor) * unit + assessment->rule->step,
                   limit * unit);
}

bool compare_with_noise(Scope *scope, const Pair *pair, const NoiseSamples *samples,
                        const NoiseRule *rule, Comparison *comparison, double *excess) {
    Assessment assessment = {pair, samples, rule, dtype_tiniest(pair->type),
                             .rms = finite_rms(pair->reference, pair->count) / samples->unit};
    double *allowed = scope_alloc_raw(scope, pair->count, sizeof *allowed);
    if (!allowed || !slices_make(scope, &pair->shape, &assessment.slices))
        return false;
    gather(&assessment, allowed);
    set_limits(&assessment);
    for (size_t i = 0; i < pair->count; i++)
        allowed[i] = allowed_at(&assessment, i, allowed[i]);
    bool ok = compare_within(scope, pair, allowed, comparison);
    scope_free(allowed);
    const Slice *whole = assessment.slices.slices[WHOLE];
    *excess = whole->error ? whole->error / whole->limit : 0;
    comparison->meaningless = !comparison->mismatched && whole->limit > assessment.rms / 4 &&
                              whole->error > assessment.rms / 16;
    return ok;
}

bool carries_noise(const Pair *pair, const NoiseSamples *samples) {
    enum { FAINTEST = 32 };
    size_t noisy = 0, carrying = 0;
    for (size_t i = 0; i < pair->count; i++) {
        double noise = measured_noise(samples, i) * samples->unit;
        noisy += noise > 0;
        carrying += noise > 0 && pair_error(pair, i) > noise / FAINTEST;
    }
    return noisy && 2 * carrying >= noisy;
}

// In a close match, `noise` sums the squares of the reference.
static void add_closely(Slice *slice, const Slice *part) {
    slice->count += part->count;
    slice->error += part->error;
    slice->noise += part->noise;
    slice->largest_error = larger(part->largest_error, slice->largest_error);
}

static void gather_closely(const Tensor *reference, const Tensor *stored, Slices *slices,
                           Comparison *comparison) {
    enum { PIECE = 512 };
    size_t count = tensor_count(reference), column = 0;
    for (size_t first = 0, size = 0; first < count; first += size) {
        size_t run = slices->counts[CHANNELS] > 1 ? slices->channel_run : count;
        size = (size_t)min_i64(PIECE, (int64_t)(run - first % run));
        double references[PIECE], storeds[PIECE];
        Slice piece = {.largest_error = slices->slices[WHOLE]->largest_error}, own = {0};
        tensor_read(reference, first, size, references);
        tensor_read(stored, first, size, storeds);
        for (size_t i = 0; i < size; i++) {
            double error = distance(references[i], storeds[i]);
            double square = isfinite(references[i]) ? references[i] * references[i] : 0;
            Slice element = {1, error * error, square, .largest_error = error};
            if (error > piece.largest_error) {
                piece.largest_error = error;
                comparison->worst = first + i;
            }
            add_closely(&own, &element);
            add_closely(&slices->slices[COLUMNS][column], &element);
            column = column + 1 < slices->counts[COLUMNS] ? column + 1 : 0;
        }
        add_closely(slices->slices[WHOLE], &own);
        add_closely(slice_of(slices, CHANNELS, first), &own);
    }
}

bool compare_closely(Scope *scope, const Tensor *reference, const Tensor *stored, bool *close,
                     Comparison *comparison) {
    // In float32 this is 7.6e-6: twice the error of honest deep networks, and far below a fault.
    enum { WIDE_ROUNDINGS = 128, NARROW_ROUNDINGS = 1, WILD = 8 };
    bool wide = dtype_size(reference->type) >= sizeof(float);
    double share = dtype_roundoff(reference->type) * (wide ? WIDE_ROUNDINGS : NARROW_ROUNDINGS);
    Slices slices;
    *comparison = (Comparison){0};
    if (!slices_make(scope, &reference->shape, &slices))
        return false;
    gather_closely(reference, stored, &slices, comparison);
    *close = true;
    for (int partition = PARTITIONS - 1; partition >= WHOLE; partition--)
        for (size_t i = 0; i < slices.counts[partition]; i++) {
            const Slice *slice = &slices.slices[partition][i];
            double count = fmax(slice->count, 1), limit = share * sqrt(slice->noise / count);
            comparison->worst_allowed = WILD * limit;
            *close &= isfinite(limit) && sqrt(slice->error / count) <= limit &&
                      slice->largest_error <= WILD * limit;
        }
    return true;
}

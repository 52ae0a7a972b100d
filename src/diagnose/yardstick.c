#include "diagnose/yardstick.h"

#include "base/pool.h"
#include "graph/ops/vector.h"
#include "graph/steps/arithmetic.h"
#include "tolerance/constants.h"

#include <float.h>

// A wrong network gets so many two-way labels right once in 256 times.
enum { FEWEST_LABELS = 8 };

// An estimate is trusted from this many allowances. Errors fail from a quarter to half of one.
static const double ESTIMATE_MARGIN = 1.5;

// The effect on n values falls below 1/m of its rms with a chance of about m^-n.
static const double MISS_CHANCE = 1e-4;

// In steps of every quantizer at once. Two runs' roundings differ by at most 0.41 steps in rms,
// and errors fail from twice that.
static const double QUANTIZER_STEPS = 1.6;

bool output_is_few_labels(const Output *output) {
    return output->history.discrete && !dtype_is_float(output->computed.tensor.type) &&
           tensor_count(output->stored) < FEWEST_LABELS;
}

static bool output_noise_is_known(const Outputs *outputs, const Output *output) {
    return outputs->setup->options->fixed_tolerance || output->history.quantized ||
           !dtype_is_float(output->computed.tensor.type);
}

bool outputs_noise_is_known(const Outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++)
        if (!output_noise_is_known(outputs, &outputs->items[i]))
            return false;
    return true;
}

double yardstick_slack(const Outputs *outputs) {
    return outputs_noise_is_known(outputs) ? ESTIMATE_MARGIN : NOISE_GAIN / NOISE_RMS_LIMIT;
}

// One output on its way to a seed.
typedef struct {
    const double *reference, *allowed;
    double least, scale, highest; // beyond the last, any value agrees with an infinity
    uint64_t *signs;              // a bit for each element
    double *seed;
} Weighing;

enum { WORD = 64 };

static inline bool has_allowance(const Weighing *weighing, size_t i) {
    double size = fabs(weighing->reference[i]), allowed = weighing->allowed[i];
    return (size > 0) & (size <= DBL_MAX) & (allowed > 0) & (allowed <= DBL_MAX);
}

WIDE static double count_allowances(const void *weighing, size_t begin, size_t end) {
    int64_t count = 0;
    for (size_t i = begin; i < end; i++)
        count += has_allowance(weighing, i);
    return (double)count;
}

WIDE static double add_exponents(const void *job, size_t begin, size_t end) {
    const Weighing *weighing = job;
    int64_t sum = 0;
    for (size_t i = begin; i < end; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &weighing->allowed[i], sizeof bits);
        int64_t exponent = (int64_t)(bits >> (DBL_MANT_DIG - 1)) - (DBL_MAX_EXP - 1);
        sum += exponent & -(int64_t)has_allowance(weighing, i);
    }
    return (double)sum;
}

// The allowance of a typical element: a geometric mean, to within a factor of 2. An element near
// zero has less by itself than the whole graph's noise would give it.
static double typical_allowance(const Scope *scope, const Weighing *weighing, size_t count) {
    double counted = parallel_sum(scope, count, GRAIN, count_allowances, weighing);
    return counted ? exp2(parallel_sum(scope, count, GRAIN, add_exponents, weighing) / counted) : 0;
}

WIDE static void weigh_range(void *job, size_t begin, size_t end) {
    const Weighing weighing = *(const Weighing *)job;
    for (size_t first = begin; first < end; first += WORD) {
        uint64_t signs = weighing.signs[first / WORD];
        for (size_t i = first, last = end - first < WORD ? end : first + WORD; i < last; i++) {
            double allowed = weighing.allowed[i];
            double limit = allowed < weighing.least ? weighing.least : allowed;
            double weight = (signs >> (i - first) & 1 ? weighing.scale : -weighing.scale) / limit;
            bool usable = (limit >= FLT_MIN) & (fabs(weighing.reference[i]) <= weighing.highest);
            weighing.seed[i] = usable ? weight : 0;
        }
    }
}

static bool weigh_output(Scope *scope, const Output *output, double margin, Random *random,
                         Tensor *seed) {
    size_t count = tensor_count(output->stored), words = (count + WORD - 1) / WORD;
    *seed = tensor_declare(DTYPE_FLOAT64, output->stored->shape);
    Weighing weighing = {tensor_values(scope, &output->computed.tensor),
                         output->comparison.allowed,
                         .least = 1,
                         .scale = 1 / (margin * sqrt((double)count)),
                         .highest = DBL_MAX,
                         .signs = scope_alloc_raw(scope, words, sizeof(uint64_t)),
                         .seed = tensor_alloc(scope, seed)};
    if (!weighing.reference || !weighing.signs || !weighing.seed)
        return false;
    if (dtype_is_float(output->computed.tensor.type)) {
        weighing.least = typical_allowance(scope, &weighing, count);
        weighing.highest = dtype_highest(output->computed.tensor.type);
    }
    for (size_t i = 0; i < words; i++)
        weighing.signs[i] = random_bits(random);
    parallel_ranges(scope, count, GRAIN, weigh_range, &weighing);
    scope_free(weighing.signs);
    return true;
}

typedef struct {
    Scope scope;
    const Schedule *schedule;
    GradientVisitor *visit;
    void *state;
    double steps; // the energy of the gradients at quantizers
    bool partial; // so is one of them
} Relay;

static bool relay_gradient(void *state, const Gradient *gradient) {
    Relay *relay = state;
    if (gradient->node != ABSENT &&
        has_flag(relay->schedule->nodes[gradient->node].op, OP_QUANTIZES)) {
        size_t count = gradient->values ? (size_t)shape_count(gradient->shape) : 0;
        relay->steps += sum_of_squares(&relay->scope, gradient->values, count);
        relay->partial |= gradient->partial;
    }
    return relay->visit(relay->state, gradient);
}

bool yardstick_make(Scope *scope, const Outputs *outputs, bool thorough, Yardstick *yardstick) {
    Binding *weights = scope_alloc(scope, outputs->count, sizeof *weights);
    Random random = {0};
    for (size_t i = 0; weights && i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        bool complete = thorough || output_noise_is_known(outputs, output);
        double by_chance = pow(MISS_CHANCE, -1 / fmax((double)tensor_count(output->stored), 1));
        double margin = fmax(complete ? ESTIMATE_MARGIN : UNMEASURED_NOISE, by_chance);
        weights[i].value = output->value;
        if (!weigh_output(scope, output, margin * sqrt((double)outputs->count), &random,
                          &weights[i].tensor))
            return false;
    }
    if (weights)
        *yardstick = (Yardstick){*outputs, {outputs->count, weights}, .threshold = 1};
    return weights != NULL;
}

bool yardstick_sweep(Context *context, const Tape *tape, Yardstick *yardstick,
                     GradientVisitor *visit, void *state) {
    Relay relay = {scope_open(context), &yardstick->outputs.setup->schedule, visit, .state = state};
    bool ok = tape_sweep(context, tape, &yardstick->weights, relay_gradient, &relay);
    yardstick->threshold = ok && !isnan(relay.steps)
                               ? fmax(yardstick->threshold, QUANTIZER_STEPS * sqrt(relay.steps))
                               : INFINITY;
    yardstick->complete = !relay.partial;
    return ok;
}

#include "diagnose/detection.h"

#include "base/pool.h"
#include "graph/ops/vector.h"
#include "graph/steps/slopes.h"
#include "tolerance/constants.h"

#include <float.h>

enum { FEWEST_LABELS = 8 };

// An estimate is trusted from this many allowances. Errors fail from a quarter to half of one.
static const double ESTIMATE_MARGIN = 1.5;

// The effect on n values falls below 1/m of its rms with a chance of about m^-n.
static const double MISS_CHANCE = 1e-4;

// In steps of every quantizer at once. Two runs' roundings differ by at most 0.41 steps in rms,
// and errors fail from twice that.
static const double QUANTIZER_STEPS = 1.6;

// Labels that a replay changes beyond doubt: no ties cover this share of an output.
static const double MANY_LABELS = 1.0 / 8;

// In multiply-adds: what any case may spend, about 30 ms; what handling a node costs besides its
// arithmetic; and how many evaluations a comparison of a borderline output takes.
static const double SMALL_WORK = 1e9, NODE_WORK = 2e4, COMPARISON_PASSES = 12;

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
    double least, scale;
    uint64_t *signs; // a bit for each element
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
            bool usable = (limit >= FLT_MIN) & (fabs(weighing.reference[i]) <= DBL_MAX);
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
                         .signs = scope_alloc_raw(scope, words, sizeof(uint64_t)),
                         .seed = tensor_alloc(scope, seed)};
    if (!weighing.reference || !weighing.signs || !weighing.seed)
        return false;
    if (dtype_is_float(output->computed.tensor.type))
        weighing.least = typical_allowance(scope, &weighing, count);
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

static double work_after(const Setup *setup, double done) {
    return fmax(setup->survey->work - done, 0) + NODE_WORK * (double)setup->graph->node_count;
}

ReplayBudget replay_budget(const Setup *setup, double passes) {
    return (ReplayBudget){SMALL_WORK, passes * work_after(setup, 0)};
}

static bool pay(ReplayBudget *budget, double work, bool worth_it) {
    double reserved = budget && worth_it ? fmin(work, budget->reserved) : 0;
    if (!budget || work - reserved > budget->small)
        return !budget;
    budget->reserved -= reserved;
    budget->small -= work - reserved;
    return true;
}

bool replay_reserve(ReplayBudget *budget, const Setup *setup, double done, bool worth_it) {
    return pay(budget, work_after(setup, done), worth_it);
}

// Makes `wrong` what a runtime with the mistake would store, but for what is no evidence. Says
// whether it is plainly within the right output's allowance, or plainly beyond it.
static Detection hold_against(const Yardstick *yardstick, size_t index, double *wrong) {
    const Output *right = &yardstick->outputs.items[index];
    const Tensor *reference = &right->computed.tensor;
    const double *allowed = right->comparison.allowed;
    const double *weights =
        yardstick->weights.count ? yardstick->weights.items[index].tensor.data : NULL;
    size_t count = tensor_count(reference), near = 0, far = 0;
    bool ignored = output_is_few_labels(right);
    double energy = 0;
    for (size_t i = 0; i < count; i++) {
        double value = tensor_at(reference, i);
        double error = ignored || !isfinite(value) ? 0 : distance(wrong[i], value);
        near += error <= allowed[i] / NOISE_GAIN;
        far += error > UNMEASURED_NOISE * allowed[i];
        energy += weights && weights[i] != 0 ? weights[i] * error * weights[i] * error : 0;
        wrong[i] = dtype_round(reference->type, error ? wrong[i] : value);
    }
    if (near == count)
        return DETECTION_MISSED;
    // A tie that flips is no larger for the mistake, so behind a decision it takes many changes.
    bool plain = !right->history.discrete || (double)far >= MANY_LABELS * (double)count;
    // Ties may decide every one of a selection's indices.
    bool labels = right->history.discrete && !dtype_is_float(reference->type);
    bool large = labels ? !right->history.quantized && !right->history.selection
                        : sqrt(energy) > yardstick->threshold &&
                              (yardstick->complete || !right->history.quantized);
    return plain && large ? DETECTION_CAUGHT : DETECTION_UNSETTLED;
}

// A borderline output goes through the very comparison that a stored one would.
static bool settle(Scope *scratch, const Replay *replay, Outputs *wrong, Detection *detection) {
    const Outputs *right = &replay->yardstick->outputs;
    Outputs trial = *right;
    trial.items = scope_copy(scratch, right->items, right->count, sizeof(Output));
    *detection = DETECTION_MISSED;
    for (size_t i = 0; trial.items && i < right->count && *detection != DETECTION_CAUGHT; i++) {
        Tensor *stored = &wrong->items[i].computed.tensor;
        double *values = NULL;
        // A selection's rows are compared even if their number differs.
        bool alike =
            stored->data && shape_equal(&stored->shape, &right->items[i].computed.tensor.shape);
        if (wrong->items[i].state == OUTPUT_COMPARED && alike &&
            !(values = tensor_detach(scratch, stored)))
            return false;
        Detection seen = values ? hold_against(replay->yardstick, i, values)
                         : wrong->items[i].state == OUTPUT_COMPARED ? DETECTION_UNSETTLED
                                                                    : DETECTION_CAUGHT;
        *detection = seen == DETECTION_MISSED ? *detection : seen;
        trial.items[i].stored = stored;
        trial.items[i].unarranged = NULL;
        trial.items[i].state = alike ? OUTPUT_COMPARED : OUTPUT_OTHER_SHAPE;
    }
    if (!trial.items)
        return false;
    if (*detection != DETECTION_UNSETTLED ||
        !pay(replay->budget, COMPARISON_PASSES * work_after(right->setup, 0), replay->worth_it))
        return true;
    if (!outputs_compare(scratch, &trial, right->setup->options->precision))
        return false;
    *detection = any_output_differs(&trial) ? DETECTION_CAUGHT : DETECTION_MISSED;
    return true;
}

bool replay_detect(Context *context, const Replay *replay, Detection *detection) {
    const Setup *setup = replay->yardstick->outputs.setup;
    *detection = DETECTION_UNSETTLED;
    if (!replay_reserve(replay->budget, setup, replay->at->work, replay->worth_it))
        return true;
    Scope scratch = scope_open(context);
    Outputs wrong;
    bool ok = outputs_compute_with(&scratch, setup, replay->at, replay->mistake, replay->hook,
                                   false, &wrong) &&
              settle(&scratch, replay, &wrong, detection);
    scope_close(&scratch);
    *detection = ok ? *detection : DETECTION_UNSETTLED;
    return ok || context->error.kind != ERROR_CANCELLED;
}

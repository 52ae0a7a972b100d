// Sampling a graph's noise until it is clear whether it covers the stored outputs' errors.
#include "diagnose/outputs.h"
#include "diagnose/selection.h"
#include "graph/evaluate.h"
#include "tolerance/allowance.h"
#include "tolerance/constants.h"

// An output whose verdict may wait for more samples.
typedef struct {
    Output *output;
    Allowance allowance;
    bool sampled;    // it has an allowance
    bool open;       // it does not agree yet
    bool hopeful;    // more samples of the current series may change that
    bool whole;      // the whole graph's noise has been sampled
    bool informed;   // by such a sample in which some outlier has stayed finite
    double outliers; // when they last became fewer
    int idle;        // samples since then
} Pending;

typedef struct {
    const Outputs *outputs;
    Pending *pendings;
    Noise noise;
    int least_samples;
} Sampler;

// A run of samples of one kind.
typedef enum {
    SERIES_LAST_LAYER,
    SERIES_TAIL,    // of the last few layers
    SERIES_WHOLE,   // of the whole graph
    SERIES_NATURAL, // and without the gain, which a jump or a saturation does not pass on in full
} Series;

static bool is_whole(Series series) {
    return series >= SERIES_WHOLE;
}

static bool agrees(const Pending *pending) {
    return elements_agree(&pending->allowance, pending->whole) && rms_agrees(&pending->allowance);
}

// A sample reaches each honest outlier about half the time, so they dwindle or else are faults.
static bool may_yet_agree(Pending *pending, Series series) {
    const Allowance *allowance = &pending->allowance;
    const Tally *tally = &allowance->tally;
    double count = (double)allowance->pair.count;
    bool halved = tally->outliers <= pending->outliers / 2, jumps = can_jump(&allowance->history);
    pending->idle = halved ? 0 : pending->idle + 1;
    pending->outliers = halved ? tally->outliers : pending->outliers;
    if (series == SERIES_NATURAL || elements_agree(allowance, pending->whole))
        return allowance->samples < (is_whole(series) ? RMS_SAMPLES : THOROUGH_SAMPLES);
    // The next tail costs little more, so the first goes on only if halving leaves none in time.
    if (series == SERIES_LAST_LAYER && !jumps &&
        ldexp(tally->outliers, allowance->samples - RMS_SAMPLES) >= 1)
        return false;
    if (!is_whole(series)) // a tie may lie on the other side
        return pending->idle <= jumps && allowance->samples < RMS_SAMPLES;
    bool gross = tally->gross >= GROSS_SHARE * count &&
                 allowance->samples >= (jumps ? RMS_SAMPLES : GROSS_SAMPLES);
    return !gross && pending->idle < IDLE_SAMPLES;
}

static bool take_sample(Scope *scratch, const Sampler *sampler, Series series, Pending *pending,
                        const Tensor *sample) {
    // Noise may flip a decision that a shape rests on. Such a sample says nothing.
    const Pair *pair = &pending->allowance.pair;
    bool usable = sample->data && shape_equal(&sample->shape, &pair->shape);
    const double *values = usable ? tensor_values(scratch, sample) : pair->reference;
    double outliers = pending->allowance.tally.outliers;
    if (!values || !allowance_add(scratch, &pending->allowance, values, sampler->noise.gain))
        return false;
    const Tally *tally = &pending->allowance.tally;
    pending->informed &= tally->outliers == outliers; // those that are left may be other ones
    pending->informed |=
        pending->whole && (tally->outliers ? tally->spoilt < tally->outliers : !tally->lost);
    pending->open &= !agrees(pending);
    pending->hopeful =
        (pending->open && may_yet_agree(pending, series)) ||
        (series == SERIES_WHOLE && pending->allowance.samples < sampler->least_samples);
    return true;
}

static bool begin_series(const Sampler *sampler, Series series) {
    bool any = false;
    for (size_t i = 0; i < sampler->outputs->count; i++) {
        Pending *pending = &sampler->pendings[i];
        pending->hopeful = series == SERIES_NATURAL
                               ? pending->open && elements_agree(&pending->allowance, true)
                               : pending->open || (pending->sampled && sampler->least_samples);
        if (!pending->hopeful)
            continue;
        allowance_next_series(&pending->allowance);
        pending->whole = is_whole(series);
        pending->outliers = pending->allowance.tally.outliers;
        pending->idle = 0;
        any = true;
    }
    return any;
}

// A function that a mistake puts on the outputs is no node, so no hook has given it noise.
static bool adds_activation(const Mistake *mistake) {
    for (int i = 0; mistake && i < mistake->count; i++)
        if (mistake->variants[i].place.kind == AT_OUTPUT &&
            mistake->variants[i].cause == cause_find("output-activation"))
            return true;
    return false;
}

static bool evaluate_sample(Scope *scratch, Sampler *sampler, Series series, const Bindings *given,
                            bool *goes_on) {
    const Outputs *outputs = sampler->outputs;
    EvaluationOptions options = replay_options(outputs->setup, outputs->mistake);
    Bindings wanted = {0};
    options.hooks[0] = noise_hook(&sampler->noise);
    options.activity = outputs->mistake || !is_whole(series) ? NULL : "measuring rounding noise";
    for (size_t i = 0; i < outputs->count; i++)
        if (!bindings_add(scratch, &wanted, outputs->items[i].value, &(Tensor){0}))
            return false;
    Bindings moved = *given;
    sampler->noise.given_rounded = is_whole(series) && outputs->setup->options->given_rounded;
    if (sampler->noise.given_rounded &&
        !noise_move_given(scratch, &sampler->noise, outputs->setup->graph, &moved))
        return false;
    if (!graph_evaluate_some(scratch, outputs->setup->graph, &moved, options, &wanted) ||
        !selection_align(scratch, outputs, &wanted))
        return false;
    for (size_t i = 0; adds_activation(outputs->mistake) && i < wanted.count; i++)
        if (!noise_add_formula(scratch, &sampler->noise, &wanted.items[i]))
            return false;
    *goes_on = false;
    for (size_t i = 0; i < outputs->count; i++) {
        Pending *pending = &sampler->pendings[i];
        if (pending->hopeful &&
            !take_sample(scratch, sampler, series, pending, &wanted.items[i].tensor))
            return false;
        *goes_on |= pending->hopeful;
    }
    sampler->noise.sample++;
    return true;
}

// `entries` are values to start from, besides the inputs.
static bool sample(Scope *scope, Sampler *sampler, Series series, const Bindings *entries) {
    const Bindings *inputs = &sampler->outputs->setup->given;
    Bindings given = {0};
    bool ok = true, goes_on = begin_series(sampler, series);
    if (goes_on && is_whole(series))
        outputs_release_tails(sampler->outputs);
    for (size_t i = 0; ok && goes_on && i < inputs->count + entries->count; i++) {
        const Binding *binding =
            i < inputs->count ? &inputs->items[i] : &entries->items[i - inputs->count];
        ok = bindings_add(scope, &given, binding->value, &binding->tensor);
    }
    sampler->noise.gain = series == SERIES_NATURAL ? 1 : NOISE_GAIN;
    sampler->noise.sample += sampler->noise.sample % 2; // each series starts with the same kind
    while (ok && goes_on) {
        Scope scratch = scope_open(scope->context);
        ok = evaluate_sample(&scratch, sampler, series, &given, &goes_on);
        scope_close(&scratch);
    }
    return ok;
}

static bool sample_all(Context *context, Sampler *sampler) {
    const Outputs *outputs = sampler->outputs;
    Scope scratch = scope_open(context);
    KnownNoise known;
    bool ok = known_noise_start(&scratch, outputs->setup->graph, &known);
    sampler->noise.known = &known;
    for (size_t i = 0; ok && i < TAIL_COUNT && outputs->tails && !sampler->least_samples; i++)
        ok = !outputs->tails->tails.entries[i].count ||
             sample(&scratch, sampler, i ? SERIES_TAIL : SERIES_LAST_LAYER,
                    &outputs->tails->tails.entries[i]);
    ok = ok && sample(&scratch, sampler, SERIES_WHOLE, &(Bindings){0}) &&
         sample(&scratch, sampler, SERIES_NATURAL, &(Bindings){0});
    sampler->noise.known = NULL;
    scope_close(&scratch);
    return ok;
}

static bool compare_exactly(Scope *scope, const Pair *pair, Comparison *comparison) {
    if (!compare_allclose(scope, pair, 0, 0, comparison))
        return false;
    for (size_t i = 0; i < pair->count; i++) // a double cannot tell these from their neighbours
        comparison->meaningless |= !comparison->mismatched && fabs(pair->reference[i]) > 0x1p53;
    return true;
}

// Settles the output, or leaves it pending.
static bool begin_output(Scope *scope, const JudgeOptions *options, Precision precision,
                         Pending *pending) {
    Output *output = pending->output;
    Pair pair;
    if (!pair_make(scope, &output->computed.tensor, output->stored, &pair))
        return false;
    if (options->fixed_tolerance)
        return compare_allclose(scope, &pair, options->rtol, options->atol, &output->comparison);
    if (!dtype_is_float(pair.type) && !can_jump(&output->history))
        return compare_exactly(scope, &pair, &output->comparison);
    pending->sampled = allowance_start(scope, &pair, output->history, held_as(precision, pair.type),
                                       &pending->allowance);
    pending->open = pending->sampled && !agrees(pending);
    return pending->sampled;
}

static bool compare_elements(Scope *scope, Outputs *outputs, Precision precision,
                             int least_samples) {
    Sampler sampler = {outputs,
                       scope_alloc(scope, outputs->count, sizeof(Pending)),
                       {.precision = precision},
                       least_samples};
    bool ok = sampler.pendings != NULL;
    for (size_t i = 0; ok && i < outputs->count; i++) {
        sampler.pendings[i].output = &outputs->items[i];
        ok = outputs->items[i].state != OUTPUT_COMPARED ||
             begin_output(scope, outputs->setup->options, precision, &sampler.pendings[i]);
    }
    ok = ok && sample_all(scope->context, &sampler);
    for (size_t i = 0; ok && i < outputs->count; i++) {
        Pending *pending = &sampler.pendings[i];
        Comparison *comparison = &pending->output->comparison;
        bool unknown = pending->open && !pending->informed; // what noise does to it
        ok = !pending->sampled ||
             allowance_conclude(scope, &pending->allowance, !pending->open || unknown, comparison);
        comparison->meaningless |= unknown;
    }
    return ok;
}

static bool compare_rows(Scope *scope, Outputs *outputs, Precision precision, int least_samples) {
    bool in_order = !is_arranged(outputs);
    if (in_order && !compare_elements(scope, outputs, precision, least_samples))
        return false;
    if (!has_selection(outputs) || (in_order && !any_output_differs(outputs)))
        return true;
    if (!selection_justify(scope, outputs, precision) ||
        ((!in_order || is_arranged(outputs)) &&
         !compare_elements(scope, outputs, precision, least_samples)))
        return false;
    for (Output *output = outputs->items; output < outputs->items + outputs->count; output++)
        output->comparison.meaningless |=
            (output->mostly_tied || output->unseen_outcome) && !output->comparison.mismatched;
    return true;
}

// There are too many orders for the samples to reach every value.
static bool compare(Scope *scope, Outputs *outputs, Precision precision, int least_samples) {
    if (!compare_rows(scope, outputs, precision, least_samples))
        return false;
    for (Output *output = outputs->items; output < outputs->items + outputs->count; output++)
        if (output->history.mixer && output->state == OUTPUT_COMPARED && output_differs(output))
            output->comparison = (Comparison){.meaningless = true};
    return true;
}

bool outputs_compare(Scope *scope, Outputs *outputs, Precision precision) {
    return compare(scope, outputs, precision, 0);
}

bool outputs_compare_thoroughly(Scope *scope, Outputs *outputs, Precision precision) {
    return compare(scope, outputs, precision, THOROUGH_SAMPLES);
}

// Choosing and measuring each output's tolerance; docs/tolerance.md gives the reasons.
#include "diagnose/node_tolerance.h"
#include "diagnose/outputs.h"
#include "tolerance/noise.h"

enum {
    // A verdict near the limit waits for more samples of the noise; one this far past it does not.
    GROSS_EXCESS = 3,
    MOST_RUNS = 8,
    // Each run flips only some of the decisions that lie near a tie.
    MOST_RUNS_FOR_TIES = 48,
    IDLE_RUNS_FOR_TIES = 10,
    NARROW_TIE_GAIN = 3,
};

// An output whose verdict waits for noise to be measured.
typedef struct {
    Output *output;
    Pair pair;
    bool open;
    double *reached; // for decisions: the reference, or the stored value once a run gave it
    int idle_runs;
} Pending;

static bool is_decision(const Output *output) {
    return output->history.discrete && !dtype_is_float(output->computed.tensor.type);
}

static NoiseRule graph_rule(const Output *output, Precision precision) {
    const History *slot = &output->history;
    DType type = output->computed.tensor.type;
    bool narrowed = precision != PRECISION_DECLARED && precision != PRECISION_TF32 && type;
    double least =
        fmax(noise_amplitude(type), narrowed ? dtype_roundoff(precision_type(precision)) : 0);
    // Leaving out the rounding gives one sample only, so single elements get more room.
    if (slot->quantized)
        return (NoiseRule){
            .margin = 1.5, .wild = 12, .least = least, .step = slot->step * (1 + 1e-3)};
    return (NoiseRule){.margin = 2, .wild = 8, .least = least, .jumps = slot->discrete};
}

static bool compare_exactly(Scope *scope, const Pair *pair, Comparison *comparison) {
    if (!compare_allclose(scope, pair, 0, 0, comparison))
        return false;
    for (size_t i = 0; i < pair->count; i++) // a double cannot tell these from their neighbours
        comparison->meaningless |= !comparison->mismatched && fabs(pair->reference[i]) > 0x1p53;
    return true;
}

static bool judge_decisions(Scope *scope, Pending *pending, const double *disturbed) {
    Output *output = pending->output;
    Pair pair = pending->pair;
    size_t flipped = 0;
    for (size_t i = 0; i < pair.count; i++) {
        flipped += disturbed[i] != pair.reference[i];
        if (disturbed[i] == pair.stored[i])
            pending->reached[i] = disturbed[i];
    }
    pair.reference = pending->reached;
    if (!compare_exactly(scope, &pair, &output->comparison))
        return false;
    int64_t left = output->comparison.mismatched;
    if (output->history.quantized && left && (size_t)left <= 2 * flipped)
        output->comparison = (Comparison){.meaningless = true}; // ties cannot be sampled there
    pending->open = output->comparison.mismatched && (size_t)left <= 16 * (flipped + 1);
    return true;
}

static bool judge_values(Scope *scope, Pending *pending, const double *disturbed,
                         Precision precision) {
    Output *output = pending->output;
    NoiseRule rule = graph_rule(output, precision);
    double excess = 0;
    noise_samples_add(&output->noise, &pending->pair, disturbed);
    if (!compare_with_noise(scope, &pending->pair, &output->noise, &rule, &output->comparison,
                            &excess))
        return false;
    // A few elements' noise can be small by chance, in one run.
    bool gross = excess > GROSS_EXCESS * (1 + 64 / (double)pending->pair.count);
    pending->open = output->comparison.mismatched && !output->history.quantized &&
                    (rule.jumps || (!gross && output->noise.runs < MOST_RUNS));
    return true;
}

static bool take_sample(Scope *scope, Scope *scratch, Pending *pending, const Tensor *disturbed,
                        Precision precision) {
    Comparison *comparison = &pending->output->comparison;
    int64_t before = comparison->mismatched;
    bool usable = disturbed->data && shape_equal(&disturbed->shape, &pending->pair.shape);
    const double *values = usable ? tensor_values(scratch, disturbed) : pending->pair.reference;
    scope_free(comparison->wrong);
    comparison->wrong = NULL;
    if (!values || !(pending->reached ? judge_decisions(scope, pending, values)
                                      : judge_values(scope, pending, values, precision)))
        return false;
    pending->idle_runs = comparison->mismatched < before ? 0 : pending->idle_runs + 1;
    pending->open &= pending->idle_runs < IDLE_RUNS_FOR_TIES;
    return true;
}

// Decisions and values take turns, as narrow decisions need stronger noise to reach every tie.
static bool measure(Scope *scope, const Outputs *outputs, Pending *pendings, bool decisions,
                    Precision precision) {
    bool ok = true, open = true;
    for (uint64_t run = 0; ok && open && run < MOST_RUNS_FOR_TIES; run++) {
        Noise noise = {run, 1, precision_type(precision),
                       .only_products = precision == PRECISION_TF32};
        open = false;
        for (size_t i = 0; i < outputs->count; i++) {
            if (!pendings[i].open || (pendings[i].reached != NULL) != decisions)
                continue;
            open = true;
            bool narrow = noise.narrow || pendings[i].output->history.roundoff > 0x1p-24;
            noise.gain = decisions && narrow ? NARROW_TIE_GAIN : noise.gain;
        }
        Scope scratch = scope_open(scope->context);
        Outputs disturbed = {0};
        ok = !open || outputs_compute_with(&scratch, outputs->setup, NULL, outputs->mistake,
                                           noise_hook(&noise), false, &disturbed);
        for (size_t i = 0; ok && i < disturbed.count; i++)
            if (pendings[i].open && (pendings[i].reached != NULL) == decisions)
                ok = take_sample(scope, &scratch, &pendings[i], &disturbed.items[i].computed.tensor,
                                 precision);
        scope_close(&scratch);
    }
    return ok;
}

static bool sample_rounding(Scope *scope, const Pair *pair, Mistake mistake, Variant rounding,
                            const ConvProblem *problem, NoiseSamples *samples) {
    Scope scratch = scope_open(scope->context);
    MistakenConv rounded;
    mistake.variants[mistake.count++] = rounding;
    bool ok = noise_samples_start(scope, pair, samples) &&
              mistake_evaluate(&scratch, &mistake, problem, &rounded);
    if (ok && rounded.possible)
        noise_samples_add(samples, pair, rounded.y.data);
    scope_close(&scratch);
    return ok;
}

// The noise of a lone conv in narrow arithmetic is what rounding its operands and output gives.
// Only the operands' share is sure to be there, so that is what the output keeps, if there is any.
static bool judge_narrow_node(Scope *scope, Output *output, const Pair *pair, Mistake mistake,
                              const ConvProblem *problem, Precision precision) {
    const Cause *cause = precision_cause(precision);
    NoiseRule rule = {
        .margin = 4, .wild = 12, .least = dtype_roundoff(precision_type(precision)) / 4};
    NoiseSamples of_operands;
    double excess = 0;
    if (!cause->variants(problem)) // the declared type is already as narrow
        return true;
    if (!sample_rounding(scope, pair, mistake, (Variant){cause, .number = NARROW_EVERYTHING},
                         problem, &output->noise) ||
        !compare_with_noise(scope, pair, &output->noise, &rule, &output->comparison, &excess))
        return false;
    if (output->comparison.mismatched)
        return true;
    if (!sample_rounding(scope, pair, mistake, (Variant){cause, .number = NARROW_OPERANDS}, problem,
                         &of_operands))
        return false;
    if (finite_rms(of_operands.energy, pair->count) > 0)
        output->noise = of_operands;
    return true;
}

static bool judge_lone_conv(Scope *scope, const Outputs *outputs, Output *output, const Pair *pair,
                            Precision precision) {
    const Setup *setup = outputs->setup;
    const ConvSite *site = output->lone_conv;
    Mistake mistake = mistake_in_conv(outputs->mistake, (size_t)site->node, &site->problem);
    ConvProblem problem;
    MistakenConv conv;
    if (!site_problem(scope, setup->graph, setup->survey, site, &setup->given,
                      mistake_counts_outer_pad(&mistake), &problem) ||
        !mistake_prepare(scope, &mistake, &problem, &conv))
        return false;
    if (!conv.possible) // a reading for every node that passes this one by
        mistake = (Mistake){0};
    if (!compare_node(scope, &mistake, &problem, pair, &output->comparison))
        return false;
    return !output->comparison.mismatched || precision == PRECISION_DECLARED ||
           judge_narrow_node(scope, output, pair, mistake, &problem, precision);
}

// Settles the output, or leaves it pending.
static bool judge_output(Scope *scope, const Outputs *outputs, Precision precision,
                         Pending *pending) {
    const JudgeOptions *options = outputs->setup->options;
    Output *output = pending->output;
    const Slot *computed = &output->computed;
    bool is_float = dtype_is_float(computed->tensor.type), close = false;
    output->noise = (NoiseSamples){0};
    if (is_float && !options->fixed_tolerance && !output->lone_conv &&
        !compare_closely(scope, &computed->tensor, output->stored, &close, &output->comparison))
        return false;
    if (close)
        return true;
    Pair *pair = &pending->pair;
    if (!pair_make(scope, &computed->tensor, output->stored, pair))
        return false;
    if (options->fixed_tolerance)
        return compare_allclose(scope, pair, options->rtol, options->atol, &output->comparison);
    if (output->lone_conv)
        return judge_lone_conv(scope, outputs, output, pair, precision);
    if (!is_float && !compare_exactly(scope, pair, &output->comparison))
        return false;
    pending->open = is_float || (output->comparison.mismatched &&
                                 (output->history.discrete || output->history.quantized));
    if (pending->open && is_decision(output))
        return (pending->reached = scope_copy(scope, pair->reference, pair->count, sizeof(double)));
    return !pending->open || noise_samples_start(scope, pair, &output->noise);
}

bool outputs_compare(Scope *scope, Outputs *outputs, Precision precision) {
    Pending *pendings = scope_alloc(scope, outputs->count, sizeof *pendings);
    for (size_t i = 0; pendings && i < outputs->count; i++) {
        pendings[i].output = &outputs->items[i];
        if (outputs->items[i].state == OUTPUT_COMPARED &&
            !judge_output(scope, outputs, precision, &pendings[i]))
            return false;
    }
    return pendings && measure(scope, outputs, pendings, false, precision) &&
           measure(scope, outputs, pendings, true, precision);
}

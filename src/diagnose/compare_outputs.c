// Choosing and measuring each output's tolerance; docs/tolerance.md gives the reasons.
#include "diagnose/node_tolerance.h"
#include "diagnose/outputs.h"
#include "graph/conv_step.h"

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
    TrialOutput *output;
    Pair pair;
    bool open;
    double *reached; // for decisions: the reference, or the stored value once a run gave it
    int idle_runs;
} Pending;

static bool is_decision(const TrialOutput *output) {
    return output->computed.discrete && !dtype_is_float(output->computed.tensor.type);
}

static NoiseRule graph_rule(const Slot *slot, Precision precision) {
    DType type = slot->tensor.type;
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
    TrialOutput *output = pending->output;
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
    if (output->computed.quantized && left && (size_t)left <= 2 * flipped)
        output->comparison = (Comparison){.meaningless = true}; // ties cannot be sampled there
    pending->open = output->comparison.mismatched && (size_t)left <= 16 * (flipped + 1);
    return true;
}

static bool judge_values(Scope *scope, Pending *pending, const double *disturbed,
                         Precision precision) {
    TrialOutput *output = pending->output;
    NoiseRule rule = graph_rule(&output->computed, precision);
    double excess = 0;
    noise_samples_add(&output->noise, &pending->pair, disturbed);
    if (!compare_with_noise(scope, &pending->pair, &output->noise, &rule, &output->comparison,
                            &excess))
        return false;
    // A few elements' noise can be small by chance, in one run.
    bool gross = excess > GROSS_EXCESS * (1 + 64 / (double)pending->pair.count);
    pending->open = output->comparison.mismatched && !output->computed.quantized &&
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

static bool stays_valid_anyway(void *state, Evaluation *evaluation) {
    (void)state, (void)evaluation;
    return true; // noise flipped an index out of range: that run is no sample
}

// Decisions and values take turns, as narrow decisions need stronger noise to reach every tie.
static bool measure(Scope *scope, const Trial *trial, Pending *pendings, bool decisions,
                    Precision precision) {
    bool ok = true, open = true;
    for (uint64_t run = 0; ok && open && run < MOST_RUNS_FOR_TIES; run++) {
        Noise noise = {run, 1, precision_type(precision),
                       .only_products = precision == PRECISION_TF32};
        open = false;
        for (size_t i = 0; i < trial->count; i++) {
            if (!pendings[i].open || (pendings[i].reached != NULL) != decisions)
                continue;
            open = true;
            bool narrow = noise.narrow || pendings[i].output->computed.roundoff > 0x1p-24;
            noise.gain = decisions && narrow ? NARROW_TIE_GAIN : noise.gain;
        }
        EvaluationOptions options = {.noise = &noise,
                                     .replay = trial->replay,
                                     .activity = trial->replay ? NULL : "measuring rounding noise",
                                     .observer.violation = stays_valid_anyway};
        Scope scratch = scope_open(scope->context);
        Trial disturbed = {0};
        ok = !open || trial_run(&scratch, trial->inquiry, NULL, options, &disturbed);
        for (size_t i = 0; ok && i < disturbed.count; i++)
            if (pendings[i].open && (pendings[i].reached != NULL) == decisions)
                ok = take_sample(scope, &scratch, &pendings[i],
                                 &disturbed.outputs[i].computed.tensor, precision);
        scope_close(&scratch);
    }
    return ok;
}

static bool sample_rounding(Scope *scope, const Pair *pair, Reading reading, Step rounding,
                            const ConvProblem *problem, NoiseSamples *samples) {
    Scope scratch = scope_open(scope->context);
    Outcome rounded;
    reading.steps[reading.count++] = rounding;
    bool ok = noise_samples_start(scope, pair, samples) &&
              reading_evaluate(&scratch, &reading, problem, &rounded);
    if (ok && rounded.possible)
        noise_samples_add(samples, pair, rounded.y.data);
    scope_close(&scratch);
    return ok;
}

// The noise of a lone conv in narrow arithmetic is what rounding its operands and output gives.
// Only the operands' share is sure to be there, so that is what the output keeps, if there is any.
static bool judge_narrow_node(Scope *scope, TrialOutput *output, const Pair *pair, Reading reading,
                              const ConvProblem *problem, Precision precision) {
    const Cause *cause = precision_cause(precision);
    NoiseRule rule = {
        .margin = 4, .wild = 12, .least = dtype_roundoff(precision_type(precision)) / 4};
    NoiseSamples of_operands;
    double excess = 0;
    if (!cause->variants(problem)) // the declared type is already as narrow
        return true;
    if (!sample_rounding(scope, pair, reading, (Step){cause, NARROW_EVERYTHING}, problem,
                         &output->noise) ||
        !compare_with_noise(scope, pair, &output->noise, &rule, &output->comparison, &excess))
        return false;
    if (output->comparison.mismatched)
        return true;
    if (!sample_rounding(scope, pair, reading, (Step){cause, NARROW_OPERANDS}, problem,
                         &of_operands))
        return false;
    if (finite_rms(of_operands.energy, pair->count) > 0)
        output->noise = of_operands;
    return true;
}

static bool judge_lone_conv(Scope *scope, const Trial *trial, TrialOutput *output, const Pair *pair,
                            Precision precision) {
    const Inquiry *inquiry = trial->inquiry;
    const ConvSite *site = output->lone_conv;
    bool misread = replay_reaches(trial->replay, (size_t)site->node, &site->problem);
    Reading reading = misread ? trial->replay->reading : (Reading){0};
    ConvProblem problem;
    Outcome outcome;
    if (!site_problem(scope, inquiry->graph, inquiry->survey, site, &inquiry->given,
                      misread && trial->replay->with_outer_pad, &problem) ||
        !reading_prepare(scope, &reading, &problem, &outcome))
        return false;
    if (!outcome.possible) // a reading for every node that passes this one by
        reading = (Reading){0};
    if (!compare_node(scope, &reading, &problem, pair, &output->comparison))
        return false;
    return !output->comparison.mismatched || precision == PRECISION_DECLARED ||
           judge_narrow_node(scope, output, pair, reading, &problem, precision);
}

// Settles the output, or leaves it pending.
static bool judge_output(Scope *scope, const Trial *trial, Precision precision, Pending *pending) {
    const JudgeOptions *options = trial->inquiry->options;
    TrialOutput *output = pending->output;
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
        return judge_lone_conv(scope, trial, output, pair, precision);
    if (!is_float && !compare_exactly(scope, pair, &output->comparison))
        return false;
    pending->open =
        is_float || (output->comparison.mismatched && (computed->discrete || computed->quantized));
    if (pending->open && is_decision(output))
        return (pending->reached = scope_copy(scope, pair->reference, pair->count, sizeof(double)));
    return !pending->open || noise_samples_start(scope, pair, &output->noise);
}

bool trial_judge(Scope *scope, Trial *trial, Precision precision) {
    Pending *pendings = scope_alloc(scope, trial->count, sizeof *pendings);
    for (size_t i = 0; pendings && i < trial->count; i++) {
        pendings[i].output = &trial->outputs[i];
        if (trial->outputs[i].standing == STANDING_COMPARED &&
            !judge_output(scope, trial, precision, &pendings[i]))
            return false;
    }
    return pendings && measure(scope, trial, pendings, false, precision) &&
           measure(scope, trial, pendings, true, precision);
}

#include "diagnose/coverage.h"

#include "diagnose/doubtful_convs.h"
#include "diagnose/pooling_later.h"
#include "graph/ops/conv.h"

// Pairs of elements in each conv: enough for a gradient that is mostly zero, at a tenth of the
// conv's cost. Narrow arithmetic leaves less margin for a rough estimate, so it gets more.
enum { FEWEST_SAMPLES = 16, MOST_SAMPLES = 96, ELEMENTS_PER_SAMPLE = 512, NARROW_FACTOR = 3 };

// The tape takes half of what two evaluations leave: one is for the comparison or a sweep. Where
// that is less, it takes a quarter of what one leaves, since replays would need as much as a sweep.
static size_t room_for_tape(const Context *context, const Survey *survey) {
    double left = (double)context->max_memory - (double)context->used_memory - survey->peak_bytes;
    return (size_t)fmax(fmax((left - survey->peak_bytes) / 2, left / 4), 0);
}

static bool is_narrow(const Setup *setup) {
    bool narrow = setup->options->precision != PRECISION_DECLARED;
    for (size_t i = 0; i < setup->graph->node_count; i++)
        narrow |=
            setup->schedule.nodes[i].wanted && has_flag(setup->schedule.nodes[i].op, OP_QUANTIZES);
    for (size_t i = 0; i < setup->survey->site_count; i++)
        narrow |=
            dtype_roundoff(setup->survey->sites[i].problem.x.type) > dtype_roundoff(DTYPE_FLOAT32);
    return narrow;
}

bool coverage_start(Scope *scope, const Setup *setup, Coverage *coverage) {
    *coverage =
        (Coverage){scope,
                   setup,
                   tape_create(scope, &setup->schedule, BACK_TO_CONVS,
                               room_for_tape(scope->context, setup->survey)),
                   is_narrow(setup),
                   values_pooled_later(scope, &setup->schedule, setup->survey),
                   .convs = scope_alloc(scope, setup->survey->site_count, sizeof(ConvCoverage))};
    return coverage->tape && coverage->pooled_later && coverage->convs;
}

static ConvCoverage *conv_at(const Coverage *coverage, int node) {
    const ConvSite *site = node == ABSENT ? NULL : survey_site(coverage->setup->survey, node);
    return site ? &coverage->convs[site - coverage->setup->survey->sites] : NULL;
}

static size_t sample_count(const Coverage *coverage, const OpCall *call) {
    int64_t count = shape_count(&call->out->shape) / ELEMENTS_PER_SAMPLE;
    return (size_t)min_i64(max_i64(count, FEWEST_SAMPLES), MOST_SAMPLES) *
           (coverage->narrow ? NARROW_FACTOR : 1);
}

static bool is_weight(const Survey *survey, int value) {
    for (size_t i = 0; i < survey->site_count; i++)
        if (survey->sites[i].w == value || survey->sites[i].b == value)
            return true;
    return false;
}

static bool has_flat_inputs(const Setup *setup) {
    for (size_t i = 0; i < setup->given.count; i++)
        if (setup->given.items[i].tensor.data &&
            !is_weight(setup->survey, setup->given.items[i].value) &&
            !has_flat_channels(&setup->given.items[i].tensor))
            return false;
    return true;
}

static bool record(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Coverage *coverage = state;
    Hook tape = tape_hook(coverage->tape);
    ConvCoverage *conv = call->conv ? conv_at(coverage, (int)at->next) : NULL;
    if (conv && moment == MOMENT_INFERRED)
        conv->work_before = at->work;
    if (conv && moment == MOMENT_COMPUTED) {
        conv->ran = true;
        ConvProblem plain = call->conv->problem; // a DeformConv's taps lie elsewhere
        if (!conv_spell_out_border(call->scope, &plain) ||
            !conv_sample(coverage->scope, &plain, coverage->pooled_later[call->node->outputs[0]],
                         sample_count(coverage, call), at->next, &conv->samples))
            conv->samples = (ConvSamples){.elements = tensor_count(call->out), .can_flip = true};
    }
    return tape.see(tape.state, moment, at, call);
}

Hook coverage_hook(Coverage *coverage) {
    return (Hook){record, coverage};
}

static bool weigh_conv(void *state, const Gradient *gradient) {
    const Coverage *coverage = state;
    ConvCoverage *conv = conv_at(coverage, gradient->node);
    if (!conv)
        return true;
    conv->reached = true;
    conv->partial = gradient->partial;
    conv->effects = conv_effects(coverage->scope, &conv->samples, gradient->at_sum);
    return true;
}

// The quick comparison may not have seen the noise of convs whose terms cancel.
static double conv_noise_of(const Coverage *coverage) {
    double energy = 0;
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++) {
        double noise = coverage->convs[i].effects.of_magnitude *
                       dtype_roundoff(coverage->setup->survey->sites[i].problem.x.type);
        energy += noise * noise;
    }
    return sqrt(energy);
}

// Leaves the effects in units of the threshold.
static bool estimate(Coverage *coverage, const Outputs *outputs, bool thorough) {
    size_t count = coverage->setup->survey->site_count;
    Yardstick *yardstick = &coverage->yardstick;
    if (!yardstick_make(coverage->scope, outputs, thorough, yardstick) ||
        !yardstick_sweep(coverage->scope->context, coverage->tape, yardstick, weigh_conv, coverage))
        return false;
    if (!thorough && !outputs_noise_is_known(outputs))
        yardstick->threshold =
            fmax(yardstick->threshold, UNMEASURED_NOISE * conv_noise_of(coverage));
    for (ConvCoverage *conv = coverage->convs; conv < coverage->convs + count; conv++) {
        conv->effects.as_noise /= yardstick->threshold;
        conv->hidden_error = 1 / fmax(conv->effects.as_noise * yardstick_slack(outputs), 1);
        for (GrossMistake which = 0; which < GROSS_COUNT; which++) {
            conv->effects.least[which] /= yardstick->threshold;
            conv->detections[which] =
                conv->effects.least[which] > 1 ? DETECTION_CAUGHT : DETECTION_UNSETTLED;
        }
    }
    return true;
}

// On a copy: the verdict stands on the comparison that it had.
static bool estimate_thoroughly(Coverage *coverage, Outputs outputs) {
    outputs.items = scope_copy(coverage->scope, outputs.items, outputs.count, sizeof(Output));
    return outputs.items &&
           outputs_compare_thoroughly(coverage->scope, &outputs,
                                      coverage->setup->options->precision) &&
           estimate(coverage, &outputs, true);
}

static bool estimate_closely(Coverage *coverage, const Outputs *outputs) {
    if (outputs_noise_is_known(outputs))
        return estimate(coverage, outputs, false);
    if (coverage->narrow)
        return estimate_thoroughly(coverage, *outputs);
    return estimate(coverage, outputs, false) &&
           (!many_are_close(coverage) || estimate_thoroughly(coverage, *outputs));
}

// What the stored outputs as a whole lack, or COVERED.
static Cover fault_of_outputs(const Outputs *outputs) {
    bool any = false, labels = false;
    for (size_t i = 0; i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        size_t count = tensor_count(output->stored);
        any |= count > 0;
        labels |= count > 0 && output_is_few_labels(output);
        for (size_t j = 0; j < count && !output_is_few_labels(output); j++)
            if (isfinite(tensor_at(&output->computed.tensor, j)) &&
                isfinite(tensor_at(output->stored, j)))
                return COVERED;
    }
    return labels ? UNCOVERED_FEW_LABELS : any ? UNCOVERED_NOT_FINITE : UNCOVERED_NO_VALUES;
}

static Cover classify(const Coverage *coverage, size_t index, Cover of_outputs, bool swept) {
    const ConvCoverage *conv = &coverage->convs[index];
    const Detection *found = conv->detections;
    int node = coverage->setup->survey->sites[index].node;
    if (vouches_for(conv))
        return conv->flat_by_design && found[GROSS_KERNEL_FLIPPED] != DETECTION_CAUGHT
                   ? COVERED_BUT_FLAT
                   : COVERED;
    if (!conv->ran && coverage->setup->schedule.nodes[node].wanted &&
        coverage->setup->graph->nodes[node].branch != ABSENT)
        return UNCOVERED_BRANCH;
    if (!conv->ran || (swept && !conv->reached))
        return UNCOVERED_UNUSED;
    if (!conv->samples.elements || of_outputs != COVERED)
        return conv->samples.elements ? of_outputs : UNCOVERED_NO_VALUES;
    if (conv->samples.cropped)
        return UNCOVERED_CROPPED;
    if (conv->samples.not_finite)
        return UNCOVERED_NOT_FINITE;
    if (found[GROSS_WEIGHTS_LOST] == DETECTION_CAUGHT && conv->samples.flat)
        return UNCOVERED_FLAT;
    if (found[GROSS_WEIGHTS_LOST] == DETECTION_CAUGHT)
        return found[GROSS_KERNEL_FLIPPED] == DETECTION_MISSED ? UNCOVERED_AVERAGED
                                                               : UNCOVERED_UNSETTLED;
    if (!swept || (found[GROSS_WEIGHTS_LOST] == DETECTION_UNSETTLED && !is_hopeless(conv)))
        return conv->samples.flat ? UNCOVERED_FLAT : UNCOVERED_UNSETTLED;
    if (conv->samples.silent)
        return UNCOVERED_SILENT;
    return conv->effects.moves || conv->partial ? UNCOVERED_FAINT : UNCOVERED_DEAD;
}

bool coverage_measure(Coverage *coverage, const Outputs *outputs) {
    Cover of_outputs = fault_of_outputs(outputs);
    bool flat_inputs = has_flat_inputs(coverage->setup);
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++)
        coverage->convs[i].flat_by_design = flat_inputs && coverage->convs[i].samples.flat;
    coverage->yardstick = (Yardstick){*outputs, .threshold = INFINITY};
    coverage->scope->context->error = (Error){0};
    outputs_release_tails(outputs);
    bool swept = estimate_closely(coverage, outputs);
    if (swept && of_outputs == COVERED)
        replay_doubtful(coverage);
    bool excused = false;
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++) {
        Cover cover = classify(coverage, i, of_outputs, swept);
        if (cover == UNCOVERED_UNSETTLED && error_is_limit(coverage->scope))
            cover = UNCOVERED_NO_MEMORY;
        coverage->convs[i].cover = cover;
        coverage->vouched += is_covered(cover);
        excused |= cover == UNCOVERED_CROPPED && coverage->setup->survey->site_count == 1;
    }
    coverage->proves_nothing = !coverage->vouched && !excused;
    return !error_is_cancellation(coverage->scope);
}

bool coverage_is_plain(const Coverage *coverage) {
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++)
        if (coverage->convs[i].cover != COVERED)
            return false;
    return !coverage->narrow;
}

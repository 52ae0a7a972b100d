#include "diagnose/coverage.h"

#include "diagnose/pooling_later.h"
#include "graph/ops/conv.h"
#include "mistakes/gross.h"

// Pairs of elements in each conv: enough for a gradient that is mostly zero, at a tenth of the
// conv's cost. Narrow arithmetic leaves less margin for a rough estimate, so it gets more.
enum { FEWEST_SAMPLES = 16, MOST_SAMPLES = 96, ELEMENTS_PER_SAMPLE = 512, NARROW_FACTOR = 3 };

// Evaluations' worth of replays. Half of the last resort, which is for a case that nothing else
// vouches for, is left for comparing borderline outputs.
static const double REPLAY_PASSES = 4, NARROW_PASSES = 12, LAST_RESORT_PASSES = 32;

// Below this share of the threshold, a replay is worth only what a small model's costs.
static const double HOPELESS = 1e-3;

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

static bool is_settled(const ConvCoverage *conv) {
    const Detection *found = conv->detections;
    return !conv->reached || !conv->samples.elements ||
           found[GROSS_WEIGHTS_LOST] == DETECTION_MISSED ||
           (found[GROSS_WEIGHTS_LOST] == DETECTION_CAUGHT &&
            (!conv->samples.can_flip || found[GROSS_KERNEL_FLIPPED] != DETECTION_UNSETTLED));
}

static bool is_hopeless(const ConvCoverage *conv) {
    return !conv->partial && (!conv->effects.moves ||
                              (conv->effects.as_noise > 0 && conv->effects.as_noise < HOPELESS));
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

// Whether knowing all the noise might settle more convs than replays could.
static bool many_are_close(const Coverage *coverage) {
    ReplayBudget budget = replay_budget(coverage->setup, REPLAY_PASSES);
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++) {
        const ConvCoverage *conv = &coverage->convs[i];
        for (GrossMistake which = 0; which < GROSS_COUNT; which++)
            if (conv->detections[which] == DETECTION_UNSETTLED &&
                conv->effects.least[which] * UNMEASURED_NOISE > 1 &&
                !replay_reserve(&budget, coverage->setup, conv->work_before, true))
                return true;
    }
    return false;
}

static bool estimate_closely(Coverage *coverage, const Outputs *outputs) {
    if (outputs_noise_is_known(outputs))
        return estimate(coverage, outputs, false);
    if (coverage->narrow)
        return estimate_thoroughly(coverage, *outputs);
    return estimate(coverage, outputs, false) &&
           (!many_are_close(coverage) || estimate_thoroughly(coverage, *outputs));
}

static bool vouches_for(const ConvCoverage *conv) {
    const Detection *found = conv->detections;
    return found[GROSS_WEIGHTS_LOST] == DETECTION_CAUGHT &&
           (!conv->samples.can_flip || conv->flat_by_design ||
            found[GROSS_KERNEL_FLIPPED] == DETECTION_CAUGHT);
}

static bool replay_conv(const Coverage *coverage, const Evaluation *at, ReplayBudget *budget,
                        ConvCoverage *conv, bool worth_it) {
    size_t node = at->next;
    Mistake flip = mistake_of(cause_find("kernel-flipped"), 0);
    flip.variants[0].place = node_place(node);
    Replay replays[GROSS_COUNT] = {
        [GROSS_WEIGHTS_LOST] = {&coverage->yardstick, at, NULL, lost_weights_hook(&node), budget,
                                worth_it},
        [GROSS_KERNEL_FLIPPED] = {&coverage->yardstick, at, &flip, {0}, budget, worth_it}};
    for (GrossMistake which = 0; which < GROSS_COUNT && !is_settled(conv); which++) {
        Detection *detection = &conv->detections[which];
        if (*detection == DETECTION_UNSETTLED &&
            !replay_detect(at->scope.context, &replays[which], detection))
            return false;
        if (*detection == DETECTION_UNSETTLED)
            return true;
    }
    if (!vouches_for(conv) || conv->effects.as_noise > 1)
        return true;
    // With no gradient to go by, lost weights may only have freed a unit that others saturate.
    Replay shuffle = {&coverage->yardstick, at, NULL, shuffled_weights_hook(&node), budget, false};
    Detection detection = DETECTION_UNSETTLED;
    bool ok = replay_detect(at->scope.context, &shuffle, &detection);
    if (detection == DETECTION_MISSED)
        conv->detections[GROSS_WEIGHTS_LOST] = DETECTION_MISSED;
    return ok;
}

static bool vouches_for_any(const Coverage *coverage) {
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++)
        if (vouches_for(&coverage->convs[i]))
            return true;
    return false;
}

// A late conv's replays are the cheapest, so the budget goes to the last convs that it can cover.
static size_t first_to_replay(const Coverage *coverage, const ReplayBudget *budget,
                              bool last_resort) {
    size_t count = coverage->setup->survey->site_count, first = count;
    ReplayBudget planned = *budget;
    for (size_t i = count; i-- > 0;) {
        const ConvCoverage *conv = &coverage->convs[i];
        bool paid = !is_settled(conv);
        for (GrossMistake which = 0; paid && which < (conv->samples.can_flip ? GROSS_COUNT : 1);
             which++)
            paid = conv->detections[which] != DETECTION_UNSETTLED ||
                   replay_reserve(&planned, coverage->setup, conv->work_before,
                                  last_resort || !is_hopeless(conv));
        // Walking up to a hopeless conv must be cheap too.
        if (paid && (last_resort || !is_hopeless(conv) || conv->work_before <= budget->small))
            first = i;
    }
    return first;
}

// What fails here leaves convs unsettled.
static void replay_doubtful(Coverage *coverage) {
    const Setup *setup = coverage->setup;
    bool last_resort = !vouches_for_any(coverage);
    double passes = coverage->narrow ? NARROW_PASSES : REPLAY_PASSES;
    ReplayBudget budget = replay_budget(setup, last_resort ? LAST_RESORT_PASSES : passes);
    ReplayBudget planned = replay_budget(setup, last_resort ? LAST_RESORT_PASSES / 2 : passes);
    size_t first = first_to_replay(coverage, &planned, last_resort);
    if (first == setup->survey->site_count)
        return;
    EvaluationOptions options = replay_options(setup, NULL);
    options.repeated = false; // the weights before the first conv are read only once
    Evaluation at;
    bool ok =
        evaluation_start(&at, coverage->scope->context, &setup->schedule, &setup->given, options);
    for (size_t i = first; ok && i < setup->survey->site_count; i++) {
        ConvCoverage *conv = &coverage->convs[i];
        ok = is_settled(conv) ||
             (evaluation_advance(&at, (size_t)setup->survey->sites[i].node) &&
              replay_conv(coverage, &at, &budget, conv, last_resort || !is_hopeless(conv)));
    }
    evaluation_close(&at);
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
            if (isfinite(tensor_at(&output->computed.tensor, j)))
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
    Error *error = &coverage->scope->context->error;
    Cover of_outputs = fault_of_outputs(outputs);
    bool flat_inputs = has_flat_inputs(coverage->setup);
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++)
        coverage->convs[i].flat_by_design = flat_inputs && coverage->convs[i].samples.flat;
    coverage->yardstick = (Yardstick){*outputs, .threshold = INFINITY};
    error->kind = ERROR_NONE;
    outputs_release_tails(outputs);
    bool swept = estimate_closely(coverage, outputs);
    if (swept && of_outputs == COVERED)
        replay_doubtful(coverage);
    bool excused = false;
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++) {
        Cover cover = classify(coverage, i, of_outputs, swept);
        cover = cover == UNCOVERED_UNSETTLED && error->kind == ERROR_LIMIT ? UNCOVERED_NO_MEMORY
                                                                           : cover;
        coverage->convs[i].cover = cover;
        coverage->vouched += is_covered(cover);
        excused |= cover == UNCOVERED_NO_MEMORY ||
                   (cover == UNCOVERED_CROPPED && coverage->setup->survey->site_count == 1);
    }
    coverage->proves_nothing = !coverage->vouched && !excused;
    return error->kind != ERROR_CANCELLED;
}

bool coverage_is_plain(const Coverage *coverage) {
    for (size_t i = 0; i < coverage->setup->survey->site_count; i++)
        if (coverage->convs[i].cover != COVERED)
            return false;
    return !coverage->narrow;
}

#include "diagnose/doubtful_convs.h"

#include "mistakes/gross.h"

// Evaluations' worth of replays. Half of the last resort, which is for a case that nothing else
// vouches for, is left for comparing borderline outputs.
static const double REPLAY_PASSES = 4, NARROW_PASSES = 12, LAST_RESORT_PASSES = 32;

// Below this share of the threshold, a replay is worth only what a small model's costs.
static const double HOPELESS = 1e-3;

static bool is_settled(const ConvCoverage *conv) {
    const Detection *found = conv->detections;
    return !conv->reached || !conv->samples.elements ||
           found[GROSS_WEIGHTS_LOST] == DETECTION_MISSED ||
           (found[GROSS_WEIGHTS_LOST] == DETECTION_CAUGHT &&
            (!conv->samples.can_flip || found[GROSS_KERNEL_FLIPPED] != DETECTION_UNSETTLED));
}

bool is_hopeless(const ConvCoverage *conv) {
    return !conv->partial && (!conv->effects.moves ||
                              (conv->effects.as_noise > 0 && conv->effects.as_noise < HOPELESS));
}

bool many_are_close(const Coverage *coverage) {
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

bool vouches_for(const ConvCoverage *conv) {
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

void replay_doubtful(Coverage *coverage) {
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

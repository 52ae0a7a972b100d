#include "diagnose/detection.h"

#include "tolerance/constants.h"

// Labels that a replay changes beyond doubt: no ties cover this share of an output.
static const double MANY_LABELS = 1.0 / 8;

// In multiply-adds: what any case may spend, about 30 ms; what handling a node costs besides its
// arithmetic; and how many evaluations a comparison of a borderline output takes.
static const double SMALL_WORK = 1e9, NODE_WORK = 2e4, COMPARISON_PASSES = 12;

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
    return ok || !error_is_cancellation(&scratch);
}

// Whether a change inside a passing case would have made it fail: estimated from gradients, or
// settled by a replay.
#ifndef CONVCHECK_DIAGNOSE_DETECTION_H
#define CONVCHECK_DIAGNOSE_DETECTION_H

#include "diagnose/outputs.h"
#include "graph/tape.h"

// Whether a few labels are all that the output holds. They may agree by luck.
bool output_is_few_labels(const Output *output);

// Whether sampling more noise would tell a yardstick nothing. Behind a quantizer, the noise is the
// quantizers', which the sweep itself adds up.
bool outputs_noise_is_known(const Outputs *outputs);

// Measures a change of the outputs: the case fails if the change, weighed element by element, has
// a norm above the threshold.
typedef struct {
    Outputs outputs;  // they match
    Bindings weights; // with random signs; none if only the comparison itself is to decide
    double threshold;
    bool complete; // the sweep has seen all the noise of the quantizers
} Yardstick;

// `thorough` says that the comparisons hold the whole graph's noise.
bool yardstick_make(Scope *scope, const Outputs *outputs, bool thorough, Yardstick *yardstick);

// At least how far the threshold of a yardstick that knows the noise lies above what really fails.
double yardstick_slack(const Outputs *outputs);

// Sweeps the tape from the weights, and raises the threshold above the quantizers' noise. For a
// change d of some value, <gradient, d> is then a random number whose rms is that norm.
bool yardstick_sweep(Context *context, const Tape *tape, Yardstick *yardstick,
                     GradientVisitor *visit, void *state);

// How far the quick comparison's allowance may lie below the true one.
static const double UNMEASURED_NOISE = 100;

// Work for replays. Any replay may spend `small`, which is enough for all of a small model's.
typedef struct {
    double small, reserved;
} ReplayBudget;

// Reserves that many evaluations for replays that are worth it.
ReplayBudget replay_budget(const Setup *setup, double passes);

// Pays for a replay from a point with `done` work before it, if the budget can.
bool replay_reserve(ReplayBudget *budget, const Setup *setup, double done, bool worth_it);

typedef enum { DETECTION_UNSETTLED, DETECTION_MISSED, DETECTION_CAUGHT } Detection;

typedef struct {
    const Yardstick *yardstick;
    const Evaluation *at; // where the change begins
    const Mistake *mistake;
    Hook hook;            // another way to make the change
    ReplayBudget *budget; // NULL for no limit
    bool worth_it;
} Replay;

// Unsettled if the budget or the memory does not reach.
bool replay_detect(Context *context, const Replay *replay, Detection *detection);

#endif

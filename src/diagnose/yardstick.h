// Weighing a change of a passing case's outputs against their allowances, and sweeping that back.
#ifndef CONVCHECK_DIAGNOSE_YARDSTICK_H
#define CONVCHECK_DIAGNOSE_YARDSTICK_H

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

#endif

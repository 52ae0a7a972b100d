// One evaluation of a case, as the model has it or with a mistake, held against what is stored.
#ifndef CONVCHECK_DIAGNOSE_OUTPUTS_H
#define CONVCHECK_DIAGNOSE_OUTPUTS_H

#include "diagnose/options.h"
#include "mistakes/replay.h"
#include "tolerance/history.h"
#include "tolerance/noise_floor.h"

// What is to be computed from what.
typedef struct {
    const Graph *graph;
    const Survey *survey;
    const JudgeOptions *options;
    Bindings given, stored;
    bool other_reading; // of disputed operators
    Schedule schedule;
} Setup;

// Makes the schedule, once the other fields are set.
bool setup_prepare(Scope *scope, Setup *setup);

typedef enum {
    OUTPUT_UNJUDGED, // it could not be computed, or what is stored cannot be held
    OUTPUT_OTHER_SHAPE,
    OUTPUT_COMPARED,
} OutputState;

typedef struct {
    int value;
    const Tensor *stored;
    Slot computed;
    History history;
    OutputState state;
    const ConvSite *lone_conv; // set if it is a bare conv of exactly known operands
    Comparison comparison;     // OUTPUT_COMPARED, after outputs_compare
    NoiseSamples noise;        // what was measured for it, if anything
} Output;

typedef struct {
    const Setup *setup;
    const Mistake *mistake; // or NULL
    size_t count;
    Output *items; // one for each stored tensor
} Outputs;

// Finishes the evaluation and takes the stored values' counterparts from it.
bool outputs_collect(Scope *scope, const Setup *setup, Evaluation *evaluation, Outputs *outputs);

// Evaluates from the start, or onwards from where `from` stands. Both it and the mistake may be
// NULL.
bool outputs_compute(Scope *scope, const Setup *setup, const Evaluation *from,
                     const Mistake *mistake, Outputs *outputs);

// The same with one more hook, which comes first, or with `only_small`.
bool outputs_compute_with(Scope *scope, const Setup *setup, const Evaluation *from,
                          const Mistake *mistake, Hook hook, bool only_small, Outputs *outputs);

// Visits each conv that a stored value depends on, with its data, in an evaluation under `mistake`
// (may be NULL). `at` stands right before the conv, and `scratch` is closed after the visit.
typedef bool ConvVisitor(void *state, Scope *scratch, const Evaluation *at);
bool setup_visit_convs(Context *context, const Setup *setup, const Mistake *mistake,
                       ConvVisitor *visit, void *state);

// Options for a replay, in which a node that no longer fits leaves what depends on it unjudged.
// The first hook is free.
EvaluationOptions replay_options(const Setup *setup, const Mistake *mistake);

// Compares each output within the tolerance of that arithmetic.
bool outputs_compare(Scope *scope, Outputs *outputs, Precision precision);

bool output_differs(const Output *output);

// Whether everything stored was compared and agrees in a way that means something.
bool outputs_match(const Outputs *outputs);

// Whether each stored tensor's shape can be the computed one.
bool outputs_shapes_fit(const Outputs *outputs);

const Cause *precision_cause(Precision precision);
DType precision_type(Precision precision);

#endif

// One evaluation of a case, as the model has it or with a mistake, held against what is stored.
#ifndef CONVCHECK_DIAGNOSE_OUTPUTS_H
#define CONVCHECK_DIAGNOSE_OUTPUTS_H

#include "diagnose/options.h"
#include "mistakes/replay.h"
#include "tolerance/comparison.h"
#include "tolerance/history.h"
#include "tolerance/tail.h"

// What is to be computed from what.
typedef struct {
    const Graph *graph;
    const Survey *survey;
    const JudgeOptions *options;
    Bindings given, stored;
    const unsigned *other_readings; // optional: for each node, as in its OpCall
    Schedule schedule;
    Tails tails;
} Setup;

// Makes the schedule and finds the tails, once the other fields are set.
bool setup_prepare(Scope *scope, Setup *setup);

// The same, but also computes the weights of convs that nothing stored depends on.
bool setup_prepare_with_weights(Scope *scope, Setup *setup);

typedef enum {
    OUTPUT_UNJUDGED, // it could not be computed, or what is stored cannot be held
    OUTPUT_OTHER_SHAPE,
    OUTPUT_COMPARED,
} OutputState;

typedef struct {
    int value;
    const Tensor *stored;
    const Tensor *unarranged; // what was stored, if selection.h has arranged its rows
    Slot computed;
    History history;
    OutputState state;
    Comparison comparison; // OUTPUT_COMPARED, after outputs_compare
    size_t tied_rows;      // that near ties have replaced, so that they were not compared
    bool mostly_tied;
    bool unseen_outcome; // ties decide some rows, but no sample has chosen the stored ones
} Output;

typedef struct {
    Scope scope;
    Tails tails; // with their tensors
    size_t elements;
} TailValues;

typedef struct {
    const Setup *setup;
    const Mistake *mistake; // or NULL
    size_t count;
    Output *items;     // one for each stored tensor
    TailValues *tails; // optional
} Outputs;

// Finishes the evaluation and takes the stored values' counterparts from it.
bool outputs_collect(Scope *scope, const Setup *setup, Evaluation *evaluation, Outputs *outputs);

// Makes way for a pass over the whole graph, if the tails' values are large. Later comparisons,
// also of copies of the outputs, then sample all of it.
void outputs_release_tails(const Outputs *outputs);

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

// Compares each output within the tolerance of that arithmetic. Samples the noise only until the
// verdict is clear, so an output that agrees may have more noise than its comparison says.
bool outputs_compare(Scope *scope, Outputs *outputs, Precision precision);

// The same, but each comparison holds the noise of the whole graph.
bool outputs_compare_thoroughly(Scope *scope, Outputs *outputs, Precision precision);

bool output_differs(const Output *output);
bool any_output_differs(const Outputs *outputs);

// Whether everything stored was compared and agrees in a way that means something.
bool outputs_match(const Outputs *outputs);

// Whether each stored tensor's shape can be the computed one.
bool outputs_shapes_fit(const Outputs *outputs);

const Cause *precision_cause(Precision precision);

#endif

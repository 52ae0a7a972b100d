// One evaluation of a case, under the right reading or a wrong one, held against what is stored.
#ifndef CONVCHECK_DIAGNOSE_OUTPUTS_H
#define CONVCHECK_DIAGNOSE_OUTPUTS_H

#include "graph/survey.h"
#include "judge/judge.h"
#include "tolerance/noise_floor.h"

// What is to be computed from what.
typedef struct {
    const Graph *graph;
    const Survey *survey;
    const JudgeOptions *options;
    Bindings given, stored;
    bool other_reading; // of disputed operators
    Schedule schedule;
} Inquiry;

// Makes the schedule, once the other fields are set.
bool inquiry_prepare(Scope *scope, Inquiry *inquiry);

typedef enum {
    STANDING_UNJUDGED, // it could not be computed, or what is stored cannot be held
    STANDING_OTHER_SHAPE,
    STANDING_COMPARED,
} Standing;

typedef struct {
    int value;
    const Tensor *stored;
    Slot computed;
    Standing standing;
    const ConvSite *lone_conv; // set if it is a bare conv of exactly known operands
    Comparison comparison;     // STANDING_COMPARED, after trial_judge
    NoiseSamples noise;        // what was measured for it, if anything
} TrialOutput;

typedef struct {
    const Inquiry *inquiry;
    const Replay *replay; // or NULL
    size_t count;
    TrialOutput *outputs; // one for each stored tensor
} Trial;

// Finishes the evaluation and takes the stored values' counterparts from it.
bool trial_collect(Scope *scope, const Inquiry *inquiry, Evaluation *evaluation, Trial *trial);

// Evaluates from the start, or onwards from where `from` stands.
bool trial_run(Scope *scope, const Inquiry *inquiry, const Evaluation *from,
               EvaluationOptions options, Trial *trial);

// Visits each conv that a stored value depends on, with its data, in an evaluation under `replay`
// (may be NULL). `at` stands right before the conv, and `scratch` is closed after the visit.
typedef bool ConvVisitor(void *state, Scope *scratch, const Evaluation *at);
bool inquiry_visit_convs(Context *context, const Inquiry *inquiry, const Replay *replay,
                         ConvVisitor *visit, void *state);

// Options for a replay, in which a node that no longer fits ends the evaluation with
// ERROR_INVALID only if a stored value depends on it.
EvaluationOptions replay_options(const Replay *replay);

// Compares each output within the tolerance of that arithmetic.
bool trial_judge(Scope *scope, Trial *trial, Precision precision);

bool output_differs(const TrialOutput *output);

// Whether everything stored was compared and agrees in a way that means something.
bool trial_matches(const Trial *trial);

// Whether each stored tensor's shape can be the computed one.
bool trial_shapes_fit(const Trial *trial);

const Cause *precision_cause(Precision precision);
DType precision_type(Precision precision);

#endif

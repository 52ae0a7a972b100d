// What is worth saying about a model's convs, whatever the stored outputs are.
#ifndef CONVCHECK_JUDGE_FINDINGS_H
#define CONVCHECK_JUDGE_FINDINGS_H

#include "conv/warnings.h"
#include "graph/evaluation.h"
#include "graph/survey.h"
#include "judge/judge.h"

typedef struct BiasUse BiasUse;

// Gathers findings into a result. Start one with the first five fields.
typedef struct {
    Scope *scope, *scratch;
    const Graph *graph;
    const JudgeOptions *options;
    CaseResult *result;
    bool non_finite_weights;     // seen so far
    bool overflow;               // likewise
    bool training_mode;          // likewise
    bool erased;                 // by a quantizer, likewise
    const Node *erased_output;   // the quantizer that has erased a part of a stored tensor
    const Node *overflowing_sum; // the first that may have one inside it
    BiasUse *biases;             // for each value, the first conv that has it as its bias
} Findings;

// Adds the warning, unless it is to be ignored. A NULL message is a failed allocation.
bool warn(Findings *findings, WarningId id, const Node *node, const char *message);

// Invalid nodes, and valid ones that stand on a corner.
bool inspect_survey(Findings *findings, const Survey *survey);

// Warnings from the weights of a conv whose infer has passed.
bool inspect_weights(Findings *findings, const OpCall *call);

// For a hook: warns of the first value that leaves the range of its type.
bool inspect_range(Findings *findings, Moment moment, const Evaluation *at, const OpCall *call);

// For a hook: warns of the first node in training mode.
bool inspect_mode(Findings *findings, Moment moment, const Evaluation *at, const OpCall *call);

// For a call that is ready: warns of the first part of a tensor that a quantizer erases.
bool inspect_scale(Findings *findings, const Bindings *stored, const Evaluation *at,
                   const OpCall *call);

// Adds a sentence on the rules that unknown sizes left untested, if there are any.
void describe_untested(const Survey *survey, Text *text);

#endif

// The `explain` command: one output element, term by term.
#ifndef CONVCHECK_COMMANDS_EXPLAIN_EXPLAIN_H
#define CONVCHECK_COMMANDS_EXPLAIN_EXPLAIN_H

#include "commands/subject_mistake.h"
#include "conv/definition.h"

typedef struct {
    int count; // 0 if none was given
    int64_t values[MAX_RANK];
} Index;

typedef struct {
    SubjectChoice choice;
    Index at;
    Strings causes; // of a mistake to show beside it
    JudgeOptions judge;
} ExplainTask;

typedef struct {
    ConvTerm read; // where the mistake takes the operands to lie
    bool in_padding;
    int64_t x_index[MAX_RANK], w_index[MAX_RANK]; // in the stored layout
    MovedTap moved;                               // in a DeformConv, whose `x` includes the mask
    double x, w, product;
    double sum; // so far, without the bias
} Term;

// One element, as the model has it or under a mistake.
typedef struct {
    ConvProblem problem; // as read
    Shape shape;         // of Y
    bool summed;         // false if the convolution has no such element
    size_t term_count;
    Term *terms; // the same number for each input channel of the group
    double sum, bias;
    bool has_value;
    double value;  // sum + bias, unless the mistake reworks Y afterwards
    bool reworked; // it does so
    bool agrees;   // with the expected value, within `check`'s tolerance
} Derivation;

typedef struct {
    SurveyedCase surveyed;
    Baseline baseline; // if anything that is shown has an expected value
    Subject subject;
    bool with_outer_pad;
    Index at;
    const char *why_here; // optional: how the element was picked
    bool has_stored;
    double stored;
    Derivation right;
    Mistake mistake; // no variants unless causes were given; the rest belongs to it
    const char *said;
    bool diagnosed; // it reproduces all that is stored
    Derivation wrong;
} Explained;

bool task_explain(Scope *scope, const ExplainTask *task, Explained *explained);

#endif

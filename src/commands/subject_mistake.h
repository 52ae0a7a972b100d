// From the causes that a user names to a reading of one conv: what `explain --as` shows and
// `fix --cause` applies.
#ifndef CONVCHECK_COMMANDS_SUBJECT_MISTAKE_H
#define CONVCHECK_COMMANDS_SUBJECT_MISTAKE_H

#include "commands/subject.h"
#include "judge/judge.h"

// The error suggests the nearest id.
const Cause *cause_require(Scope *scope, const char *id);

// The first variant of each of the causes.
bool mistake_of_ids(Scope *scope, const Strings *ids, Mistake *mistake);

// "kernel-flipped,bias-dropped"
Snippet mistake_ids_text(const Mistake *mistake);

// What differs, to follow "with": "the kernel reversed, and no bias".
char *mistake_text(Scope *scope, const Mistake *mistake, const MistakenConv *conv);

typedef struct {
    CaseResult result; // only if the case has stored tensors
    bool found;        // a replay of the causes asked for reproduces them
    Mistake mistake;
    Precision precision;  // the arithmetic within which it does
    const ConvSite *site; // the named conv, else the replay's first, else the usual one
} Diagnosed;

// Judges the case, and looks for an explanation with these causes; in that node, if one is named.
bool subject_diagnose(Scope *scope, const SurveyedCase *surveyed, const JudgeOptions *options,
                      const Mistake *causes, const char *node, Diagnosed *diagnosed);

typedef struct {
    Subject subject; // with its outer Pad if the replay counts that
    Mistake mistake;
    MistakenConv conv; // prepared
} MistakenSubject;

// Takes the diagnosed variants, or else the first that change the output, or else the first that
// fit. Fails if a cause does not apply to the node.
bool subject_with_mistake(Scope *scope, const SurveyedCase *surveyed, const Diagnosed *diagnosed,
                          const Mistake *causes, MistakenSubject *mistaken);

// For each element of an operand as a reading has it, its offset in the stored operand. A tensor
// has no data where the reading leaves the elements in place, or does more than move them.
typedef struct {
    Tensor x, w, b;
} Provenance;

bool mistake_provenance(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                        const ConvProblem *read, Provenance *provenance);

#endif

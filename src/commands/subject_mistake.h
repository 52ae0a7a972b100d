// From the causes that a user names to a reading of one conv: what `explain --as` shows and
// `fix --cause` applies.
#ifndef CONVCHECK_COMMANDS_SUBJECT_MISTAKE_H
#define CONVCHECK_COMMANDS_SUBJECT_MISTAKE_H

#include "commands/subject.h"
#include "judge/judge.h"

// The error suggests the nearest id.
const Cause *cause_require(Scope *scope, const char *id);

// The first variant of each of the causes.
bool reading_of_ids(Scope *scope, const Strings *ids, Reading *reading);

// "kernel-flipped,bias-dropped"
Snippet reading_ids_text(const Reading *reading);

// What differs, to follow "with": "the kernel reversed, and no bias".
char *outcome_text(Scope *scope, const Reading *reading, const Outcome *outcome);

typedef struct {
    CaseResult result; // only if the case has stored tensors
    bool found;        // a replay of the causes asked for reproduces them
    Replay replay;
    Precision precision;  // the arithmetic within which it does
    const ConvSite *site; // the named conv, else the replay's first, else the usual one
} Diagnosed;

// Judges the case, and looks for an explanation with these causes; in that node, if one is named.
bool subject_diagnose(Scope *scope, const SurveyedCase *surveyed, const JudgeOptions *options,
                      const Reading *causes, const char *node, Diagnosed *diagnosed);

typedef struct {
    Subject subject; // with its outer Pad if the replay counts that
    Replay replay;
    Outcome outcome; // prepared
} Misread;

// Takes the diagnosed variants, or else the first that change the output, or else the first that
// fit. Fails if a cause does not apply to the node.
bool subject_misread(Scope *scope, const SurveyedCase *surveyed, const Diagnosed *diagnosed,
                     const Reading *causes, Misread *misread);

// For each element of an operand as a reading has it, its offset in the stored operand. A tensor
// has no data where the reading leaves the elements in place, or does more than move them.
typedef struct {
    Tensor x, w, b;
} Provenance;

bool reading_provenance(Scope *scope, const Reading *reading, const ConvProblem *problem,
                        const ConvProblem *read, Provenance *provenance);

#endif

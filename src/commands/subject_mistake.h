// From the causes that a user names to a mistake in one conv: what `explain --as` shows and
// `fix --cause` applies.
#ifndef CONVCHECK_COMMANDS_SUBJECT_MISTAKE_H
#define CONVCHECK_COMMANDS_SUBJECT_MISTAKE_H

#include "commands/subject_expected.h"

// For the commands that work on a conv. The error suggests the nearest id, or tells where another
// cause lies.
bool require_conv_causes(Scope *scope, const Strings *ids);

// The first variant of each of the causes.
bool mistake_of_ids(Scope *scope, const Strings *ids, Mistake *mistake);

// "kernel-flipped,bias-dropped"
Snippet mistake_ids_text(const Mistake *mistake);

// What differs, to follow "with": "the kernel reversed, and no bias".
char *mistake_text(Scope *scope, const Mistake *mistake, const MistakenConv *conv);

typedef struct {
    Subject subject; // with its outer Pad if the mistake counts that
    Mistake mistake;
    MistakenConv conv; // prepared
} MistakenSubject;

// Takes the diagnosed variants, or else the first that change the output, or else the first that
// fit. Fails if a cause does not apply to the node.
bool subject_with_mistake(Scope *scope, const SurveyedCase *surveyed, const Diagnosed *diagnosed,
                          const Mistake *causes, MistakenSubject *mistaken);

// For each element of an operand as a mistake has it, its offset in the stored operand. A tensor
// has no data where the mistake leaves the elements in place, or does more than move them.
typedef struct {
    Tensor x, w, b;
} Provenance;

bool mistake_provenance(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                        const ConvProblem *read, Provenance *provenance);

#endif

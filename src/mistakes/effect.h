// What a mistake does to one conv's output.
#ifndef CONVCHECK_MISTAKES_EFFECT_H
#define CONVCHECK_MISTAKES_EFFECT_H

#include "mistakes/cause.h"

// Equal for two tensors that differ at most by the order of their sums.
typedef struct {
    Shape shape;
    double sum, magnitude;
} Fingerprint;

Fingerprint fingerprint_of(const Tensor *tensor);
bool fingerprints_agree(const Fingerprint *a, const Fingerprint *b);

// Whether a prepared conv is the problem itself, as far as can be told without computing.
bool conv_is_unchanged(const MistakenConv *conv, const ConvProblem *problem);

// Whether the mistake is possible and gives another output. `conv` is left prepared.
bool mistake_changes_output(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                            MistakenConv *conv, bool *changes);

ConvProblem problem_without_data(const ConvProblem *problem);

#endif

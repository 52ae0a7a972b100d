// The rank and the null space of a plan of one group and one item, from the definition's terms.
#ifndef CONVCHECK_COMMANDS_LAWS_RANK_H
#define CONVCHECK_COMMANDS_LAWS_RANK_H

#include "conv/plan.h"

typedef enum { RANK_UNKNOWN, RANK_FULL, RANK_DEFICIENT } RankKind;

typedef struct {
    RankKind kind; // unknown if the budget does not reach
    int64_t group; // the first whose columns are dependent
    int64_t column;
} Rank;

// `w` holds the weights of `groups` groups, one after the other. The work is taken off `budget`.
// Full rank modulo a prime proves full rank. A deficiency is one modulo two primes.
bool exact_rank(Scope *scope, const ConvPlan *plan, const double *w, int64_t groups, double *budget,
                Rank *rank);

// An input that the plan maps to zero, but for rounding, if the columns up to `column` are
// dependent. It has no data if that is too much work.
bool null_vector(Scope *scope, const ConvPlan *plan, const double *w, int64_t column, Tensor *x);

#endif

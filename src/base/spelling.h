// Guessing what a misspelt name stands for.
#ifndef CONVCHECK_BASE_SPELLING_H
#define CONVCHECK_BASE_SPELLING_H

#include "base/text.h"

// `Spelling spelling = {.typed = word}`, then offer it each known name.
typedef struct {
    const char *typed;
    const char *nearest; // NULL while nothing is close
    size_t distance;
} Spelling;

void spelling_offer(Spelling *spelling, const char *known);

// "; did you mean 'strides'?", or "".
Snippet spelling_hint(const Spelling *spelling);

#endif

// The conformance suite, as named recipes (docs/suite.md).
#ifndef CONVCHECK_SUITE_GENERATE_H
#define CONVCHECK_SUITE_GENERATE_H

#include "suite/recipe.h"

enum { MAX_RANDOM_CASES = 100000 };

typedef struct {
    DType type;
    uint64_t seed;        // decides the values and the random cases, but no fixed case's shapes
    int64_t random_count; // cases beyond the fixed ones
} SuiteOptions;

typedef struct {
    const char *name; // unique; ends in "_corner_ID" for each ruling that the case rests on
    Recipe recipe;
} SuiteCase;

typedef struct {
    size_t count;
    SuiteCase *cases;
} Suite;

bool suite_generate(Scope *scope, const SuiteOptions *options, Suite *suite);

#endif

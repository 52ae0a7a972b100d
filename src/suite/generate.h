// The conformance suite, as named recipes (docs/testing.md).
#ifndef CONVCHECK_SUITE_GENERATE_H
#define CONVCHECK_SUITE_GENERATE_H

#include "base/shard.h"
#include "formats/cases/source.h"
#include "suite/recipe.h"

enum { MAX_RANDOM_CASES = 100000 };

typedef struct {
    DType type;
    uint64_t seed;        // decides the values and the random cases, but no fixed case's shapes
    int64_t random_count; // cases beyond the fixed ones
    bool large;           // also the cases that take minutes and gigabytes
    // A case is taken if there is no filter, or if it meets all of one's terms. Commas part the
    // terms: a family, a feature, or a shell pattern for a part of the name; "!" negates one.
    Strings filters;
    Shard shard;
} SuiteOptions;

typedef struct {
    const char *name; // unique; ends in "_corner_ID" for each ruling that the case rests on
    const char *family;
    bool searched; // a failure always gets a search for its cause
    Recipe recipe;
} SuiteCase;

typedef struct {
    size_t count;
    SuiteCase *cases;
} Suite;

// Fails if the filters leave nothing.
bool suite_generate(Scope *scope, const SuiteOptions *options, Suite *suite);

#endif

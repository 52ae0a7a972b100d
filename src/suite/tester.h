// Putting one case to a runtime, and judging what comes back.
#ifndef CONVCHECK_SUITE_TESTER_H
#define CONVCHECK_SUITE_TESTER_H

#include "judge/judge.h"
#include "suite/adapter.h"
#include "suite/model.h"

typedef struct {
    Scope *scope; // holds what it learns
    Adapter *adapter;
    double timeout; // the adapter's
    JudgeOptions judge;
    uint64_t seed;
    // What the recipes so far have taught.
    size_t pair_searches;
    Causes shown;
} Tester;

typedef struct {
    AnswerKind answer;
    CaseResult result;
    bool unsearched;          // the values are wrong, and no cause was looked for
    size_t request;           // of a series: the one that the rest is about
    Bindings outputs;         // the runtime's, if they were asked for
    const char *model, *kept; // optional, as in a FailureGroup: a part of a model that fails alone
} Observation;

// How to run a recipe.
typedef struct {
    uint64_t seed;
    bool search; // for a cause, which takes far longer than a verdict
    bool keep_outputs;
} RecipeRun;

// The runtime's outputs take the place of any stored ones. `model_file` is as for adapter_run.
bool tester_run_case(Scope *scope, Tester *tester, const Case *test_case, const char *model_file,
                     Observation *seen);

// The options by which a recipe's outputs are judged.
JudgeOptions recipe_judging(const Recipe *recipe, JudgeOptions options);

// The result's path and name are left empty. A series gives its first request that does not pass.
bool tester_run_recipe(Scope *scope, Tester *tester, const Recipe *recipe, RecipeRun how,
                       Observation *seen);

static inline bool has_wrong_values(const Observation *seen) {
    return seen->answer == ANSWER_OUTPUTS && seen->result.verdict == VERDICT_FAIL;
}

// After one of the above failed: whether the error ends the run, and not only that case.
bool tester_must_stop(const Scope *scope, const Tester *tester);

// The way in which a case went wrong: one or two causes, or else only the kind of answer.
typedef struct {
    AnswerKind answer;
    const char *causes[2];
} Symptom;

enum { NOT_SHOWN = 1 << 20 };

// A failed or refused case has one symptom for each explanation, the likeliest first, or else one.
size_t symptom_count(const Observation *seen);
Symptom symptom_at(const Observation *seen, size_t position);

// Its position among the case's symptoms, or NOT_SHOWN.
size_t symptom_position(const Observation *seen, const Symptom *symptom);

// Wrong values without a cause. Any wrong values count as showing it, when shrinking.
static inline bool symptom_is_unexplained(const Symptom *symptom) {
    return symptom->answer == ANSWER_OUTPUTS && !symptom->causes[0];
}

bool symptom_equal(const Symptom *a, const Symptom *b);

// "kernel-flipped + bias-dropped", "unexplained", "crash"
Snippet symptom_text(const Symptom *symptom);

#endif

#include "suite/tester.h"

#include "judge/runtime_wording.h"

#include <math.h>

// Trying every pair of causes is slow. After this many recipes that no single cause explains, only
// causes that the runtime has shown are paired. A count, unlike a clock, keeps reports repeatable.
enum { THOROUGH_SEARCHES = 6 };
// A large model has many probes.
static const double SECONDS_FOR_A_RECIPE = 5;

static bool record_answer(Scope *scope, const Answer *answer, CaseResult *result) {
    static const char *const FINDINGS[] = {[ANSWER_REFUSED] = "runtime-refused",
                                           [ANSWER_ERROR] = "runtime-error",
                                           [ANSWER_CRASH] = "runtime-crash",
                                           [ANSWER_HANG] = "runtime-hang",
                                           [ANSWER_GARBLED] = "runtime-garbled"};
    bool refused = answer->kind == ANSWER_REFUSED;
    result->verdict = refused ? VERDICT_UNCHECKED : VERDICT_FAIL;
    result->message = text_copy(scope, answer->message);
    return result->message &&
           result_add_finding(scope, result, FINDINGS[answer->kind],
                              refused ? LEVEL_NOTE : LEVEL_ERROR, "", answer->message);
}

static bool run_and_judge(Scope *scope, Tester *tester, const Case *test_case,
                          const char *model_file, const JudgeOptions *options, Observation *seen) {
    Scope scratch = scope_open(scope->context);
    Case answered = {test_case->path, test_case->name, test_case->graph,
                     .inputs = test_case->inputs, .worked = test_case->worked};
    Answer answer = {0};
    bool ok = adapter_run(&scratch, tester->adapter, test_case, model_file, &answer);

    answered.stored = answer.outputs;
    seen->answer = answer.kind;
    ok = ok && judge_case(scope, &answered, options, &seen->result) &&
         result_name_runtime(scope, &seen->result) &&
         (answer.kind == ANSWER_OUTPUTS || record_answer(scope, &answer, &seen->result));
    scope_close(&scratch);
    return ok;
}

bool tester_run_case(Scope *scope, Tester *tester, const Case *test_case, const char *model_file,
                     Observation *seen) {
    return run_and_judge(scope, tester, test_case, model_file, &tester->judge, seen);
}

static bool learn_from(Tester *tester, const Observation *seen) {
    if (seen->answer != ANSWER_OUTPUTS || !symptom_count(seen))
        return true;
    Symptom likeliest = symptom_at(seen, 0);
    tester->pair_searches +=
        !likeliest.causes[0] || likeliest.causes[1] || cause_find(likeliest.causes[0])->fitted;
    for (size_t i = 0; i < COUNT_OF(likeliest.causes) && likeliest.causes[i]; i++) {
        const Cause *cause = cause_find(likeliest.causes[i]);
        if ((likeliest.causes[1] || !cause->fitted) &&
            !causes_add(tester->scope, &tester->shown, cause))
            return false;
    }
    return true;
}

bool tester_run_recipe(Scope *scope, Tester *tester, const Recipe *recipe, Observation *seen) {
    Scope scratch = scope_open(scope->context);
    JudgeOptions options = tester->judge;
    options.search_seconds = fmin(options.search_seconds, SECONDS_FOR_A_RECIPE);
    options.model_is_right = true;
    options.paired = tester->pair_searches < THOROUGH_SEARCHES ? NULL : &tester->shown;
    Case test_case;
    bool ok = recipe_case(&scratch, recipe, tester->seed, &test_case) &&
              run_and_judge(scope, tester, &test_case, NULL, &options, seen) &&
              learn_from(tester, seen);
    scope_close(&scratch);
    return ok;
}

bool tester_must_stop(const Scope *scope, const Tester *tester) {
    return scope_error(scope)->kind == ERROR_CANCELLED || adapter_is_unusable(tester->adapter);
}

size_t symptom_count(const Observation *seen) {
    if (seen->result.explanation_count)
        return seen->result.explanation_count;
    return seen->answer != ANSWER_OUTPUTS || seen->result.verdict == VERDICT_FAIL;
}

Symptom symptom_at(const Observation *seen, size_t position) {
    Symptom symptom = {.answer = seen->answer};
    const CaseResult *result = &seen->result;
    for (int i = 0; result->explanation_count && i < result->explanations[position].cause_count;
         i++)
        symptom.causes[i] = result->explanations[position].causes[i];
    return symptom;
}

// Ids come from the table of causes, so equal ones have one address.
bool symptom_equal(const Symptom *a, const Symptom *b) {
    return a->answer == b->answer && a->causes[0] == b->causes[0] && a->causes[1] == b->causes[1];
}

size_t symptom_position(const Observation *seen, const Symptom *symptom) {
    for (size_t i = 0; i < symptom_count(seen); i++) {
        Symptom shown = symptom_at(seen, i);
        if (symptom_equal(&shown, symptom))
            return i;
    }
    return NOT_SHOWN;
}

Snippet symptom_text(const Symptom *symptom) {
    if (symptom->causes[1])
        return snippet_format("%s + %s", symptom->causes[0], symptom->causes[1]);
    const char *nameless =
        symptom->answer == ANSWER_OUTPUTS ? "unexplained" : answer_name(symptom->answer);
    return snippet_format("%s", symptom->causes[0] ? symptom->causes[0] : nameless);
}

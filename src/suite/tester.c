#include "suite/tester.h"

#include "judge/output_result.h"
#include "judge/runtime_wording.h"

// Trying every pair of causes is slow. After this many recipes that no single cause explains, only
// causes that the runtime has shown are paired. A count, unlike a clock, keeps reports repeatable.
enum { THOROUGH_SEARCHES = 6 };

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

static bool judge_answer(Scope *scope, const Case *test_case, const Answer *answer,
                         const JudgeOptions *options, Observation *seen) {
    Case answered = {test_case->path,   test_case->name,           test_case->graph,
                     test_case->inputs, .stored = answer->outputs, .worked = test_case->worked};
    *seen = (Observation){.answer = answer->kind};
    return judge_case(scope, &answered, options, &seen->result) &&
           result_name_runtime(scope, &seen->result) &&
           (answer->kind == ANSWER_OUTPUTS || record_answer(scope, answer, &seen->result));
}

bool tester_run_case(Scope *scope, Tester *tester, const Case *test_case, const char *model_file,
                     Observation *seen) {
    Scope scratch = scope_open(scope->context);
    Answer answer = {0};
    bool ok = adapter_run(&scratch, tester->adapter, test_case, model_file, &answer) &&
              judge_answer(scope, test_case, &answer, &tester->judge, seen);
    scope_close(&scratch);
    return ok;
}

static bool learn_from(Tester *tester, const Observation *seen) {
    if (!has_wrong_values(seen) || seen->unsearched)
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

JudgeOptions recipe_judging(const Recipe *recipe, JudgeOptions options) {
    // The tolerance lets a tie go either way, but here no rounding can have made it one.
    if (recipe->values == VALUES_TIES && !options.fixed_tolerance) {
        options.fixed_tolerance = true;
        options.rtol = options.atol = 0;
    }
    options.model_is_right = true;
    options.no_coverage |= !options.blind_spots; // a recipe's values are made to hide nothing
    return options;
}

static bool reword(Scope *scope, bool search, size_t request_count, Observation *seen) {
    CaseResult *result = &seen->result;
    seen->unsearched = !search && has_wrong_values(seen);
    if (seen->unsearched) {
        Text message = {.scope = scope};
        result->remark = "The cause was looked for in the simpler cases of its group.";
        result->search_cut_short = true;
        describe_mismatch(result, &message);
        text_add(&message, " %s", result->remark);
        if (!(result->message = text_finish(&message)) || !result_name_runtime(scope, result))
            return false;
    }
    if (seen->request && result->verdict != VERDICT_PASS)
        result->message = text_format(scope, "In request %zu of %zu: %s", seen->request + 1,
                                      request_count, result->message);
    return result->message != NULL;
}

static bool keep_outputs(Scope *scope, const Answer *answer, Observation *seen) {
    bool ok = true;
    for (size_t i = 0; ok && i < answer->outputs.count; i++) {
        Binding output = answer->outputs.items[i];
        ok = !output.tensor.data ||
             (tensor_detach(scope, &output.tensor) &&
              bindings_add(scope, &seen->outputs, output.value, &output.tensor));
    }
    return ok;
}

bool tester_run_recipe(Scope *scope, Tester *tester, const Recipe *recipe, RecipeRun how,
                       Observation *seen) {
    Scope scratch = scope_open(scope->context);
    JudgeOptions options = recipe_judging(recipe, tester->judge);
    bool search = how.search || options.search_seconds <= 0;
    options.search_seconds = how.search ? options.search_seconds : 0;
    options.paired = tester->pair_searches < THOROUGH_SEARCHES ? NULL : &tester->shown;
    Requests requests;
    Answer answers[SERIES_REQUESTS];
    bool ok =
        recipe_requests(&scratch, recipe, how.seed, &requests) &&
        adapter_run_series(&scratch, tester->adapter, requests.items, requests.count, answers);
    for (size_t i = 0; ok && i < requests.count && (!i || seen->result.verdict == VERDICT_PASS);
         i++) {
        ok = judge_answer(scope, &requests.items[i], &answers[i], &options, seen);
        seen->request = i;
    }
    ok = ok && reword(scope, search, requests.count, seen) && learn_from(tester, seen) &&
         (!how.keep_outputs || keep_outputs(scope, &answers[seen->request], seen));
    scope_close(&scratch);
    return ok;
}

bool tester_must_stop(const Scope *scope, const Tester *tester) {
    return error_is_cancellation(scope) || adapter_is_unusable(tester->adapter);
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

#include "suite/shrinker.h"

#include <string.h>

static bool has_time(Shrinker *shrinker) {
    double longest = shrinker->symptom->answer == ANSWER_HANG ? shrinker->tester->timeout : 0;
    shrinker->shrunk->cut_short |= clock_seconds() + longest > shrinker->deadline;
    return !shrinker->failed && !shrinker->shrunk->cut_short;
}

// The symptom's position in what the runtime makes of the recipe.
static size_t observe(Scope *scope, Shrinker *shrinker, const Recipe *recipe, Observation *seen) {
    const Symptom *symptom = shrinker->symptom;
    RecipeRun how = {shrinker->shrunk->seed, symptom->causes[0] != NULL, .keep_outputs = true};
    bool ran = tester_run_recipe(scope, shrinker->tester, recipe, how, seen);
    shrinker->failed |= !ran && tester_must_stop(scope, shrinker->tester);
    if (!ran)
        *seen = (Observation){.result.verdict = VERDICT_ERROR};
    return symptom_position(seen, symptom);
}

static bool may_try(Shrinker *shrinker, const Recipe *candidate) {
    const Recipe *recipe = &shrinker->shrunk->recipe;
    return has_time(shrinker) && recipe_is_valid(candidate) &&
           !(recipe_corners(candidate) & ~recipe_corners(recipe)) &&
           !triggers_entered(shrinker->other_bugs, recipe, candidate);
}

bool shrinker_attempt(Shrinker *shrinker, const Recipe *candidate) {
    Shrunk *shrunk = shrinker->shrunk;
    if (!may_try(shrinker, candidate))
        return false;
    Scope scratch = scope_open(shrinker->scope->context);
    Observation seen;
    size_t position = observe(&scratch, shrinker, candidate, &seen);
    bool shown = position != NOT_SHOWN && position <= shrinker->position;
    Shrunk *step = shown ? APPEND(shrinker->scope, shrinker->steps, shrinker->step_count) : NULL;
    if (step) {
        *step = *shrunk = (Shrunk){*candidate, shrunk->seed, .recurs = true, .seen = seen};
        shrinker->position = position;
        shrinker->changed = true;
        scope_merge(shrinker->scope, &scratch);
    }
    shrinker->failed |= shown && !step;
    scope_close(&scratch);
    return step != NULL;
}

TestResult shrinker_test(Shrinker *shrinker, const Recipe *recipe) {
    if (!may_try(shrinker, recipe))
        return NEITHER;
    Scope scratch = scope_open(shrinker->scope->context);
    Observation seen;
    bool shown = observe(&scratch, shrinker, recipe, &seen) != NOT_SHOWN;
    scope_close(&scratch);
    return shown ? SHOWS_IT : seen.result.verdict == VERDICT_PASS ? PASSES : NEITHER;
}

// Values without a cause may be what earlier cases left in memory, and a tiny case may then be
// right in a new process. Goes back, in growing strides, to one that is wrong there too.
void confirm_in_new_process(Shrinker *shrinker) {
    for (size_t back = 1; back <= shrinker->step_count && has_time(shrinker); back *= 2) {
        const Shrunk *step = &shrinker->steps[shrinker->step_count - back];
        adapter_restart(shrinker->tester->adapter);
        if (shrinker_test(shrinker, &step->recipe) == SHOWS_IT) {
            *shrinker->shrunk = *step;
            return;
        }
    }
}

Recipe shrinker_with_field(const Shrinker *shrinker, const void *field, const void *value,
                           size_t size) {
    Recipe changed = shrinker->shrunk->recipe;
    ptrdiff_t offset = (const char *)field - (const char *)&shrinker->shrunk->recipe;
    memcpy((char *)&changed + offset, value, size);
    return changed;
}

#include "suite/shrink.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    Scope *scope;
    Tester *tester;
    const Symptom *symptom;
    const Triggers *other_bugs;
    size_t position; // of the symptom so far; a smaller case may not put more causes before it
    double deadline;
    Shrunk *shrunk;
    bool changed, failed;
    size_t step_count;
    Shrunk *steps; // each recipe that was adopted
} Shrinker;

static bool has_time(Shrinker *shrinker) {
    double longest = shrinker->symptom->answer == ANSWER_HANG ? shrinker->tester->timeout : 0;
    shrinker->shrunk->cut_short |= clock_seconds() + longest > shrinker->deadline;
    return !shrinker->failed && !shrinker->shrunk->cut_short;
}

// The symptom's position in what the runtime makes of the recipe.
static size_t observe(Scope *scope, Shrinker *shrinker, const Recipe *recipe, Observation *seen) {
    bool ran = tester_run_recipe(scope, shrinker->tester, recipe, seen);
    shrinker->failed |= !ran && tester_must_stop(scope, shrinker->tester);
    return ran ? symptom_position(seen, shrinker->symptom) : NOT_SHOWN;
}

// Adopts the candidate if it shows the symptom.
static bool attempt(Shrinker *shrinker, const Recipe *candidate) {
    Shrunk *shrunk = shrinker->shrunk;
    if (!has_time(shrinker) || !recipe_is_valid(candidate) ||
        recipe_corners(candidate) & ~recipe_corners(&shrunk->recipe) ||
        (shrunk->recurs && triggers_cover(shrinker->other_bugs, candidate)))
        return false;
    Scope scratch = scope_open(shrinker->scope->context);
    Observation seen;
    size_t position = observe(&scratch, shrinker, candidate, &seen);
    bool shown = position != NOT_SHOWN && position <= shrinker->position;
    Shrunk *step = shown ? APPEND(shrinker->scope, shrinker->steps, shrinker->step_count) : NULL;
    if (step) {
        *step = *shrunk = (Shrunk){*candidate, .recurs = true, .result = seen.result};
        shrinker->position = position;
        shrinker->changed = true;
        scope_merge(shrinker->scope, &scratch);
    }
    shrinker->failed |= shown && !step;
    scope_close(&scratch);
    return step != NULL;
}

// Values without a cause may be what earlier cases left in memory, and a tiny case may then be
// right in a new process. Goes back, in growing strides, to one that is wrong there too.
static void confirm_in_new_process(Shrinker *shrinker) {
    for (size_t back = 1; back <= shrinker->step_count && has_time(shrinker); back *= 2) {
        const Shrunk *step = &shrinker->steps[shrinker->step_count - back];
        Scope scratch = scope_open(shrinker->scope->context);
        Observation seen;
        adapter_restart(shrinker->tester->adapter);
        bool shown = observe(&scratch, shrinker, &step->recipe, &seen) != NOT_SHOWN;
        scope_close(&scratch);
        if (shown) {
            *shrinker->shrunk = *step;
            return;
        }
    }
}

// `flag` and `number` point into the recipe in hand.
static void try_without(Shrinker *shrinker, const bool *flag) {
    Recipe candidate = shrinker->shrunk->recipe;
    *((bool *)&candidate + (flag - (const bool *)&shrinker->shrunk->recipe)) = false;
    if (*flag)
        attempt(shrinker, &candidate);
}

static bool try_number(Shrinker *shrinker, const int64_t *number, int64_t value) {
    Recipe candidate = shrinker->shrunk->recipe;
    size_t offset = (size_t)((const char *)number - (const char *)&shrinker->shrunk->recipe);
    memcpy((char *)&candidate + offset, &value, sizeof value);
    return attempt(shrinker, &candidate);
}

// The whole way, half of it, or a step of 2 or 1: some faults depend on whether a number is odd.
static void try_towards(Shrinker *shrinker, const int64_t *number, int64_t goal) {
    for (bool moved = true; moved && *number != goal;) {
        int64_t distance = llabs(*number - goal), sign = *number > goal ? 1 : -1;
        const int64_t steps[] = {distance, distance / 2, 2, 1};
        int64_t tried = distance + 1;
        moved = false;
        for (size_t i = 0; !moved && i < COUNT_OF(steps); i++)
            if (steps[i] < tried && (i != 1 || steps[i] > 2)) {
                tried = steps[i];
                moved = try_number(shrinker, number, *number - sign * steps[i]);
            }
    }
}

static void try_fewer_axes(Shrinker *shrinker) {
    const Recipe *recipe = &shrinker->shrunk->recipe;
    for (int axis = recipe->rank - 1; axis >= 0 && recipe->rank > 1; axis--) {
        Recipe candidate = *recipe;
        candidate.rank--;
        for (int i = axis; i < candidate.rank; i++)
            candidate.axis[i] = recipe->axis[i + 1];
        attempt(shrinker, &candidate);
    }
}

static void try_plainer_spelling(Shrinker *shrinker) {
    const Recipe *recipe = &shrinker->shrunk->recipe;
    const bool *flags[] = {&recipe->weights_as_inputs, &recipe->no_kernel_shape,
                           &recipe->empty_auto_pad,    &recipe->output_shape_with_batch,
                           &recipe->long_values,       &recipe->output_shape,
                           &recipe->explicit_defaults, &recipe->bias};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        try_without(shrinker, flags[i]);
    Recipe candidate = *recipe;
    candidate.auto_pad = AUTO_PAD_NOTSET;
    if (recipe->auto_pad != AUTO_PAD_NOTSET)
        attempt(shrinker, &candidate);
    candidate = *recipe;
    candidate.type = DTYPE_FLOAT32;
    if (recipe->type != DTYPE_FLOAT32)
        attempt(shrinker, &candidate);
}

static void try_smaller_axis(Shrinker *shrinker, int index) {
    const RecipeAxis *axis = &shrinker->shrunk->recipe.axis[index];
    Recipe unpadded = shrinker->shrunk->recipe;
    unpadded.axis[index].pad_begin = unpadded.axis[index].pad_end = 0;
    if (axis->pad_begin && axis->pad_end)
        attempt(shrinker, &unpadded);
    try_towards(shrinker, &axis->output_padding, 0);
    try_towards(shrinker, &axis->dilation, 1);
    try_towards(shrinker, &axis->stride, 1);
    try_towards(shrinker, &axis->pad_begin, 0);
    try_towards(shrinker, &axis->pad_end, 0);
    if (shrinker->shrunk->recipe.output_shape)
        try_towards(shrinker, &axis->crop, 0);
    try_towards(shrinker, &axis->kernel, 1);
    try_towards(shrinker, &axis->in, 1);
}

bool shrink_recipe(Scope *scope, Tester *tester, const Recipe *start, const Symptom *symptom,
                   const Triggers *other_bugs, double deadline, Shrunk *shrunk) {
    Shrinker shrinker = {scope, tester, symptom, other_bugs, NOT_SHOWN, deadline, .shrunk = shrunk};
    const Recipe *recipe = &shrunk->recipe;
    *shrunk = (Shrunk){.recipe = *start};
    attempt(&shrinker, start);
    while (shrinker.changed) {
        shrinker.changed = false;
        try_fewer_axes(&shrinker);
        try_towards(&shrinker, &recipe->batch, 1);
        try_towards(&shrinker, &recipe->groups, 1);
        try_towards(&shrinker, &recipe->in_per_group, 1);
        try_towards(&shrinker, &recipe->out_per_group, 1);
        try_plainer_spelling(&shrinker);
        for (int i = 0; i < recipe->rank; i++)
            try_smaller_axis(&shrinker, i);
    }
    if (symptom->answer == ANSWER_OUTPUTS && !symptom->causes[0])
        confirm_in_new_process(&shrinker);
    return !shrinker.failed;
}

#include "suite/shrink.h"

#include <math.h>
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

// Adopts the candidate if it shows the symptom.
static bool attempt(Shrinker *shrinker, const Recipe *candidate) {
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

typedef enum { SHOWS_IT, PASSES, NEITHER } Outcome;

// Adopts nothing.
static Outcome outcome_of(Shrinker *shrinker, const Recipe *recipe) {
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
static void confirm_in_new_process(Shrinker *shrinker) {
    for (size_t back = 1; back <= shrinker->step_count && has_time(shrinker); back *= 2) {
        const Shrunk *step = &shrinker->steps[shrinker->step_count - back];
        adapter_restart(shrinker->tester->adapter);
        if (outcome_of(shrinker, &step->recipe) == SHOWS_IT) {
            *shrinker->shrunk = *step;
            return;
        }
    }
}

// Here and below, a field is given by its address in the recipe in hand.
static Recipe with_field(const Shrinker *shrinker, const void *field, const void *value,
                         size_t size) {
    Recipe changed = shrinker->shrunk->recipe;
    ptrdiff_t offset = (const char *)field - (const char *)&shrinker->shrunk->recipe;
    memcpy((char *)&changed + offset, value, size);
    return changed;
}

// Zero is the plain value of each flag and enum.
static void try_zero(Shrinker *shrinker, const void *field, size_t size) {
    static const int64_t ZERO = 0;
    Recipe candidate = with_field(shrinker, field, &ZERO, size);
    if (memcmp(field, &ZERO, size) != 0)
        attempt(shrinker, &candidate);
}

#define TRY_WITHOUT(shrinker, field) try_zero(shrinker, &(field), sizeof(field))

static bool try_number(Shrinker *shrinker, const int64_t *number, int64_t value) {
    Recipe candidate = with_field(shrinker, number, &value, sizeof value);
    return attempt(shrinker, &candidate);
}

// The whole way, or else by falling powers of two. These find any threshold, and keep a remainder
// that the fault depends on.
static void try_towards(Shrinker *shrinker, const int64_t *number, int64_t goal) {
    if (*number == goal || try_number(shrinker, number, goal))
        return;
    int64_t sign = *number > goal ? 1 : -1;
    for (int64_t step = (int64_t)1 << ilogb((double)llabs(*number - goal)); step; step /= 2)
        while (step < llabs(*number - goal) && try_number(shrinker, number, *number - sign * step))
            continue;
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

static void try_plainer_form(Shrinker *shrinker) {
    Recipe candidate = shrinker->shrunk->recipe;
    if (!candidate.form)
        return;
    candidate.form = FORM_FLOAT;
    candidate.values = VALUES_SMALL;
    candidate.signed_x = candidate.signed_w = candidate.x_zero = candidate.w_zero = false;
    candidate.y_zero = candidate.channel_scales = candidate.channel_zeros = false;
    candidate.high_zeros = candidate.mask = candidate.offset_groups = false;
    attempt(shrinker, &candidate);
}

static void try_fewer_nodes(Shrinker *shrinker) {
    const Recipe *recipe = &shrinker->shrunk->recipe;
    TRY_WITHOUT(shrinker, recipe->series);
    for (size_t i = 0; i < MAX_STEPS; i++)
        TRY_WITHOUT(shrinker, recipe->steps[i]);
    Recipe candidate = *recipe;
    candidate.lead = LEAD_NONE;
    for (int i = 0; i < recipe->rank; i++) {
        RecipeAxis *axis = &candidate.axis[i];
        axis->in += axis->margin_begin + axis->margin_end;
        axis->margin_begin = axis->margin_end = 0;
    }
    if (recipe->lead)
        attempt(shrinker, &candidate);
    try_plainer_form(shrinker);
    TRY_WITHOUT(shrinker, recipe->values);
    TRY_WITHOUT(shrinker, recipe->opset);
}

// Runtimes seldom take int8 inputs with uint8 weights, so the inputs lose their sign first.
static void try_plainer_spelling(Shrinker *shrinker) {
    const Recipe *recipe = &shrinker->shrunk->recipe;
    const bool *flags[] = {&recipe->weights_as_inputs,
                           &recipe->no_kernel_shape,
                           &recipe->empty_auto_pad,
                           &recipe->output_shape_with_batch,
                           &recipe->output_shape,
                           &recipe->explicit_defaults,
                           &recipe->bias,
                           &recipe->signed_x,
                           &recipe->channel_zeros,
                           &recipe->channel_scales,
                           &recipe->x_zero,
                           &recipe->w_zero,
                           &recipe->y_zero,
                           &recipe->mask,
                           &recipe->offset_groups,
                           &recipe->high_zeros};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        TRY_WITHOUT(shrinker, *flags[i]);
    if (!recipe->signed_x)
        TRY_WITHOUT(shrinker, recipe->signed_w);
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
    // The same output size without the pads, for a fault that depends on that size.
    ConvPlan plan = recipe_problem(&shrinker->shrunk->recipe).plan;
    unpadded.axis[index].in += plan.transposed ? 0 : axis->pad_begin + axis->pad_end;
    if (unpadded.axis[index].in > axis->in)
        attempt(shrinker, &unpadded);
    try_towards(shrinker, &axis->output_padding, 0);
    try_towards(shrinker, &axis->dilation, 1);
    try_towards(shrinker, &axis->stride, 1);
    try_towards(shrinker, &axis->pad_begin, 0);
    try_towards(shrinker, &axis->pad_end, 0);
    if (shrinker->shrunk->recipe.output_shape)
        try_towards(shrinker, &axis->crop, 0);
    try_towards(shrinker, &axis->margin_begin, 0);
    try_towards(shrinker, &axis->margin_end, 0);
    try_towards(shrinker, &axis->kernel, 1);
    try_towards(shrinker, &axis->in, 1);
}

// A fault that needs rare values, such as a sum near a tie, stops shrinking wherever they vanish.
static bool shows_with_other_values(Shrinker *shrinker, const Recipe *recipe) {
    enum { OTHER_SEEDS = 6 };
    uint64_t *seed = &shrinker->shrunk->seed, own = *seed;
    bool shown = false;
    while (!shown && ++*seed - own <= OTHER_SEEDS)
        shown = outcome_of(shrinker, recipe) == SHOWS_IT;
    *seed = own;
    return shown;
}

static void note_edge(Shrinker *shrinker, const int64_t *size, Edge edge) {
    Shrunk *shrunk = shrinker->shrunk;
    Recipe smaller = with_field(shrinker, size, &(int64_t){*size - 1}, sizeof *size);
    edge.size = *size;
    for (size_t i = 0; i < shrunk->edge_count; i++)
        if (text_equal(shrunk->edges[i].id, edge.id) && shrunk->edges[i].size == edge.size)
            return;
    if (*size < notable_size(shrinker->symptom) || shrunk->by_chance ||
        shrunk->edge_count == MOST_EDGES || outcome_of(shrinker, &smaller) != PASSES)
        return;
    shrunk->edges[shrunk->edge_count++] = edge;
    shrunk->by_chance = shows_with_other_values(shrinker, &smaller);
    if (shrunk->by_chance)
        shrunk->edge_count = 0;
}

#define EDGE(id, before, after) ((Edge){id, before, after, 0})

static void find_edges(Shrinker *shrinker) {
    const Edge sides[] = {EDGE("width", "a width of ", ""), EDGE("height", "a height of ", ""),
                          EDGE("depth", "a depth of ", "")};
    const Recipe *recipe = &shrinker->shrunk->recipe;
    bool grouped = recipe->groups > 1;
    note_edge(shrinker, &recipe->batch, EDGE("batch", "a batch of ", ""));
    note_edge(shrinker, &recipe->groups, EDGE("groups", "", " groups"));
    note_edge(shrinker, &recipe->in_per_group,
              EDGE("channels", "", grouped ? " channels in a group" : " channels"));
    note_edge(shrinker, &recipe->out_per_group,
              EDGE("maps", "", grouped ? " maps in a group" : " maps"));
    for (size_t i = 0; i < COUNT_OF(sides) && (int)i < recipe->rank; i++)
        note_edge(shrinker, &recipe->axis[recipe->rank - 1 - (int)i].in, sides[i]);
    for (const RecipeAxis *axis = recipe->axis; axis < recipe->axis + recipe->rank; axis++) {
        note_edge(shrinker, &axis->kernel, EDGE("kernel", "a kernel of ", ""));
        note_edge(shrinker, &axis->stride, EDGE("stride", "a stride of ", ""));
        note_edge(shrinker, &axis->dilation, EDGE("dilation", "a dilation of ", ""));
        note_edge(shrinker, &axis->pad_begin, EDGE("pad", "a pad of ", ""));
        note_edge(shrinker, &axis->pad_end, EDGE("pad", "a pad of ", ""));
    }
}

// Shrinking makes any conv pointwise, and any grouped one depthwise. Only growing it again shows
// whether that matters.
static void find_needless_features(Shrinker *shrinker) {
    Shrunk *shrunk = shrinker->shrunk;
    Features features = recipe_features(&shrunk->recipe);
    Recipe longer = shrunk->recipe, deeper = shrunk->recipe;
    longer.axis[longer.rank - 1].kernel++;
    longer.axis[longer.rank - 1].in += !longer.transposed;
    deeper.in_per_group++;
    if (features & FEATURE(POINTWISE) && outcome_of(shrinker, &longer) == SHOWS_IT)
        shrunk->needless |= FEATURE(POINTWISE);
    if (features & FEATURE(DEPTHWISE) && outcome_of(shrinker, &deeper) == SHOWS_IT)
        shrunk->needless |= FEATURE(DEPTHWISE) | FEATURE(MULTIPLIER);
}

bool shrink_recipe(Scope *scope, Tester *tester, const Recipe *start, const Symptom *symptom,
                   const Triggers *other_bugs, double deadline, Shrunk *shrunk) {
    Shrinker shrinker = {scope, tester, symptom, other_bugs, NOT_SHOWN, deadline, .shrunk = shrunk};
    const Recipe *recipe = &shrunk->recipe;
    *shrunk = (Shrunk){.recipe = *start};
    if (!attempt(&shrinker, start) && tester->seed) {
        shrunk->seed = tester->seed;
        attempt(&shrinker, start);
    }
    while (shrinker.changed) {
        shrinker.changed = false;
        try_fewer_nodes(&shrinker);
        try_fewer_axes(&shrinker);
        try_towards(&shrinker, &recipe->batch, 1);
        try_towards(&shrinker, &recipe->groups, 1);
        try_towards(&shrinker, &recipe->in_per_group, 1);
        try_towards(&shrinker, &recipe->out_per_group, 1);
        try_plainer_spelling(&shrinker);
        for (int i = 0; i < recipe->rank; i++)
            try_smaller_axis(&shrinker, i);
    }
    if (symptom_is_unexplained(symptom))
        confirm_in_new_process(&shrinker);
    if (shrunk->recurs && !shrunk->cut_short) {
        find_edges(&shrinker);
        find_needless_features(&shrinker);
    }
    return !shrinker.failed;
}

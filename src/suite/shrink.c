#include "suite/shrink.h"

#include "suite/shrinker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Zero is the plain value of each flag and enum.
static void try_zero(Shrinker *shrinker, const void *field, size_t size) {
    static const int64_t ZERO = 0;
    Recipe candidate = shrinker_with_field(shrinker, field, &ZERO, size);
    if (memcmp(field, &ZERO, size) != 0)
        shrinker_attempt(shrinker, &candidate);
}

#define TRY_WITHOUT(shrinker, field) try_zero(shrinker, &(field), sizeof(field))

static bool try_number(Shrinker *shrinker, const int64_t *number, int64_t value) {
    Recipe candidate = shrinker_with_field(shrinker, number, &value, sizeof value);
    return shrinker_attempt(shrinker, &candidate);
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

// Some bugs, and a skip connection, need as many maps as channels. Then neither can fall alone, and
// would seem to be at a limit.
static void try_fewer_channels_and_maps(Shrinker *shrinker) {
    const Recipe *recipe = &shrinker->shrunk->recipe;
    for (int64_t step = (int64_t)1 << ilogb((double)recipe->in_per_group); step; step /= 2) {
        Recipe candidate = *recipe;
        candidate.in_per_group = candidate.out_per_group -= step;
        if (recipe->in_per_group == recipe->out_per_group && candidate.in_per_group > 0)
            shrinker_attempt(shrinker, &candidate);
    }
}

static void try_fewer_axes(Shrinker *shrinker) {
    const Recipe *recipe = &shrinker->shrunk->recipe;
    for (int axis = recipe->rank - 1; axis >= 0 && recipe->rank > 1; axis--) {
        Recipe candidate = *recipe;
        candidate.rank--;
        for (int i = axis; i < candidate.rank; i++)
            candidate.axis[i] = recipe->axis[i + 1];
        shrinker_attempt(shrinker, &candidate);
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
    shrinker_attempt(shrinker, &candidate);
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
        shrinker_attempt(shrinker, &candidate);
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
        shrinker_attempt(shrinker, &candidate);
    candidate = *recipe;
    candidate.type = DTYPE_FLOAT32;
    if (recipe->type != DTYPE_FLOAT32)
        shrinker_attempt(shrinker, &candidate);
}

static void try_smaller_axis(Shrinker *shrinker, int index) {
    const RecipeAxis *axis = &shrinker->shrunk->recipe.axis[index];
    Recipe unpadded = shrinker->shrunk->recipe;
    unpadded.axis[index].pad_begin = unpadded.axis[index].pad_end = 0;
    if (axis->pad_begin && axis->pad_end)
        shrinker_attempt(shrinker, &unpadded);
    // The same output size without the pads, for a fault that depends on that size.
    ConvPlan plan = recipe_problem(&shrinker->shrunk->recipe).plan;
    unpadded.axis[index].in += plan.transposed ? 0 : axis->pad_begin + axis->pad_end;
    if (unpadded.axis[index].in > axis->in)
        shrinker_attempt(shrinker, &unpadded);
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

// A limit on a sum's length, or on the pixels, is met exactly only once one number carries it.
static void try_gathering(Shrinker *shrinker, int index) {
    const Recipe *recipe = &shrinker->shrunk->recipe;
    const RecipeAxis *axis = &recipe->axis[index];
    Recipe candidate = *recipe;
    candidate.in_per_group *= axis->kernel;
    candidate.axis[index].kernel = 1;
    if (axis->kernel > 1 && recipe->in_per_group > 1)
        shrinker_attempt(shrinker, &candidate);
    int last = recipe->rank - 1;
    candidate = *recipe;
    candidate.axis[last].in *= axis->in;
    candidate.axis[index].in = axis->kernel;
    if (index < last && axis->in > axis->kernel && recipe->axis[last].in > 1)
        shrinker_attempt(shrinker, &candidate);
}

bool shrink_recipe(Scope *scope, Tester *tester, const Recipe *start, const Symptom *symptom,
                   const Triggers *other_bugs, double deadline, Shrunk *shrunk) {
    Shrinker shrinker = {scope, tester, symptom, other_bugs, NOT_SHOWN, deadline, .shrunk = shrunk};
    const Recipe *recipe = &shrunk->recipe;
    *shrunk = (Shrunk){.recipe = *start};
    if (!shrinker_attempt(&shrinker, start) && tester->seed) {
        shrunk->seed = tester->seed;
        shrinker_attempt(&shrinker, start);
    }
    while (shrinker.changed) {
        shrinker.changed = false;
        try_fewer_nodes(&shrinker);
        try_fewer_axes(&shrinker);
        try_towards(&shrinker, &recipe->batch, 1);
        try_towards(&shrinker, &recipe->groups, 1);
        try_towards(&shrinker, &recipe->in_per_group, 1);
        try_towards(&shrinker, &recipe->out_per_group, 1);
        try_fewer_channels_and_maps(&shrinker);
        try_plainer_spelling(&shrinker);
        for (int i = 0; i < recipe->rank; i++)
            try_smaller_axis(&shrinker, i);
        for (int i = 0; !shrinker.changed && i < recipe->rank; i++)
            try_gathering(&shrinker, i);
    }
    if (symptom_is_unexplained(symptom))
        confirm_in_new_process(&shrinker);
    if (shrunk->recurs && !shrunk->cut_short) {
        find_edges(&shrinker);
        find_needless_features(&shrinker);
    }
    return !shrinker.failed;
}

#include "suite/spelling.h"

#include <string.h>

// A node's attributes, with the lists that they point to.
typedef struct {
    Attribute items[10];
    size_t count;
    Shape w, y;
    int64_t ones[MAX_SPATIAL], zeros[2 * MAX_SPATIAL];
} Spelled;

static void spell_list(Spelled *spelled, const char *name, const int64_t *values, int count) {
    spelled->items[spelled->count++] =
        (Attribute){.name = name, .type = ATTRIBUTE_INTS, .count = (size_t)count, .ints = values};
}

static void spell_if_absent(Spelled *spelled, const char *name, const int64_t *values, int count) {
    for (size_t i = 0; i < spelled->count; i++)
        if (text_equal(spelled->items[i].name, name))
            return;
    spell_list(spelled, name, values, count);
}

// As exporters do.
static void spell_defaults(Spelled *spelled, const ConvSpec *spec) {
    for (int i = 0; i < spec->rank; i++)
        spelled->ones[i] = 1;
    spell_if_absent(spelled, "strides", spelled->ones, spec->rank);
    spell_if_absent(spelled, "dilations", spelled->ones, spec->rank);
    if (spec->auto_pad == AUTO_PAD_NOTSET && !spec->has_output_shape)
        spell_if_absent(spelled, "pads", spelled->zeros, 2 * spec->rank);
    if (spec->group == 1)
        spelled->items[spelled->count++] =
            (Attribute){.name = "group", .type = ATTRIBUTE_INT, .count = 1, .ints = spelled->ones};
}

static Spelled *spell(Scope *scope, const Recipe *recipe, const ConvProblem *problem) {
    static const char *const EMPTY = "";
    Spelled *spelled = scope_alloc(scope, 1, sizeof *spelled);
    ConvSpec spec = problem->spec;
    Attribute *usual;
    spec.has_output_shape = false;
    if (!spelled || !spec_attributes(scope, &spec, &usual, &spelled->count))
        return NULL;
    memcpy(spelled->items, usual, spelled->count * sizeof *usual);
    spelled->w = problem->w.shape;
    spelled->y = conv_output_shape(&problem->plan);
    int first = recipe->output_shape_with_batch ? 0 : 2;
    if (recipe->output_shape)
        spell_list(spelled, "output_shape", spelled->y.dim + first, spelled->y.rank - first);
    if (!recipe->no_kernel_shape)
        spell_list(spelled, "kernel_shape", spelled->w.dim + 2, recipe->rank);
    if (recipe->explicit_defaults)
        spell_defaults(spelled, &problem->spec);
    if (recipe->empty_auto_pad)
        spelled->items[spelled->count++] = (Attribute){
            .name = "auto_pad", .type = ATTRIBUTE_STRING, .count = 1, .strings = &EMPTY};
    return spelled;
}

bool recipe_attributes(Scope *scope, const Recipe *recipe, Attributes *attributes) {
    static const int64_t TWO = 2;
    ConvProblem problem = recipe_problem(recipe);
    Spelled *spelled = spell(scope, recipe, &problem);
    if (!spelled)
        return false;
    if (recipe->offset_groups)
        spelled->items[spelled->count++] =
            (Attribute){.name = "offset_group", .type = ATTRIBUTE_INT, .count = 1, .ints = &TWO};
    *attributes = (Attributes){spelled->count, spelled->items};
    return true;
}

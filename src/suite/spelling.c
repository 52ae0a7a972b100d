#include "suite/spelling.h"

#include <string.h>

// A node's attributes, with the lists that they point to.
typedef struct {
    Attribute items[10];
    size_t count;
    Shape w, y;
    int64_t ones[MAX_SPATIAL], zeros[2 * MAX_SPATIAL];
} Spelling;

static void spell_list(Spelling *spelling, const char *name, const int64_t *values, int count) {
    spelling->items[spelling->count++] =
        (Attribute){.name = name, .type = ATTRIBUTE_INTS, .count = (size_t)count, .ints = values};
}

static void spell_if_absent(Spelling *spelling, const char *name, const int64_t *values,
                            int count) {
    for (size_t i = 0; i < spelling->count; i++)
        if (text_equal(spelling->items[i].name, name))
            return;
    spell_list(spelling, name, values, count);
}

// As exporters do.
static void spell_defaults(Spelling *spelling, const ConvSpec *spec) {
    for (int i = 0; i < spec->rank; i++)
        spelling->ones[i] = 1;
    spell_if_absent(spelling, "strides", spelling->ones, spec->rank);
    spell_if_absent(spelling, "dilations", spelling->ones, spec->rank);
    if (spec->auto_pad == AUTO_PAD_NOTSET && !spec->has_output_shape)
        spell_if_absent(spelling, "pads", spelling->zeros, 2 * spec->rank);
    if (spec->group == 1)
        spelling->items[spelling->count++] =
            (Attribute){.name = "group", .type = ATTRIBUTE_INT, .count = 1, .ints = spelling->ones};
}

static Spelling *spell(Scope *scope, const Recipe *recipe, const ConvProblem *problem) {
    static const char *const EMPTY = "";
    Spelling *spelling = scope_alloc(scope, 1, sizeof *spelling);
    ConvSpec spec = problem->spec;
    Attribute *usual;
    spec.has_output_shape = false;
    if (!spelling || !spec_attributes(scope, &spec, &usual, &spelling->count))
        return NULL;
    memcpy(spelling->items, usual, spelling->count * sizeof *usual);
    spelling->w = problem->w.shape;
    spelling->y = conv_output_shape(&problem->plan);
    int first = recipe->output_shape_with_batch ? 0 : 2;
    if (recipe->output_shape)
        spell_list(spelling, "output_shape", spelling->y.dim + first, spelling->y.rank - first);
    if (!recipe->no_kernel_shape)
        spell_list(spelling, "kernel_shape", spelling->w.dim + 2, recipe->rank);
    if (recipe->explicit_defaults)
        spell_defaults(spelling, &problem->spec);
    if (recipe->empty_auto_pad)
        spelling->items[spelling->count++] = (Attribute){
            .name = "auto_pad", .type = ATTRIBUTE_STRING, .count = 1, .strings = &EMPTY};
    return spelling;
}

bool recipe_attributes(Scope *scope, const Recipe *recipe, Attributes *attributes) {
    static const int64_t TWO = 2;
    ConvProblem problem = recipe_problem(recipe);
    Spelling *spelling = spell(scope, recipe, &problem);
    if (!spelling)
        return false;
    if (recipe->offset_groups)
        spelling->items[spelling->count++] =
            (Attribute){.name = "offset_group", .type = ATTRIBUTE_INT, .count = 1, .ints = &TWO};
    *attributes = (Attributes){spelling->count, spelling->items};
    return true;
}

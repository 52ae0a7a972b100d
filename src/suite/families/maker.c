#include "suite/families/maker.h"

#include "suite/features.h"
#include "suite/values.h"

#include <inttypes.h>
#include <string.h>

Snippet case_name(const Recipe *recipe, const char *detail) {
    return snippet_format("test_%s%dd_%s", recipe->transposed ? "convtranspose" : "conv",
                          recipe->rank, detail);
}

bool add_named(Maker *maker, const Recipe *recipe, const char *detail) {
    Snippet name = case_name(recipe, detail);
    unsigned corners = recipe_corners(recipe);
    for (WarningId id = 0; id < CORNER_COUNT; id++)
        if (corners >> id & 1)
            snippet_add(&name, "_corner_%s", warning_at(id)->id);
    SuiteCase made = {text_copy(maker->scope, name.text), maker->family, maker->searched, *recipe};
    return made.name && PUSH(maker->scope, maker->suite->cases, maker->suite->count, made);
}

// "_k3x3", unless the field is `usual` on every axis. A negative number starts with "n".
static void add_sizes(Snippet *name, const Recipe *recipe, const char *label, size_t field,
                      int64_t usual) {
    Snippet sizes = {""};
    bool unusual = false;
    for (int i = 0; i < recipe->rank; i++) {
        int64_t size;
        memcpy(&size, (const char *)&recipe->axis[i] + field, sizeof size);
        snippet_add(&sizes, "%s%s%" PRId64, i ? "x" : "", size < 0 ? "n" : "",
                    max_i64(size, -size));
        unusual |= size != usual;
    }
    if (unusual)
        snippet_add(name, "_%s%s", label, sizes.text);
}

static Snippet describe(const Maker *maker, const Recipe *recipe) {
    const Features spelled_out = FEATURE(VALID) | FEATURE(SAME_UPPER) | FEATURE(SAME_LOWER) |
                                 FEATURE(BIAS) | FEATURE(WEIGHTS_AS_INPUTS) |
                                 ~(FEATURE(SIGNED_X) - 1);
    Snippet name =
        snippet_format("%s_n%" PRId64 "_c%" PRId64 "_m%" PRId64 "_g%" PRId64, maker->family,
                       recipe->batch, recipe->groups * recipe->in_per_group,
                       recipe->groups * recipe->out_per_group, recipe->groups);
    add_sizes(&name, recipe, "k", offsetof(RecipeAxis, kernel), 0);
    add_sizes(&name, recipe, "s", offsetof(RecipeAxis, stride), 1);
    add_sizes(&name, recipe, "d", offsetof(RecipeAxis, dilation), 1);
    add_sizes(&name, recipe, "pb", offsetof(RecipeAxis, pad_begin), 0);
    add_sizes(&name, recipe, "pe", offsetof(RecipeAxis, pad_end), 0);
    add_sizes(&name, recipe, "op", offsetof(RecipeAxis, output_padding), 0);
    add_sizes(&name, recipe, "mb", offsetof(RecipeAxis, margin_begin), 0);
    add_sizes(&name, recipe, "me", offsetof(RecipeAxis, margin_end), 0);
    add_sizes(&name, recipe, "", offsetof(RecipeAxis, in), 0);
    Recipe stepless = *recipe;
    memset(stepless.steps, 0, sizeof stepless.steps);
    Features features = recipe_features(&stepless) & spelled_out;
    for (Feature feature = 0; feature < FEATURE_FIRST_CORNER; feature++)
        if (has_feature(features, feature))
            snippet_add(&name, "_%s", feature_id(feature));
    for (size_t i = 0; i < MAX_STEPS; i++)
        if (recipe->steps[i])
            snippet_add(&name, "_%s", feature_id(FEATURE_OF_STEP + recipe->steps[i]));
    if (recipe->opset)
        snippet_add(&name, "_opset%d", recipe->opset);
    return name;
}

bool add_recipe(Maker *maker, Recipe recipe) {
    if (!recipe_is_valid(&recipe) || recipe_corners(&recipe))
        return true;
    Snippet detail = describe(maker, &recipe), name = case_name(&recipe, detail.text);
    for (size_t i = maker->first; i < maker->suite->count; i++)
        if (text_equal(maker->suite->cases[i].name, name.text))
            return true;
    ConvProblem problem = recipe_problem(&recipe);
    if (!recipe.values && small_values_are_thinned(&problem))
        recipe.values = VALUES_DENSE; // a zero weight would hide a dropped term
    return add_named(maker, &recipe, detail.text);
}

Recipe layer_recipe(const Maker *maker, UsualLayer layer) {
    const int64_t sizes[] = {layer.depth, layer.height, layer.width};
    int rank = layer.depth ? 3 : layer.height ? 2 : 1;
    Recipe recipe = recipe_plain(maker->options->type, layer.transposed, rank);
    recipe.groups = layer.groups;
    recipe.in_per_group = layer.channels;
    recipe.out_per_group = layer.maps;
    recipe.bias = recipe.explicit_defaults = true;
    int64_t pad = layer.kernel == layer.stride ? 0 : (layer.kernel - 1) / 2;
    for (int i = 0; i < rank; i++)
        recipe.axis[i] =
            (RecipeAxis){sizes[3 - rank + i], layer.kernel, layer.stride, 1, pad, .pad_end = pad};
    return recipe;
}

Random random_for(Recipe recipe, uint64_t salt) {
    recipe.type = DTYPE_FLOAT32;
    return (Random){hash_bytes(recipe_hash(&recipe), &salt, sizeof salt)};
}

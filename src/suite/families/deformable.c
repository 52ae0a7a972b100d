// DeformConv, which runtimes have in 2-D only.
#include "suite/families/maker.h"

static Recipe deformable(const Maker *maker, UsualLayer layer, bool mask, bool offset_groups) {
    Recipe recipe = layer_recipe(maker, layer);
    recipe.form = FORM_DEFORM;
    recipe.mask = mask;
    recipe.offset_groups = offset_groups;
    return recipe;
}

static bool add_options(Maker *maker, bool mask, bool offset_groups) {
    Recipe usual = deformable(maker, (UsualLayer)LAYER(1, 4, 3, 3, 1, 5, 7), mask, offset_groups);
    Recipe bare = usual, busy = usual, recent = usual;
    bare.bias = bare.explicit_defaults = false;
    bare.axis[0].pad_begin = bare.axis[0].pad_end = bare.axis[1].pad_begin = bare.axis[1].pad_end =
        0;
    busy.batch = busy.axis[0].stride = busy.axis[1].dilation = busy.axis[1].pad_end = 2;
    busy.axis[0].kernel = 2;
    recent.opset = 22;
    recent.series = SERIES_VALUES;
    return add_recipe(maker, usual) && add_recipe(maker, bare) && add_recipe(maker, busy) &&
           add_recipe(maker, recent);
}

bool add_deformable_cases(Maker *maker) {
    static const UsualLayer LAYERS[] = {LAYER(3, 2, 3, 3, 2, 6, 7),  LAYER(6, 1, 1, 3, 1, 4, 5),
                                        LAYER(1, 4, 3, 1, 1, 4, 5),  LAYER(1, 66, 35, 3, 1, 3, 4),
                                        LAYER(1, 2, 2, 3, 1, 9, 67), LAYER(1, 2, 2, 5, 1, 2, 3)};
    bool ok = true;
    for (int options = 0; ok && options < 4; options++)
        ok = add_options(maker, options & 1, options & 2);
    for (size_t i = 0; ok && i < COUNT_OF(LAYERS); i++)
        ok = add_recipe(maker, deformable(maker, LAYERS[i], false, false)) &&
             add_recipe(maker, deformable(maker, LAYERS[i], true, true));
    // Runtimes unfold 32 or 64 images at a time.
    Recipe many = deformable(maker, (UsualLayer)LAYER(1, 2, 2, 3, 1, 3, 3), true, false);
    many.batch = 67;
    return ok && add_recipe(maker, many);
}

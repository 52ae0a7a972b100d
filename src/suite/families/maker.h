// What the families of cases share. Each adds its cases in a fixed order.
#ifndef CONVCHECK_SUITE_FAMILIES_MAKER_H
#define CONVCHECK_SUITE_FAMILIES_MAKER_H

#include "base/random.h"
#include "suite/generate.h"

typedef struct {
    Scope *scope;
    const SuiteOptions *options;
    Suite *suite;
    const char *family;
    bool searched;
    size_t first; // the family's first case
    Recipe plain; // of the operator and rank in hand
} Maker;

// "test_conv2d_DETAIL"
Snippet case_name(const Recipe *recipe, const char *detail);

bool add_named(Maker *maker, const Recipe *recipe, const char *detail);

// Names the case by all that the recipe says. One that is invalid, stands on a corner or is there
// already is left out, so that a family can cross its lists freely.
bool add_recipe(Maker *maker, Recipe recipe);

// A layer as networks have it: with a bias, and padded to keep its size at stride 1. Channels and
// maps are those of one group. A height of 0 makes it 1-D.
typedef struct {
    int64_t groups, channels, maps, kernel, stride, height, width;
    bool transposed;
    int64_t depth; // above 0, makes it 3-D
} UsualLayer;

// C wants every field of a positional initializer, or a designator for the last one.
#define LAYER(g, c, m, k, s, h, w) \
    { g, c, m, k, s, h, w, .transposed = false }
#define TRANSPOSED_LAYER(g, c, m, k, s, h, w) \
    { g, c, m, k, s, h, w, .transposed = true }
#define VOLUME_LAYER(g, c, m, k, s, d, h, w) \
    { g, c, m, k, s, h, w, .depth = (d) }

Recipe layer_recipe(const Maker *maker, UsualLayer layer);

// Seeded by the recipe but for its type, so that a case stays the same when others are added.
Random random_for(Recipe recipe, uint64_t salt);

bool add_attribute_cases(Maker *maker);
bool add_block_cases(Maker *maker);
bool add_kernel_cases(Maker *maker);
bool add_value_cases(Maker *maker);
bool add_fusion_cases(Maker *maker);
bool add_quantized_cases(Maker *maker);
bool add_state_cases(Maker *maker);
bool add_opset_cases(Maker *maker);
bool add_deformable_cases(Maker *maker);
bool add_mixture_cases(Maker *maker);
bool add_large_cases(Maker *maker);
bool add_random_cases(Maker *maker);

#endif

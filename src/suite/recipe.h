// A recipe says all there is to a single conv but its values, which follow from it and a seed.
#ifndef CONVCHECK_SUITE_RECIPE_H
#define CONVCHECK_SUITE_RECIPE_H

#include "graph/case.h"
#include "graph/survey.h"

typedef struct {
    int64_t in, kernel, stride, dilation, pad_begin, pad_end, output_padding;
    int64_t crop; // how far output_shape lies below the natural size; may be negative
} RecipeAxis;

typedef struct {
    DType type;
    bool transposed;
    int rank;
    int64_t batch, groups, in_per_group, out_per_group;
    RecipeAxis axis[MAX_SPATIAL];
    AutoPad auto_pad;
    bool bias, output_shape;
    // Other ways to write the same node.
    bool weights_as_inputs, no_kernel_shape, explicit_defaults, empty_auto_pad,
        output_shape_with_batch;
    bool long_values; // X has more significant bits than TF32 or float16 keep
} Recipe;

// One value, one weight, and nothing else.
Recipe recipe_plain(DType type, bool transposed, int rank);

// The float conv with the shapes and attributes of a graph's node. False if a size is unknown.
bool recipe_of_site(const Graph *graph, const ConvSite *site, Recipe *recipe);

// Shapes only.
ConvProblem recipe_problem(const Recipe *recipe);

bool recipe_is_valid(const Recipe *recipe);

// A bit for each WarningId.
unsigned recipe_corners(const Recipe *recipe);

// How many values X, W and Y hold.
int64_t recipe_size(const Recipe *recipe);

// Equal for recipes of the same node.
uint64_t recipe_hash(const Recipe *recipe);

// The case, with the right output stored. Its values are integers, and every partial sum is exact
// in the recipe's type.
bool recipe_case(Scope *scope, const Recipe *recipe, uint64_t seed, Case *out);

// Turns the W and B of a case from case_of_node into initializers, as in a real model.
bool case_embed_weights(Scope *scope, Case *test_case);

#endif

// A recipe says all there is to one conv and the nodes around it but the values, which follow from
// it and a seed.
#ifndef CONVCHECK_SUITE_RECIPE_H
#define CONVCHECK_SUITE_RECIPE_H

#include "graph/case.h"
#include "graph/survey.h"

typedef struct {
    int64_t in, kernel, stride, dilation, pad_begin, pad_end, output_padding;
    int64_t crop; // how far output_shape lies below the natural size; may be negative
    int64_t margin_begin, margin_end; // what a Pad before the conv adds to `in`
} RecipeAxis;

// features.c describes the members of these enums. The first of each is the plain one.
typedef enum { FORM_FLOAT, FORM_INTEGER, FORM_QLINEAR, FORM_QDQ, FORM_DEFORM, FORM_COUNT } Form;

typedef enum {
    VALUES_SMALL,
    VALUES_LONG,
    VALUES_DENSE,
    VALUES_FRACTIONS,
    VALUES_WIDE_INPUT,
    VALUES_WIDE_WEIGHTS,
    VALUES_WIDE_BIAS,
    VALUES_CANCELLING,
    VALUES_HUGE_INPUT,
    VALUES_HUGE_WEIGHTS,
    VALUES_HUGE,
    VALUES_TINY,
    VALUES_SPARSE,
    VALUES_NON_FINITE,
    VALUES_EXTREME,
    VALUES_TIES,
    VALUES_COUNT,
} Values;

// The node before the conv.
typedef enum {
    LEAD_NONE,
    LEAD_PAD_ZEROS,
    LEAD_PAD_VALUE,
    LEAD_PAD_REFLECT,
    LEAD_PAD_EDGE,
    LEAD_PAD_WRAP,
    LEAD_PAD_CHANNELS,
    LEAD_NORM,
    LEAD_OFFSET,
    LEAD_RELU,
    LEAD_COUNT,
} Lead;

// What follows the conv. Only Concat changes the shape.
typedef enum {
    STEP_NONE,
    STEP_NORM,
    STEP_DEFAULT_NORM,
    STEP_RESIDUAL,
    STEP_RESIDUAL_FIRST,
    STEP_BROADCAST_RESIDUAL,
    STEP_SKIP,
    STEP_CHANNEL_ADD,
    STEP_ROW_ADD,
    STEP_CHANNEL_MUL,
    STEP_SUBTRACTED,
    STEP_RELU,
    STEP_RELU6,
    STEP_CLIP,
    STEP_CLIP_ABOVE,
    STEP_LEAKY_RELU,
    STEP_STEEP_LEAKY_RELU,
    STEP_PRELU,
    STEP_HARD_SIGMOID,
    STEP_HARD_SWISH,
    STEP_SILU,
    STEP_POINTWISE,
    STEP_SIBLING,
    STEP_DILATED_SIBLING,
    STEP_SHARED,
    STEP_REUSED,
    STEP_EXPOSED,
    STEP_CONCAT,
    STEP_COUNT,
} FusedStep;

// What changes between consecutive requests for the one model.
typedef enum {
    SERIES_NONE,
    SERIES_VALUES,
    SERIES_WEIGHTS,
    SERIES_SIZES,
    SERIES_SIDES,
    SERIES_BATCH,
    SERIES_BIAS,  // an input, while W is a constant
    SERIES_RANGE, // X's scale and zero point are inputs, as in dynamic quantization
    SERIES_COUNT,
} Series;

enum { MAX_STEPS = 4, SERIES_REQUESTS = 4, USUAL_OPSET = 13 };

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
    int opset; // 0: the usual one, or the first that has the nodes
    Form form;
    Values values;
    Lead lead;
    FusedStep steps[MAX_STEPS]; // STEP_NONE is passed over
    Series series;
    // For quantized forms. Y has X's type.
    bool signed_x, signed_w, x_zero, w_zero, y_zero, channel_scales, channel_zeros;
    bool high_zeros; // X's lies above the middle of its type, and Y's below; W's is the middle
    bool mask, offset_groups; // for DeformConv
} Recipe;

// One value, one weight, and nothing else.
Recipe recipe_plain(DType type, bool transposed, int rank);

// The float conv with the shapes and attributes of a graph's node. False if a size is unknown.
bool recipe_of_site(const Graph *graph, const ConvSite *site, Recipe *recipe);

// The conv's shapes, behind any Pad.
ConvProblem recipe_problem(const Recipe *recipe);

bool recipe_is_valid(const Recipe *recipe);

// A bit for each WarningId.
unsigned recipe_corners(const Recipe *recipe);

// How many values X, W and Y hold.
int64_t recipe_size(const Recipe *recipe);

// Equal for recipes of the same conv.
uint64_t recipe_hash(const Recipe *recipe);

// The shape of the graph's first input.
Shape recipe_input_shape(const Recipe *recipe);

// The conv's operator.
const char *recipe_op(const Recipe *recipe);

bool recipe_is_quantized(const Recipe *recipe);
bool recipe_has_step(const Recipe *recipe, FusedStep step);

// Whether it is one float Conv or ConvTranspose, run once.
bool recipe_is_lone(const Recipe *recipe);

// The conv of STEP_POINTWISE, alone.
Recipe recipe_second_conv(const Recipe *recipe);

// The same computation as a kernel sees it: SAME is the pads that it stands for, and any whole
// tensor that is added is an input.
Recipe recipe_lowered(const Recipe *recipe);

size_t recipe_request_count(const Recipe *recipe);

// The recipe with the sizes of that request.
Recipe recipe_at_request(const Recipe *recipe, size_t request);

#endif

#include "suite/recipe.h"

#include "base/random.h"
#include "conv/warnings.h"

#include <string.h>

Recipe recipe_plain(DType type, bool transposed, int rank) {
    Recipe recipe = {
        type, transposed, rank, .batch = 1, .groups = 1, .in_per_group = 1, .out_per_group = 1};
    for (int i = 0; i < rank; i++)
        recipe.axis[i] = (RecipeAxis){.in = 1, .kernel = 1, .stride = 1, .dilation = 1};
    return recipe;
}

static int64_t natural_size(const RecipeAxis *axis) {
    return axis->stride * (axis->in - 1) + (axis->kernel - 1) * axis->dilation + 1 +
           axis->output_padding;
}

static bool is_graph_input(const Graph *graph, int value) {
    return graph->values[value].producer == ABSENT && !graph->values[value].initializer;
}

bool recipe_of_site(const Graph *graph, const ConvSite *site, Recipe *recipe) {
    const Node *node = &graph->nodes[site->node];
    const ConvProblem *problem = &site->problem;
    const ConvSpec *spec = &problem->spec;
    const ConvPlan *plan = &problem->plan;
    if (!shape_known(&problem->x.shape) || !shape_known(&problem->w.shape))
        return false;
    *recipe = (Recipe){
        .type = dtype_is_float(problem->x.type) ? problem->x.type : DTYPE_FLOAT32,
        .transposed = plan->transposed,
        .rank = plan->rank,
        .batch = plan->batch,
        .groups = plan->groups,
        .in_per_group = plan->in_channels / plan->groups,
        .out_per_group = plan->out_channels / plan->groups,
        .auto_pad = spec->auto_pad,
        .bias = site->b != ABSENT,
        .output_shape = spec->has_output_shape,
        .weights_as_inputs = is_graph_input(graph, site->w),
        .no_kernel_shape = !node_attribute(node, "kernel_shape"),
        .explicit_defaults = node_attribute(node, "strides") && node_attribute(node, "dilations"),
        .empty_auto_pad = site->corners >> WARNING_EMPTY_AUTO_PAD & 1,
        .output_shape_with_batch = site->corners >> WARNING_OUTPUT_SHAPE_WITH_BATCH & 1};
    for (int i = 0; i < plan->rank; i++) {
        RecipeAxis *axis = &recipe->axis[i];
        *axis = (RecipeAxis){plan->axis[i].in,
                             plan->axis[i].kernel,
                             spec->strides[i],
                             spec->dilations[i],
                             spec->pads_begin[i],
                             spec->pads_end[i],
                             .output_padding = spec->output_padding[i]};
        axis->crop = spec->has_output_shape ? natural_size(axis) - spec->output_shape[i] : 0;
    }
    return true;
}

ConvProblem recipe_problem(const Recipe *recipe) {
    int64_t channels = recipe->groups * recipe->in_per_group;
    int64_t maps = recipe->groups * recipe->out_per_group;
    Shape x = SHAPE(recipe->batch, channels);
    Shape w = recipe->transposed ? SHAPE(channels, recipe->out_per_group)
                                 : SHAPE(maps, recipe->in_per_group);
    ConvSpec spec = conv_spec_default(recipe->transposed, recipe->rank);
    spec.group = recipe->groups;
    spec.auto_pad = recipe->auto_pad;
    spec.has_output_shape = recipe->output_shape;
    for (int i = 0; i < recipe->rank; i++) {
        const RecipeAxis *axis = &recipe->axis[i];
        x.dim[x.rank++] = axis->margin_begin + axis->in + axis->margin_end;
        w.dim[w.rank++] = axis->kernel;
        spec.strides[i] = axis->stride;
        spec.dilations[i] = axis->dilation;
        spec.pads_begin[i] = axis->pad_begin;
        spec.pads_end[i] = axis->pad_end;
        spec.output_padding[i] = axis->output_padding;
        spec.output_shape[i] = recipe->output_shape ? natural_size(axis) - axis->crop : 0;
    }
    Tensor operands[] = {tensor_declare(recipe->type, x), tensor_declare(recipe->type, w),
                         tensor_declare(recipe->type, SHAPE(maps))};
    return conv_problem(&spec, &operands[0], &operands[1], recipe->bias ? &operands[2] : NULL);
}

Shape recipe_input_shape(const Recipe *recipe) {
    int64_t added = recipe->lead == LEAD_PAD_CHANNELS;
    Shape shape = SHAPE(recipe->batch, recipe->groups * recipe->in_per_group - added);
    for (int i = 0; i < recipe->rank; i++)
        shape.dim[shape.rank++] = recipe->axis[i].in;
    return shape;
}

// Runtimes reflect and wrap only once.
static bool margins_fit(const Recipe *recipe, const RecipeAxis *axis) {
    bool copies = recipe->lead == LEAD_PAD_REFLECT || recipe->lead == LEAD_PAD_WRAP;
    return axis->in + min_i64(axis->margin_begin, 0) + min_i64(axis->margin_end, 0) > 0 &&
           (!copies || max_i64(axis->margin_begin, axis->margin_end) < axis->in);
}

static bool request_is_valid(const Recipe *recipe) {
    ConvPlan plan = recipe_problem(recipe).plan;
    Shape x = recipe_input_shape(recipe), y = conv_output_shape(&plan);
    for (int i = 0; i < recipe->rank; i++) {
        const RecipeAxis *axis = &recipe->axis[i];
        if (plan.axis[i].out < 1 || !margins_fit(recipe, axis) ||
            axis->output_padding >= max_i64(axis->stride, axis->dilation))
            return false;
    }
    return x.dim[1] > 0 && (!recipe_has_step(recipe, STEP_SKIP) || shape_equal(&x, &y)) &&
           (!recipe->offset_groups || x.dim[1] % 2 == 0);
}

// The other rules hold by the way that recipes are made.
bool recipe_is_valid(const Recipe *recipe) {
    if ((recipe->series == SERIES_SIDES && recipe->rank < 2) ||
        (recipe->series == SERIES_WEIGHTS && !recipe->weights_as_inputs) ||
        (recipe->series == SERIES_BIAS && !recipe->bias) ||
        (recipe->series == SERIES_RANGE && !recipe->x_zero) ||
        (recipe->form == FORM_DEFORM && recipe->rank != 2))
        return false;
    for (size_t i = 0; i < recipe_request_count(recipe); i++) {
        Recipe request = recipe_at_request(recipe, i);
        if (!request_is_valid(&request) ||
            (i && recipe_corners(&request) != recipe_corners(recipe)))
            return false;
    }
    return true;
}

unsigned recipe_corners(const Recipe *recipe) {
    ConvProblem problem = recipe_problem(recipe);
    bool with_batch = recipe->output_shape && recipe->output_shape_with_batch;
    return conv_corners(NULL, &problem.spec, &problem.plan) |
           (unsigned)recipe->empty_auto_pad << WARNING_EMPTY_AUTO_PAD |
           (unsigned)with_batch << WARNING_OUTPUT_SHAPE_WITH_BATCH;
}

int64_t recipe_size(const Recipe *recipe) {
    ConvProblem problem = recipe_problem(recipe);
    Shape y = conv_output_shape(&problem.plan);
    return shape_count(&problem.x.shape) + shape_count(&problem.w.shape) + shape_count(&y);
}

uint64_t recipe_hash(const Recipe *recipe) {
    const int64_t fields[] = {recipe->type,           recipe->transposed,
                              recipe->batch,          recipe->groups,
                              recipe->in_per_group,   recipe->out_per_group,
                              recipe->auto_pad,       recipe->bias,
                              recipe->output_shape,   recipe->weights_as_inputs,
                              recipe->empty_auto_pad, recipe->output_shape_with_batch};
    char axes[MAX_SPATIAL][offsetof(RecipeAxis, margin_begin)];
    for (int i = 0; i < recipe->rank; i++)
        memcpy(axes[i], &recipe->axis[i], sizeof axes[i]);
    return hash_bytes(hash_bytes(0, fields, sizeof fields), axes,
                      (size_t)recipe->rank * sizeof *axes);
}

const char *recipe_op(const Recipe *recipe) {
    static const char *const OPS[FORM_COUNT] = {[FORM_INTEGER] = "ConvInteger",
                                                [FORM_QLINEAR] = "QLinearConv",
                                                [FORM_DEFORM] = "DeformConv"};
    return OPS[recipe->form] ? OPS[recipe->form] : recipe->transposed ? "ConvTranspose" : "Conv";
}

bool recipe_is_quantized(const Recipe *recipe) {
    return recipe->form != FORM_FLOAT && recipe->form != FORM_DEFORM;
}

bool recipe_has_step(const Recipe *recipe, FusedStep step) {
    for (size_t i = 0; i < MAX_STEPS; i++)
        if (recipe->steps[i] == step)
            return true;
    return false;
}

bool recipe_is_lone(const Recipe *recipe) {
    static const FusedStep NONE[MAX_STEPS] = {STEP_NONE};
    return !recipe->form && !recipe->lead && !recipe->series &&
           !memcmp(recipe->steps, NONE, sizeof NONE);
}

Recipe recipe_second_conv(const Recipe *recipe) {
    ConvPlan plan = recipe_problem(recipe).plan;
    Recipe second = recipe_plain(recipe->type, false, recipe->rank);
    second.batch = plan.batch;
    second.in_per_group = second.out_per_group = plan.out_channels;
    second.bias = true;
    for (int i = 0; i < plan.rank; i++)
        second.axis[i].in = plan.axis[i].out;
    return second;
}

Recipe recipe_lowered(const Recipe *recipe) {
    Recipe lowered = *recipe;
    for (size_t i = 0; i < MAX_STEPS; i++) {
        FusedStep step = recipe->steps[i];
        if (step == STEP_RESIDUAL_FIRST || step == STEP_SKIP ||
            (step >= STEP_SIBLING && step <= STEP_REUSED))
            lowered.steps[i] = STEP_RESIDUAL;
    }
    if (recipe->auto_pad == AUTO_PAD_NOTSET || recipe->output_shape || recipe_corners(recipe))
        return lowered;
    ConvPlan plan = recipe_problem(recipe).plan;
    lowered.auto_pad = AUTO_PAD_NOTSET;
    for (int i = 0; i < recipe->rank; i++) {
        lowered.axis[i].pad_begin = plan.axis[i].pad_begin;
        lowered.axis[i].pad_end =
            plan.axis[i].pad_end + (plan.transposed ? recipe->axis[i].output_padding : 0);
    }
    return lowered;
}

size_t recipe_request_count(const Recipe *recipe) {
    return recipe->series ? SERIES_REQUESTS : 1;
}

Recipe recipe_at_request(const Recipe *recipe, size_t request) {
    // The width grows alone, then the other axes do, and at last all are below their first sizes.
    static const int64_t WIDER[SERIES_REQUESTS] = {0, 5, 5, -1};
    static const int64_t TALLER[SERIES_REQUESTS] = {0, 0, 3, -1};
    static const int64_t MORE_ITEMS[SERIES_REQUESTS] = {0, 2, 1, 0};
    Recipe sized = *recipe;
    int last = recipe->rank - 1;
    for (int i = 0; recipe->series == SERIES_SIZES && i <= last; i++)
        sized.axis[i].in += (i == last ? WIDER : TALLER)[request];
    if (recipe->series == SERIES_BATCH)
        sized.batch += MORE_ITEMS[request];
    if (recipe->series == SERIES_SIDES && request % 2) {
        sized.axis[last].in = recipe->axis[last - 1].in;
        sized.axis[last - 1].in = recipe->axis[last].in;
    }
    return sized;
}

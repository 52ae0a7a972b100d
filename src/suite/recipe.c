#include "suite/recipe.h"

#include "base/random.h"
#include "conv/warnings.h"
#include "suite/values.h"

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
        x.dim[x.rank++] = axis->in;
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

// The other rules hold by the way that recipes are made.
bool recipe_is_valid(const Recipe *recipe) {
    ConvPlan plan = recipe_problem(recipe).plan;
    for (int i = 0; i < recipe->rank; i++) {
        const RecipeAxis *axis = &recipe->axis[i];
        if (plan.axis[i].out < 1 || axis->output_padding >= max_i64(axis->stride, axis->dilation))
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
    return hash_bytes(hash_bytes(0, fields, sizeof fields), recipe->axis,
                      (size_t)recipe->rank * sizeof *recipe->axis);
}

// A node's attributes, with the lists that they point to.
typedef struct {
    Attribute items[9];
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

static const Spelling *spell(Scope *scope, const Recipe *recipe, const ConvProblem *problem) {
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

bool case_embed_weights(Scope *scope, Case *test_case) {
    Graph *graph = scope_copy(scope, test_case->graph, 1, sizeof *graph);
    if (!graph)
        return false;
    graph->values = scope_copy(scope, graph->values, graph->value_count, sizeof *graph->values);
    for (size_t i = 1; graph->values && i < test_case->inputs.count; i++) {
        const Binding *weights = &test_case->inputs.items[i];
        graph->values[weights->value].declared = weights->tensor;
        graph->values[weights->value].initializer = true;
    }
    graph->input_count = test_case->inputs.count = 1;
    test_case->graph = graph;
    return graph->values != NULL;
}

bool recipe_case(Scope *scope, const Recipe *recipe, uint64_t seed, Case *out) {
    ConvProblem problem = recipe_problem(recipe);
    const Spelling *spelling = spell(scope, recipe, &problem);
    Tensor y;
    if (!spelling ||
        !fill_exactly(scope, seed ^ recipe_hash(recipe), recipe->long_values, &problem) ||
        !conv_solve(scope, &problem, &y) ||
        !case_of_node(scope, recipe->transposed ? "ConvTranspose" : "Conv", spelling->items,
                      spelling->count, &problem.x, &problem.w, recipe->bias ? &problem.b : NULL, &y,
                      out))
        return false;
    // On a corner ONNX's own shape inference may differ, and runtimes would refuse the model.
    if (!recipe_corners(recipe))
        out->graph->values[out->graph->outputs[0]].declared.shape = y.shape;
    return recipe->weights_as_inputs || case_embed_weights(scope, out);
}

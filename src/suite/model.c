#include "suite/model.h"

#include "graph/evaluate.h"
#include "suite/builder.h"
#include "suite/values.h"

static int opset_of(const Recipe *recipe) {
    enum { HARD_SWISH_OPSET = 14, WRAP_AND_DEFORM_OPSET = 19, BFLOAT16_OPSET = 22 };
    if (recipe->opset)
        return recipe->opset;
    if (recipe->type == DTYPE_BFLOAT16)
        return BFLOAT16_OPSET;
    if (recipe->lead == LEAD_PAD_WRAP || recipe->form == FORM_DEFORM)
        return WRAP_AND_DEFORM_OPSET;
    return recipe_has_step(recipe, STEP_HARD_SWISH) ? HARD_SWISH_OPSET : USUAL_OPSET;
}

// Offsets are quarters, up to two pixels either way, so that some samples lie outside.
static int build_deformable(Builder *builder) {
    const Recipe *recipe = builder->recipe;
    const int *inputs = builder->conv_inputs;
    Shape shape = builder->y_shape, w = recipe_problem(recipe).w.shape;
    shape.dim[1] = shape_product(&w, 2, w.rank) * (1 + recipe->offset_groups);
    int mask =
        recipe->mask ? build_input(builder, "mask", build_values(builder, shape, 3, 0.5)) : ABSENT;
    shape.dim[1] *= recipe->rank;
    int offsets = build_input(builder, "offsets", build_values(builder, shape, 8, 0.25));
    return NODE(builder, "DeformConv", builder->conv_attributes, inputs[0], inputs[1], offsets,
                inputs[2], mask);
}

static bool draw_operands(Scope *scope, const Recipe *recipe, uint64_t seed, ConvProblem *problem) {
    *problem = recipe_problem(recipe);
    problem->x.shape = recipe_input_shape(recipe);
    return fill_operands(scope, seed, recipe, problem);
}

static int build_float_graph(Builder *builder, uint64_t seed) {
    const Recipe *recipe = builder->recipe;
    int *inputs = builder->conv_inputs;
    ConvProblem problem;
    builder->failed |= !draw_operands(builder->scope, recipe, seed, &problem);
    builder->x = build_input(builder, "x", problem.x);
    inputs[1] = build_weights(builder, "w", problem.w);
    inputs[2] = !recipe->bias                   ? ABSENT
                : recipe->series == SERIES_BIAS ? build_input(builder, "b", problem.b)
                                                : build_weights(builder, "b", problem.b);
    inputs[0] = build_lead(builder, builder->x);
    return build_steps(
        builder, recipe->form == FORM_DEFORM
                     ? build_deformable(builder)
                     : build_node(builder, recipe_op(recipe), builder->conv_attributes, inputs, 3));
}

static bool build_graph(Builder *builder, uint64_t seed) {
    const Recipe *recipe = builder->recipe;
    Graph *graph = builder->graph;
    DType type = recipe->type;
    int y = recipe_is_quantized(recipe) ? build_quantized(builder, &type)
                                        : build_float_graph(builder, seed);
    build_output(builder, y, type);
    if (recipe_has_step(recipe, STEP_EXPOSED) && builder->conv != y)
        build_output(builder, builder->conv, type);
    if (builder->failed)
        return false;
    graph->file = "";
    graph->values[y].name = graph->nodes[graph->node_count - 1].name = "y";
    return true;
}

// Swaps a tensor's last value with the one before it, which a glance at the weights misses.
static bool change_the_end(Scope *scope, Tensor *tensor) {
    double *values = tensor_detach(scope, tensor);
    size_t count = tensor_count(tensor);
    if (values && count > 1) {
        double last = values[count - 1];
        values[count - 1] = values[count - 2];
        values[count - 2] = last;
    }
    return values != NULL;
}

// What follows X is its scale and zero point, or the weights and the bias.
static bool change_quantized_inputs(Builder *builder, Bindings *inputs) {
    static const double SHRINKING = 0.75, LEVELS_DOWN = 9;
    Series series = builder->recipe->series;
    for (size_t i = 1; series == SERIES_RANGE && i < inputs->count; i++) {
        Tensor *parameter = &inputs->items[i].tensor;
        double *value = tensor_detach(builder->scope, parameter);
        if (!value)
            return false;
        *value =
            dtype_is_float(parameter->type) ? (float)(*value * SHRINKING) : *value - LEVELS_DOWN;
    }
    return redraw_quantized_input(builder, &inputs->items[0].tensor) &&
           (series != SERIES_WEIGHTS || change_the_end(builder->scope, &inputs->items[1].tensor));
}

// X comes first among the inputs, and W and B follow if they are inputs. With new weights, the
// second request keeps X, the third changes only the ends of W and B, and the fourth changes all.
static bool change_inputs(Builder *builder, uint64_t seed, size_t request, Bindings *inputs) {
    const Recipe *recipe = builder->recipe;
    Recipe sized = recipe_at_request(recipe, request);
    Binding *items = inputs->items;
    ConvProblem drawn;
    items[0].tensor.shape = recipe_input_shape(&sized);
    if (recipe_is_quantized(recipe))
        return change_quantized_inputs(builder, inputs);
    if (!draw_operands(builder->scope, &sized, seed + request, &drawn))
        return false;
    if (recipe->series != SERIES_WEIGHTS || request + 1 == SERIES_REQUESTS)
        items[0].tensor = drawn.x;
    if (recipe->series == SERIES_BIAS)
        items[1].tensor = drawn.b;
    bool ok = true;
    for (size_t i = 1; ok && recipe->series == SERIES_WEIGHTS && i <= 1U + recipe->bias; i++)
        if (request == 2)
            ok = change_the_end(builder->scope, &items[i].tensor);
        else
            items[i].tensor = i == 1 ? drawn.w : drawn.b;
    return ok;
}

static void declare_dynamic_sizes(const Builder *builder) {
    Series series = builder->recipe->series;
    const int ends[] = {builder->x, builder->graph->outputs[0]};
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        Shape *shape = &builder->graph->values[ends[i]].declared.shape;
        if (series == SERIES_BATCH)
            shape->dim[0] = UNKNOWN;
        for (int axis = 2; axis < shape->rank; axis++)
            if (series == SERIES_SIZES || series == SERIES_SIDES)
                shape->dim[axis] = UNKNOWN;
    }
}

bool recipe_requests(Scope *scope, const Recipe *recipe, uint64_t seed, Requests *requests) {
    seed ^= recipe_hash(recipe);
    ConvPlan plan = recipe_problem(recipe).plan;
    Builder builder = {scope,
                       recipe,
                       {~seed},
                       opset_of(recipe),
                       scope_alloc(scope, 1, sizeof(Graph)),
                       .y_shape = conv_output_shape(&plan)};
    if (!builder.graph || !recipe_attributes(scope, recipe, &builder.conv_attributes) ||
        !build_graph(&builder, seed))
        return false;
    declare_dynamic_sizes(&builder);
    Bindings inputs = builder.inputs;
    requests->count = recipe_request_count(recipe);
    for (size_t i = 0; i < requests->count; i++) {
        if (i &&
            (!(inputs.items = scope_copy(scope, inputs.items, inputs.count, sizeof(Binding))) ||
             !change_inputs(&builder, seed, i, &inputs)))
            return false;
        requests->items[i] = (Case){"", "", builder.graph, .inputs = inputs, .worked = true};
    }
    return true;
}

bool case_store_outputs(Scope *scope, Case *test_case) {
    const Graph *graph = test_case->graph;
    Bindings *stored = &test_case->stored;
    *stored = (Bindings){0};
    bool ok = bindings_add_outputs(scope, stored, graph) &&
              graph_evaluate(scope, graph, &test_case->inputs, stored);
    for (size_t i = 0; ok && i < stored->count; i++)
        ok = tensor_round(scope, &stored->items[i].tensor);
    return ok;
}

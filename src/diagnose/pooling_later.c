#include "diagnose/pooling_later.h"

// The most that happens to a value on its way to the outputs.
typedef enum { ONLY_MOVED, MIXED, POOLED } Fate;

// Elementwise operators and norms need no entry.
static const char *const KEEP_THE_GRID[] = {"Concat", "DepthToSpace", "Identity", "Pad",
                                            "Resize", "Sum",          "Upsample"};

static bool has_strides(const ConvPlan *plan) {
    for (int axis = 0; axis < plan->rank; axis++)
        if (plan->axis[axis].stride > 1)
            return true;
    return false;
}

// A constant that varies by position may drop some, as a stride does.
static bool has_mask(const Schedule *schedule, const Survey *survey, const Node *node) {
    for (const int *input = node->inputs; input < node->inputs + node->input_count; input++) {
        if (*input == ABSENT || schedule->values[*input].from_data)
            continue;
        const Shape *shape = &survey->tensors[*input].shape;
        int last = shape->rank - 1;
        if (!shape_known(shape) || shape_product(shape, last > 0 ? last - 1 : 0, last + 1) > 1)
            return true;
    }
    return false;
}

// Whether each position of the maps stays one. Any operator that is not known to do so may not.
static bool keeps_grid(const Schedule *schedule, const Survey *survey, size_t index,
                       const Shape *in, const Shape *out) {
    const Node *node = &schedule->graph->nodes[index];
    const ConvSite *site = survey_site(survey, (int)index);
    bool keeps = site ? site->problem.plan.transposed || !has_strides(&site->problem.plan)
                      : has_flag(schedule->nodes[index].op, OP_IN_PLACE) &&
                            !(node_is(node, "Mul") && has_mask(schedule, survey, node));
    for (size_t i = 0; i < COUNT_OF(KEEP_THE_GRID); i++)
        keeps |= node_is(node, KEEP_THE_GRID[i]);
    keeps &= in->rank == out->rank;
    for (int axis = 2; keeps && axis < in->rank; axis++)
        keeps = out->dim[axis] >= in->dim[axis];
    return keeps;
}

static Fate fate_of_input(const Schedule *schedule, const Survey *survey, size_t index, int input,
                          const Fate *fates) {
    const Node *node = &schedule->graph->nodes[index];
    const Operator *op = schedule->nodes[index].op;
    int output = node->outputs[0];
    if (node->output_count > 1 || output == ABSENT || fates[output] == POOLED)
        return POOLED;
    const Shape *in = &survey->tensors[input].shape, *out = &survey->tensors[output].shape;
    if (!shape_known(in) || !shape_known(out))
        return POOLED;
    if (keeps_grid(schedule, survey, index, in, out))
        return node->input_count == 1 ? fates[output] : MIXED;
    // Once positions lie in channels, or in another order, any mixing may merge them.
    bool moves = has_flag(op, OP_VIEW) || node_is(node, "Transpose");
    return moves && fates[output] == ONLY_MOVED ? ONLY_MOVED : POOLED;
}

const bool *values_pooled_later(Scope *scope, const Schedule *schedule, const Survey *survey) {
    const Graph *graph = schedule->graph;
    Fate *fates = scope_alloc(scope, graph->value_count, sizeof *fates);
    bool *pooled = fates ? scope_alloc(scope, graph->value_count, sizeof *pooled) : NULL;
    for (size_t index = graph->node_count; pooled && index-- > 0;) {
        const Node *node = &graph->nodes[index];
        const NodeRole *role = &schedule->nodes[index];
        if (!role->wanted || has_flag(role->op, OP_SHAPE_ONLY))
            continue;
        for (const int *input = node->inputs; input < node->inputs + node->input_count; input++) {
            if (*input == ABSENT)
                continue;
            Fate fate = fate_of_input(schedule, survey, index, *input, fates);
            fates[*input] = fate > fates[*input] ? fate : fates[*input];
            pooled[*input] = fates[*input] == POOLED;
        }
    }
    scope_free(fates);
    return pooled;
}

// How large a model becomes once it is inlined, worked out without inlining it.
#include "formats/onnx/model.h"

#include <math.h>

// Doubles, since calls within calls multiply.
typedef struct {
    double nodes, links;
    int depth;
} Extent;

typedef enum { UNSEEN, ENTERED, MEASURED } State;

typedef struct {
    Scope *scope;
    const Model *model;
    State *states;
    Extent *extents; // of each function
} Measure;

static bool measure_body(Measure *measure, const Body *body, int level, Extent *extent);

static bool has_subgraph(const BodyAttributes *attributes) {
    for (size_t i = 0; i < attributes->count; i++)
        if (attributes->items[i].body_count)
            return true;
    return false;
}

bool is_inlined_call(const Model *model, const BodyNode *node) {
    return node->function != ABSENT && !has_subgraph(&node->attributes) &&
           !has_subgraph(&model->functions[node->function].defaults);
}

static bool refuse_nesting(Scope *scope) {
    return fail(scope, ERROR_LIMIT, "functions and subgraphs nest past the limit of %d levels",
                MAX_NESTING);
}

static void add_inner(Extent *extent, const Extent *inner) {
    extent->nodes += inner->nodes;
    extent->links += inner->links;
    extent->depth = (int)max_i64(extent->depth, inner->depth + 1);
}

static bool measure_call(Measure *measure, int index, int level, Extent *extent) {
    const Function *function = &measure->model->functions[index];
    if (measure->states[index] == ENTERED)
        return fail(measure->scope, ERROR_INPUT, "function '%s' calls itself, which ONNX forbids",
                    function->name);
    if (measure->states[index] == UNSEEN) {
        measure->states[index] = ENTERED;
        if (!measure_body(measure, &function->body, level + 1, &measure->extents[index]))
            return false;
        measure->states[index] = MEASURED;
    }
    add_inner(extent, &measure->extents[index]);
    return true;
}

static bool measure_node(Measure *measure, const BodyNode *node, int level, Extent *extent) {
    extent->nodes += 1 + fmax(0, (double)node->proto->n_output - 1);
    extent->links += (double)(node->proto->n_input + node->attributes.count);
    if (is_inlined_call(measure->model, node))
        return measure_call(measure, node->function, level, extent);
    for (size_t i = 0; i < node->attributes.count; i++)
        for (size_t j = 0; j < node->attributes.items[i].body_count; j++) {
            Extent inner;
            if (!measure_body(measure, &node->attributes.items[i].bodies[j], level + 1, &inner))
                return false;
            add_inner(extent, &inner);
        }
    return true;
}

static bool measure_body(Measure *measure, const Body *body, int level, Extent *extent) {
    if (level > MAX_NESTING)
        return refuse_nesting(measure->scope);
    *extent = (Extent){.links = (double)(1 + body->inputs.count + body->outputs.count +
                                         body->initializers.count + body->info_count)};
    for (size_t i = 0; i < body->node_count; i++)
        if (!measure_node(measure, &body->nodes[i], level, extent))
            return false;
    return true;
}

bool onnx_measure(Scope *scope, const Model *model, bool *called) {
    size_t count = model->function_count;
    Measure measure = {scope, model, scope_alloc(scope, count, sizeof(State)),
                       scope_alloc(scope, count, sizeof(Extent))};
    Extent total;
    if (!measure.states || !measure.extents || !measure_body(&measure, &model->main, 0, &total))
        return false;
    for (size_t i = 0; i < count; i++)
        called[i] = measure.states[i] == MEASURED;
    for (size_t i = 0; i < count; i++)
        if (!called[i] && !measure_call(&measure, (int)i, 0, &total))
            return false;
    if (total.depth > MAX_NESTING)
        return refuse_nesting(scope);
    if (total.nodes > MAX_NODES)
        return fail(scope, ERROR_LIMIT,
                    "with its functions inlined, the model has %.3g nodes, past the limit of %d",
                    total.nodes, MAX_NODES);
    if (total.links > MAX_LINKS)
        return fail(scope, ERROR_LIMIT,
                    "the model's nodes have %.3g inputs and attributes, past the limit of %d",
                    total.links, MAX_LINKS);
    return true;
}

#include "commands/diff/ends.h"

#include "base/name_map.h"
#include "base/random.h"
#include "formats/cases/matching.h"
#include "formats/cases/name_list.h"
#include "graph/evaluate.h"

#include <math.h>

// Normal values suit a quantized input whose levels reach this far each way, but no farther than
// the next.
static const double LEAST_REACH = 2, MOST_REACH = 16;

static Snippet ends_text(const Graph *graph, Ends ends) {
    NameList list = {0};
    for (size_t i = 0; i < ends.count; i++)
        name_list_add(&list, graph->values[ends.values[i]].name);
    return snippet_format("%s has %zu (%s)", graph->file, ends.count, name_list_text(&list).text);
}

static const int *pair_ends(Scope *scope, const Graph *first, const Graph *second, Side side) {
    Ends a = ends_of(first, side), b = ends_of(second, side);
    NameMap names = {0};
    int *paired = scope_alloc(scope, a.count, sizeof *paired);
    bool ok = paired != NULL, named = side == SIDE_OUTPUTS || a.count == b.count;
    for (size_t i = 0; ok && i < b.count; i++)
        ok = name_map_put(scope, &names, second->values[b.values[i]].name, b.values[i]);
    for (size_t i = 0; ok && i < a.count; i++) {
        paired[i] = name_map_get(&names, first->values[a.values[i]].name);
        named &= paired[i] != ABSENT;
    }
    if (ok && !named && a.count != b.count)
        ok = fail(scope, ERROR_INPUT, "the models have different %ss: %s, and %s", a.noun,
                  ends_text(first, a).text, ends_text(second, b).text);
    return !ok ? NULL : named || !a.count ? paired : b.values;
}

const int *pair_inputs(Scope *scope, const Graph *first, const Graph *second) {
    return pair_ends(scope, first, second, SIDE_INPUTS);
}

const int *pair_outputs(Scope *scope, const Graph *first, const Graph *second) {
    return pair_ends(scope, first, second, SIDE_OUTPUTS);
}

// The range of the levels to which a graph rounds that value, if it does.
static bool find_levels(const Graph *graph, int value, double *low, double *high) {
    for (size_t index = 0; index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        if (!text_equal(node->op, "QuantizeLinear") || node_input(node, 0) != value ||
            node_input(node, 1) == ABSENT || node_input(node, 2) == ABSENT)
            continue;
        const Tensor *scale = &graph->values[node->inputs[1]].declared;
        const Tensor *zero = &graph->values[node->inputs[2]].declared;
        if (!scale->data || !zero->data || tensor_count(scale) != 1 || tensor_count(zero) != 1)
            continue;
        *low = (dtype_lowest(zero->type) - tensor_at(zero, 0)) * tensor_at(scale, 0);
        *high = (dtype_highest(zero->type) - tensor_at(zero, 0)) * tensor_at(scale, 0);
        return true;
    }
    return false;
}

// Seeded values are drawn evenly from what the second model is made for, if it says so.
static void suit_seeded(const Graph *second, int value, uint64_t seed, Tensor *tensor) {
    DType type = second->values[value].declared.type;
    double low = 0, high = 1;
    if (!dtype_is_float(tensor->type) || !dtype_size(type))
        return;
    if (dtype_is_float(type) &&
        (!find_levels(second, value, &low, &high) ||
         (fmin(-low, high) >= LEAST_REACH && fmax(-low, high) <= MOST_REACH)))
        return;
    if (dtype_size(type) == 1) {
        low = dtype_lowest(type);
        high = dtype_highest(type);
    }
    Random random = {hash_bytes(seed, &value, sizeof value)};
    double *values = (double *)tensor->data;
    for (size_t i = 0, count = tensor_count(tensor); i < count; i++)
        values[i] = dtype_round(type, low + (high - low) * random_unit(&random));
}

// Both models get the values as the second holds them, so that only what follows is compared.
static bool cast_input(Scope *scope, const Graph *second, int value, Tensor *ours,
                       Bindings *inputs) {
    DType type = second->values[value].declared.type;
    if (ours->data && type != ours->type && dtype_is_float(type)) {
        double *values = tensor_detach(scope, ours);
        if (!values)
            return false;
        for (size_t i = 0, count = tensor_count(ours); i < count; i++) {
            double held = dtype_round(type, values[i]);
            values[i] = isfinite(held) ? held : values[i];
        }
    }
    Tensor theirs = *ours;
    return (fit_input(scope, second, value, &theirs) || fail_at(scope, "%s", second->file)) &&
           bindings_add(scope, inputs, value, &theirs);
}

// A size that only the second model fixes holds for both.
static bool join_shapes(Scope *scope, const Case *first, const Case *second, int ours, int theirs,
                        Tensor *tensor) {
    const Value *a = &first->graph->values[ours], *b = &second->graph->values[theirs];
    if (!shape_compatible(&a->declared.shape, &b->declared.shape))
        return fail(
            scope, ERROR_INPUT,
            "the models have different inputs: %s takes '%s' as %s, and %s takes '%s' as %s",
            first->graph->file, a->name, shape_text(&a->declared.shape).text, second->graph->file,
            b->name, shape_text(&b->declared.shape).text);
    if (tensor->shape.rank == UNKNOWN)
        tensor->shape = b->declared.shape;
    for (int axis = 0; axis < b->declared.shape.rank && axis < tensor->shape.rank; axis++)
        if (tensor->shape.dim[axis] == UNKNOWN)
            tensor->shape.dim[axis] = b->declared.shape.dim[axis];
    return true;
}

static int replaceable_called(const Graph *graph, const char *name) {
    for (size_t value = 0; value < graph->value_count; value++)
        if (graph->values[value].replaceable && text_equal(graph->values[value].name, name))
            return (int)value;
    return ABSENT;
}

// Old data sets repeat the weights, which the second model may have folded.
static bool replace_default(Scope *scope, Binding given, Graph *first, Graph *second) {
    Value *ours = &first->values[given.value];
    int theirs = replaceable_called(second, ours->name);
    Bindings cast = {0};
    if (theirs == ABSENT)
        return tensor_equal(&given.tensor, &ours->declared) ||
               fail(scope, ERROR_INPUT,
                    "the models have different inputs: '%s' is given for %s, but %s has no "
                    "initializer of that name that is also an input",
                    ours->name, first->file, second->file);
    if (!cast_input(scope, second, theirs, &given.tensor, &cast))
        return false;
    ours->declared = given.tensor;
    second->values[theirs].declared = cast.items->tensor;
    return true;
}

static Graph *with_own_values(Scope *scope, const Graph *graph) {
    Graph *copy = scope_copy(scope, graph, 1, sizeof *graph);
    if (copy)
        copy->values = scope_copy(scope, graph->values, graph->value_count, sizeof(Value));
    return copy && copy->values ? copy : NULL;
}

bool share_defaults(Scope *scope, Case *first, const Graph **second) {
    Graph *ours = with_own_values(scope, first->graph), *theirs = with_own_values(scope, *second);
    Bindings rest = {0};
    bool ok = ours && theirs;
    for (size_t i = 0; ok && i < first->inputs.count; i++) {
        const Binding *given = &first->inputs.items[i];
        ok = ours->values[given->value].initializer && given->tensor.data
                 ? replace_default(scope, *given, ours, theirs)
                 : bindings_add(scope, &rest, given->value, &given->tensor);
    }
    first->graph = ours;
    first->inputs = rest;
    *second = theirs;
    return ok;
}

bool share_inputs(Scope *scope, uint64_t seed, Case *first, Case *second, bool *seeded) {
    const Graph *graph = first->graph;
    const int *paired = pair_inputs(scope, graph, second->graph);
    Bindings given = {0};
    bool ok = paired != NULL;
    for (size_t i = 0; ok && i < graph->input_count; i++) {
        const Tensor *found = bindings_find(&first->inputs, graph->inputs[i]);
        Tensor tensor = found ? *found : graph->values[graph->inputs[i]].declared;
        ok = join_shapes(scope, first, second, graph->inputs[i], paired[i], &tensor) &&
             bindings_add(scope, &given, graph->inputs[i], &tensor);
    }
    first->inputs = given;
    *seeded = false;
    ok = ok && graph_random_inputs(scope, graph, seed, &first->inputs);
    for (size_t i = 0; ok && i < given.count; i++) {
        Tensor *tensor = &first->inputs.items[i].tensor;
        *seeded |= !given.items[i].tensor.data;
        if (!given.items[i].tensor.data)
            suit_seeded(second->graph, paired[i], seed, tensor);
        ok = cast_input(scope, second->graph, paired[i], tensor, &second->inputs);
    }
    return ok;
}

// A random node's values cannot be computed, but the trace may hold them. They are the tensor from
// which the trace's later tensors follow.
#include "diagnose/trace/tracer.h"
#include "graph/evaluate.h"

// In nodes, many of which only work out shapes.
enum { REACH = 64 };

// The survey does not know a shape that depends on much data.
static bool learn_shape(Scope *scope, Tracer *tracer, int value) {
    Tensor *declared = &tracer->spots[value].declared;
    Binding wanted = {.value = value};
    if (shape_known(&declared->shape))
        return true;
    if (!graph_evaluate_some(scope, tracer->graph, &tracer->test_case->inputs,
                             (EvaluationOptions){.past_invalid = true}, &(Bindings){1, &wanted}))
        return false;
    *declared = wanted.tensor;
    return true;
}

// `best` is ABSENT unless one entry has more speaking for it than any other.
static bool find_draw(Tracer *tracer, int value, int *best) {
    const Tensor *declared = &tracer->spots[value].declared;
    Follows most = FOLLOWS_NOTHING;
    size_t first = 0, end = 0;
    *best = ABSENT;
    if (shape_known(&declared->shape))
        entries_of_count(tracer, tensor_count(declared), &first, &end);
    for (size_t i = first; i < end; i++)
        if (text_equal(tracer->sorted[i]->name, tracer->graph->values[value].name)) {
            *best = (int)(tracer->sorted[i] - tracer->entries);
            return true;
        }
    for (; first < end && most != FOLLOWS_STRONGLY; first++) {
        const Entry *entry = tracer->sorted[first];
        Guess guess = {value, (int)(entry - tracer->entries), .layout = LAYOUT_SAME};
        Evidence evidence = {0};
        if (entry->value == ABSENT && !entry->sketch.constant &&
            !walk_from(tracer, &guess, REACH, &evidence))
            return false;
        Follows follows = evidence.follows;
        *best = follows > most ? guess.entry : follows && follows == most ? ABSENT : *best;
        most = follows > most ? follows : most;
    }
    return true;
}

int open_draw(const Case *test_case, size_t index) {
    const Node *node = &test_case->graph->nodes[index];
    int value = node->repeats ? ABSENT : first_output(node);
    return value != ABSENT && has_flag(operator_find(node), OP_RANDOM) &&
                   !bindings_find(&test_case->inputs, value)
               ? value
               : ABSENT;
}

bool draws_find(Scope *scope, Tracer *tracer, Bindings *draws) {
    for (size_t index = 0; index < tracer->graph->node_count; index++) {
        int value = open_draw(tracer->test_case, index), entry = ABSENT;
        if (value != ABSENT &&
            !(learn_shape(tracer->scope, tracer, value) && find_draw(tracer, value, &entry)))
            return false;
        if (entry == ABSENT)
            continue;
        Tensor tensor;
        match_set(tracer, (Guess){value, entry, .layout = LAYOUT_SAME});
        if (!match_load(tracer->scope, tracer, value, &tensor) || !tensor_detach(scope, &tensor) ||
            !bindings_add(scope, draws, value, &tensor))
            return false;
    }
    return true;
}

// A tensor between two faults follows from nothing and leads to nothing. Nor does one that has no
// counterpart, such as a conv's output before a BatchNorm that is folded in, and a place for that
// would invent a divergence. So two things must be shown: that it has a counterpart, and where.
#include "diagnose/trace/tracer.h"

// With more places that it could have, none is singled out by trying them all.
enum { MOST_RIVALS = 24 };

enum { RIVAL_REACH = 12 }; // nodes: an activation that is spelt out has up to nine

// A dump that picks its tensors by chance has so many products' outputs, and none of the tensors
// inside them, less than once in 2^8 times.
enum { LEAST_WITNESSES = 8 };

// A norm or an activation may be folded into a product, or into a runtime's own operator.
static bool may_be_fused(const Tracer *tracer, int value) {
    const Graph *graph = tracer->graph;
    const Node *node = &graph->nodes[graph->values[value].producer];
    while ((node_is(node, "Transpose") || has_flag(operator_find(node), OP_VIEW)) &&
           graph->values[node->inputs[0]].producer != ABSENT)
        node = &graph->nodes[graph->values[node->inputs[0]].producer];
    return *node->domain || (is_product(node) && node_input(node, 2) != ABSENT);
}

// What is known of the tensors with one number of elements.
typedef struct {
    size_t suspects;  // places that nothing has cleared
    size_t witnesses; // outputs that agree, of nodes that may be fused
} SizeTally;

// Whether the trace has the outputs of many nodes that may be fused, and nothing left over that
// could have come from inside one.
static bool lacks_strays(const Tracer *tracer, bool *lacks) {
    Scope scratch = scope_open(tracer->scope->context);
    SizeTally *sizes = scope_alloc(&scratch, tracer->sorted_count, sizeof *sizes);
    size_t first = 0, end = 0, witnesses = 0;
    for (int value = 0; sizes && value < (int)tracer->graph->value_count; value++) {
        const Spot *spot = &tracer->spots[value];
        if (!spot->open || !shape_known(&spot->declared.shape))
            continue;
        entries_of_count(tracer, tensor_count(&spot->declared), &first, &end);
        if (first == end)
            continue;
        sizes[first].suspects += !is_matched(tracer, value) && !is_cleared(tracer, value);
        sizes[first].witnesses += stretch_agrees(tracer, value) && may_be_fused(tracer, value);
    }
    *lacks = true;
    for (size_t i = 0; sizes && i < tracer->sorted_count; i = end) {
        entries_of_count(tracer, tracer->sorted[i]->sketch.count, &first, &end);
        size_t left = 0;
        for (size_t j = first; j < end; j++)
            left += tracer->sorted[j]->value == ABSENT && !tracer->sorted[j]->sketch.constant;
        witnesses += left ? 0 : sizes[first].witnesses;
        *lacks &= !sizes[first].witnesses || left <= sizes[first].suspects;
    }
    *lacks &= witnesses >= LEAST_WITNESSES;
    bool ok = sizes != NULL;
    scope_close(&scratch);
    return ok;
}

// The places of the guess's size that nothing has cleared, and that a product parts from its own.
static bool list_rivals(Scope *scope, const Tracer *tracer, int own, Indices *rivals) {
    const Graph *graph = tracer->graph;
    int start = graph->values[own].producer;
    for (int step = -1; step <= 1; step += 2) {
        bool parted = false;
        for (int index = start + step;
             index >= 0 && index < (int)graph->node_count && rivals->count <= MOST_RIVALS;
             index += step) {
            int value = first_output(&graph->nodes[index]);
            parted |= is_product(&graph->nodes[step < 0 ? index + 1 : index]);
            if (parted && value != ABSENT && tracer->spots[value].open &&
                !is_matched(tracer, value) && !tracer->cleared[index] &&
                shape_count(&tracer->spots[value].declared.shape) ==
                    shape_count(&tracer->spots[own].declared.shape) &&
                !indices_add(scope, rivals, value))
                return false;
        }
    }
    return true;
}

// Whether there is no other place in which as much follows from the entry.
static bool is_only_place(Tracer *tracer, Guess guess, Follows follows, bool *is) {
    Scope scratch = scope_open(tracer->scope->context);
    Indices rivals = {0};
    bool ok = list_rivals(&scratch, tracer, guess.value, &rivals);
    *is = rivals.count <= MOST_RIVALS;
    for (size_t i = 0; ok && *is && i < rivals.count; i++) {
        Guess rival = guess;
        Evidence evidence = {0};
        rival.value = rivals.items[i];
        ok = walk_from(tracer, &rival, RIVAL_REACH, &evidence);
        *is = evidence.follows < follows;
    }
    scope_close(&scratch);
    return ok;
}

bool is_between_faults(Tracer *tracer, Guess guess, bool similar, Evidence evidence, bool *is) {
    bool nearly = evidence.onward < NEARLY_EQUAL ||
                  (similar && (guess.sparse || guess.distance < NEARLY_EQUAL));
    bool has_counterpart = nearly || evidence.follows || !may_be_fused(tracer, guess.value);
    *is = false;
    if (evidence.contradicted)
        return true;
    if (!has_counterpart && similar && !lacks_strays(tracer, &has_counterpart))
        return false;
    if (!has_counterpart)
        return true;
    if (!has_suspect_product(tracer, guess.value, is))
        return false;
    if (!*is || similar || evidence.onward < SIMILAR)
        return true;
    *is = evidence.follows != FOLLOWS_NOTHING;
    return !*is || is_only_place(tracer, guess, evidence.follows, is);
}

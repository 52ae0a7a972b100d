// The nodes that a stretch shows to be right when it agrees.
#include "diagnose/trace/tracer.h"

#include <string.h>

// What lies before a node that picks a part of its input may be wrong in the other parts.
static bool picks(const Node *node) {
    static const char *const OPS[] = {"Slice", "Split",  "Gather", "GatherND", "GatherElements",
                                      "TopK",  "ArgMax", "ArgMin", NULL};
    return node_is_any(node, OPS);
}

// A stretch would agree whatever this conv gave, so it says nothing of it or what lies before it.
static bool is_hidden_conv(const Tracer *tracer, int node) {
    const ConvSite *site = survey_site(tracer->survey, node);
    Cover cover = site ? tracer->convs[site - tracer->survey->sites].cover : COVERED;
    return cover == UNCOVERED_DEAD || cover == UNCOVERED_FAINT;
}

static bool has_tensor_or_is_cleared(const void *state, int value) {
    const Tracer *tracer = state;
    return tracer->cutter.has(state, value) ||
           (tracer->graph->values[value].producer != ABSENT && is_cleared(tracer, value) &&
            tracer->spots[value].trunk);
}

// Nor does a single value, such as a zero point, show much of what it was made from.
bool clear_stretch(Scope *scope, Tracer *tracer, int value) {
    Excerpt excerpt;
    Cutter cutter = tracer->cutter;
    cutter.has = has_tensor_or_is_cleared; // so that a trunk is not walked again for each branch
    if (!excerpt_cut(scope, &cutter, &(Indices){1, &value}, &excerpt))
        return false;
    const Graph *graph = &excerpt.graph;
    bool *shows = scope_alloc(scope, graph->node_count, sizeof *shows);
    for (size_t index = graph->node_count; shows && index-- > 0;) {
        const Node *node = &graph->nodes[index];
        if (index + 1 < graph->node_count &&
            (!shows[index] || picks(node) || is_hidden_conv(tracer, excerpt.nodes.items[index])))
            continue;
        tracer->cleared[excerpt.nodes.items[index]] = true;
        for (size_t i = 0; i < node->input_count && !picks(node); i++) {
            int own = node->inputs[i], input = own == ABSENT ? ABSENT : excerpt.values.items[own];
            if (own != ABSENT && graph->values[own].producer != ABSENT &&
                !is_matched(tracer, input) &&
                shape_count(&tracer->spots[input].declared.shape) != 1)
                shows[graph->values[own].producer] = true;
        }
    }
    return shows != NULL;
}

bool has_suspect_product(const Tracer *tracer, int value, bool *has) {
    Scope scratch = scope_open(tracer->scope->context);
    Excerpt excerpt;
    bool ok = excerpt_cut(&scratch, &tracer->cutter, &(Indices){1, &value}, &excerpt);
    *has = false;
    for (size_t i = 0; ok && i < excerpt.nodes.count; i++)
        *has |= !tracer->cleared[excerpt.nodes.items[i]] && is_product(&excerpt.graph.nodes[i]);
    scope_close(&scratch);
    return ok;
}

bool clear_anew(Tracer *tracer) {
    bool ok = true;
    memset(tracer->cleared, 0, tracer->graph->node_count * sizeof *tracer->cleared);
    for (int value = 0; ok && value < (int)tracer->graph->value_count; value++) {
        Scope scratch = scope_open(tracer->scope->context);
        ok = !stretch_agrees(tracer, value) || clear_stretch(&scratch, tracer, value);
        scope_close(&scratch);
    }
    return ok;
}

// Two models can agree on some inputs and still differ: a grey image hides swapped colours, and
// small values hide a Clip's limit. So stretches that agree are also compared as they are written.
#include "diagnose/trace/differences.h"
#include "diagnose/trace/tracer.h"

#include <math.h>
#include <stdlib.h>

// Fusions and quantizers absorb these.
static bool is_absorbed(const Difference *difference) {
    const Node *gone =
        difference->kind == DIFFERENCE_NODE && !difference->ours ? difference->theirs : NULL;
    return gone && (node_is(gone, "Relu") || node_is(gone, "Clip"));
}

// Several differences may make up for each other.
static const Difference *only_difference(const Differences *differences) {
    const Difference *only = NULL;
    for (size_t i = 0; i < differences->count; i++) {
        if (is_absorbed(&differences->items[i]))
            continue;
        if (only)
            return NULL;
        only = &differences->items[i];
    }
    return only;
}

static bool is_relu_for_clip(Scope *scope, const Sides *sides, const Difference *difference,
                             bool *is) {
    bool we_clip = node_is(difference->ours, "Clip");
    const Node *clip = we_clip ? difference->ours : difference->theirs;
    if (!node_is(clip, "Clip") || !node_is(we_clip ? difference->theirs : difference->ours, "Relu"))
        return true;
    Constant limit = constant_at(sides->parts[!we_clip].cutter, node_input(clip, 2));
    return constant_is_bound(scope, &limit, is);
}

// A later node may undo a change, as a Softmax does a shift. So only weights count before the last.
static bool is_change(Scope *scope, const Sides *sides, const Difference *difference, bool *is) {
    const Indices *nodes = &sides->parts[0].nodes;
    const ConstantDifference *constant = &difference->constant;
    const Attribute *a = difference->our_attribute, *b = difference->their_attribute;
    *is = false;
    if (!difference->ours || !difference->theirs)
        return true;
    bool last = difference->ours == &sides->tracer->graph->nodes[nodes->items[nodes->count - 1]];
    if (difference->kind == DIFFERENCE_NODE)
        return !last || is_relu_for_clip(scope, sides, difference, is);
    if (difference->kind == DIFFERENCE_CONSTANT)
        *is = constant->marked && shape_equal(&constant->ours->shape, &constant->theirs->shape) &&
              (last || (constant->ours->shape.rank > 1 &&
                        has_flag(operator_find(difference->ours), OP_MULTIPLIES)));
    else
        *is = last && a && b && a->floats && b->floats && a->count == 1 && b->count == 1 &&
              is_marked_change(*a->floats, *b->floats, fabs((double)*b->floats));
    return true;
}

static bool add_if_changed(Scope *scope, Tracer *tracer, Sides *sides, Matched layer,
                           Located *located) {
    Excerpt excerpt;
    Differences differences = {0};
    bool changed = false;
    if (!excerpt_cut(scope, &tracer->cutter, &(Indices){1, &layer.value}, &excerpt) ||
        !sides_compare(scope, sides, &excerpt.nodes, layer.item, &differences))
        return false;
    const Difference *only = only_difference(&differences);
    if (only && !is_change(scope, sides, only, &changed))
        return false;
    int node = changed ? (int)(only->ours - tracer->graph->nodes) : ABSENT;
    for (size_t i = 0; changed && i < located->parting_count; i++)
        changed = !indices_have(&located->partings[i].nodes, node);
    if (!changed)
        return true;
    Parting *added = APPEND(tracer->scope, located->partings, located->parting_count);
    if (!added)
        return false;
    *added = (Parting){layer, .unseen = scope_copy(tracer->scope, only, 1, sizeof *only)};
    return added->unseen && indices_add(tracer->scope, &added->nodes, node);
}

static int compare_partings(const void *first, const void *second, void *graph) {
    return compare_layers(&((const Parting *)first)->layer, &((const Parting *)second)->layer,
                          graph);
}

bool add_unseen(Tracer *tracer, Located *located) {
    Sides sides;
    bool ok = sides_prepare(tracer->scope, located, &sides);
    for (size_t i = 0; ok && i < located->layer_count; i++) {
        const Matched *layer = &located->layers[i];
        Scope scratch = scope_open(tracer->scope->context);
        ok = !stretch_agrees(tracer, layer->value) ||
             tracer->entries[layer->item].original != ABSENT ||
             add_if_changed(&scratch, tracer, &sides, *layer, located);
        scope_close(&scratch);
    }
    if (located->parting_count)
        qsort_r(located->partings, located->parting_count, sizeof(Parting), compare_partings,
                (void *)tracer->graph);
    return ok;
}

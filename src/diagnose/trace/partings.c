// From the stretches that differ to the places where the two sides part.
#include "diagnose/trace/tracer.h"

static bool settle(Scope *scope, Tracer *tracer, int value) {
    Spot *spot = &tracer->spots[value];
    Tensor theirs = {0};
    return stretch_judge(scope, tracer, value, NULL, &theirs) &&
           (spot->agreement != AGREEMENT_NO || drop_stray(scope, tracer, value)) &&
           (spot->measured || ((theirs.data || match_load(scope, tracer, value, &theirs)) &&
                               measure_so_far(scope, tracer, value, &theirs)));
}

static bool settle_all(Tracer *tracer) {
    Indices matched = {0};
    bool ok = values_where(tracer, is_matched, &matched), detoured = false;
    for (size_t i = 0; ok && i < matched.count; i++) {
        Scope scratch = scope_open(tracer->scope->context);
        ok = settle(&scratch, tracer, matched.items[i]) &&
             drop_detour(&scratch, tracer, matched.items[i], &detoured) &&
             shift_faulty(&scratch, tracer, matched.items[i], &detoured) &&
             move_to_own_place(&scratch, tracer, matched.items[i], &detoured);
        scope_close(&scratch);
    }
    matched = (Indices){0};
    ok = ok && (!detoured || values_where(tracer, is_matched, &matched));
    for (size_t i = 0; ok && i < matched.count; i++) {
        Scope scratch = scope_open(tracer->scope->context);
        Tensor theirs;
        ok = stretch_judge(&scratch, tracer, matched.items[i], NULL, &theirs);
        scope_close(&scratch);
    }
    return ok && clear_anew(tracer);
}

// An error in the input of a conv without groups would reach all of its channels.
static int find_origin(const Tracer *tracer, const Parting *parting) {
    int node = parting->layer.main_node;
    const ConvSite *site = parting->layer.confined ? survey_site(tracer->survey, node) : NULL;
    const Attribute *group = site ? node_attribute(&tracer->graph->nodes[node], "group") : NULL;
    if (!site || (group && *group->ints != 1) || !indices_have(&parting->nodes, node))
        return ABSENT;
    // Nor may anything else that is in doubt lead past it.
    for (size_t i = 0; i < parting->nodes.count; i++) {
        const Node *later = &tracer->graph->nodes[parting->nodes.items[i]];
        for (size_t j = 0; parting->nodes.items[i] > node && j < later->input_count; j++) {
            int value = later->inputs[j];
            int producer = value == ABSENT ? ABSENT : tracer->graph->values[value].producer;
            if (producer < node && indices_have(&parting->nodes, producer))
                return ABSENT;
        }
    }
    return node;
}

// A stretch that shares a suspect node with an earlier one may only repeat its fault. `suspect`
// has, for each such node, one more than the index of its parting.
static bool add_parting(Scope *scratch, Tracer *tracer, int value, size_t *suspect,
                        Located *located) {
    const Spot *spot = &tracer->spots[value];
    Parting parting = {.layer = spot->layer};
    parting.layer.item = is_stored(tracer, spot->match.entry) ? ABSENT : spot->match.entry;
    Indices nodes;
    size_t repeats = 0;
    if (!stretch_running_nodes(scratch, tracer, value, &nodes))
        return false;
    for (size_t i = 0; i < nodes.count; i++) {
        int index = nodes.items[i];
        const Node *node = &tracer->graph->nodes[index];
        bool from_data = node->outputs[0] == ABSENT || tracer->spots[node->outputs[0]].from_data;
        if (i + 1 < nodes.count &&
            ((tracer->cleared[index] && !spot->layer.loss.kind) || !from_data))
            continue;
        if (!indices_add(tracer->scope, &parting.nodes, index))
            return false;
    }
    parting.origin = find_origin(tracer, &parting);
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i] >= parting.origin && suspect[nodes.items[i]])
            repeats = suspect[nodes.items[i]];
    for (size_t i = 0; i < parting.nodes.count; i++) {
        int index = parting.nodes.items[i];
        if (index < parting.origin)
            continue;
        if (repeats && !suspect[index] && is_product(&tracer->graph->nodes[index]) &&
            !indices_add(tracer->scope, &located->partings[repeats - 1].hidden, index))
            return false;
        suspect[index] = repeats ? repeats : located->parting_count + 1;
    }
    if (repeats)
        return true;
    Parting *added = APPEND(tracer->scope, located->partings, located->parting_count);
    if (added)
        *added = parting;
    return added != NULL;
}

// A large value that a mask later removes may set a scale that erases all the rest.
static void blame_vanishing(Tracer *tracer, const Indices *matched) {
    static const double GROSS = 0.5; // values that are nearly equal may rightly share a level
    Spot *first = NULL;
    bool at_output = false;
    for (size_t i = 0; i < matched->count; i++) {
        Spot *spot = &tracer->spots[matched->items[i]];
        if (spot->agreement == AGREEMENT_NO)
            return;
        first = !first && spot->vanished ? spot : first;
        at_output |= spot->vanished && spot->is_output && spot->layer.error > GROSS;
    }
    if (first && at_output) {
        first->agreement = AGREEMENT_NO;
        first->layer.loss.kind = LOSS_VANISHED;
    }
}

bool find_partings(Tracer *tracer, Located *located) {
    Indices matched = {0};
    size_t *suspect = scope_alloc(tracer->scope, tracer->graph->node_count, sizeof *suspect);
    bool ok = suspect && settle_all(tracer) && values_where(tracer, is_matched, &matched);
    size_t agreeing = 0;
    bool overflowed = false;
    blame_vanishing(tracer, &matched);
    for (size_t i = 0; ok && i < matched.count; i++) {
        int value = matched.items[i];
        Scope scratch = scope_open(tracer->scope->context);
        const Spot *spot = &tracer->spots[value];
        // Large values go on overflowing, as far as they stay large.
        bool overflows = spot->layer.loss.kind == LOSS_OVERFLOW;
        bool unsuited = is_out_of_range(tracer, value);
        if (unsuited && !located->out_of_range.loss.kind)
            located->out_of_range = spot->layer;
        if (overflows ? !overflowed : spot->agreement == AGREEMENT_NO && !unsuited)
            ok = add_parting(&scratch, tracer, value, suspect, located);
        overflowed |= overflows;
        agreeing +=
            is_stored(tracer, tracer->spots[value].match.entry) && stretch_agrees(tracer, value);
        scope_close(&scratch);
    }
    located->stored_agree = agreeing == tracer->test_case->stored.count;
    return ok;
}

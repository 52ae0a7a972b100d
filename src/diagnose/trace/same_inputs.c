// A trace of other inputs parts from the model in the stretches that read them, just as a fault
// there would. So something else must show that an input was the same, and that a tensor which
// differs is in its right place.
#include "diagnose/trace/tracer.h"

static bool holds_variation(const Tracer *tracer, int value) {
    const Spot *spot = &tracer->spots[value];
    int entry = is_stored(tracer, spot->match.entry) ? spot->copy : spot->match.entry;
    return entry != ABSENT && !tracer->entries[entry].sketch.constant;
}

// Marks what is read on the way to a tensor of the trace that agrees.
static bool confirm_by(const Tracer *tracer, int value, bool *confirmed) {
    Scope scratch = scope_open(tracer->scope->context);
    Indices nodes = {0};
    bool ok = stretch_running_nodes(&scratch, tracer, value, &nodes);
    for (size_t i = 0; ok && i < nodes.count; i++) {
        const Node *node = &tracer->graph->nodes[nodes.items[i]];
        if (!tracer->cleared[nodes.items[i]] || has_flag(operator_find(node), OP_SHAPE_ONLY))
            continue;
        for (size_t j = 0; j < node->input_count; j++)
            if (node->inputs[j] != ABSENT)
                confirmed[node->inputs[j]] = true;
    }
    scope_close(&scratch);
    return ok;
}

static bool is_unseen_input(const Tracer *tracer, int value) {
    return tracer->spots[value].input && tracer->spots[value].copy == ABSENT;
}

static bool is_differing_guess(const Tracer *tracer, int value) {
    const Spot *spot = &tracer->spots[value];
    return spot->agreement == AGREEMENT_NO && is_matched(tracer, value) &&
           !is_stored(tracer, spot->match.entry);
}

// The first doubtful value that the parting reads, or ABSENT. `confirmed` is optional.
static int unconfirmed(const Tracer *tracer, const Parting *parting,
                       bool (*is_doubtful)(const Tracer *, int), const bool *confirmed) {
    for (size_t i = 0; parting->origin == ABSENT && i < parting->nodes.count; i++) {
        const Node *node = &tracer->graph->nodes[parting->nodes.items[i]];
        for (size_t j = 0; j < node->input_count; j++) {
            int value = node->inputs[j];
            if (value != ABSENT && is_doubtful(tracer, value) && !(confirmed && confirmed[value]))
                return value;
        }
    }
    return ABSENT;
}

bool doubt_inputs(Tracer *tracer, Located *located) {
    const Trace *trace = tracer->test_case->trace;
    bool known = trace->model || trace->placed || trace->same_inputs;
    bool guessed = !trace->model && !trace->placed, any = guessed && located->parting_count > 1;
    for (size_t i = 0; i < located->parting_count; i++) {
        Parting *parting = &located->partings[i];
        parting->doubted_input =
            known ? ABSENT : unconfirmed(tracer, parting, is_unseen_input, NULL);
        any |= parting->doubted_input != ABSENT;
    }
    if (!any)
        return true;
    bool *confirmed = scope_alloc(tracer->scope, tracer->graph->value_count, sizeof *confirmed);
    bool ok = confirmed != NULL;
    for (int value = 0; ok && value < (int)tracer->graph->value_count; value++)
        if (stretch_agrees(tracer, value) && holds_variation(tracer, value))
            ok = confirm_by(tracer, value, confirmed);
    for (size_t i = 0; ok && i < located->parting_count; i++) {
        Parting *parting = &located->partings[i];
        parting->doubted_input =
            known ? ABSENT : unconfirmed(tracer, parting, is_unseen_input, confirmed);
        int start = unconfirmed(tracer, parting, is_differing_guess, confirmed);
        parting->doubted_start = start == ABSENT ? NULL : tracer->spots[start].layer.tensor;
    }
    return ok;
}

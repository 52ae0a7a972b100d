// A trace may hold a residual network's branches alone. Each stretch then reaches back along the
// trunk to the first block, so it is first judged from the trunk's value as the walk has it. That
// leaves out the trunk's rounding, so what agrees there would agree as a whole.
#include "diagnose/trace/tracer.h"

void trunk_note(Tracer *tracer, int value, const Slot *slot) {
    const Node *node = &tracer->graph->nodes[tracer->graph->values[value].producer];
    Spot *spot = &tracer->spots[value];
    bool plain = !is_product(node) && runs_once(node) && spot->from_data;
    int length = 0;
    for (size_t i = 0; plain && i < node->input_count; i++) {
        int input = node->inputs[i];
        if (input == ABSENT || !tracer->spots[input].from_data ||
            tracer->graph->values[input].producer == ABSENT || is_matched(tracer, input))
            continue;
        length = (int)max_i64(length, tracer->spots[input].trunk);
        plain = tracer->spots[input].trunk || is_cleared(tracer, input);
    }
    spot->trunk = plain ? length + 1 : 0;
    spot->slot = slot;
}

typedef struct {
    const Tracer *tracer;
    const Node *last; // which may have computed in the place of an input
} Shortcut;

static bool is_held(const Shortcut *shortcut, int value) {
    const Spot *spot = &shortcut->tracer->spots[value];
    return spot->trunk >= LONG_TRUNK && spot->slot && spot->slot->tensor.data &&
           !is_matched(shortcut->tracer, value) &&
           !(node_input(shortcut->last, 0) == value && !is_product(shortcut->last));
}

static bool has_tensor_or_trunk(const void *state, int value) {
    const Shortcut *shortcut = state;
    const Cutter *cutter = &shortcut->tracer->cutter;
    return cutter->has(cutter->state, value) || is_held(shortcut, value);
}

// Two models also have overflows to find on the way.
bool trunk_cut(Scope *scope, const Tracer *tracer, int value, Excerpt *excerpt, bool *found) {
    Shortcut shortcut = {tracer, &tracer->graph->nodes[tracer->graph->values[value].producer]};
    Cutter cutter = tracer->cutter;
    cutter.has = has_tensor_or_trunk;
    cutter.state = &shortcut;
    *found = false;
    if (tracer->test_case->trace->model)
        return true;
    if (!excerpt_cut(scope, &cutter, &(Indices){1, &value}, excerpt))
        return false;
    for (size_t i = 0; i < excerpt->given.count; i++)
        *found |= is_held(&shortcut, excerpt->values.items[excerpt->given.items[i].value]);
    return true;
}

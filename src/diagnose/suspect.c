// Where a search looks, and for what.
#include "diagnose/candidate.h"
#include "graph/ops/conv.h"

size_t first_product(const Setup *setup) {
    const Schedule *schedule = &setup->schedule;
    size_t node = 0;
    while (node < setup->graph->node_count && !is_product(schedule, node))
        node++;
    return node;
}

bool is_product(const Schedule *schedule, size_t node) {
    const NodeRole *role = &schedule->nodes[node];
    int output = role->wanted ? schedule->graph->nodes[node].outputs[0] : ABSENT;
    return has_flag(role->op, OP_MULTIPLIES | OP_CONV) && output != ABSENT &&
           schedule->values[output].from_data;
}

VariantCursor variants_up_to(const Search *search, int rarity) {
    return (VariantCursor){rarity, .forward = search->whole.setup->options->model_is_right};
}

bool is_in_focus(const Search *search, const Variant *variant) {
    const Focus *focus = &search->focus;
    const Place *place = &variant->place;
    return (!focus->causes || causes_has(focus->causes, variant->cause)) &&
           (focus->node == ABSENT || place->kind == AT_EVERY_NODE ||
            (place->kind == AT_NODE && place->index == focus->node)) &&
           !(search->has_rule && variant_is_fitted(variant));
}

Suspect suspect_at(const View *view, Place place) {
    const Setup *setup = view->setup;
    Suspect suspect = {.place = place};
    const Operator *op = place.kind == AT_NODE ? setup->schedule.nodes[place.index].op : NULL;
    bool is_window = setup->survey == NULL;
    if (has_flag(op, OP_CONV) && conv_is_bare(op) && !is_window)
        suspect.stored = bindings_find(&setup->stored, setup->graph->nodes[place.index].outputs[0]);
    return suspect;
}

bool is_data_input(const Setup *setup, int value) {
    for (size_t i = 0; !setup->options->model_is_right && i < setup->graph->node_count; i++) {
        const NodeRole *role = &setup->schedule.nodes[i];
        const Node *node = &setup->graph->nodes[i];
        size_t operands = has_flag(role->op, OP_CONV) ? 1 : node->input_count;
        for (size_t j = 0; role->wanted && j < operands; j++)
            if (node_input(node, j) == value)
                return true;
    }
    return false;
}

double work_of_change(const Target *target, const Variant *variant) {
    const ConvProblem *conv = target_conv(target, false);
    const Tensor *copied = !conv                                    ? target->tensor
                           : variant->cause->stage == STAGE_WEIGHTS ? &conv->w
                                                                    : &conv->x;
    return WORK_OF_NODE + (copied ? WORK_OF_ELEMENT * (double)tensor_count(copied) : 0);
}

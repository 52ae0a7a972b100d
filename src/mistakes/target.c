// Opening a target, and going through its variants. change.c applies them.
#include "mistakes/conv_call.h"
#include "mistakes/rule.h"

static bool has_ranked_inputs(const OpCall *call) {
    for (size_t i = 0; i < call->input_count || i < (size_t)call->op->required; i++) {
        const Tensor *input = op_input(call, i);
        if (input ? input->shape.rank == UNKNOWN || input->type == DTYPE_NOT_A_TENSOR
                  : i < (size_t)call->op->required)
            return false;
    }
    return true;
}

// A node that this round of a loop skips may run in another, probably with the same shapes.
static bool borrow_shapes(const Evaluation *at, OpCall *call) {
    Tensor *operands = operator_own_inputs(call);
    for (size_t i = 0; operands && i < call->input_count; i++) {
        int value = call->node->inputs[i];
        if (value != ABSENT && at->schedule->values[value].from_data)
            operands[i] =
                tensor_declare(at->slots[value].tensor.type, at->slots[value].tensor.shape);
    }
    return operands != NULL;
}

static bool open_node(Scope *scope, Target *target) {
    const Evaluation *at = target->at;
    size_t node = (size_t)target->place.index;
    const Node *source = &at->graph->nodes[node];
    bool skipped = evaluation_skips(at, source);
    if (!at->schedule->nodes[node].op || (skipped && !source->repeats) || !source->output_count ||
        source->outputs[0] == ABSENT)
        return true;
    OpCall *call = scope_alloc_raw(scope, 1, sizeof *call);
    if (!call || !evaluation_call(at, scope, node, call) || (skipped && !borrow_shapes(at, call)))
        return false;
    if (!has_ranked_inputs(call))
        return true;
    if (!call->op->infer(call))
        return error_blames_node(scope);
    target->call = call;
    return !call->conv || problems_of_call(at, call, true, target->convs, &target->conv_count);
}

bool target_open(Scope *scope, const Evaluation *at, Place place, Target *target) {
    *target = (Target){.place = place, .at = at};
    if (place.kind == AT_NODE)
        return open_node(scope, target);
    const Tensor *tensor = &at->slots[place.index].tensor;
    target->tensor = shape_known(&tensor->shape) ? tensor : NULL;
    return true;
}

Target target_of_conv(const ConvProblem *problem) {
    return (Target){.conv_count = 1, .convs = {*problem}};
}

const ConvProblem *target_conv(const Target *target, bool with_outer_pad) {
    return target->conv_count ? &target->convs[with_outer_pad && target->conv_count > 1] : NULL;
}

const char *target_operator(const Target *target) {
    return target->conv_count ? conv_operator(target->convs)
                              : target->at->graph->nodes[target->place.index].op;
}

bool variant_reaches(const Variant *variant, const Target *target) {
    const Place *place = &target->place;
    if (place->kind == AT_NODE)
        return place_covers_node(&variant->place, (size_t)place->index, target_operator(target));
    return variant->place.kind == place->kind && variant->place.index == place->index;
}

static bool acts_in_conv(const Target *target, const Cause *cause) {
    return target->conv_count && cause_is_of_convs(cause);
}

// Moves on to the other direction, the next cause, or the next form of the conv.
static bool next_row(const Target *target, VariantCursor *cursor) {
    size_t causes = cursor->only ? 1 : cause_count(), forms = target->conv_count > 1 ? 2 : 1;
    size_t row = cursor->next_row / 2;
    if (row == causes * forms)
        return false;
    const Cause *cause = cursor->only ? cursor->only : cause_at(row % causes);
    bool inverse = cursor->next_row++ % 2, with_pad = forms > 1 && row < causes;
    cursor->end = inverse ? FIRST_INVERSE : 0;
    cursor->variant = (Variant){cause, cursor->end, target->place, .with_outer_pad = with_pad};
    if (cause->rarity > cursor->most || (cause->stage == STAGE_ARITHMETIC && !cursor->only) ||
        (inverse && cursor->forward))
        return true;
    if (acts_in_conv(target, cause))
        cursor->end += conv_variants(cause, &target->convs[with_pad], inverse);
    else if (!with_pad)
        cursor->end += rule_variants(cause, target, inverse);
    return true;
}

bool next_variant(const Target *target, VariantCursor *cursor) {
    const Variant *variant = &cursor->variant;
    for (;;) {
        cursor->variant.number++;
        while (variant->number >= cursor->end)
            if (!next_row(target, cursor))
                return false;
        cursor->rarity = variant->cause->rarity +
                         (acts_in_conv(target, variant->cause)
                              ? conv_rarity(variant, &target->convs[variant->with_outer_pad])
                              : rule_rarity(variant, target));
        if (cursor->rarity <= cursor->most)
            return true;
        if (cursor->rarity == RAREST) // such variants come last, and by the thousand
            cursor->end = 0;
    }
}

bool target_fit_shape(const Target *target, const Variant *variant, FitShape *shape) {
    const Cause *cause = variant->cause;
    if (target->conv_count) {
        *shape = (FitShape){(size_t)target->convs[0].plan.out_channels, 1, cause->fits_scale};
        return cause->needs_stored;
    }
    const Rule *rule = cause->rules[target->place.kind];
    return rule && rule->fit_shape && rule->fit_shape(target, variant->number, shape);
}

size_t target_names(const Target *target, const Variant *variant, const char *names[2]) {
    const Graph *graph = target->at->graph;
    const Place *place = &target->place;
    const Rule *rule = target->conv_count ? NULL : variant->cause->rules[place->kind];
    names[0] =
        place->kind == AT_NODE ? graph->nodes[place->index].name : graph->values[place->index].name;
    return rule && rule->names ? rule->names(target, variant->number, names) : 1;
}

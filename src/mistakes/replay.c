#include "mistakes/replay.h"

#include "graph/ops/conv.h"
#include "mistakes/rule.h"

static bool commit_in_conv(const Mistake *mistake, const Evaluation *at, OpCall *call) {
    ConvProblem problems[2], untouched = call->conv->problem;
    Mistake part = mistake_in_conv(mistake, at->next, &untouched);
    MistakenConv wrong = {.possible = false};
    int count = 0;
    if (!part.count)
        return true;
    if (!problems_of_call(at, call, mistake_counts_outer_pad(&part), problems, &count) ||
        (count && !mistake_evaluate(call->scope, &part, &problems[count - 1], &wrong)))
        return false;
    call->conv->problem = wrong.possible && wrong.y.data ? wrong.problem : untouched;
    if (!wrong.possible)
        return true;
    call->conv->rearranged = wrong.reworked;
    wrong.y.type = call->out[0].type;
    call->out[0] = wrong.y;
    return !wrong.y.data || conv_finish(call, &wrong.y);
}

static bool commit_in_node(const Mistake *mistake, RuleStep step, const Evaluation *at,
                           OpCall *call) {
    for (int i = 0; i < mistake->count; i++) {
        const Variant *variant = &mistake->variants[i];
        if (!place_covers_node(&variant->place, at->next, call->node->op))
            continue;
        Target target = {.place = node_place(at->next), .at = at, .call = call};
        Edit edit = {call->scope, &target, variant, call,
                     .with_data = !at->options.only_small && has_all_data(call)};
        if (!rule_run(&edit, step))
            return false;
    }
    return true;
}

// The target is the input or output as the model has it.
static bool commit_in_value(Edit edit, RuleStep step, const Evaluation *at) {
    Target target;
    edit.target = &target;
    edit.with_data = !at->options.only_small;
    return target_open(edit.scope, at, edit.variant->place, &target) && rule_run(&edit, step);
}

// Each node that reads a mistaken input gets its own copy.
static bool commit_in_inputs(const Mistake *mistake, const Evaluation *at, OpCall *call) {
    Tensor *own = NULL;
    for (int i = 0; i < mistake->count && !has_flag(call->op, OP_SHAPE_ONLY); i++) {
        const Variant *variant = &mistake->variants[i];
        for (size_t j = 0; variant->place.kind == AT_INPUT && j < call->input_count; j++) {
            if (call->node->inputs[j] != variant->place.index || !call->in[j]->data ||
                at->options.only_small)
                continue;
            if ((!own && !(own = operator_own_inputs(call))) ||
                !commit_in_value((Edit){call->scope, .variant = variant, .tensor = &own[j]},
                                 RULE_APPLY, at))
                return false;
        }
    }
    return true;
}

// A view would share the input as the model has it.
static void pass_on_input(const Mistake *mistake, const Evaluation *at, OpCall *call) {
    int first = node_input(call->node, 0);
    if (call->out[0].data || first == ABSENT || !has_flag(call->op, OP_VIEW) ||
        call->in[0]->data == at->slots[first].tensor.data)
        return;
    for (int i = 0; i < mistake->count; i++)
        if (mistake->variants[i].place.kind == AT_INPUT &&
            mistake->variants[i].place.index == first)
            call->out[0] = tensor_wrap(call->out[0].type, call->out[0].shape, call->in[0]->data);
}

static bool commit_in_outputs(const Mistake *mistake, const Evaluation *at, OpCall *call) {
    for (int i = 0; i < mistake->count; i++) {
        const Variant *variant = &mistake->variants[i];
        Edit edit = {call->scope, .variant = variant, .outputs = call->out};
        if (variant->place.kind == AT_INPUT && !commit_in_value(edit, RULE_FINISH, at))
            return false;
        for (size_t j = 0; variant->place.kind == AT_OUTPUT && j < call->output_count; j++) {
            edit.tensor = &call->out[j];
            if (at->graph->outputs[j] != variant->place.index)
                continue;
            if (!commit_in_value(edit, RULE_APPLY, at))
                return false;
            break;
        }
    }
    return true;
}

// A survey makes mistakes without data, so a shape that rests on a conv's values stays unknown.
static bool commit_in_survey(const Mistake *mistake, const Evaluation *at, OpCall *call) {
    if (!mistake->count)
        return true;
    Tensor *operands = commit_in_conv(mistake, at, call) ? operator_own_inputs(call) : NULL;
    if (operands)
        operands->data = NULL;
    return operands != NULL;
}

static bool commit_mistake(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const Mistake *mistake = state;
    switch (moment) {
    case MOMENT_READ:
        return commit_in_inputs(mistake, at, call) && commit_in_node(mistake, RULE_APPLY, at, call);
    case MOMENT_INFERRED: // lets a survey tell whether the shapes fit the rest of the graph
        return !call->conv || !at->options.only_small || commit_in_survey(mistake, at, call);
    case MOMENT_READY:
        return (!call->conv || at->options.only_small || commit_in_conv(mistake, at, call)) &&
               commit_in_node(mistake, RULE_FINISH, at, call);
    case MOMENT_COMPUTED: pass_on_input(mistake, at, call); return true;
    case MOMENT_FINISHED: return commit_in_outputs(mistake, at, call);
    default: return true;
    }
}

Hook mistake_hook(const Mistake *mistake) {
    return (Hook){mistake ? commit_mistake : NULL, (void *)mistake};
}

const Value *mistake_held_value(const Mistake *mistake, const Graph *graph) {
    for (int i = 0; mistake && i < mistake->count; i++) {
        const Variant *variant = &mistake->variants[i];
        const Rule *rule = variant->place.kind == AT_NODE ? variant->cause->rules[AT_NODE] : NULL;
        int value = rule && rule->earlier_value
                        ? rule->earlier_value(graph, variant->place.index, variant->number)
                        : ABSENT;
        if (value != ABSENT)
            return &graph->values[value];
    }
    return NULL;
}

size_t mistake_first_node(const Mistake *mistake, const Graph *graph) {
    size_t first = graph->node_count;
    for (int i = 0; i < mistake->count; i++) {
        const Place *place = &mistake->variants[i].place;
        size_t node = place->kind == AT_NODE ? (size_t)place->index : 0;
        if (place->kind != AT_OUTPUT && node < first)
            first = node;
    }
    return first;
}

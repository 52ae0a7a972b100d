// What a mistake does at one place, worked out beside the evaluation.
#include "graph/ops/conv.h"
#include "mistakes/effect.h"
#include "mistakes/rule.h"

// Without data, only a change of the windows can be told from no change.
static bool only_moves_windows(const Mistake *mistake) {
    for (int i = 0; i < mistake->count; i++) {
        const Cause *cause = mistake->variants[i].cause;
        if ((cause->stage != STAGE_ATTRIBUTES && cause->stage != STAGE_PLAN) || cause->needs_stored)
            return false;
    }
    return true;
}

static bool change_conv(Scope *scope, const Target *target, const Mistake *mistake, bool with_data,
                        Change *change) {
    Mistake part = mistake_in_conv(mistake, (size_t)target->place.index, target->convs);
    ConvProblem problem = *target_conv(target, mistake_counts_outer_pad(&part));
    MistakenConv conv;
    with_data &= problem.x.data != NULL;
    if (!with_data)
        problem = problem_without_data(&problem);
    if (!mistake_prepare(scope, &part, &problem, &conv))
        return false;
    for (int i = 0, own = 0; i < mistake->count; i++)
        if (cause_is_of_convs(mistake->variants[i].cause) &&
            variant_reaches(&mistake->variants[i], target)) {
            change->said[i] = conv.said[own];
            change->origin[i] = conv.origin[own++];
        }
    change->fitted = conv.fitted;
    change->possible = conv.possible && !((with_data || only_moves_windows(&part)) &&
                                          conv_is_unchanged(&conv, &problem));
    if (change->possible && with_data && !mistake_finish(scope, &part, &conv))
        return false;
    OpCall call = *target->call;
    call.scope = scope;
    change->tensor = conv.y;
    change->tensor.type = call.out[0].type;
    if (!change->possible || !with_data || conv_finish(&call, &change->tensor))
        return true;
    change->possible = false;
    return error_blames_node(scope);
}

// One step of each variant that reaches the target. They are possible if any is.
static bool run_rules(const Edit *start, const Mistake *mistake, RuleStep step, Change *change) {
    for (int i = 0; i < mistake->count; i++) {
        Edit edit = *start;
        edit.variant = &mistake->variants[i];
        if (!variant_reaches(edit.variant, edit.target))
            continue;
        if (!rule_run(&edit, step))
            return false;
        if (step == RULE_FINISH || !edit.possible)
            continue;
        change->possible = true;
        change->said[i] = edit.said;
        change->origin[i] = edit.origin;
        change->value = edit.widespread ? ABSENT : change->value;
        const Fit *fit = &edit.variant->fit;
        change->fitted +=
            edit.fitted + (int64_t)fit->channels * ((fit->scale != NULL) + (fit->offset != NULL));
    }
    return true;
}

static bool change_node(Edit *edit, const Mistake *mistake, Change *change) {
    OpCall call;
    Target target = *edit->target;
    if (!evaluation_call(target.at, edit->scope, (size_t)target.place.index, &call))
        return false;
    target.call = &call;
    Edit own = *edit;
    own.target = &target;
    own.call = &call;
    own.with_data &= has_all_data(&call);
    if (!run_rules(&own, mistake, RULE_APPLY, change))
        return false;
    if (!change->possible)
        return true;
    bool ok = call.op->infer(&call) && shape_check(call.scope, &call.out[0].shape);
    if (ok && own.with_data && shape_known(&call.out[0].shape))
        ok = run_rules(&own, mistake, RULE_FINISH, change) &&
             (call.out[0].data || operator_compute(&call));
    change->possible = ok;
    change->tensor = call.out[0];
    if (ok)
        return (change->call = scope_copy(edit->scope, &call, 1, sizeof call)) != NULL;
    return error_blames_node(edit->scope);
}

static bool change_output(Edit *edit, const Mistake *mistake, Change *change) {
    const Evaluation *at = edit->target->at;
    const Graph *graph = at->graph;
    edit->outputs = scope_alloc(edit->scope, graph->output_count, sizeof(Tensor));
    for (size_t i = 0; edit->outputs && i < graph->output_count; i++) {
        edit->outputs[i] = at->slots[graph->outputs[i]].tensor;
        edit->outputs[i].data = edit->with_data ? edit->outputs[i].data : NULL;
        if (!edit->tensor && graph->outputs[i] == change->value)
            edit->tensor = &edit->outputs[i];
    }
    if (!edit->outputs || (edit->tensor && !run_rules(edit, mistake, RULE_APPLY, change)))
        return false;
    if (edit->tensor)
        change->tensor = *edit->tensor;
    return true;
}

bool target_change(Scope *scope, const Target *target, const Mistake *mistake, bool with_data,
                   Change *change) {
    Edit edit = {.scope = scope, .target = target, .with_data = with_data};
    *change =
        (Change){.value = target->call ? target->call->node->outputs[0] : target->place.index};
    if (target->call && target->conv_count &&
        mistake_in_conv(mistake, (size_t)target->place.index, target->convs).count)
        return change_conv(scope, target, mistake, with_data, change);
    if (target->call)
        return change_node(&edit, mistake, change);
    if (!target->tensor)
        return true;
    if (target->place.kind == AT_OUTPUT)
        return change_output(&edit, mistake, change);
    change->tensor = *target->tensor;
    change->tensor.data = with_data ? change->tensor.data : NULL;
    edit.tensor = &change->tensor;
    return run_rules(&edit, mistake, RULE_APPLY, change);
}

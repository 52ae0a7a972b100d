// The life of an evaluation and of its values. step.c does the work of one node.
#include "graph/evaluation.h"

static bool bind(Evaluation *evaluation, int value, const Tensor *tensor) {
    Slot *slot = &evaluation->slots[value];
    *slot = (Slot){.tensor = *tensor};
    if (tensor->data || !tensor->type || dtype_size(tensor->type))
        return true;
    slot->obstacle = text_format(&evaluation->scope, "%s has the type %s, which is not supported",
                                 evaluation->graph->values[value].name, dtype_name(tensor->type));
    return slot->obstacle != NULL;
}

bool evaluation_start(Evaluation *evaluation, Context *context, const Schedule *schedule,
                      const Bindings *given, EvaluationOptions options) {
    const Graph *graph = schedule->graph;
    *evaluation = (Evaluation){
        .scope = scope_open(context), .graph = graph, .schedule = schedule, .options = options};
    evaluation->slots = scope_alloc_raw(&evaluation->scope, graph->value_count, sizeof(Slot));
    if (!evaluation->slots)
        return false;
    for (size_t value = 0; value < graph->value_count; value++)
        if (!bind(evaluation, (int)value, &graph->values[value].declared))
            return false;
    for (size_t i = 0; i < given->count; i++)
        if (!bind(evaluation, given->items[i].value, &given->items[i].tensor))
            return false;
    return true;
}

bool evaluation_start_for(Evaluation *evaluation, Context *context, const Graph *graph,
                          const Bindings *given, const Bindings *wanted,
                          EvaluationOptions options) {
    Scope own = scope_open(context);
    Schedule *schedule = scope_alloc(&own, 1, sizeof *schedule);
    *evaluation = (Evaluation){.scope = scope_open(context)};
    bool ok = schedule && schedule_make(&own, graph, given, wanted, false, schedule) &&
              evaluation_start(evaluation, context, schedule, given, options);
    scope_merge(&evaluation->scope, &own);
    return ok;
}

bool evaluation_fork(Evaluation *evaluation, const Evaluation *parent, EvaluationOptions options) {
    size_t count = parent->graph->value_count;
    *evaluation = *parent;
    evaluation->scope = scope_open(parent->scope.context);
    evaluation->options = options;
    evaluation->finished = false;
    evaluation->slots = scope_copy(&evaluation->scope, parent->slots, count, sizeof(Slot));
    for (size_t value = 0; evaluation->slots && value < count; value++)
        evaluation->slots[value].owned = false;
    return evaluation->slots != NULL;
}

void evaluation_release(Evaluation *evaluation, int value) {
    if (value == ABSENT || !is_last_use(evaluation, value))
        return;
    Slot *slot = &evaluation->slots[value];
    const Tensor *tensor = &slot->tensor;
    if (slot->owned) {
        scope_free(tensor->data);
        slot->tensor.data = NULL;
        slot->owned = false;
    } else if (!evaluation->options.only_small) {
        tensor_drop_pages(tensor, evaluation->options.repeated);
    }
}

void evaluation_close(Evaluation *evaluation) {
    scope_close(&evaluation->scope);
}

Tensor evaluation_take(Evaluation *evaluation, int value, Scope *scope) {
    Slot *slot = &evaluation->slots[value];
    if (slot->owned)
        scope_adopt(scope, slot->tensor.data);
    slot->owned = false;
    return slot->tensor;
}

int evaluation_decision(const Evaluation *evaluation, int condition) {
    const Tensor *tensor = condition == ABSENT ? NULL : &evaluation->slots[condition].tensor;
    return tensor && tensor->data && tensor_count(tensor) == 1 ? tensor_at(tensor, 0) != 0
                                                               : UNKNOWN;
}

bool evaluation_skips(const Evaluation *evaluation, const Node *node) {
    const Branch *branches = evaluation->graph->branches;
    for (int branch = node->branch; branch != ABSENT; branch = branches[branch].parent)
        if (evaluation_decision(evaluation, branches[branch].condition) == !branches[branch].when)
            return true;
    return false;
}

bool evaluation_call(const Evaluation *evaluation, Scope *scratch, size_t node, OpCall *call) {
    const Node *source = &evaluation->graph->nodes[node];
    const Tensor **in = scope_alloc(scratch, source->input_count + 1, sizeof(const Tensor *));
    if (!in)
        return false;
    // A branch that does not run was not written for this input, only for what is declared.
    bool skipped = evaluation_skips(evaluation, source);
    for (size_t i = 0; i < source->input_count; i++) {
        int value = source->inputs[i];
        if (value == ABSENT)
            continue;
        int producer = evaluation->graph->values[value].producer;
        bool declared_only = skipped && evaluation->schedule->values[value].from_data &&
                             (producer == ABSENT ||
                              !evaluation_skips(evaluation, &evaluation->graph->nodes[producer]));
        in[i] = declared_only ? &evaluation->graph->values[value].declared
                              : &evaluation->slots[value].tensor;
    }
    return operator_start_call(scratch, evaluation->schedule->nodes[node].op, source, in, call);
}

bool fail_at_node(Scope *scope, const Graph *graph, const Node *node) {
    return fail_at(scope, "%s%s%.300s", graph->file, *graph->file ? ": " : "", node->name);
}

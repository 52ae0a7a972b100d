#include "commands/fix/repair.h"

#include "mistakes/replay.h"

static bool add_edit(Scope *scope, ModelEdit *edit, const Value *value, const Shape *shape) {
    return PUSH(scope, edit->shapes, edit->shape_count,
                (ShapeEdit){value->name, value->declared.shape, *shape});
}

// Forgets what is declared of everything that follows from a rewritten node.
static bool forget_downstream(Scope *scratch, const Repair *repair, Graph *graph, bool *follows) {
    bool *rewritten = scope_alloc(scratch, graph->node_count, sizeof *rewritten);
    graph->values = scope_copy(scratch, graph->values, graph->value_count, sizeof(Value));
    if (!rewritten || !graph->values)
        return false;
    for (size_t i = 0; i < repair->rewrite_count; i++)
        rewritten[repair->rewrites[i].change.index] = repair->rewrites[i].change.rewritten;
    for (size_t index = 0; index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        bool reached = rewritten[index];
        for (size_t i = 0; i < node->input_count; i++)
            reached |= node->inputs[i] != ABSENT && follows[node->inputs[i]];
        for (size_t i = 0; reached && i < node->output_count; i++)
            if (node->outputs[i] != ABSENT) {
                follows[node->outputs[i]] = true;
                graph->values[node->outputs[i]].declared.shape = shape_unknown(UNKNOWN);
            }
    }
    return true;
}

// Open sizes stay open.
static bool correct(Scope *scope, ModelEdit *edit, const Value *value, Shape computed) {
    const Shape *declared = &value->declared.shape;
    if (declared->rank != computed.rank || shape_compatible(declared, &computed))
        return true;
    for (int axis = 0; axis < computed.rank; axis++)
        if (declared->dim[axis] == UNKNOWN)
            computed.dim[axis] = UNKNOWN;
    return add_edit(scope, edit, value, &computed);
}

bool repair_shapes(Scope *scope, Repair *repair) {
    const Case *basis = &repair_basis(repair)->test_case;
    const Value *values = basis->graph->values;
    ModelEdit *edit = &repair->rewriter.edit;
    Scope scratch = scope_open(scope->context);
    Graph graph = *basis->graph;
    Evaluation evaluation = {0};
    EvaluationOptions options = {
        .only_small = true, .past_invalid = true, .hooks = {mistake_hook(&repair->mistake)}};
    bool *follows = scope_alloc(&scratch, graph.value_count, sizeof *follows);
    bool ok = follows && forget_downstream(&scratch, repair, &graph, follows) &&
              evaluation_start_for(&evaluation, scope->context, &graph, &basis->inputs,
                                   &(Bindings){0}, options) &&
              evaluation_finish(&evaluation);
    for (size_t i = 0; ok && i < basis->inputs.count; i++) {
        const Binding *input = &basis->inputs.items[i];
        ok = shape_equal(&values[input->value].declared.shape, &input->tensor.shape) ||
             add_edit(scope, edit, &values[input->value], &input->tensor.shape);
    }
    for (size_t value = 0; ok && value < graph.value_count; value++)
        ok = !follows[value] ||
             correct(scope, edit, &values[value], evaluation.slots[value].tensor.shape);
    evaluation_close(&evaluation);
    scope_close(&scratch);
    return ok;
}

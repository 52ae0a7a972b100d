#include "commands/test/part.h"

#include "diagnose/trace/model_trace.h"

static bool comes_from_outside(const void *state, int value) {
    const Whole *whole = state;
    return whole->schedule.values[value].from_data &&
           whole->graph->values[value].producer < (int)whole->first;
}

bool whole_prepare(Scope *scope, const Case *test_case, Whole *whole) {
    const Graph *graph = test_case->graph;
    Bindings wanted = {0};
    *whole = (Whole){graph, .inputs = &test_case->inputs};
    bool ok = graph_survey(scope, graph, whole->inputs, &whole->survey) &&
              bindings_add_outputs(scope, &wanted, graph);
    whole->cutter = (Cutter){graph, whole->survey.tensors, comes_from_outside, .state = whole};
    return ok && schedule_make(scope, graph, whole->inputs, &wanted, false, &whole->schedule) &&
           cutter_prepare(scope, &whole->cutter) &&
           (whole->values = trace_of_model(scope, graph, &whole->survey, whole->inputs));
}

bool range_outputs(Scope *scope, const Whole *whole, size_t first, size_t end, bool all,
                   Indices *outputs) {
    for (size_t index = first; index < end; index++) {
        const Node *node = &whole->graph->nodes[index];
        for (size_t i = 0; whole->schedule.nodes[index].wanted && i < node->output_count; i++) {
            int value = node->outputs[i];
            const ValueRole *role = value == ABSENT ? NULL : &whole->schedule.values[value];
            if (!role || !role->from_data || !dtype_size(whole->survey.tensors[value].type))
                continue;
            bool wanted = (all ? role->last_use > index : role->last_use >= end) ||
                          (role->kept && is_graph_output(whole->graph, value));
            if (wanted && !indices_add(scope, outputs, value))
                return false;
        }
    }
    return true;
}

static bool add_input(Scope *scope, Whole *whole, int value, Part *part, bool *usable) {
    Graph *graph = &part->excerpt.graph;
    int original = part->excerpt.values.items[value];
    int item = model_trace_item(whole->values, original);
    const Tensor *given = item == ABSENT ? bindings_find(whole->inputs, original) : NULL;
    Tensor tensor = given ? *given : (Tensor){0};
    if (item != ABSENT && !trace_load(scope, whole->values, (size_t)item, &tensor))
        return false;
    if (!(*usable &= tensor.data != NULL))
        return true;
    graph->values[value].declared = tensor_declare(tensor.type, tensor.shape);
    graph->inputs[graph->input_count++] = value;
    return tensor_round(scope, &tensor) &&
           bindings_add(scope, &part->test_case.inputs, value, &tensor);
}

bool part_cut(Scope *scope, Whole *whole, size_t first, const Indices *outputs, Part *part,
              bool *usable) {
    Excerpt *excerpt = &part->excerpt;
    Graph *graph = &excerpt->graph;
    Scope scratch = scope_open(scope->context);
    int *positions = scope_alloc_raw(&scratch, whole->graph->value_count, sizeof *positions);
    whole->first = first;
    *usable = outputs->count > 0;
    part->test_case = (Case){"", "", .graph = graph};
    bool ok = positions && excerpt_cut(scope, &whole->cutter, outputs, excerpt) &&
              (graph->outputs = scope_alloc(scope, outputs->count, sizeof(int)));
    graph->input_count = 0;
    for (size_t value = 0; ok && *usable && value < graph->value_count; value++) {
        Value *own = &graph->values[value];
        positions[excerpt->values.items[value]] = (int)value;
        if (own->inlined)
            ok = (own->name = text_format(scope, "%s#%zu", own->name, value)) != NULL;
        if (ok && own->producer == ABSENT && !own->initializer)
            ok = add_input(scope, whole, (int)value, part, usable);
    }
    for (size_t i = 0; ok && *usable && i < outputs->count; i++) {
        graph->outputs[graph->output_count++] = positions[outputs->items[i]];
        graph->values[graph->outputs[i]].declared = whole->survey.tensors[outputs->items[i]];
    }
    scope_close(&scratch);
    return ok;
}

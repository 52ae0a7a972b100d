#include "graph/evaluate.h"

#include "base/random.h"

bool fail_without_data(Scope *scope, const Evaluation *evaluation, int value) {
    const Graph *graph = evaluation->graph;
    const char *colon = *graph->file ? ": " : "", *obstacle = evaluation->slots[value].obstacle;
    if (obstacle)
        return fail(scope, ERROR_UNSUPPORTED, "%s%s%s", graph->file, colon, obstacle);
    for (size_t i = 0; i < graph->input_count; i++)
        if (!evaluation->slots[graph->inputs[i]].tensor.data)
            return fail(scope, ERROR_INPUT, "%s%sthere is no data for the input %s", graph->file,
                        colon, graph->values[graph->inputs[i]].name);
    return fail(scope, ERROR_UNSUPPORTED, "%s%s%s is not computed for this input", graph->file,
                colon, graph->values[value].name);
}

static bool evaluate(Scope *scope, const Graph *graph, const Bindings *given,
                     EvaluationOptions options, bool needs_all, Bindings *wanted) {
    Evaluation evaluation = {0};
    bool ok = evaluation_start_for(&evaluation, scope->context, graph, given, wanted, options) &&
              evaluation_finish(&evaluation);
    for (size_t i = 0; ok && i < wanted->count; i++) {
        Binding *binding = &wanted->items[i];
        binding->tensor = evaluation_take(&evaluation, binding->value, scope);
        ok = binding->tensor.data || !needs_all ||
             fail_without_data(scope, &evaluation, binding->value);
    }
    evaluation_close(&evaluation);
    return ok;
}

bool graph_evaluate(Scope *scope, const Graph *graph, const Bindings *inputs, Bindings *wanted) {
    return evaluate(scope, graph, inputs, (EvaluationOptions){.activity = "evaluating"}, true,
                    wanted);
}

bool graph_evaluate_some(Scope *scope, const Graph *graph, const Bindings *given,
                         EvaluationOptions options, Bindings *wanted) {
    return evaluate(scope, graph, given, options, false, wanted);
}

static double random_element(Random *random, DType type) {
    if (dtype_is_float(type))
        return dtype_round(type, random_normal(random));
    if (dtype_size(type) == 1)
        return (double)random_between(random, (int64_t)dtype_lowest(type),
                                      (int64_t)dtype_highest(type));
    return (double)random_between(random, 0, 1); // wider integers are usually indices
}

static bool fill_randomly(Scope *scope, const Graph *graph, int value, uint64_t seed,
                          Tensor *tensor) {
    const char *name = graph->values[value].name;
    Shape declared = tensor->shape;
    if (declared.rank > 0 && declared.dim[0] == UNKNOWN)
        tensor->shape.dim[0] = 1;
    if (!dtype_size(tensor->type))
        return fail(scope, ERROR_UNSUPPORTED, "%s: cannot make up values of the type %s for %s",
                    graph->file, dtype_name(tensor->type), name);
    if (!shape_known(&tensor->shape))
        return fail(scope, ERROR_INPUT,
                    "%s: the input \"%s\" has the shape %s; fix its sizes, as in --shape "
                    "%s=1x3x224x224",
                    graph->file, name, shape_text(&declared).text, name);
    Random random = {hash_bytes(seed, &value, sizeof value)};
    double *values = tensor_alloc(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] = random_element(&random, tensor->type);
    return values || fail_at(scope, "%s: %s", graph->file, name);
}

bool graph_random_inputs(Scope *scope, const Graph *graph, uint64_t seed, Bindings *inputs) {
    Bindings filled = {0}; // the caller's array may not be ours to grow
    for (size_t i = 0; i < inputs->count; i++)
        if (!bindings_add(scope, &filled, inputs->items[i].value, &inputs->items[i].tensor))
            return false;
    for (size_t i = 0; i < graph->input_count; i++)
        if (!bindings_find(&filled, graph->inputs[i]) &&
            !bindings_add(scope, &filled, graph->inputs[i],
                          &graph->values[graph->inputs[i]].declared))
            return false;
    for (size_t i = 0; i < filled.count; i++)
        if (!filled.items[i].tensor.data &&
            !fill_randomly(scope, graph, filled.items[i].value, seed, &filled.items[i].tensor))
            return false;
    *inputs = filled;
    return true;
}

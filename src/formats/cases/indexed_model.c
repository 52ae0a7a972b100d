#include "formats/cases/indexed_model.h"

#include "base/spelling.h"

enum { ROLE_INPUT = 1, ROLE_RESULT = 2 }; // data may be given for it; a runtime may have stored it

bool model_index_read(Scope *scope, const char *path, const FileBytes *bytes, IndexedModel *model) {
    const Graph *graph = &model->graph;
    *model = (IndexedModel){0};
    if (!onnx_read_model_from(scope, path, bytes, &model->graph))
        return false;
    model->roles = scope_alloc(scope, graph->value_count, 1);
    if (!model->roles)
        return false;
    for (size_t i = 0; i < graph->value_count; i++) {
        const Value *value = &graph->values[i];
        model->roles[i] = value->producer == ABSENT ? 0 : ROLE_RESULT;
        if ((!value->inlined || name_map_get(&model->values, value->name) == ABSENT) &&
            !name_map_put(scope, &model->values, value->name, (int)i))
            return false;
    }
    for (size_t i = 0; i < graph->input_count; i++)
        model->roles[graph->inputs[i]] |= ROLE_INPUT;
    for (size_t i = 0; i < model->graph.value_count; i++)
        if (model->graph.values[i].replaceable)
            model->roles[i] |= ROLE_INPUT;
    for (size_t i = 0; i < graph->output_count; i++)
        model->roles[graph->outputs[i]] |= ROLE_RESULT;
    return true;
}

int model_lookup(const IndexedModel *model, Side side, const char *name) {
    int value = *name ? name_map_get(&model->values, name) : ABSENT;
    unsigned role = side == SIDE_INPUTS ? ROLE_INPUT : ROLE_RESULT;
    return value != ABSENT && model->roles[value] & role ? value : ABSENT;
}

Ends ends_of(const Graph *graph, Side side) {
    return side == SIDE_INPUTS ? (Ends){"input", graph->input_count, graph->inputs}
                               : (Ends){"output", graph->output_count, graph->outputs};
}

Snippet model_ends_text(const Graph *graph, Side side) {
    enum { SHOWN = 6 };
    Ends ends = ends_of(graph, side);
    Snippet text = snippet_format("the model has %zu %s%s", ends.count, ends.noun,
                                  plural((int64_t)ends.count));
    for (size_t i = 0; i < ends.count && i < SHOWN; i++)
        snippet_add(&text, "%s '%.50s'", i ? "," : ":", graph->values[ends.values[i]].name);
    snippet_add(&text, "%s", ends.count > SHOWN ? ", ..." : "");
    return text;
}

bool model_require(Scope *scope, const IndexedModel *model, Side side, const char *name,
                   int *value) {
    const Graph *graph = &model->graph;
    *value =
        side == SIDE_INPUTS ? model_lookup(model, side, name) : name_map_get(&model->values, name);
    if (*value != ABSENT)
        return true;
    Spelling spelling = {.typed = name};
    for (size_t i = 0; i < graph->value_count; i++)
        if (side == SIDE_OUTPUTS || model->roles[i] & ROLE_INPUT)
            spelling_offer(&spelling, graph->values[i].name);
    return fail(scope, ERROR_INPUT, "%s: there is no %s '%s' (%s)%s", graph->file,
                side == SIDE_INPUTS ? "input" : "tensor", name, model_ends_text(graph, side).text,
                spelling_hint(&spelling).text);
}

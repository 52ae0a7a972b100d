#include "api/origins.h"

#include "base/name_map.h"
#include "diagnose/trace/locate.h"

#include <string.h>

typedef struct {
    const Case *test_case;
    const convcheck_origin *origins;
    NameMap items;
    bool *matched; // of each item
} Origins;

// A stored output goes by the model's name for it, though the trace has it too.
static int item_called(const Origins *known, const char *name) {
    const Case *test_case = known->test_case;
    for (size_t i = 0; i < test_case->stored.count; i++) {
        const Binding *stored = &test_case->stored.items[i];
        if (!stored->tensor.data || !text_equal(test_case->graph->values[stored->value].name, name))
            continue;
        for (size_t item = 0; item < test_case->trace->count; item++)
            if (tensor_equal(&test_case->trace->items[item].tensor, &stored->tensor))
                return (int)item;
    }
    return name_map_get(&known->items, name);
}

// Counts back from the end of the stretch: 1 if its likeliest node is the last conv or product, and
// 0 if that is neither.
static int place_among_products(const Graph *graph, const Divergence *divergence) {
    int place = 0;
    for (size_t i = divergence->nodes.count; i-- > 0;) {
        int node = graph_node_called(graph, divergence->nodes.items[i]);
        bool multiplies = node != ABSENT && is_product(&graph->nodes[node]);
        place += multiplies;
        if (text_equal(divergence->nodes.items[i], divergence->node))
            return multiplies ? place : 0;
    }
    return 0;
}

// An exporter folds modules into one node, and their inner tensors then match nothing. So the
// fault lies between the tensor that differs and the last one before it that has a place.
static bool name_modules(Scope *scope, const Origins *known, Divergence *divergence) {
    int place = place_among_products(known->test_case->graph, divergence);
    Strings *modules = &divergence->modules;
    for (int64_t item = item_called(known, divergence->tensor); item >= 0;) {
        const convcheck_origin *origin = &known->origins[item];
        if (origin->module &&
            (!modules->count || !text_equal(modules->items[modules->count - 1], origin->module))) {
            if (!strings_add_copy(scope, modules, origin->module))
                return false;
            place -= origin->multiplies;
            if (!divergence->module || (origin->multiplies && !place))
                divergence->module = modules->items[modules->count - 1];
        }
        bool folded = origin->reads >= 0 && origin->reads < item && !known->matched[origin->reads];
        item = folded ? origin->reads : ABSENT;
    }
    for (size_t i = 0; i < modules->count / 2; i++) {
        const char *later = modules->items[i];
        modules->items[i] = modules->items[modules->count - 1 - i];
        modules->items[modules->count - 1 - i] = later;
    }
    return true;
}

bool origins_name_modules(Scope *scope, const Case *test_case, const convcheck_origin *origins,
                          TraceResult *result) {
    const Trace *trace = test_case->trace;
    Origins known = {test_case, origins, .matched = scope_alloc(scope, trace->count, sizeof(bool))};
    bool ok = known.matched != NULL;
    for (size_t i = 0; ok && i < trace->count; i++)
        ok = name_map_put(scope, &known.items, trace->items[i].name, (int)i);
    for (size_t i = 0; ok && i < result->layer_count; i++) {
        int item = item_called(&known, result->layers[i].tensor);
        if (item != ABSENT)
            known.matched[item] = true;
    }
    for (size_t i = 0; ok && i < result->divergence_count; i++)
        ok = name_modules(scope, &known, &result->divergences[i]);
    return ok;
}

static const char *module_of_weights(const Graph *graph, const char *const *modules,
                                     const char *node_name) {
    int index = graph_node_called(graph, node_name);
    const Node *node = index == ABSENT ? NULL : &graph->nodes[index];
    for (size_t i = 0; node && i < node->input_count; i++) {
        const Value *value = node->inputs[i] == ABSENT ? NULL : &graph->values[node->inputs[i]];
        const char *dot = value && value->initializer ? strrchr(value->name, '.') : NULL;
        for (const char *const *module = modules; dot && *module; module++)
            if (strlen(*module) == (size_t)(dot - value->name) &&
                strncmp(*module, value->name, strlen(*module)) == 0)
                return *module;
    }
    return NULL;
}

bool weights_name_modules(Scope *scope, const Graph *graph, const char *const *modules,
                          CaseResult *result, const char **first) {
    *first = result->explanation_count && result->explanations->nodes.count
                 ? module_of_weights(graph, modules, *result->explanations->nodes.items)
                 : NULL;
    for (size_t i = 0; i < result->finding_count; i++) {
        Finding *finding = &result->findings[i];
        const char *module = module_of_weights(graph, modules, finding->node);
        if (!module)
            continue;
        if (!*first && finding->level == LEVEL_ERROR)
            *first = module;
        if (!(finding->message =
                  text_format(scope, "%s (in the module %s)", finding->message, module)))
            return false;
    }
    return true;
}

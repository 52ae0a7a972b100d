#include "commands/case_part.h"

static bool ends_part(const void *state, int value) {
    const PartMaker *maker = state;
    const Graph *graph = maker->cutter.graph;
    const Value *own = &graph->values[value];
    return bindings_find(maker->given, value) ||
           (own->producer == ABSENT ? !own->initializer : graph->nodes[own->producer].loop != NULL);
}

bool part_maker_start(Scope *scope, const SurveyedCase *whole, PartMaker *maker) {
    *maker = (PartMaker){{whole->test_case.graph, whole->survey.tensors, ends_part, .state = maker},
                         .whole = whole};
    return cutter_prepare(scope, &maker->cutter);
}

bool part_make(Scope *scope, PartMaker *maker, const Bindings *given, int value, CasePart *part) {
    const Case *whole = &maker->whole->test_case;
    Excerpt *excerpt = scope_alloc(scope, 1, sizeof *excerpt);
    maker->given = given;
    if (!excerpt || !excerpt_cut(scope, &maker->cutter, &(Indices){1, &value}, excerpt))
        return false;
    Graph *graph = &excerpt->graph;
    for (size_t i = 0; i < excerpt->given.count; i++) {
        Binding *input = &excerpt->given.items[i];
        const Tensor *tensor = bindings_find(given, excerpt->values.items[input->value]);
        input->tensor = tensor ? *tensor : input->tensor;
    }
    *part = (CasePart){{.test_case = {whole->path, whole->name, graph, .inputs = excerpt->given}},
                       .value = excerpt->ends.items[0].value,
                       .whole_values = excerpt->values.items};
    int last = graph->values[part->value].producer, branch = graph->nodes[last].branch;
    for (; branch != ABSENT; branch = graph->branches[branch].parent)
        for (size_t i = 0; i < graph->node_count; i++)
            if (graph->nodes[i].branch == branch)
                graph->nodes[i].branch = ABSENT;
    if (!case_survey(scope, &part->surveyed))
        return false;
    part->site = survey_site(&part->surveyed.survey, last);
    return true;
}

bool part_of_site(Scope *scope, PartMaker *maker, const ConvSite *site, CasePart *part) {
    static const double ZERO = 0;
    const Case *whole = &maker->whole->test_case;
    const Graph *graph = whole->graph;
    const Tensor *surveyed = maker->whole->survey.tensors;
    const Node *node = &graph->nodes[site->node];
    Bindings given = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < whole->inputs.count; i++)
        ok = bindings_add(scope, &given, whole->inputs.items[i].value,
                          &whole->inputs.items[i].tensor);
    int pad = site->outer_pad.node, x = pad == ABSENT ? site->x : graph->nodes[pad].inputs[0];
    if (ok && graph->values[x].producer != ABSENT)
        ok = bindings_add(scope, &given, x, &surveyed[x]);
    // Dynamic quantization takes X's zero point from the activations, which are left out.
    int zero_point = node_is(node, "ConvInteger") ? node_input(node, 2) : ABSENT;
    if (ok && zero_point != ABSENT && graph->values[zero_point].producer != ABSENT) {
        Tensor zero = tensor_wrap(surveyed[zero_point].type, (Shape){0}, &ZERO);
        ok = bindings_add(scope, &given, zero_point, &zero);
    }
    return ok && part_make(scope, maker, &given, node->outputs[0], part) &&
           (part->site ||
            fail(scope, ERROR_UNSUPPORTED, "%.300s cannot be evaluated alone", node->name));
}

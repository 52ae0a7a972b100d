#include "diagnose/trace/tracer.h"

#include <math.h>
#include <stdlib.h>

static bool has_tensor(const void *state, int value) {
    const Tracer *tracer = state;
    return tracer->spots[value].input || is_matched(tracer, value);
}

// The schedule does not know that a CastLike reads only the type of its second input.
static void find_data_dependence(Tracer *tracer) {
    const Graph *graph = tracer->graph;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        bool any = !node->input_count || node->loop || has_flag(operator_find(node), OP_RANDOM);
        for (size_t i = 0; i < (node_is(node, "CastLike") ? 1 : node->input_count); i++)
            any |= node->inputs[i] != ABSENT && tracer->spots[node->inputs[i]].from_data;
        for (size_t i = 0; !any && i < node->output_count; i++)
            if (node->outputs[i] != ABSENT)
                tracer->spots[node->outputs[i]].open = tracer->spots[node->outputs[i]].from_data =
                    false;
    }
}

static bool make_spots(Tracer *tracer) {
    const Graph *graph = tracer->graph;
    const Case *test_case = tracer->test_case;
    tracer->spots = scope_alloc(tracer->scope, graph->value_count, sizeof(Spot));
    tracer->cleared = scope_alloc(tracer->scope, graph->node_count, sizeof(bool));
    tracer->convs = scope_alloc(tracer->scope, tracer->survey->site_count, sizeof(ConvCoverage));
    if (!tracer->spots || !tracer->cleared || !tracer->convs)
        return false;
    for (size_t i = 0; i < tracer->survey->site_count; i++)
        tracer->convs[i].cover = UNCOVERED_UNUSED;
    for (size_t value = 0; value < graph->value_count; value++) {
        int producer = graph->values[value].producer;
        bool from_data = tracer->schedule.values[value].from_data;
        DType type = tracer->survey->tensors[value].type;
        tracer->spots[value] =
            (Spot){.open = from_data && producer != ABSENT && runs_once(&graph->nodes[producer]),
                   .from_data = from_data,
                   .declared = tracer->survey->tensors[value],
                   .step = 1,
                   .match.entry = ABSENT,
                   .nearest.entry = ABSENT,
                   .layer = {(int)value, producer, .error = NAN}};
        tracer->coarse |= from_data && is_half(type);
    }
    find_data_dependence(tracer);
    for (size_t i = 0; i < test_case->inputs.count; i++) {
        Spot *spot = &tracer->spots[test_case->inputs.items[i].value];
        spot->input = &test_case->inputs.items[i].tensor;
        spot->open = false; // a random node's draw counts as an input
    }
    for (size_t i = 0; i < graph->output_count; i++)
        tracer->spots[graph->outputs[i]].is_output = true;
    const Graph *other = test_case->trace->model;
    bool quantized = is_quantized(graph);
    tracer->narrowed = other && tracer->coarse;
    for (size_t i = 0; i < test_case->trace->count; i++)
        tracer->narrowed &= !is_half(test_case->trace->items[i].tensor.type);
    tracer->coarse |= quantized || tracer->options->precision || tracer->options->fixed_tolerance;
    tracer->quantization_rounds = quantized && other && !is_quantized(other);
    if (tracer->quantization_rounds)
        spots_quantize(tracer);
    return true;
}

// Everything that the outputs and the stored tensors depend on.
static bool schedule_all(Scope *scope, const Case *test_case, Schedule *schedule) {
    const Graph *graph = test_case->graph;
    Bindings wanted = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < graph->output_count + test_case->stored.count; i++)
        ok = bindings_add(scope, &wanted,
                          i < graph->output_count
                              ? graph->outputs[i]
                              : test_case->stored.items[i - graph->output_count].value,
                          &(Tensor){0});
    return ok && schedule_make(scope, graph, &test_case->inputs, &wanted, false, schedule);
}

// What a conversion to 16 bits loses includes the rounding of each tensor.
static bool round_outputs(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    (void)state;
    (void)at;
    for (size_t i = 0; moment == MOMENT_COMPUTED && i < call->output_count; i++) {
        const Tensor *output = &call->out[i];
        double *values =
            is_half(output->type) && !has_flag(call->op, OP_EXACT) ? (double *)output->data : NULL;
        for (size_t j = 0, count = values ? tensor_count(output) : 0; j < count; j++)
            values[j] = dtype_round(output->type, values[j]);
    }
    return true;
}

static bool restart_plain(Tracer *tracer) {
    EvaluationOptions options = {.past_invalid = true,
                                 .hooks = {{.see = tracer->narrowed ? round_outputs : NULL}}};
    evaluation_close(&tracer->plain);
    return evaluation_start(&tracer->plain, tracer->scope->context, &tracer->schedule,
                            &tracer->test_case->inputs, options);
}

// The values that the nodes make and that `chosen` picks, in the order of the nodes.
static bool list_values(Tracer *tracer, bool (*chosen)(const Tracer *, int), Indices *values) {
    const Graph *graph = tracer->graph;
    for (const Node *node = graph->nodes; node < graph->nodes + graph->node_count; node++)
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != ABSENT && chosen(tracer, node->outputs[i]) &&
                !indices_add(tracer->scope, values, node->outputs[i]))
                return false;
    return true;
}

static bool settle(Scope *scope, Tracer *tracer, int value) {
    Spot *spot = &tracer->spots[value];
    Tensor theirs = {0};
    return stretch_judge(scope, tracer, value, NULL, &theirs) &&
           (spot->agreement != AGREEMENT_NO || drop_stray(scope, tracer, value)) &&
           (spot->measured || ((theirs.data || match_load(scope, tracer, value, &theirs)) &&
                               measure_so_far(scope, tracer, value, &theirs)));
}

static bool settle_all(Tracer *tracer) {
    Indices matched = {0};
    bool ok = list_values(tracer, is_matched, &matched), detoured = false;
    for (size_t i = 0; ok && i < matched.count; i++) {
        Scope scratch = scope_open(tracer->scope->context);
        ok = settle(&scratch, tracer, matched.items[i]) &&
             drop_detour(&scratch, tracer, matched.items[i], &detoured);
        scope_close(&scratch);
    }
    for (size_t i = 0; ok && detoured && i < matched.count; i++) {
        Scope scratch = scope_open(tracer->scope->context);
        Tensor theirs;
        ok = !is_matched(tracer, matched.items[i]) ||
             stretch_judge(&scratch, tracer, matched.items[i], NULL, &theirs);
        scope_close(&scratch);
    }
    return ok && clear_anew(tracer);
}

// An error in the input of a conv without groups would reach all of its channels.
static int find_origin(const Tracer *tracer, const Parting *parting) {
    int node = parting->layer.main_node;
    const ConvSite *site = parting->layer.confined ? survey_site(tracer->survey, node) : NULL;
    const Attribute *group = site ? node_attribute(&tracer->graph->nodes[node], "group") : NULL;
    if (!site || (group && *group->ints != 1) || !indices_have(&parting->nodes, node))
        return ABSENT;
    // Nor may anything else that is in doubt lead past it.
    for (size_t i = 0; i < parting->nodes.count; i++) {
        const Node *later = &tracer->graph->nodes[parting->nodes.items[i]];
        for (size_t j = 0; parting->nodes.items[i] > node && j < later->input_count; j++) {
            int value = later->inputs[j];
            int producer = value == ABSENT ? ABSENT : tracer->graph->values[value].producer;
            if (producer < node && indices_have(&parting->nodes, producer))
                return ABSENT;
        }
    }
    return node;
}

// A stretch that shares a suspect node with an earlier one may only repeat its fault. `suspect`
// has, for each such node, one more than the index of its parting.
static bool add_parting(Scope *scratch, Tracer *tracer, int value, size_t *suspect,
                        Located *located) {
    const Spot *spot = &tracer->spots[value];
    Parting parting = {.layer = spot->layer};
    parting.layer.item = is_stored(tracer, spot->match.entry) ? ABSENT : spot->match.entry;
    Excerpt excerpt;
    size_t repeats = 0;
    if (!excerpt_cut(scratch, &tracer->cutter, &(Indices){1, &value}, &excerpt))
        return false;
    for (size_t i = 0; i < excerpt.nodes.count; i++) {
        int index = excerpt.nodes.items[i];
        const Node *node = &tracer->graph->nodes[index];
        bool from_data = node->outputs[0] == ABSENT || tracer->spots[node->outputs[0]].from_data;
        if (i + 1 < excerpt.nodes.count &&
            ((tracer->cleared[index] && !spot->layer.loss.kind) || !from_data))
            continue;
        if (!indices_add(tracer->scope, &parting.nodes, index))
            return false;
    }
    parting.origin = find_origin(tracer, &parting);
    for (size_t i = 0; i < excerpt.nodes.count; i++)
        if (excerpt.nodes.items[i] >= parting.origin && suspect[excerpt.nodes.items[i]])
            repeats = suspect[excerpt.nodes.items[i]];
    for (size_t i = 0; i < parting.nodes.count; i++) {
        int index = parting.nodes.items[i];
        if (index < parting.origin)
            continue;
        if (repeats && !suspect[index] && is_product(&tracer->graph->nodes[index]) &&
            !indices_add(tracer->scope, &located->partings[repeats - 1].hidden, index))
            return false;
        suspect[index] = repeats ? repeats : located->parting_count + 1;
    }
    if (repeats)
        return true;
    Parting *added = APPEND(tracer->scope, located->partings, located->parting_count);
    if (added)
        *added = parting;
    return added != NULL;
}

static bool find_partings(Tracer *tracer, Located *located) {
    Indices matched = {0};
    size_t *suspect = scope_alloc(tracer->scope, tracer->graph->node_count, sizeof *suspect);
    bool ok = suspect && settle_all(tracer) && list_values(tracer, is_matched, &matched);
    size_t agreeing = 0;
    bool overflowed = false;
    for (size_t i = 0; ok && i < matched.count; i++) {
        int value = matched.items[i];
        Scope scratch = scope_open(tracer->scope->context);
        const Spot *spot = &tracer->spots[value];
        // Large values go on overflowing, as far as they stay large.
        bool overflows = spot->layer.loss.kind == LOSS_OVERFLOW;
        if (overflows ? !overflowed : spot->agreement == AGREEMENT_NO)
            ok = add_parting(&scratch, tracer, value, suspect, located);
        overflowed |= overflows;
        agreeing +=
            is_stored(tracer, tracer->spots[value].match.entry) && stretch_agrees(tracer, value);
        scope_close(&scratch);
    }
    located->stored_agree = agreeing == tracer->test_case->stored.count;
    return ok;
}

int compare_layers(const void *first, const void *second, void *graph) {
    const Matched *a = first, *b = second;
    const Value *values = ((const Graph *)graph)->values;
    int by_node = values[a->value].producer - values[b->value].producer;
    return by_node ? by_node : a->value != b->value ? a->value - b->value : a->item - b->item;
}

static bool list_layers(Tracer *tracer, Located *located) {
    size_t count = tracer->test_case->trace->count;
    if (!(located->layers = scope_alloc(tracer->scope, count, sizeof(Matched))))
        return false;
    for (size_t i = 0; i < count; i++) {
        const Entry *entry = &tracer->entries[i];
        int value = (entry->original == ABSENT ? entry : &tracer->entries[entry->original])->value;
        located->constant_count += entry->sketch.constant && entry->sketch.count > 1;
        if (value == ABSENT)
            continue;
        Matched *layer = &located->layers[located->layer_count++];
        *layer = is_matched(tracer, value) ? tracer->spots[value].layer
                                           : (Matched){value, .main_node = ABSENT};
        layer->tensor = entry->name;
        layer->item = (int)i;
    }
    qsort_r(located->layers, located->layer_count, sizeof(Matched), compare_layers,
            (void *)tracer->graph);
    return true;
}

static bool is_unconfirmed(const Tracer *tracer, int value) {
    return !is_matched(tracer, value) && !tracer->cleared[tracer->graph->values[value].producer] &&
           (shape_count(&tracer->spots[value].declared.shape) > 1 ||
            tracer->spots[value].is_output) &&
           is_target(tracer, value);
}

static bool fail_unmatched(Tracer *tracer) {
    const Trace *trace = tracer->test_case->trace;
    Indices sized = {0};
    if (!list_values(tracer, is_target, &sized))
        return false;
    size_t open = 0;
    for (size_t i = 0; i < sized.count; i++)
        open += !is_matched(tracer, sized.items[i]);
    return fail(tracer->scope, ERROR_INPUT, "%s: none of the trace's %zu tensors matches %s: %s",
                trace->origin, trace->count, tracer->graph->file,
                open ? "some have the right sizes but other values, so it may come from other "
                       "inputs or other weights"
                     : "none has as many elements as a tensor inside the model, so it may come "
                       "from another model, or from inputs of another size");
}

static bool match_plainly(Tracer *tracer) {
    const Case *test_case = tracer->test_case;
    Indices targets = {0};
    return schedule_all(tracer->scope, test_case, &tracer->schedule) && make_spots(tracer) &&
           cutter_prepare(tracer->scope, &tracer->cutter) && entries_make(tracer) &&
           list_values(tracer, is_target, &targets) && restart_plain(tracer) &&
           walk(tracer, &targets, NULL);
}

static bool locate(Tracer *tracer, Located *located) {
    const Case *test_case = tracer->test_case;
    Indices unconfirmed = {0};
    if (!match_plainly(tracer) || !restart_plain(tracer) || !recover(tracer) ||
        !restart_plain(tracer) || !find_partings(tracer, located) ||
        !list_layers(tracer, located) || !list_values(tracer, is_unconfirmed, &unconfirmed) ||
        (test_case->trace->model && !add_unseen(tracer, located)))
        return false;
    located->quantization_rounds = tracer->quantization_rounds;
    located->narrower = tracer->quantization_rounds || tracer->narrowed;
    located->covers_all = !tracer->options->blind_spots;
    for (size_t i = 0; i < tracer->survey->site_count; i++)
        located->covers_all &= is_covered(tracer->convs[i].cover);
    located->unconfirmed = unconfirmed.count ? unconfirmed.items[0] : ABSENT;
    size_t count = located->layer_count;
    return test_case->trace->model ||
           (count && !tracer->spots[located->layers[count - 1].value].input) ||
           fail_unmatched(tracer);
}

static bool require_inputs(Scope *scope, const Case *test_case) {
    const char *missing = graph_missing_input(test_case->graph, &test_case->inputs);
    return !missing ||
           fail(
               scope, ERROR_INPUT,
               "%s: there is no data for the input %s, which the trace needs; give it with --input",
               test_case->graph->file, missing);
}

static void start_tracer(Scope *scope, const Case *test_case, const Survey *survey,
                         const JudgeOptions *options, Tracer *tracer) {
    *tracer = (Tracer){scope,
                       test_case,
                       test_case->graph,
                       survey,
                       options,
                       .cutter = {test_case->graph, survey->tensors, has_tensor, .state = tracer}};
}

static bool has_open_draw(const Case *test_case) {
    for (size_t index = 0; index < test_case->graph->node_count; index++)
        if (open_draw(test_case, index) != ABSENT)
            return true;
    return false;
}

// One draw may decide the next one's shape, so this goes on while it finds some.
bool trace_supply_draws(Scope *scope, const JudgeOptions *options, const Case **test_case,
                        Survey *survey) {
    while (!(*test_case)->trace->model && has_open_draw(*test_case)) {
        Case *supplied = scope_copy(scope, *test_case, 1, sizeof(Case));
        const Bindings *before = &(*test_case)->inputs;
        Scope scratch = scope_open(scope->context);
        Bindings inputs = {0};
        Tracer tracer;
        start_tracer(&scratch, *test_case, survey, options, &tracer);
        bool ok = supplied && require_inputs(scope, *test_case);
        for (size_t i = 0; ok && i < before->count; i++)
            ok = bindings_add(scope, &inputs, before->items[i].value, &before->items[i].tensor);
        ok = ok && match_plainly(&tracer) && draws_find(scope, &tracer, &inputs);
        evaluation_close(&tracer.plain);
        scope_close(&scratch);
        if (!ok || inputs.count == before->count)
            return ok;
        supplied->inputs = inputs;
        *test_case = supplied;
        if (!graph_survey(scope, supplied->graph, &inputs, survey))
            return false;
    }
    return true;
}

bool trace_locate(Scope *scope, const Case *test_case, const Survey *survey,
                  const JudgeOptions *options, Located *located) {
    Tracer *tracer = scope_alloc(scope, 1, sizeof *tracer);
    *located = (Located){.tracer = tracer, .search_seconds = options->search_seconds};
    if (!tracer || !require_inputs(scope, test_case))
        return false;
    start_tracer(scope, test_case, survey, options, tracer);
    bool ok = locate(tracer, located);
    evaluation_close(&tracer->plain);
    return ok;
}

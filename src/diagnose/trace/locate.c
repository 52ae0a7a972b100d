#include "diagnose/trace/tracer.h"

#include <math.h>
#include <stdlib.h>

static bool has_tensor(const void *state, int value) {
    const Tracer *tracer = state;
    return tracer->spots[value].input || is_matched(tracer, value);
}

// Everything that the outputs and the stored tensors depend on.
static bool schedule_all(Scope *scope, const Case *test_case, Schedule *schedule) {
    const Graph *graph = test_case->graph;
    Bindings wanted = {0};
    bool ok = bindings_add_outputs(scope, &wanted, graph);
    for (size_t i = 0; ok && i < test_case->stored.count; i++)
        ok = bindings_add(scope, &wanted, test_case->stored.items[i].value, &(Tensor){0});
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
    EvaluationOptions options = {
        .past_invalid = true,
        .hooks = {{.see = tracer->narrowed ? round_outputs : NULL}, usage_hook(&tracer->usage)}};
    evaluation_close(&tracer->plain);
    return evaluation_start(&tracer->plain, tracer->scope->context, &tracer->schedule,
                            &tracer->test_case->inputs, options);
}

bool values_where(Tracer *tracer, bool (*chosen)(const Tracer *, int), Indices *values) {
    const Graph *graph = tracer->graph;
    for (size_t index = 0; index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        for (size_t i = 0; i < node->output_count; i++)
            if (node->outputs[i] != ABSENT && chosen(tracer, node->outputs[i]) &&
                !indices_add(tracer->scope, values, node->outputs[i]))
                return false;
    }
    return true;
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

// A target may have none, where many entries have its size.
static bool has_free_entry(const Tracer *tracer, const Shape *shape) {
    size_t first = 0, end = 0;
    if (!shape_known(shape))
        return true;
    entries_of_count(tracer, (size_t)shape_count(shape), &first, &end);
    while (first < end && tracer->sorted[first]->value != ABSENT)
        first++;
    return first < end;
}

// Whether it is given or matched, if only in another shape or type.
static bool is_known(const Tracer *tracer, int value) {
    while (tracer->spots[value].open && !is_matched(tracer, value)) {
        const Node *node = &tracer->graph->nodes[tracer->graph->values[value].producer];
        if (!has_flag(operator_find(node), OP_VIEW) && !node_is(node, "Cast"))
            return false;
        value = node->inputs[0];
    }
    return true;
}

static bool is_unconfirmed(const Tracer *tracer, int value) {
    return !is_known(tracer, value) && !tracer->cleared[tracer->graph->values[value].producer] &&
           (shape_count(&tracer->spots[value].declared.shape) > 1 ||
            tracer->spots[value].is_output) &&
           is_target(tracer, value) && has_free_entry(tracer, &tracer->spots[value].declared.shape);
}

static int find_open_output(const Tracer *tracer) {
    const Graph *graph = tracer->graph;
    for (size_t i = 0; i < graph->output_count; i++)
        if (!is_known(tracer, graph->outputs[i]))
            return graph->outputs[i];
    return ABSENT;
}

static bool fail_unmatched(Tracer *tracer) {
    const Trace *trace = tracer->test_case->trace;
    Indices sized = {0};
    if (!values_where(tracer, is_target, &sized))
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
    return schedule_all(tracer->scope, test_case, &tracer->schedule) && spots_make(tracer) &&
           cutter_prepare(tracer->scope, &tracer->cutter) && entries_make(tracer) &&
           values_where(tracer, is_target, &targets) &&
           usage_start(tracer->scope, tracer->graph, &tracer->usage) && restart_plain(tracer) &&
           walk(tracer, &targets, NULL) &&
           (!test_case->trace->model || evaluation_finish(&tracer->plain));
}

static bool locate(Tracer *tracer, Located *located) {
    const Case *test_case = tracer->test_case;
    Indices unconfirmed = {0};
    if (!match_plainly(tracer) || !restart_plain(tracer) || !recover(tracer) ||
        !restart_plain(tracer) || !find_partings(tracer, located) ||
        !list_layers(tracer, located) || !values_where(tracer, is_unconfirmed, &unconfirmed) ||
        !doubt_inputs(tracer, located) ||
        (test_case->trace->model &&
         !(add_unseen(tracer, located) && find_unexercised(tracer, located))))
        return false;
    located->quantization_rounds = tracer->quantization_rounds;
    located->narrower = tracer->quantization_rounds || tracer->narrowed;
    located->covers_all = !tracer->options->blind_spots;
    for (size_t i = 0; i < tracer->survey->site_count; i++)
        located->covers_all &= is_covered(tracer->convs[i].cover);
    located->open_output = find_open_output(tracer);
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

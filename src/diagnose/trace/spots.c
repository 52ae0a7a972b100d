// What the tracer knows of each value before it looks at the trace.
#include "diagnose/trace/tracer.h"

#include <math.h>

// The schedule does not know that a CastLike reads only the type of its second input.
static void find_data_dependence(Tracer *tracer) {
    const Graph *graph = tracer->graph;
    for (size_t index = 0; index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        bool any = !node->input_count || node->loop || has_flag(operator_find(node), OP_RANDOM);
        for (size_t i = 0; i < (node_is(node, "CastLike") ? 1 : node->input_count); i++)
            any |= node->inputs[i] != ABSENT && tracer->spots[node->inputs[i]].from_data;
        for (size_t i = 0; !any && i < node->output_count; i++)
            if (node->outputs[i] != ABSENT)
                tracer->spots[node->outputs[i]].open = tracer->spots[node->outputs[i]].from_data =
                    false;
    }
}

static void find_shared(Tracer *tracer) {
    const Graph *graph = tracer->graph;
    for (size_t index = 0; index < graph->node_count; index++) {
        const Node *node = &graph->nodes[index];
        for (size_t i = 0; i < node->input_count; i++) {
            Spot *spot = node->inputs[i] == ABSENT ? NULL : &tracer->spots[node->inputs[i]];
            if (!spot)
                continue;
            spot->shared |= spot->reader && text_equal(spot->reader, node->op);
            spot->reader = node->op;
        }
    }
}

bool spots_make(Tracer *tracer) {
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
    find_shared(tracer);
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

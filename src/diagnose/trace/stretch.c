// The nodes between matches, as a case of their own.
#include "diagnose/trace/tracer.h"

#include <math.h>

bool excerpt_load(Scope *scope, const Tracer *tracer, Excerpt *excerpt) {
    for (size_t i = 0; i < excerpt->given.count; i++) {
        Binding *given = &excerpt->given.items[i];
        int value = excerpt->values.items[given->value];
        if (tracer->spots[value].input)
            given->tensor = *tracer->spots[value].input;
        else if (!is_matched(tracer, value)) // a trunk
            given->tensor = tracer->spots[value].slot->tensor;
        else if (!match_load(scope, tracer, value, &given->tensor))
            return false;
    }
    return true;
}

bool stretch_note_running(Tracer *tracer, int value, const Excerpt *excerpt) {
    const Indices *nodes = &excerpt->nodes;
    Indices *running = &tracer->spots[value].running;
    bool branches = false;
    *running = (Indices){0};
    for (size_t i = 0; i + 1 < nodes->count; i++)
        branches |= tracer->graph->nodes[nodes->items[i]].branch != ABSENT;
    if (!branches)
        return true;
    Scope scratch = scope_open(tracer->scope->context);
    Excerpt loaded = *excerpt;
    Evaluation at = {0};
    Usage usage;
    EvaluationOptions options = {.past_invalid = true, .hooks = {usage_hook(&usage)}};
    loaded.given.items =
        scope_copy(&scratch, excerpt->given.items, excerpt->given.count, sizeof(Binding));
    *running = (Indices){nodes->count - 1,
                         scope_copy(tracer->scope, nodes->items, nodes->count, sizeof(int))};
    bool ok = loaded.given.items && running->items && excerpt_load(&scratch, tracer, &loaded) &&
              usage_start(&scratch, &loaded.graph, &usage) &&
              evaluation_start_for(&at, scratch.context, &loaded.graph, &loaded.given, &loaded.ends,
                                   options) &&
              evaluation_finish(&at);
    if (ok) {
        drop_idle_nodes(tracer->graph, &usage, running);
        running->items[running->count++] = nodes->items[nodes->count - 1];
    }
    evaluation_close(&at);
    scope_close(&scratch);
    return ok;
}

bool stretch_running_nodes(Scope *scope, const Tracer *tracer, int value, Indices *nodes) {
    Excerpt excerpt;
    *nodes = tracer->spots[value].running;
    if (nodes->count)
        return true;
    if (!excerpt_cut(scope, &tracer->cutter, &(Indices){1, &value}, &excerpt))
        return false;
    *nodes = excerpt.nodes;
    return true;
}

// A tensor that was saved in a narrower type may have been computed in it, too.
static Precision allow_for_type(const Tracer *tracer, int value, Precision precision) {
    const Spot *spot = &tracer->spots[value];
    if (spot->match.entry == ABSENT || is_stored(tracer, spot->match.entry))
        return precision;
    DType type = tracer->entries[spot->match.entry].tensor.type;
    if (dtype_roundoff(type) <= dtype_roundoff(held_as(precision, spot->declared.type)))
        return precision;
    return type == DTYPE_BFLOAT16  ? PRECISION_BFLOAT16
           : type == DTYPE_FLOAT16 ? PRECISION_FLOAT16
                                   : precision;
}

static void change_types(Excerpt *excerpt, DType from, DType to) {
    for (size_t i = 0, count = excerpt->values.count; i < count + excerpt->given.count; i++) {
        Tensor *tensor = i < count ? &excerpt->graph.values[i].declared
                                   : &excerpt->given.items[i - count].tensor;
        tensor->type = tensor->type == from ? to : tensor->type;
    }
}

// A float64 model whose trace was saved in float32 is judged as a float32 one.
static void narrow_types(const Tracer *tracer, Excerpt *excerpt) {
    bool narrowed = false;
    for (size_t i = 0; i < excerpt->values.count; i++) {
        const Spot *spot = &tracer->spots[excerpt->values.items[i]];
        narrowed |= spot->match.entry != ABSENT && spot->declared.type == DTYPE_FLOAT64 &&
                    tracer->entries[spot->match.entry].tensor.type == DTYPE_FLOAT32;
    }
    if (narrowed)
        change_types(excerpt, DTYPE_FLOAT64, DTYPE_FLOAT32);
}

// A decision and a Cast see a 16-bit value as rounded, but the other side has not rounded it. So a
// stretch that ends in another type runs in float32, with the tolerance of its 16 bits.
static void widen_types(const Tracer *tracer, Stretch *stretch) {
    const Indices *values = &stretch->excerpt.values;
    DType half = DTYPE_UNKNOWN;
    for (size_t i = 0; i < values->count; i++) {
        DType type = tracer->spots[values->items[i]].declared.type;
        half = is_half(type) ? type : half;
    }
    if (!half)
        return;
    change_types(&stretch->excerpt, half, DTYPE_FLOAT32);
    stretch->options.precision = half == DTYPE_FLOAT16 ? PRECISION_FLOAT16 : PRECISION_BFLOAT16;
}

// Noise takes a constant at the very end of float16's range to infinity, which would excuse a
// converter that clamped it there. So it is moved in by more than its noise.
static bool keep_clamps_finite(Scope *scope, Graph *graph) {
    static const double INSIDE = 65280;
    enum { LARGEST_VECTOR = 1 << 16 };
    for (size_t value = 0; value < graph->value_count; value++) {
        Tensor *tensor = &graph->values[value].declared;
        if (!tensor->data || tensor->type != DTYPE_FLOAT16 || tensor->shape.rank > 1 ||
            tensor_count(tensor) > LARGEST_VECTOR)
            continue;
        double *values = tensor_detach(scope, tensor);
        if (!values)
            return false;
        for (size_t i = 0, count = tensor_count(tensor); i < count; i++)
            if (fabs(values[i]) == dtype_highest(DTYPE_FLOAT16))
                values[i] = copysign(INSIDE, values[i]);
    }
    return true;
}

bool stretch_complete(Scope *scope, const Tracer *tracer, int value, Stretch *stretch) {
    Excerpt *excerpt = &stretch->excerpt;
    Binding *end = excerpt->ends.items;
    if (!excerpt_load(scope, tracer, excerpt))
        return false;
    if (tracer->narrowed && !keep_clamps_finite(scope, &excerpt->graph))
        return false;
    narrow_types(tracer, excerpt);
    excerpt->graph.outputs = &end->value;
    excerpt->graph.output_count = tracer->spots[value].is_output;
    stretch->test_case = (Case){tracer->test_case->path, tracer->test_case->name,
                                &excerpt->graph,         excerpt->given,
                                .stored = excerpt->ends, .seeded = tracer->test_case->seeded};
    stretch->options = *tracer->options;
    stretch->options.all = stretch->options.given_rounded = true;
    for (size_t i = 0; i < excerpt->values.count; i++)
        stretch->options.precision =
            allow_for_type(tracer, excerpt->values.items[i], stretch->options.precision);
    if (stretch->widened)
        widen_types(tracer, stretch);
    return true;
}

bool stretch_cut(Scope *scope, const Tracer *tracer, int value, Stretch *stretch) {
    stretch->widened = false;
    return excerpt_cut(scope, &tracer->cutter, &(Indices){1, &value}, &stretch->excerpt) &&
           match_load(scope, tracer, value, &stretch->excerpt.ends.items->tensor) &&
           stretch_complete(scope, tracer, value, stretch);
}

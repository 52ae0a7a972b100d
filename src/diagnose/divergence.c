// With tensors from inside the graph, only the first stretch that diverges needs a search.
#include "diagnose/candidate.h"

// After the first tensor that differs, only this many more are judged alone: those whose own error
// is this many times the usual one.
enum { MOST_STRETCHES = 3 };
static const double STANDS_OUT = 8;

static int producer_of(const Outputs *outputs, const Output *output) {
    return outputs->setup->graph->values[output->value].producer;
}

const Output *first_differing(const Outputs *outputs) {
    const Output *first = NULL;
    for (size_t i = 0; i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        if (output_differs(output) &&
            (!first || producer_of(outputs, output) < producer_of(outputs, first)))
            first = output;
    }
    return first;
}

// Whether some expected tensor is no output of the graph, or also feeds other nodes.
static bool has_inner_tensors(Scope *scope, const Outputs *outputs, bool *has) {
    const Graph *graph = outputs->setup->graph;
    bool *final = scope_alloc(scope, graph->value_count, sizeof *final);
    for (size_t i = 0; final && i < graph->output_count; i++)
        final[graph->outputs[i]] = true;
    for (size_t i = 0; final && i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        *has |=
            !final[output->value] || (int)outputs->setup->schedule.values[output->value].last_use >
                                         producer_of(outputs, output);
    }
    scope_free(final);
    return final != NULL;
}

static bool measure_residual(Context *context, const Tensor *given, const Tensor *stored,
                             double *residual, double *rms) {
    Scope scratch = scope_open(context);
    Pair pair;
    bool ok = pair_make(&scratch, given, stored, &pair);
    if (ok) {
        *residual = pair_residual(&pair);
        *rms = finite_rms(pair.stored, pair.count);
    }
    scope_close(&scratch);
    return ok;
}

// Whether what is expected of the first tensor that differs is what the model gives for another.
// Outputs that have changed places show that only together, also where one feeds the other.
static bool expects_another_output(Context *context, const Outputs *outputs, bool *expects) {
    const Graph *graph = outputs->setup->graph;
    const Output *first = first_differing(outputs);
    double own = INFINITY, residual = 0, rms = 0;
    if (!first || !is_graph_output(graph, first->value))
        return true;
    if (first->state == OUTPUT_COMPARED &&
        !measure_residual(context, &first->computed.tensor, first->stored, &own, &rms))
        return false;
    for (size_t i = 0; !*expects && i < outputs->count; i++) {
        const Output *other = &outputs->items[i];
        const Tensor *given = &other->computed.tensor;
        if (other == first || !output_differs(other) || !is_graph_output(graph, other->value) ||
            !given->data || !shape_equal(&given->shape, &first->stored->shape))
            continue;
        if (!measure_residual(context, given, first->stored, &residual, &rms))
            return false;
        *expects = residual < STRONG_LEAD * fmin(own, rms);
    }
    return true;
}

// Judges one output from the expected tensors before it, or with NULL all that can be judged.
static bool judge_part(Scope *scope, const Outputs *whole, const Output *only, Outputs *part) {
    Setup *setup = scope_copy(scope, whole->setup, 1, sizeof *setup);
    if (!setup)
        return false;
    const Bindings given = setup->given;
    setup->given = setup->stored = (Bindings){0};
    bool ok = true;
    for (size_t i = 0; ok && i < given.count; i++)
        ok = bindings_add(scope, &setup->given, given.items[i].value, &given.items[i].tensor);
    for (size_t i = 0; ok && i < whole->count; i++) {
        const Output *output = &whole->items[i];
        Tensor stored = *output->stored;
        stored.type = output->computed.tensor.type;
        if (only ? output == only : output->state != OUTPUT_UNJUDGED)
            ok = bindings_add(scope, &setup->stored, output->value, output->stored);
        else if (only && output->state == OUTPUT_COMPARED &&
                 producer_of(whole, output) < producer_of(whole, only))
            ok = bindings_add(scope, &setup->given, output->value, &stored);
    }
    return ok && setup_prepare(scope, setup) && outputs_compute(scope, setup, NULL, NULL, part) &&
           outputs_compare(scope, part, setup->options->precision);
}

// For each node, the expected tensor that is its first output, and the error that arises there.
typedef struct {
    const Output *output;
    double error; // relative
} Stretch;

static bool resume_from_expected(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Stretch *stretch = moment == MOMENT_COMPUTED ? (Stretch *)state + at->next : NULL;
    if (!stretch || !stretch->output)
        return true;
    Tensor own = call->out->data ? *call->out : *call->in[0], expected = *stretch->output->stored;
    own.shape = call->out->shape;
    stretch->error = INFINITY;
    if (!shape_equal(&own.shape, &expected.shape))
        return true;
    Pair pair;
    expected.type = call->out->type;
    if (!pair_make(call->scope, &own, &expected, &pair) || !tensor_detach(call->scope, &expected))
        return false;
    double residual = pair_residual(&pair);
    stretch->error = residual > 0 ? residual / finite_rms(pair.stored, pair.count) : 0;
    *call->out = expected;
    return true;
}

// One evaluation, which goes on from each expected tensor. `usual` is the errors' geometric mean.
static Stretch *measure_stretches(Scope *scope, const Outputs *outputs, double *usual) {
    const Graph *graph = outputs->setup->graph;
    Stretch *stretches = scope_alloc(scope, graph->node_count, sizeof *stretches);
    for (size_t i = 0; stretches && i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        int node = producer_of(outputs, output);
        if (node != ABSENT && output->state != OUTPUT_UNJUDGED &&
            graph->nodes[node].outputs[0] == output->value)
            stretches[node].output = output;
    }
    Scope scratch = scope_open(scope->context);
    Outputs resumed;
    bool ok =
        stretches && outputs_compute_with(&scratch, outputs->setup, NULL, NULL,
                                          (Hook){resume_from_expected, stretches}, false, &resumed);
    scope_close(&scratch);
    double logs = 0, count = 0, least = INFINITY;
    for (size_t node = 0; ok && node < graph->node_count; node++)
        if (isnormal(stretches[node].error) && is_product(&outputs->setup->schedule, node)) {
            logs += log(stretches[node].error);
            least = fmin(least, stretches[node].error);
            count++;
        }
    *usual = count > 2 ? exp(logs / count) : count > 0 ? least : 0;
    return ok ? stretches : NULL;
}

// Whether the part differs by more than narrow arithmetic would make it.
static bool is_fault(Context *context, const Outputs *part, bool *fault) {
    Signature signature = {0};
    double spent = 0;
    View view = {0};
    bool differs = any_output_differs(part);
    bool ok = !differs || (view_of_outputs(context, part, &spent, &view) &&
                           precision_signature(&view, &signature));
    view_close(&view);
    *fault = differs && !signature.signed_by;
    return ok;
}

// The first expected tensor that differs by more than rounding, given the expected ones before it;
// failing that, the first that differs at all.
static bool find_divergence(Scope *scope, const Outputs *outputs, Outputs *part) {
    const Output *first = first_differing(outputs);
    bool fault = false;
    if (!judge_part(scope, outputs, first, part) || !is_fault(scope->context, part, &fault))
        return false;
    double usual = 0;
    const Stretch *stretches = fault ? NULL : measure_stretches(scope, outputs, &usual);
    if (!stretches)
        return fault;
    size_t tried = 0, nodes = outputs->setup->graph->node_count;
    for (size_t node = 0; !fault && tried < MOST_STRETCHES && node < nodes; node++) {
        const Output *output = stretches[node].output;
        Outputs later;
        if (!output || output == first || !output_differs(output) ||
            !(stretches[node].error > STANDS_OUT * usual))
            continue;
        tried++;
        if (!judge_part(scope, outputs, output, &later) ||
            !is_fault(scope->context, &later, &fault))
            return false;
        if (fault || (!any_output_differs(part) && any_output_differs(&later)))
            *part = later;
    }
    return any_output_differs(part) || judge_part(scope, outputs, NULL, part);
}

bool choose_part(Scope *scope, const Outputs *outputs, Found *found) {
    bool all_judged = true;
    for (size_t i = 0; i < outputs->count; i++)
        all_judged &= outputs->items[i].state != OUTPUT_UNJUDGED;
    found->part = *outputs;
    bool exchanged = false;
    if (!has_inner_tensors(scope, outputs, &found->narrowed) ||
        (found->narrowed && !expects_another_output(scope->context, outputs, &exchanged)))
        return false;
    found->narrowed &= !exchanged;
    if (found->narrowed)
        return find_divergence(scope, outputs, &found->part);
    return all_judged || judge_part(scope, outputs, NULL, &found->part);
}

// Judging the nodes between matches, by the tolerance of any other case.
#include "diagnose/readings.h"
#include "diagnose/trace/model_trace.h"
#include "diagnose/trace/tracer.h"
#include "graph/ops/vector.h"
#include "tolerance/constants.h"

#include <float.h>

// An exporter folds constants in float32, which leaves up to this much of a tensor's rms.
static const double FOLDING_ERROR = 1e-5;

typedef struct {
    Scope *scope;
    const Tensor *computed; // optional
    Hook coverage;          // optional
    Loss *overflow;         // optional
    DisputedPlaces disputes;
} Watcher;

// A masked score is as good at minus infinity, while its row keeps one that is not masked.
static bool only_masks_overflow(const OpCall *call, const double *values) {
    const Shape *shape = &call->out->shape;
    if (!node_is(call->node, "Add") || !shape->rank || !masking_of(call->out))
        return false;
    size_t length = (size_t)shape->dim[shape->rank - 1];
    for (size_t first = 0, count = tensor_count(call->out); first < count; first += length) {
        double largest = values_largest(values + first, length);
        if (largest < MASKED || isinf(dtype_round(DTYPE_FLOAT16, largest)))
            return false;
    }
    return true;
}

static void note_overflow(const Evaluation *at, const OpCall *call, Loss *loss) {
    const Tensor *tensor = node_is(call->node, "Cast") ? call->in[0] : call->out;
    const double *values = tensor->data ? tensor_doubles(tensor) : NULL;
    if (loss->kind || call->out->type != DTYPE_FLOAT16 || !values || has_flag(call->op, OP_EXACT))
        return;
    double largest = values_largest_finite(values, tensor_count(tensor));
    if (isinf(dtype_round(DTYPE_FLOAT16, largest)) && !only_masks_overflow(call, values))
        *loss = (Loss){LOSS_OVERFLOW, .high = dtype_highest(DTYPE_FLOAT16), .most = largest,
                       .node = (int)at->next};
}

static bool watch(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    Watcher *watcher = state;
    const Tensor *known = watcher->computed;
    if (watcher->coverage.see && !watcher->coverage.see(watcher->coverage.state, moment, at, call))
        return false;
    if (watcher->overflow &&
        moment == (node_is(call->node, "Cast") ? MOMENT_READY : MOMENT_COMPUTED))
        note_overflow(at, call, watcher->overflow);
    if (moment == MOMENT_READY && known && at->next + 1 == at->graph->node_count &&
        call->output_count == 1 && shape_equal(&known->shape, &call->out->shape)) {
        double *values = tensor_alloc(call->scope, call->out);
        if (values)
            tensor_read(known, 0, tensor_count(known), values);
        return values != NULL;
    }
    return moment != MOMENT_COMPUTED || disputes_note(watcher->scope, at, call, &watcher->disputes);
}

// As a whole, or in an element, which the rms of a large tensor does not show.
static bool is_far_off(const Output *output, const Matched *layer) {
    const Comparison *comparison = &output->comparison;
    return layer->local_error > layer->allowed ||
           (comparison->mismatched &&
            distance(tensor_at(&output->computed.tensor, comparison->worst),
                     tensor_at(output->stored, comparison->worst)) >
                GROSS_ERROR * comparison->worst_allowed);
}

static bool apply_tolerance(Scope *scope, const Watcher *watcher, Setup *setup, Outputs *outputs,
                            Spot *spot) {
    if (!outputs_compare(scope, outputs, setup->options->precision) ||
        (any_output_differs(outputs) &&
         !readings_choose(scope, &watcher->disputes, setup, outputs)))
        return false;
    const Output *output = outputs->items;
    size_t count = tensor_count(output->stored);
    spot->agreement = output_differs(output)   ? AGREEMENT_NO
                      : outputs_match(outputs) ? AGREEMENT_YES
                                               : AGREEMENT_UNJUDGED;
    if (output->comparison.allowed)
        spot->layer.allowed = rms_of(output->comparison.allowed, 0, count) /
                              fmax(rms_of(output->stored->data, 0, count), DBL_MIN);
    Matched *layer = &spot->layer;
    if (!relative_error(scope, spot, &output->computed.tensor, output->stored, &layer->local_error))
        return false;
    layer->confined = output->state == OUTPUT_COMPARED && is_far_off(output, layer) &&
                      most_channels_agree(output->stored, output->comparison.wrong);
    return true;
}

// `computed` is optional. It stands in for a last node that is a product: any other may have a
// dispute to note.
static bool compare(Scope *scope, Tracer *tracer, const Stretch *stretch, const Tensor *computed,
                    Spot *spot) {
    const Case *test_case = &stretch->test_case;
    Survey survey;
    Setup setup = {test_case->graph, &survey, &stretch->options, test_case->inputs,
                   .stored = test_case->stored};
    const Node *last = &setup.graph->nodes[setup.graph->node_count - 1];
    Watcher watcher = {scope,
                       is_product(last) && dtype_is_float(spot->declared.type) ? computed : NULL,
                       .overflow = tracer->narrowed ? &spot->layer.loss : NULL};
    Outputs outputs;
    Coverage coverage = {0};
    if (!graph_survey(scope, setup.graph, &setup.given, &survey))
        return false;
    bool covers = survey.site_count && !tracer->in_trial && !tracer->options->no_coverage;
    if (covers && !tracer->quantization_rounds)
        watcher.coverage = coverage_hook(&coverage);
    if ((tracer->quantization_rounds && !judge_quantized(scope, stretch, computed, spot)) ||
        (spot->agreement == AGREEMENT_UNKNOWN &&
         (!setup_prepare(scope, &setup) ||
          (watcher.coverage.see && !coverage_start(scope, &setup, &coverage)) ||
          !outputs_compute_with(scope, &setup, NULL, NULL, (Hook){watch, &watcher}, false,
                                &outputs) ||
          !apply_tolerance(scope, &watcher, &setup, &outputs, spot))))
        return false;
    if (spot->layer.loss.kind == LOSS_OVERFLOW)
        spot->layer.loss.node = stretch->excerpt.nodes.items[spot->layer.loss.node];
    if (!covers || spot->agreement != AGREEMENT_YES)
        return true;
    if (coverage.setup && !coverage_measure(&coverage, &outputs))
        return false;
    cover_stretch(tracer, stretch, &survey, coverage.setup ? &coverage : NULL, &spot->layer);
    return true;
}

// A mask does the same however low it is, and a conversion to float16 clamps it.
static bool differs_only_in_masks(const Tracer *tracer, const Spot *spot, const Tensor *theirs) {
    return tracer->test_case->trace->model && !spot->layer.loss.kind &&
           spot->layer.local_error <= dtype_roundoff(theirs->type) && masking_of(theirs);
}

static bool judge_cut(Scope *scope, Tracer *tracer, int value, Stretch *stretch,
                      const Tensor *computed, const Tensor *theirs) {
    Spot *spot = &tracer->spots[value];
    spot->agreement = AGREEMENT_UNKNOWN;
    stretch->excerpt.ends.items->tensor = *theirs;
    return stretch_complete(scope, tracer, value, stretch) &&
           compare(scope, tracer, stretch, computed, spot);
}

static int main_node(const Tracer *tracer, const Indices *nodes) {
    int best = ABSENT, best_rank = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const Node *node = &tracer->graph->nodes[nodes->items[i]];
        bool from_data = node->outputs[0] != ABSENT && tracer->spots[node->outputs[0]].from_data;
        int rank = !from_data || is_conversion(node) ? 0 : 1 + is_product(node);
        best = rank >= best_rank ? nodes->items[i] : best;
        best_rank = rank > best_rank ? rank : best_rank;
    }
    return best;
}

// Without a conv to vouch for or an inner overflow to find, equal values need no tolerance.
static bool may_agree_at_once(const Tracer *tracer, const Spot *spot) {
    return !tracer->options->fixed_tolerance && (!tracer->narrowed || spot->judged_nodes == 1) &&
           !tracer->entries[spot->match.entry].sketch.constant &&
           !is_product(&tracer->graph->nodes[spot->layer.main_node]);
}

static bool is_computed_constant(const Trace *trace, int value) {
    const Graph *graph = trace->model;
    while (value != ABSENT && graph->values[value].producer != ABSENT &&
           model_trace_item(trace, value) == ABSENT) {
        const Node *node = &graph->nodes[graph->values[value].producer];
        if (node->input_count && !has_flag(operator_find(node), OP_EXACT) && !is_conversion(node))
            return dtype_is_float(trace->surveyed[value].type);
        value = node_input(node, 0);
    }
    return false;
}

// The other model computes a constant there. Ours may hold it ready, with rounding that the
// tolerance of our own nodes knows nothing of.
static bool may_be_folded(const Tracer *tracer, const Spot *spot) {
    const Trace *trace = tracer->test_case->trace;
    int item = is_stored(tracer, spot->match.entry) ? spot->copy : spot->match.entry;
    if (!trace->model || tracer->options->fixed_tolerance || item == ABSENT)
        return false;
    int producer = trace->model->values[trace->items[item].value].producer;
    for (size_t i = 0; producer != ABSENT && i < trace->model->nodes[producer].input_count; i++)
        if (is_computed_constant(trace, trace->model->nodes[producer].inputs[i]))
            return true;
    return false;
}

bool stretch_judge(Scope *scope, Tracer *tracer, int value, const Tensor *computed,
                   Tensor *theirs) {
    Spot *spot = &tracer->spots[value];
    Stretch stretch = {.widened = false};
    const Indices *nodes = &stretch.excerpt.nodes;
    *theirs = (Tensor){0};
    if (!excerpt_cut(scope, &tracer->cutter, &(Indices){1, &value}, &stretch.excerpt))
        return false;
    if (spot->agreement != AGREEMENT_UNKNOWN && spot->judged_nodes == nodes->count)
        return true;
    spot->agreement = AGREEMENT_UNKNOWN;
    spot->judged_nodes = nodes->count;
    spot->layer.tensor = tracer->entries[spot->match.entry].name;
    spot->layer.loss = (Loss){0};
    if (!stretch_note_running(tracer, value, &stretch.excerpt))
        return false;
    spot->layer.main_node = main_node(tracer, spot->running.count ? &spot->running : nodes);
    if (!match_load(scope, tracer, value, theirs))
        return false;
    if (computed && may_agree_at_once(tracer, spot) && is_rounded(computed, theirs)) {
        spot->agreement = AGREEMENT_YES;
        spot->layer.allowed = dtype_roundoff(theirs->type);
        return relative_error(scope, spot, computed, theirs, &spot->layer.local_error);
    }
    Scope scratch = scope_open(scope->context);
    Stretch shorter = {.widened = false}, wide = {.widened = true};
    bool has_trunk = false;
    bool ok = (!computed || trunk_cut(&scratch, tracer, value, &shorter.excerpt, &has_trunk)) &&
              (!has_trunk || judge_cut(&scratch, tracer, value, &shorter, computed, theirs)) &&
              (spot->agreement == AGREEMENT_YES ||
               judge_cut(&scratch, tracer, value, &stretch, computed, theirs));
    if (ok && spot->agreement == AGREEMENT_NO && tracer->narrowed && !spot->layer.loss.kind &&
        !is_half(spot->declared.type))
        ok = excerpt_cut(&scratch, &tracer->cutter, &(Indices){1, &value}, &wide.excerpt) &&
             judge_cut(&scratch, tracer, value, &wide, NULL, theirs);
    scope_close(&scratch);
    if (ok && spot->agreement == AGREEMENT_NO && differs_only_in_masks(tracer, spot, theirs))
        spot->agreement = AGREEMENT_YES;
    if (ok && spot->agreement == AGREEMENT_NO && spot->layer.local_error <= FOLDING_ERROR &&
        may_be_folded(tracer, spot)) {
        spot->agreement = AGREEMENT_YES;
        spot->layer.allowed = fmax(spot->layer.allowed, FOLDING_ERROR);
    }
    return ok && (tracer->in_trial || allow_other_run(scope, tracer, value, computed, theirs));
}

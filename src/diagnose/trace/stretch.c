// Judging the nodes between matches, by the tolerance of any other case.
#include "diagnose/readings.h"
#include "diagnose/trace/tracer.h"
#include "graph/ops/vector.h"

#include <float.h>

bool excerpt_load(Scope *scope, const Tracer *tracer, Excerpt *excerpt) {
    for (size_t i = 0; i < excerpt->given.count; i++) {
        Binding *given = &excerpt->given.items[i];
        int value = excerpt->values.items[given->value];
        if (tracer->spots[value].input)
            given->tensor = *tracer->spots[value].input;
        else if (!match_load(scope, tracer, value, &given->tensor))
            return false;
    }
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

// A float64 model whose trace was saved in float32 is judged as a float32 one.
static void narrow_types(const Tracer *tracer, Excerpt *excerpt) {
    bool narrowed = false;
    for (size_t i = 0; i < excerpt->values.count; i++) {
        const Spot *spot = &tracer->spots[excerpt->values.items[i]];
        narrowed |= spot->match.entry != ABSENT && spot->declared.type == DTYPE_FLOAT64 &&
                    tracer->entries[spot->match.entry].tensor.type == DTYPE_FLOAT32;
    }
    for (size_t i = 0; narrowed && i < excerpt->values.count + excerpt->given.count; i++) {
        size_t count = excerpt->values.count;
        Tensor *tensor = i < count ? &excerpt->graph.values[i].declared
                                   : &excerpt->given.items[i - count].tensor;
        tensor->type = tensor->type == DTYPE_FLOAT64 ? DTYPE_FLOAT32 : tensor->type;
    }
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

// For a stretch that is cut, and has the tensor at its end.
static bool complete(Scope *scope, const Tracer *tracer, int value, Stretch *stretch) {
    Excerpt *excerpt = &stretch->excerpt;
    Binding *end = excerpt->ends.items;
    if (!excerpt_load(scope, tracer, excerpt))
        return false;
    if (tracer->narrowed && !keep_clamps_finite(scope, &excerpt->graph))
        return false;
    narrow_types(tracer, excerpt);
    excerpt->graph.outputs = &end->value;
    excerpt->graph.output_count = tracer->spots[value].is_output;
    stretch->test_case = (Case){tracer->test_case->path, tracer->test_case->name, &excerpt->graph,
                                excerpt->given, .stored = excerpt->ends};
    stretch->options = *tracer->options;
    stretch->options.all = stretch->options.given_rounded = true;
    for (size_t i = 0; i < excerpt->values.count; i++)
        stretch->options.precision =
            allow_for_type(tracer, excerpt->values.items[i], stretch->options.precision);
    return true;
}

bool stretch_cut(Scope *scope, const Tracer *tracer, int value, Stretch *stretch) {
    return excerpt_cut(scope, &tracer->cutter, &(Indices){1, &value}, &stretch->excerpt) &&
           match_load(scope, tracer, value, &stretch->excerpt.ends.items->tensor) &&
           complete(scope, tracer, value, stretch);
}

enum { PIECE = 1024 };

WIDE static void square_differences(const double *a, const double *b, size_t count,
                                    double *squares) {
    for (size_t i = 0; i < count; i++)
        squares[i] = (a[i] - b[i]) * (a[i] - b[i]);
}

// Of a - b or, without b, of a - zero. Not finite if a square is not.
static double quick_rms(const double *a, const double *b, double zero, size_t count) {
    double sum = 0, squares[PIECE], zeros[PIECE];
    values_fill(zeros, PIECE, zero);
    for (size_t first = 0; first < count; first += PIECE) {
        size_t length = count - first < PIECE ? count - first : PIECE;
        square_differences(a + first, b ? b + first : zeros, length, squares);
        sum += values_sum(squares, length);
    }
    return sqrt(sum / (double)count);
}

static double rms_of(const double *values, double zero, size_t count) {
    double rms = quick_rms(values, NULL, zero, count);
    return isfinite(rms) ? rms : finite_rms(values, count);
}

bool relative_error(Scope *scope, const Spot *spot, const Tensor *ours, const Tensor *theirs,
                    double *error) {
    Pair pair;
    *error = NAN;
    if (!ours->data || !shape_equal(&ours->shape, &theirs->shape))
        return true;
    if (!pair_make(scope, ours, theirs, &pair))
        return false;
    double residual = quick_rms(pair.reference, pair.stored, 0, pair.count);
    double size = rms_of(pair.stored, spot->zero, pair.count);
    residual = isfinite(residual) ? residual : pair_residual(&pair);
    *error = residual == 0 ? 0 : size > 0 ? residual / size : 1;
    return true;
}

typedef struct {
    Scope *scope;
    const Tensor *computed; // optional
    Hook coverage;          // optional
    Loss *overflow;         // optional
    DisputedPlaces disputes;
} Watcher;

static void note_overflow(const Evaluation *at, const OpCall *call, Loss *loss) {
    const Tensor *tensor = node_is(call->node, "Cast") ? call->in[0] : call->out;
    const double *values = tensor->data ? tensor_doubles(tensor) : NULL;
    if (loss->kind || call->out->type != DTYPE_FLOAT16 || !values || has_flag(call->op, OP_EXACT))
        return;
    double largest = values_largest_finite(values, tensor_count(tensor));
    if (isinf(dtype_round(DTYPE_FLOAT16, largest)))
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

// Channels that hold one value, as behind a Relu, would agree whatever came before.
static bool most_channels_agree(const Tensor *stored, const bool *wrong) {
    const Shape *shape = &stored->shape;
    const double *values = stored->data;
    if (shape->rank < 3 || !wrong)
        return false;
    size_t channels = (size_t)shape->dim[1], run = (size_t)shape_product(shape, 2, shape->rank);
    size_t count = tensor_count(stored), agreeing = 0;
    for (size_t channel = 0; channel < channels; channel++) {
        bool varies = false, differs = false;
        for (size_t first = channel * run; first < count && !differs; first += channels * run)
            for (size_t i = first; i < first + run; i++) {
                varies |= values[i] != values[channel * run];
                differs |= wrong[i];
            }
        agreeing += varies && !differs;
    }
    return 2 * agreeing > channels;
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
    layer->confined = output->state == OUTPUT_COMPARED && layer->local_error > layer->allowed &&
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

static int main_node(const Tracer *tracer, const Indices *nodes) {
    int best = ABSENT, best_rank = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        const Node *node = &tracer->graph->nodes[nodes->items[i]];
        bool converts = node_is(node, "Cast") || text_ends_with(node->op, "uantizeLinear");
        bool from_data = node->outputs[0] != ABSENT && tracer->spots[node->outputs[0]].from_data;
        int rank = !from_data || converts ? 0 : 1 + is_product(node);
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

WIDE static size_t count_unrounded(const double *a, const double *b, size_t count, DType type) {
    double unit = dtype_roundoff(type), highest = dtype_highest(type);
    size_t unrounded = 0;
    for (size_t i = 0; i < count; i++)
        unrounded += !(fabs(a[i] - b[i]) <= unit * fabs(b[i])) | (fabs(b[i]) > highest);
    return unrounded;
}

// Whether each of their values is ours, rounded once.
static bool is_rounded(const Tensor *ours, const Tensor *theirs) {
    const double *a = tensor_doubles(ours);
    return a && shape_equal(&ours->shape, &theirs->shape) &&
           !count_unrounded(a, theirs->data, tensor_count(ours), theirs->type);
}

bool stretch_judge(Scope *scope, Tracer *tracer, int value, const Tensor *computed,
                   Tensor *theirs) {
    Spot *spot = &tracer->spots[value];
    Stretch stretch;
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
    spot->layer.main_node = main_node(tracer, nodes);
    if (!match_load(scope, tracer, value, theirs))
        return false;
    if (computed && may_agree_at_once(tracer, spot) && is_rounded(computed, theirs)) {
        spot->agreement = AGREEMENT_YES;
        spot->layer.allowed = dtype_roundoff(theirs->type);
        return relative_error(scope, spot, computed, theirs, &spot->layer.local_error);
    }
    Scope scratch = scope_open(scope->context);
    stretch.excerpt.ends.items->tensor = *theirs;
    bool ok = complete(&scratch, tracer, value, &stretch) &&
              compare(&scratch, tracer, &stretch, computed, spot);
    scope_close(&scratch);
    return ok && (tracer->in_trial || allow_other_run(scope, tracer, value, computed, theirs));
}

static size_t top_class(const Tensor *scores, size_t first, size_t classes) {
    size_t top = first;
    for (size_t i = first; i < first + classes; i++)
        top = tensor_at(scores, i) > tensor_at(scores, top) ? i : top;
    return top;
}

static void compare_top_classes(const Tensor *ours, const Tensor *theirs, Matched *layer) {
    const Shape *shape = &theirs->shape;
    if (!ours->data || !shape_equal(&ours->shape, shape) || !dtype_is_float(ours->type) ||
        shape->rank < 2 || shape->dim[1] < 2 || shape_product(shape, 2, shape->rank) != 1)
        return;
    size_t classes = (size_t)shape->dim[1];
    layer->rows = (size_t)shape->dim[0];
    layer->rows_moved = 0;
    for (size_t first = 0; first < layer->rows * classes; first += classes)
        layer->rows_moved += top_class(ours, first, classes) != top_class(theirs, first, classes);
}

bool measure_so_far(Scope *scope, Tracer *tracer, int value, const Tensor *theirs) {
    Spot *spot = &tracer->spots[value];
    Evaluation *plain = &tracer->plain;
    size_t end = (size_t)tracer->graph->values[value].producer + 1;
    if (plain->next > end || (plain->next == end && !plain->slots[value].tensor.data))
        return true;
    spot->measured = true;
    if (!evaluation_advance(plain, end))
        return false;
    if (spot->is_output)
        compare_top_classes(&plain->slots[value].tensor, theirs, &spot->layer);
    return relative_error(scope, spot, &plain->slots[value].tensor, theirs, &spot->layer.error);
}

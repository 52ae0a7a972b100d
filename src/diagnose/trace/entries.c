// The other side's tensors: finding one by its values, and reading it.
#include "diagnose/trace/tracer.h"
#include "graph/ops/vector.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// A lookup goes this far each way from the nearest magnitude, which keeps a walk linear.
enum { NEIGHBOURS = 128 };

static int compare_entries(const void *first, const void *second) {
    const Entry *a = *(Entry *const *)first, *b = *(Entry *const *)second;
    if (a->sketch.count != b->sketch.count)
        return a->sketch.count < b->sketch.count ? -1 : 1;
    if (a->sketch.magnitude != b->sketch.magnitude)
        return a->sketch.magnitude < b->sketch.magnitude ? -1 : 1;
    return (a > b) - (a < b);
}

static size_t lower_bound(const Tracer *tracer, size_t count, double magnitude) {
    size_t low = 0, high = tracer->sorted_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const Sketch *there = &tracer->sorted[middle]->sketch;
        if (there->count < count || (there->count == count && there->magnitude < magnitude))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void entries_of_count(const Tracer *tracer, size_t count, size_t *first, size_t *end) {
    *first = lower_bound(tracer, count, 0);
    *end = lower_bound(tracer, count + 1, 0);
}

Guess entry_guess(const Tracer *tracer, int value, const Sketch *sketch, int entry) {
    Guess best = {value, entry, LAYOUT_SAME, .distance = INFINITY};
    const Sketch *theirs = &tracer->entries[entry].sketch;
    for (int layout = 0; sketch->count == theirs->count && layout < LAYOUT_COUNT; layout++) {
        double distance = sketch_distance(sketch, (Layout)layout, theirs);
        if (distance < best.distance)
            best = (Guess){value, entry, (Layout)layout, .distance = distance};
    }
    return best;
}

// onnxruntime's quantizers name a tensor's levels after it.
static bool is_named_after(const Tracer *tracer, const Guess *guess) {
    const char *theirs = tracer->entries[guess->entry].name,
               *ours = tracer->graph->values[guess->value].name;
    size_t length = strlen(theirs);
    return strncmp(ours, theirs, length) == 0 &&
           (!ours[length] || text_equal(ours + length, "_quantized") ||
            text_equal(ours + length, "_QuantizeLinear_Output"));
}

// Rounding or a fault may hide that another model's tensor is a step further on, or transposed.
// Samples make two such distances differ by less than this factor, so the writing decides.
static const double TIE = 1.5;

static double preference(const Tracer *tracer, const Guess *guess) {
    if (!tracer->test_case->trace->model) // a dump may hold a tensor and its transpose
        return guess->layout == LAYOUT_SAME && guess->distance < MOST_DRIFT ? TIE * TIE : 1;
    return is_named_after(tracer, guess) ? TIE * TIE : guess->layout == LAYOUT_SAME ? TIE : 1;
}

Guess entries_nearest(const Tracer *tracer, int value, const Sketch *sketch) {
    Guess best = {value, ABSENT, LAYOUT_SAME, .distance = INFINITY};
    const Spot *spot = &tracer->spots[value];
    bool takes_constants = spot->is_output || (spot->input && !tracer->test_case->trace->model);
    double least = INFINITY;
    size_t start = lower_bound(tracer, sketch->count, sketch->magnitude);
    for (size_t turn = 0; turn < (size_t)2 * NEIGHBOURS; turn++) {
        size_t position = turn % 2 ? start - 1 - turn / 2 : start + turn / 2; // may wrap
        const Entry *entry = position < tracer->sorted_count ? tracer->sorted[position] : NULL;
        if (!entry || entry->sketch.count != sketch->count || entry->value != ABSENT ||
            (entry->sketch.constant && !takes_constants) ||
            magnitude_distance(sketch, &entry->sketch) >= TIE * TIE * least)
            continue;
        Guess guess = entry_guess(tracer, value, sketch, (int)(entry - tracer->entries));
        double weighed = guess.distance / preference(tracer, &guess);
        best = weighed < least ? guess : best;
        least = fmin(least, weighed);
    }
    return best;
}

bool is_target(const Tracer *tracer, int value) {
    const Spot *spot = &tracer->spots[value];
    if (is_matched(tracer, value))
        return spot->agreement != AGREEMENT_YES;
    if (!spot->open || !shape_known(&spot->declared.shape))
        return spot->open;
    if (tensor_count(&spot->declared) == 1 && !spot->is_output)
        return false;
    size_t first = 0, end = 0;
    entries_of_count(tracer, tensor_count(&spot->declared), &first, &end);
    while (first < end && end - first <= NEIGHBOURS && tracer->sorted[first]->value != ABSENT)
        first++;
    return first < end;
}

void match_set(Tracer *tracer, Guess guess) {
    Spot *spot = &tracer->spots[guess.value];
    spot->match = guess;
    spot->agreement = AGREEMENT_UNKNOWN;
    spot->measured = false;
    tracer->entries[guess.entry].value = guess.value;
}

void match_clear(Tracer *tracer, int value) {
    Spot *spot = &tracer->spots[value];
    tracer->entries[spot->match.entry].value = ABSENT;
    spot->match.entry = ABSENT;
    spot->agreement = AGREEMENT_UNKNOWN;
}

WIDE static void to_levels(double *values, size_t count, double step, double zero) {
    for (size_t i = 0; i < count; i++)
        values[i] = values[i] / step + zero;
}

bool match_load(Scope *scope, const Tracer *tracer, int value, Tensor *tensor) {
    const Spot *spot = &tracer->spots[value];
    const Trace *trace = tracer->test_case->trace;
    *tensor = tracer->entries[spot->match.entry].tensor;
    bool is_copy = !tensor->data && trace->model;
    if (!tensor->data && !(trace_load(scope, trace, (size_t)spot->match.entry, tensor) &&
                           layout_undo(scope, &spot->declared.shape, spot->match.layout, tensor)))
        return false;
    tensor->type = spot->declared.type ? spot->declared.type : tensor->type;
    double *values = is_copy ? (double *)tensor->data : tensor_detach(scope, tensor);
    if (values && (spot->step != 1 || spot->zero != 0))
        to_levels(values, tensor_count(tensor), spot->step, spot->zero);
    return values != NULL;
}

static bool add_entry(Tracer *tracer, const char *name, const Tensor *tensor) {
    Entry *entry = &tracer->entries[tracer->entry_count++];
    *entry = (Entry){name, *tensor, .value = ABSENT, .original = ABSENT};
    return !tensor->data || !tensor_count(tensor) ||
           sketch_make(tracer->scope, tensor, 1, 1, 0, &entry->sketch);
}

static bool add_items(Tracer *tracer) {
    const Trace *trace = tracer->test_case->trace;
    bool ok = true;
    for (size_t i = 0; ok && i < trace->count; i++) {
        Scope scratch = scope_open(tracer->scope->context);
        const TraceItem *item = &trace->items[i];
        Tensor tensor = item->tensor;
        ok = scope_progress(&scratch, "reading the trace", i, trace->count) &&
             (item->sketch || trace_load(&scratch, trace, i, &tensor)) &&
             add_entry(tracer, item->name, &tensor);
        if (item->sketch)
            tracer->entries[i].sketch = *item->sketch;
        tracer->entries[i].tensor.data = NULL;
        if (ok && tracer->entries[i].sketch.count)
            tracer->sorted[tracer->sorted_count++] = &tracer->entries[i];
        scope_close(&scratch);
    }
    return ok;
}

static void drop_repeats(Tracer *tracer) {
    size_t kept = 0;
    for (size_t i = 0; i < tracer->sorted_count; i++) {
        Entry *entry = tracer->sorted[i];
        const Entry *last = kept ? tracer->sorted[kept - 1] : NULL;
        if (last && last->sketch.count == entry->sketch.count &&
            sketch_distance(&last->sketch, LAYOUT_SAME, &entry->sketch) == 0)
            entry->original = (int)(last - tracer->entries);
        else
            tracer->sorted[kept++] = entry;
    }
    tracer->sorted_count = kept;
}

// A trace may hold the inputs and the stored tensors too.
static bool place_copy(Tracer *tracer, const Binding *binding) {
    Sketch sketch;
    if (!binding->tensor.data || !tensor_count(&binding->tensor))
        return true;
    if (!sketch_make(tracer->scope, &binding->tensor, LAYOUT_COUNT, 1, 0, &sketch))
        return false;
    Guess guess = entries_nearest(tracer, binding->value, &sketch);
    Entry *entry = guess.entry == ABSENT ? NULL : &tracer->entries[guess.entry];
    bool is_copy = entry && guess.distance <= COPY_ROUNDINGS * dtype_roundoff(entry->tensor.type);
    if (is_copy)
        entry->value = binding->value;
    tracer->spots[binding->value].copy = is_copy ? guess.entry : ABSENT;
    const Trace *trace = tracer->test_case->trace;
    tracer->spots[binding->value].other_run =
        !trace->model && !trace->placed && !(is_copy && guess.distance < IDENTICAL);
    return true;
}

bool entries_make(Tracer *tracer) {
    const Case *test_case = tracer->test_case;
    size_t count = test_case->trace->count;
    tracer->entries = scope_alloc(tracer->scope, count + test_case->stored.count, sizeof(Entry));
    tracer->sorted = scope_alloc(tracer->scope, count, sizeof(Entry *));
    if (!tracer->entries || !tracer->sorted || !add_items(tracer))
        return false;
    if (test_case->trace->placed)
        tracer->sorted_count = 0;
    for (size_t i = 0; test_case->trace->placed && i < count; i++) {
        const TraceItem *item = &test_case->trace->items[i];
        tracer->entries[i].tensor = item->tensor;
        match_set(tracer, (Guess){item->value, .entry = (int)i});
    }
    qsort(tracer->sorted, tracer->sorted_count, sizeof(Entry *), compare_entries);
    drop_repeats(tracer);
    for (size_t i = 0; i < test_case->inputs.count; i++)
        if (!place_copy(tracer, &test_case->inputs.items[i]))
            return false;
    for (size_t i = 0; i < test_case->stored.count; i++) {
        const Binding *stored = &test_case->stored.items[i];
        const Value *value = &tracer->graph->values[stored->value];
        if (!stored->tensor.data || value->producer == ABSENT)
            continue;
        if (!add_entry(tracer, value->name, &stored->tensor) || !place_copy(tracer, stored))
            return false;
        Spot *spot = &tracer->spots[stored->value];
        spot->step = 1;
        spot->zero = 0;
        match_set(tracer, (Guess){stored->value, .entry = (int)tracer->entry_count - 1});
    }
    return true;
}

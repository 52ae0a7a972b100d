#include "judge/blind_spots.h"

#include "base/random.h"
#include "graph/ops/conv.h"
#include "mistakes/effect.h"
#include "mistakes/replay.h"

enum { MOST_VARIANTS = 32, MOST_CHEAP_WEIGHTS = 1 << 22 };

static bool add_blind_spot(Scope *scope, CaseResult *result, const Cause *cause, const Node *node) {
    size_t i = 0;
    while (i < result->blind_spot_count && result->blind_spots[i].cause != cause->id)
        i++;
    if (i == result->blind_spot_count &&
        !APPEND(scope, result->blind_spots, result->blind_spot_count))
        return false;
    result->blind_spots[i].cause = cause->id;
    return node_names_add(scope, &result->blind_spots[i].nodes, node->name);
}

static bool randomise(Scope *scope, Random *random, Tensor *tensor) {
    if (!tensor->data)
        return true;
    double *values = tensor_alloc(scope, tensor);
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++)
        values[i] = random_unit(random) - 0.5;
    return values != NULL;
}

// A conv with its data, and with values that hide nothing.
typedef struct {
    ConvProblem actual, generic;
    bool has_generic;
} Subject;

static bool make_generic(Scope *scope, Subject *subject) {
    if (subject->has_generic)
        return true;
    Random random = {0};
    ConvProblem *generic = &subject->generic;
    *generic = subject->actual;
    subject->has_generic = true;
    return randomise(scope, &random, &generic->x) && randomise(scope, &random, &generic->w) &&
           randomise(scope, &random, &generic->b);
}

static bool changes(Context *context, const Mistake *mistake, const ConvProblem *problem,
                    bool *changed) {
    Scope scratch = scope_open(context);
    MistakenConv conv;
    bool ok = mistake_changes_output(&scratch, mistake, problem, &conv, changed);
    scope_close(&scratch);
    return ok;
}

typedef enum { DOES_NOT_APPLY, HIDDEN_BY_DATA, CHANGES_NODE } Effect;

static bool find_effect(Scope *scope, Subject *subject, const Cause *cause, Mistake *mistake,
                        Effect *effect) {
    int variants = (int)min_i64(cause_variants(cause, &subject->actual), MOST_VARIANTS);
    *effect = DOES_NOT_APPLY;
    for (int variant = 0; *effect == DOES_NOT_APPLY && variant < variants; variant++) {
        bool actually = false, generally = false;
        mistake->count = 1;
        mistake->variants[0].cause = cause;
        mistake->variants[0].number = variant;
        if (!changes(scope->context, mistake, &subject->actual, &actually) ||
            (!actually && (!make_generic(scope, subject) ||
                           !changes(scope->context, mistake, &subject->generic, &generally))))
            return false;
        *effect = actually ? CHANGES_NODE : generally ? HIDDEN_BY_DATA : DOES_NOT_APPLY;
    }
    return true;
}

// Stops at the first tap that differs, which in trained weights is the first one.
static bool has_symmetric_kernels(const Tensor *w) {
    size_t taps = (size_t)shape_product(&w->shape, 2, w->shape.rank);
    for (size_t i = 0, count = tensor_count(w); taps > 1 && i < count; i++)
        if (tensor_at(w, i) != tensor_at(w, i - i % taps + taps - 1 - i % taps))
            return false;
    return taps > 1;
}

bool note_cheap_blind_spots(Scope *scope, const Evaluation *at, const OpCall *call,
                            CaseResult *result) {
    static const char *const CHEAP[] = {"kernel-flipped", "kernel-transposed",
                                        "input-channels-last", "input-channels-reversed"};
    const ConvProblem *problem = &call->conv->problem;
    if (!problem->x.data || !problem->w.data || !at->schedule->nodes[at->next].wanted ||
        tensor_count(&problem->w) > MOST_CHEAP_WEIGHTS)
        return true;
    bool constant = tensor_count(&problem->x) > 1 && tensor_is_constant(&problem->x);
    size_t count = constant ? COUNT_OF(CHEAP) : has_symmetric_kernels(&problem->w) ? 2 : 0;
    Subject subject = {.has_generic = false};
    bool present = false;
    if (count && !evaluation_next_conv(at, call->scope, false, &subject.actual, &present))
        return false;
    for (size_t i = 0; present && i < count; i++) {
        const Cause *cause = cause_find(CHEAP[i]);
        Mistake mistake = {0};
        Effect effect;
        if (!find_effect(call->scope, &subject, cause, &mistake, &effect) ||
            (effect == HIDDEN_BY_DATA && !add_blind_spot(scope, result, cause, call->node)))
            return false;
    }
    return true;
}

// Far past anything that the right reading was allowed, so no noise needs measuring.
static bool is_far_off(const Outputs *right, const Outputs *outputs) {
    enum { FAR = 64 };
    for (size_t i = 0; i < outputs->count; i++) {
        const Output *output = &outputs->items[i];
        double limit = FAR * right->items[i].comparison.worst_allowed;
        if (output->state != OUTPUT_COMPARED)
            return true;
        if (can_jump(&output->history))
            continue;
        for (size_t j = 0, count = tensor_count(output->stored); j < count; j++)
            if (distance(tensor_at(output->stored, j), tensor_at(&output->computed.tensor, j)) >
                limit)
                return true;
    }
    return false;
}

static bool would_fail(Context *context, const Outputs *right, const Evaluation *at,
                       const Mistake *mistake, bool *fails) {
    Scope scratch = scope_open(context);
    Outputs outputs = {0};
    bool ok = outputs_compute(&scratch, right->setup, at, mistake, &outputs);
    *fails = ok && is_far_off(right, &outputs);
    if (ok && !*fails)
        ok = outputs_compare(&scratch, &outputs, right->setup->options->precision);
    for (size_t i = 0; ok && i < outputs.count; i++)
        *fails |= output_differs(&outputs.items[i]);
    scope_close(&scratch);
    return ok;
}

typedef struct {
    Scope *scope;
    const Outputs *right;
    CaseResult *result; // NULL when only asking whether `cause` is caught
    const Cause *cause;
    bool caught, cut_short;
    double deadline;
} Sweep;

static bool sweep_cause(Sweep *sweep, Scope *scratch, const Evaluation *at, Subject *subject,
                        Mistake mistake, const Cause *cause) {
    Effect effect;
    bool fails = false;
    if (!find_effect(scratch, subject, cause, &mistake, &effect) ||
        (effect == CHANGES_NODE &&
         !would_fail(scratch->context, sweep->right, at, &mistake, &fails)))
        return false;
    sweep->caught |= fails;
    return !sweep->result || effect == DOES_NOT_APPLY || fails ||
           add_blind_spot(sweep->scope, sweep->result, cause, &at->graph->nodes[at->next]);
}

static bool sweep_conv(void *state, Scope *scratch, const Evaluation *at) {
    Sweep *sweep = state;
    Subject subject = {.has_generic = false};
    Mistake mistake = {.variants = {{.place = node_place(at->next), .with_outer_pad = true}}};
    bool present = false;
    if (!evaluation_next_conv(at, scratch, true, &subject.actual, &present) ||
        (!present && !evaluation_next_conv(at, scratch, false, &subject.actual, &present)))
        return false;
    if (present && sweep->cause)
        return sweep_cause(sweep, scratch, at, &subject, mistake, sweep->cause);
    for (size_t i = 0; present && i < cause_count(); i++) {
        sweep->cut_short |= clock_seconds() > sweep->deadline;
        if (!sweep->cut_short && cause_at(i)->stage != STAGE_ARITHMETIC &&
            (!scope_progress(scratch, "looking for blind spots", at->next, at->graph->node_count) ||
             !sweep_cause(sweep, scratch, at, &subject, mistake, cause_at(i))))
            return false;
    }
    return true;
}

bool list_blind_spots(Scope *scope, const Outputs *outputs, CaseResult *result) {
    Sweep sweep = {scope, outputs, result,
                   .deadline = clock_seconds() + outputs->setup->options->search_seconds};
    result->blind_spots = NULL;
    result->blind_spot_count = 0;
    if (!setup_visit_convs(scope->context, outputs->setup, NULL, sweep_conv, &sweep))
        return false;
    result->search_cut_short = sweep.cut_short;
    return !sweep.cut_short ||
           result_add_finding(
               scope, result, "search-cut-short", LEVEL_NOTE, "",
               "the list of blind spots was cut short; --search-time gives it longer");
}

bool outputs_catch(Context *context, const Outputs *outputs, const Cause *cause, bool *catches) {
    Sweep sweep = {.right = outputs, .cause = cause};
    // Any stored value shows an offset or a scale, whatever the data.
    if (cause->needs_stored)
        sweep.caught = outputs->count && tensor_count(outputs->items[0].stored);
    bool ok = sweep.caught || setup_visit_convs(context, outputs->setup, NULL, sweep_conv, &sweep);
    *catches = sweep.caught;
    return ok;
}

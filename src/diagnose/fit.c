// Fitting an offset, or a scale and an offset, to each channel of an input or of an inner conv, by
// Gauss-Newton on a sketch of the outputs. Each backward sweep gives one row of every conv's
// Jacobian at once, which shows the few convs that are worth iterating on.
#include "diagnose/fitting.h"
#include "diagnose/least_squares.h"
#include "graph/ops/vector.h"

enum { FIRST_ROWS = 64, SPARE_ROWS = 8, MOST_TRIED = 12 };
static const double ROWS_PER_UNKNOWN = 1.25;
static const double PROMISING = 0.9;     // the share of the errors that the first order leaves
static const double AS_GOOD = 2;         // a fit of fewer unknowns goes first within this factor
static const double AS_GOOD_BY = 0.05;   // and within this difference
static const double LINEAR_LIMIT = 1e-3; // below this share, the first order tells nothing apart

static size_t rows_for(size_t unknowns) {
    return (size_t)(ROWS_PER_UNKNOWN * (double)unknowns) + SPARE_ROWS;
}

// There a channel's scale only stands for another epsilon, or for any fault that is like one.
static bool is_normalised(const Setup *setup, int value) {
    size_t reader = setup->schedule.values[value].last_use;
    return reader < setup->graph->node_count && setup->graph->nodes[reader].inputs[0] == value &&
           node_is(&setup->graph->nodes[reader], "InstanceNormalization");
}

static bool list_place(Fitter *fitter, Place place) {
    const Target *target = view_target(fitter->view, place);
    for (VariantCursor cursor = {.most = RAREST - !!(place.kind == AT_NODE)};
         target && next_variant(target, &cursor);) {
        Fitting fitting = {cursor.variant, .value = place.index};
        if (cursor.variant.with_outer_pad || !is_in_focus(fitter->search, &cursor.variant) ||
            !target_fit_shape(target, &cursor.variant, &fitting.shape))
            continue;
        if (place.kind == AT_NODE)
            fitting.value = target->call->node->outputs[0];
        fitting.unknowns = fitting.shape.channels * (1 + fitting.shape.with_scale);
        Fitting *added = APPEND(fitter->scope, fitter->fittings, fitter->count);
        if (!added)
            return false;
        *added = fitting;
        if (!fitter->first_of_value[fitting.value])
            fitter->first_of_value[fitting.value] = fitter->count;
    }
    return target != NULL;
}

static bool list_fittings(Fitter *fitter, PlaceKind kind) {
    const Setup *setup = fitter->view->setup;
    const Graph *graph = setup->graph;
    bool ok =
        (fitter->first_of_value = scope_alloc(fitter->scope, graph->value_count, sizeof(size_t)));
    for (size_t i = 0; ok && kind == AT_INPUT && i < graph->input_count; i++)
        ok = !is_data_input(setup, graph->inputs[i]) ||
             list_place(fitter, (Place){AT_INPUT, .index = graph->inputs[i]});
    for (size_t node = 0; ok && kind == AT_NODE && node < graph->node_count; node++)
        if (is_product(&setup->schedule, node) &&
            has_flag(setup->schedule.nodes[node].op, OP_CONV) &&
            !is_normalised(setup, graph->nodes[node].outputs[0]) &&
            !suspect_at(fitter->view, node_place(node)).stored)
            ok = list_place(fitter, node_place(node));
    return ok;
}

static bool add_row(void *state, const Gradient *gradient) {
    const Fitter *fitter = state;
    const double *slopes = gradient->at_sum, *y = NULL;
    size_t first = fitter->first_of_value[gradient->value];
    if (!first || !slopes ||
        !(y = tensor_doubles(&fitter->view->evaluation.slots[gradient->value].tensor)))
        return true;
    size_t count = (size_t)shape_count(gradient->shape);
    size_t run = (size_t)shape_product(gradient->shape, 2, gradient->shape->rank);
    for (size_t i = first - 1; i < fitter->count && fitter->fittings[i].value == gradient->value;
         i++) {
        const Fitting *fitting = &fitter->fittings[i];
        size_t channels = fitting->shape.channels;
        for (size_t at = 0; fitting->jacobian && at < count; at += run) {
            double *entry = fitting->jacobian + at / run % channels * fitting->rows + fitter->row;
            *entry += values_sum(slopes + at, run);
            if (fitting->shape.with_scale)
                entry[channels * fitting->rows] += dot(slopes + at, y + at, run);
        }
    }
    return true;
}

static bool sweep_rows(Fitter *fitter, size_t rows) {
    if (fitter->view->blur > 0 && !view_keep(fitter->view, 0))
        return false;
    for (fitter->row = 0; fitter->row < rows && search_goes_on(fitter->search); fitter->row++) {
        Scope scratch = scope_open(fitter->scope->context);
        Bindings seeds;
        double *of_row = scope_alloc(&scratch, rows, sizeof *of_row);
        if (of_row)
            of_row[fitter->row] = 1;
        bool ok = of_row && view_seed(&scratch, fitter->view, of_row, rows, &seeds) &&
                  view_sweep(fitter->view, &seeds, add_row, fitter) &&
                  scope_progress(&scratch, "fitting channels", fitter->row, rows);
        scope_close(&scratch);
        if (!ok)
            return false;
    }
    return true;
}

// Large errors are far from linear in an input, and small ones nearly so.
static double promising_share(const Fitter *fitter, const Fitting *fitting) {
    static const double IN_LARGE_ERRORS = 0.97, IN_SMALL_ERRORS = 0.5;
    return !fits_input(fitting)   ? PROMISING
           : fitter->view->linear ? IN_SMALL_ERRORS
                                  : IN_LARGE_ERRORS;
}

static Fitting *next_fitting(const Fitter *fitter) {
    double best = INFINITY;
    Fitting *next = NULL, *end = fitter->fittings + fitter->count;
    for (const Fitting *fitting = fitter->fittings; fitting < end; fitting++)
        best = fitting->jacobian && !fitting->tried ? fmin(best, fitting->left) : best;
    for (Fitting *fitting = fitter->fittings; fitting < end; fitting++)
        if (fitting->jacobian && !fitting->tried &&
            fitting->left <= fmin(fmin(AS_GOOD * best, best + AS_GOOD_BY) + LINEAR_LIMIT,
                                  promising_share(fitter, fitting)) &&
            (!next || fitting->unknowns < next->unknowns ||
             (fitting->unknowns == next->unknowns && fitting->left < next->left)))
            next = fitting;
    return next;
}

// Scales in two places may do the same, as in the factors of a product.
static bool try_best_fittings(const Fitter *fitter) {
    double matched = INFINITY;
    for (int tried = 0; tried < MOST_TRIED && search_goes_on(fitter->search); tried++) {
        Fitting *fitting = next_fitting(fitter);
        if (!fitting || fitter->search->has_rule ||
            fitting->left > AS_GOOD * matched + LINEAR_LIMIT)
            break;
        if (!try_fitting(fitter, fitting))
            return false;
        matched = fitter->search->found->count ? fmin(matched, fitting->left) : matched;
    }
    return true;
}

static bool try_normalised_starts(const Fitter *fitter) {
    Search *search = fitter->search;
    for (size_t i = 0; i < fitter->count && !search->found->count && search_goes_on(search); i++) {
        Fitting *fitting = &fitter->fittings[i];
        bool nearer = false;
        if (fitting->jacobian && fit_is_cheap(fitter, fitting) &&
            (!fit_start_normalised(fitter, fitting, &nearer) ||
             (nearer && !(fit_differentiate(fitter, fitting, &fitting->start) &&
                          try_fitting(fitter, fitting)))))
            return false;
    }
    return true;
}

// One pass over the inputs, or over the convs that need at most `rows` and more than `done`.
static bool try_pass(Fitter *fitter, PlaceKind kind, size_t done, size_t rows) {
    double *errors = scope_alloc(fitter->scope, 4 * rows, sizeof *errors);
    double *zeros = errors + rows, *step = zeros + rows, *wanted = step + rows;
    bool any = false, sweeps = kind == AT_NODE && fitter->view->tape;
    for (size_t i = 0; errors && i < fitter->count; i++) {
        Fitting *fitting = &fitter->fittings[i];
        size_t needed = rows_for(fitting->unknowns);
        scope_free(fitting->jacobian);
        fitting->jacobian = NULL;
        fitting->rows = rows;
        if (needed <= done || needed > rows ||
            (kind == AT_INPUT && fitting->unknowns > MOST_INPUT_UNKNOWNS &&
             fitter->attempt != WIDE_ATTEMPT))
            continue;
        any = true;
        fitting->jacobian = scope_alloc(fitter->scope, rows * fitting->unknowns, sizeof(double));
        fitting->start = (FitPoint){zeros, zeros, fitter->view->distance};
        if (!fitting->jacobian || (kind == AT_INPUT && !fit_choose_start(fitter, fitting)) ||
            (!sweeps && fitting->jacobian && !fit_differentiate(fitter, fitting, &fitting->start)))
            return false;
    }
    if (!errors || (any && sweeps && !sweep_rows(fitter, rows)))
        return false;
    view_sketch(fitter->view, NULL, rows, errors);
    for (Fitting *fitting = fitter->fittings; fitting < fitter->fittings + fitter->count;
         fitting++) {
        for (size_t row = 0; fitting->jacobian && row < rows; row++)
            wanted[row] = errors[row] - fitting->start.move[row];
        if (fitting->jacobian && !fit_solve(fitter, fitting, wanted, step, &fitting->left))
            return false;
    }
    return try_best_fittings(fitter) &&
           (!sweeps || fitter->view->linear || try_normalised_starts(fitter));
}

// The most rows up to `most` that some conv needs.
static size_t rows_needed(const Fitter *fitter, size_t most) {
    size_t rows = 0;
    for (size_t i = 0; i < fitter->count; i++) {
        size_t needed = rows_for(fitter->fittings[i].unknowns);
        if (needed <= most && needed > rows)
            rows = needed;
    }
    return rows;
}

static bool try_passes(Fitter *fitter, PlaceKind kind) {
    static const double SWEEPING_SHARE = 0.85; // the rest is for iterating
    Search *search = fitter->search;
    size_t values = (size_t)min_i64((int64_t)view_value_count(fitter->view), MOST_FIT_ROWS),
           done = 0;
    if (kind == AT_INPUT)
        return try_pass(fitter, AT_INPUT, 0, (size_t)min_i64((int64_t)values, 4 * FIRST_ROWS));
    for (size_t most = FIRST_ROWS; most <= MOST_FIT_ROWS && !search->found->count; most *= 4) {
        double affordable =
            SWEEPING_SHARE * (search->limit - search->spent) / view_sweep_work(fitter->view);
        size_t room = (size_t)fmax(fmin((double)values, affordable), 0);
        size_t rows = rows_needed(fitter, (size_t)min_i64((int64_t)room, (int64_t)most));
        if (rows <= done)
            continue;
        // More rows than the least make the steps surer.
        if (!try_pass(fitter, AT_NODE, done, (size_t)min_i64((int64_t)room, (int64_t)rows * 3 / 2)))
            return false;
        done = rows;
    }
    return true;
}

static bool try_fits(Search *search, View *view, PlaceKind kind, size_t attempt) {
    for (size_t i = 0; i < view->outputs.count; i++) {
        const Output *output = &view->outputs.items[i];
        if (output->state != OUTPUT_COMPARED || output->history.quantized)
            return true;
    }
    Scope scratch = scope_open(search->scope->context);
    Fitter fitter = {&scratch, search, view, .attempt = attempt};
    return end_attempt(search, &scratch,
                       list_fittings(&fitter, kind) &&
                           (!fitter.count || try_passes(&fitter, kind)));
}

bool try_conv_fits(Search *search, View *view) {
    return try_fits(search, view, AT_NODE, 0);
}

bool try_input_fits(Search *search, View *view, size_t attempt) {
    return try_fits(search, view, AT_INPUT, attempt);
}

// Fitting an offset, or a scale and an offset, to each channel of an input or of an inner conv, by
// Gauss-Newton on a sketch of the outputs. Each backward sweep gives one row of every conv's
// Jacobian at once, which shows the few convs that are worth iterating on.
#include "diagnose/candidate.h"
#include "diagnose/least_squares.h"
#include "diagnose/rounding.h"
#include "graph/ops/vector.h"

#include <string.h>

enum { FIRST_ROWS = 64, MOST_ROWS = 1024, SPARE_ROWS = 8, MOST_TRIED = 4, MOST_STEPS = 60 };
enum { MOST_INPUT_UNKNOWNS = 16 }; // an input's Jacobian takes a replay for each
static const double ROWS_PER_UNKNOWN = 1.25;
static const double PROMISING = 0.8;     // the share of the errors that the first order leaves
static const double AS_GOOD = 2;         // a fit of fewer unknowns goes first within this factor
static const double LINEAR_LIMIT = 1e-3; // below this share, the first order tells nothing apart
static const double SMALL_DECOY = 1e-3;
static const double PROGRESS = 0.7;    // what a step, or a new Jacobian, must leave at most
static const double DECOY_MARGIN = 10; // a decoy must leave this many times what the fit does

// The unknowns are each channel's offset, then each one's scale less 1.
typedef struct {
    Variant variant;
    FitShape shape;
    int value;
    size_t unknowns, rows;
    double *jacobian; // column by column; NULL if the rows are too few
    double left;      // of the errors, to first order
    bool tried;
} Fitting;

typedef struct {
    Scope *scope;
    Search *search;
    View *view;
    size_t count, row;
    Fitting *fittings;
    size_t *first_of_value; // counts from 1; the fittings of one value lie together
} Fitter;

static size_t rows_for(size_t unknowns) {
    return (size_t)(ROWS_PER_UNKNOWN * (double)unknowns) + SPARE_ROWS;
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

static bool list_fittings(Fitter *fitter) {
    const Setup *setup = fitter->view->setup;
    const Graph *graph = setup->graph;
    bool ok =
        (fitter->first_of_value = scope_alloc(fitter->scope, graph->value_count, sizeof(size_t)));
    for (size_t i = 0; ok && i < graph->input_count; i++)
        ok = !is_data_input(setup, graph->inputs[i]) ||
             list_place(fitter, (Place){AT_INPUT, .index = graph->inputs[i]});
    for (size_t node = 0; ok && node < graph->node_count; node++)
        if (is_product(&setup->schedule, node) &&
            has_flag(setup->schedule.nodes[node].op, OP_CONV) &&
            !suspect_at(fitter->view, node_place(node)).stored)
            ok = list_place(fitter, node_place(node));
    return ok;
}

static Mistake fitted_mistake(const Fitting *fitting, const double *unknowns, double *scales) {
    Variant variant = fitting->variant;
    size_t channels = fitting->shape.channels;
    for (size_t i = 0; fitting->shape.with_scale && i < channels; i++)
        scales[i] = 1 + unknowns[channels + i];
    variant.fit = (Fit){channels, fitting->shape.with_scale ? scales : NULL, unknowns};
    return (Mistake){1, {variant}};
}

// The outputs' move under those unknowns, and their distance.
static bool replay_fit(const Fitter *fitter, const Fitting *fitting, const double *unknowns,
                       Hook hook, double *move, double *distance) {
    View *view = fitter->view;
    Scope scratch = scope_open(fitter->scope->context);
    double *scales = scope_alloc(&scratch, fitting->shape.channels, sizeof *scales);
    Mistake mistake = scales ? fitted_mistake(fitting, unknowns, scales) : (Mistake){0};
    ViewReplay replay = {&mistake, mistake_first_node(&mistake, view->setup->graph), .hook = hook};
    Outputs outputs;
    bool ok = scales && view_replay(&scratch, view, &replay, &outputs);
    if (ok)
        view_sketch(view, &outputs, fitting->rows, move);
    if (ok && distance)
        *distance = view_distance(view, &outputs);
    scope_close(&scratch);
    return ok;
}

// The Jacobian by differences, where the outputs have made `move` and are that far off. An input is
// so far from linear that a step of about the size that is left serves better than a tangent.
static bool differentiate(const Fitter *fitter, Fitting *fitting, double *unknowns,
                          const double *move, double distance) {
    static const double LEAST_STEP = 1e-5, STEP_PER_NOISE = 1e-4, LARGEST_STEP = 0.25;
    double step = fitting->variant.place.kind == AT_INPUT
                      ? fmin(fmax(STEP_PER_NOISE * distance, LEAST_STEP), LARGEST_STEP)
                      : LEAST_STEP;
    for (size_t i = 0; i < fitting->unknowns && search_goes_on(fitter->search); i++) {
        double *column = fitting->jacobian + i * fitting->rows, before = unknowns[i];
        unknowns[i] += step;
        bool ok = replay_fit(fitter, fitting, unknowns, (Hook){0}, column, NULL);
        unknowns[i] = before;
        if (!ok)
            return false;
        for (size_t row = 0; row < fitting->rows; row++)
            column[row] = (column[row] - move[row]) / step;
    }
    return true;
}

static bool solve(const Fitter *fitter, const Fitting *fitting, const double *wanted, double *step,
                  double *left) {
    enum { WORK_OF_SLOW_TERM = 40 };
    size_t rows = fitting->rows, unknowns = fitting->unknowns;
    fitter->search->spent += WORK_OF_SLOW_TERM * (double)(rows * unknowns * unknowns);
    if (!least_squares(fitter->scope->context, fitting->jacobian, rows, unknowns, wanted, step,
                       left))
        return false;
    *left *= sqrt((double)rows / (double)(rows - unknowns)); // so much goes by chance
    return true;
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

// The vectors of one iteration.
typedef struct {
    double *errors, *move, *next_move, *wanted; // rows
    double *unknowns, *next, *step;
    double distance;
} Iteration;

// Broyden's update: the Jacobian learns what the step did.
static void learn_step(Fitting *fitting, Iteration *it) {
    size_t rows = fitting->rows;
    double norm = 0;
    for (size_t row = 0; row < rows; row++)
        it->wanted[row] = it->next_move[row] - it->move[row];
    for (size_t i = 0; i < fitting->unknowns; i++) {
        const double *column = fitting->jacobian + i * rows;
        norm += it->step[i] * it->step[i] * dot(column, column, rows);
        for (size_t row = 0; row < rows; row++)
            it->wanted[row] -= column[row] * it->step[i];
    }
    for (size_t i = 0; norm > 0 && i < fitting->unknowns; i++) {
        double *column = fitting->jacobian + i * rows;
        double share = it->step[i] * dot(column, column, rows) / norm;
        for (size_t row = 0; row < rows; row++)
            column[row] += it->wanted[row] * share;
    }
}

// Shortens the step until it brings the outputs nearer.
static bool take_step(const Fitter *fitter, Fitting *fitting, Iteration *it) {
    enum { TRIES = 3, SHORTENING = 3 };
    double left = 0, distance = INFINITY;
    for (size_t row = 0; row < fitting->rows; row++)
        it->wanted[row] = it->errors[row] - it->move[row];
    if (!solve(fitter, fitting, it->wanted, it->step, &left))
        return false;
    for (int tries = 0; tries < TRIES && !(distance < it->distance); tries++) {
        for (size_t i = 0; i < fitting->unknowns; i++) {
            it->step[i] /= tries ? SHORTENING : 1;
            it->next[i] = it->unknowns[i] + it->step[i];
        }
        if (!replay_fit(fitter, fitting, it->next, (Hook){0}, it->next_move, &distance))
            return false;
    }
    if (!(distance < it->distance))
        return true;
    learn_step(fitting, it);
    memcpy(it->unknowns, it->next, fitting->unknowns * sizeof(double));
    memcpy(it->move, it->next_move, fitting->rows * sizeof(double));
    it->distance = distance;
    return true;
}

static bool iterate(const Fitter *fitter, Fitting *fitting, Iteration *it) {
    double at_jacobian = it->distance;
    for (int steps = 0, slow = 0; steps < MOST_STEPS && search_goes_on(fitter->search); steps++) {
        double before = it->distance;
        if (!take_step(fitter, fitting, it))
            return false;
        slow = it->distance <= PROGRESS * before ? 0 : slow + 1 + (it->distance == before);
        if (slow < 2)
            continue;
        if (it->distance <= 1 || it->distance > PROGRESS * at_jacobian)
            return true;
        at_jacobian = it->distance;
        slow = 0;
        if (!differentiate(fitter, fitting, it->unknowns, it->move, it->distance))
            return false;
    }
    return true;
}

// So many unknowns may absorb any fault nearby, as those of a last conv do before a global pool.
// Then they absorb random errors in the conv's weights too.
static bool fit_decoy(const Fitter *fitter, Fitting *fitting, Iteration *it, double *left) {
    const Place *place = &fitting->variant.place;
    Decoy decoy = {place->kind == AT_NODE ? (size_t)place->index
                                          : first_product(fitter->view->setup),
                   SMALL_DECOY};
    return replay_fit(fitter, fitting, it->unknowns, decoy_hook(&decoy), it->wanted, NULL) &&
           solve(fitter, fitting, it->wanted, it->step, left);
}

// A rule beats a fit, and its values lie too far from the fitted ones for a fingerprint to tell.
static bool try_rules(const Fitter *fitter, Suspect *suspect) {
    for (VariantCursor cursor = variants_up_to(fitter->search, RAREST - 1);;) {
        const Target *target = view_target(fitter->view, suspect->place);
        if (!target || !next_variant(target, &cursor))
            return target != NULL;
        const Cause *cause = cursor.variant.cause;
        if (!cause->fitted && (!target->conv_count || cause->stage == STAGE_WEIGHTS) &&
            !fitter->search->has_rule && is_in_focus(fitter->search, &cursor.variant) &&
            !try_candidate(fitter->search, fitter->view, suspect, &(Mistake){1, {cursor.variant}}))
            return false;
    }
}

static bool try_fitting(const Fitter *fitter, Fitting *fitting) {
    Search *search = fitter->search;
    size_t rows = fitting->rows, count = fitting->unknowns;
    double *room = scope_alloc(fitter->scope, 4 * rows + 2 * count, sizeof *room);
    // A match keeps its fit.
    double *kept = scope_alloc(search->scope, count + fitting->shape.channels, sizeof *kept);
    if (!room || !kept)
        return false;
    Iteration it = {room, room + rows,     room + 2 * rows,         room + 3 * rows,
                    kept, room + 4 * rows, room + 4 * rows + count, fitter->view->distance};
    double decoy_left = 0;
    fitting->tried = true;
    view_sketch(fitter->view, NULL, rows, it.errors);
    if (!fit_decoy(fitter, fitting, &it, &decoy_left) ||
        (decoy_left > DECOY_MARGIN * SMALL_DECOY && !iterate(fitter, fitting, &it)))
        return false;
    if (!(DECOY_MARGIN * it.distance < decoy_left * fitter->view->distance))
        return true;
    Mistake mistake = fitted_mistake(fitting, kept, kept + count);
    Suspect suspect = suspect_at(fitter->view, fitting->variant.place);
    return try_candidate(search, fitter->view, &suspect, &mistake) &&
           (!search->found->count || try_rules(fitter, &suspect));
}

static Fitting *next_fitting(const Fitter *fitter) {
    double best = INFINITY;
    Fitting *next = NULL, *end = fitter->fittings + fitter->count;
    for (const Fitting *fitting = fitter->fittings; fitting < end; fitting++)
        best = fitting->jacobian && !fitting->tried ? fmin(best, fitting->left) : best;
    for (Fitting *fitting = fitter->fittings; fitting < end; fitting++)
        if (fitting->jacobian && !fitting->tried &&
            fitting->left <= fmin(fmin(AS_GOOD * best, best + 0.05) + LINEAR_LIMIT, PROMISING) &&
            (!next || fitting->unknowns < next->unknowns ||
             (fitting->unknowns == next->unknowns && fitting->left < next->left)))
            next = fitting;
    return next;
}

// One pass over the inputs, or over the convs that need at most `rows` and more than `done`.
static bool try_pass(Fitter *fitter, PlaceKind kind, size_t done, size_t rows) {
    double *errors = scope_alloc(fitter->scope, 3 * rows, sizeof *errors);
    double *zeros = errors + rows, *step = zeros + rows;
    bool any = false, sweeps = kind == AT_NODE && fitter->view->tape;
    for (size_t i = 0; errors && i < fitter->count; i++) {
        Fitting *fitting = &fitter->fittings[i];
        size_t needed = rows_for(fitting->unknowns);
        scope_free(fitting->jacobian);
        fitting->jacobian = NULL;
        fitting->rows = rows;
        if (fitting->variant.place.kind != kind || needed <= done || needed > rows ||
            (kind == AT_INPUT && fitting->unknowns > MOST_INPUT_UNKNOWNS))
            continue;
        any = true;
        fitting->jacobian = scope_alloc(fitter->scope, rows * fitting->unknowns, sizeof(double));
        if (!fitting->jacobian ||
            (!sweeps && !differentiate(fitter, fitting, step, zeros, fitter->view->distance)))
            return false;
    }
    if (!errors || (any && sweeps && !sweep_rows(fitter, rows)))
        return false;
    view_sketch(fitter->view, NULL, rows, errors);
    for (Fitting *fitting = fitter->fittings; fitting < fitter->fittings + fitter->count;
         fitting++) {
        if (fitting->jacobian && !solve(fitter, fitting, errors, step, &fitting->left))
            return false;
    }
    for (int tried = 0;
         tried < MOST_TRIED && !fitter->search->found->count && search_goes_on(fitter->search);
         tried++) {
        Fitting *fitting = next_fitting(fitter);
        if (fitting && !try_fitting(fitter, fitting))
            return false;
    }
    return true;
}

// The most rows up to `most` that some conv needs.
static size_t rows_needed(const Fitter *fitter, size_t most) {
    size_t rows = 0;
    for (size_t i = 0; i < fitter->count; i++) {
        size_t needed = rows_for(fitter->fittings[i].unknowns);
        if (fitter->fittings[i].variant.place.kind == AT_NODE && needed <= most && needed > rows)
            rows = needed;
    }
    return rows;
}

static bool try_passes(Fitter *fitter) {
    static const double SWEEPING_SHARE = 0.7; // the rest is for iterating
    Search *search = fitter->search;
    size_t values = (size_t)min_i64((int64_t)view_value_count(fitter->view), MOST_ROWS), done = 0;
    if (!try_pass(fitter, AT_INPUT, 0, (size_t)min_i64((int64_t)values, 4 * FIRST_ROWS)))
        return false;
    for (size_t most = FIRST_ROWS; most <= MOST_ROWS && !search->found->count; most *= 4) {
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

bool try_fits(Search *search, View *view) {
    for (size_t i = 0; i < view->outputs.count; i++) {
        const Output *output = &view->outputs.items[i];
        if (output->state != OUTPUT_COMPARED || output->history.quantized)
            return true;
    }
    Scope scratch = scope_open(search->scope->context);
    Fitter fitter = {&scratch, search, .view = view};
    return end_attempt(search, &scratch,
                       list_fittings(&fitter) && (!fitter.count || try_passes(&fitter)));
}

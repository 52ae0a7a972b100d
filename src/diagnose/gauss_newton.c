// Iterating on one fit, and holding it against a decoy.
#include "diagnose/fitting.h"
#include "diagnose/least_squares.h"
#include "diagnose/rounding.h"

#include <string.h>

enum { MOST_STEPS = 100 };
// So small that hardly a Relu changes sides, and the share below which a fit has absorbed it.
static const double SMALL_DECOY = 1e-5, ABSORBED = 0.02;
// What a step must leave at most, and what all the steps from one Jacobian.
static const double PROGRESS = 0.7, WORTH_ANOTHER = 0.85;
// A gross error is undone by many small gains, which are worth having where they cost little.
static const double WORTH_A_CHEAP_ONE = 0.98;
static const double DECOY_MARGIN = 10; // a decoy must leave this many times what the fit does

// A bend is one known curve, so it needs a smaller margin. Of one on a photograph, fits were seen
// to leave 0.6% or more.
static const double BEND_MARGIN = 3, LEAST_OF_A_BEND = 1e-3;

static Mistake fitted_mistake(const Fitting *fitting, const double *unknowns, double *scales) {
    Variant variant = fitting->variant;
    size_t channels = fitting->shape.channels;
    for (size_t i = 0; fitting->shape.with_scale && i < channels; i++)
        scales[i] = 1 + unknowns[channels + i];
    variant.fit = (Fit){channels, fitting->shape.with_scale ? scales : NULL, unknowns};
    return (Mistake){1, {variant}};
}

bool fit_replay(const Fitter *fitter, const Fitting *fitting, const double *unknowns,
                ViewReplay replay, double *move, double *distance) {
    View *view = fitter->view;
    Scope scratch = scope_open(fitter->scope->context);
    double *scales = scope_alloc(&scratch, fitting->shape.channels, sizeof *scales);
    Mistake mistake = scales ? fitted_mistake(fitting, unknowns, scales) : (Mistake){0};
    replay.mistake = &mistake;
    replay.first_node = (size_t)min_i64((int64_t)mistake_first_node(&mistake, view->setup->graph),
                                        replay.hook.see ? (int64_t)replay.first_node : INT64_MAX);
    Outputs outputs;
    bool ok = scales && view_replay(&scratch, view, &replay, &outputs);
    if (ok)
        view_sketch(view, &outputs, fitting->rows, move);
    if (ok && distance)
        *distance = view_distance(view, &outputs);
    scope_close(&scratch);
    return ok;
}

// An input is so far from linear that a step of about the size that is left serves better than a
// tangent. Its offsets step in deviations, and its scales about each channel's mean.
bool fit_differentiate(const Fitter *fitter, Fitting *fitting, const FitPoint *at) {
    static const double LEAST_STEP = 1e-5, STEP_PER_NOISE = 1e-4, LARGEST_STEP = 0.25;
    static const double LEAST_ROUGH_STEP = 1e-3; // an estimate then errs by a hundredth of the move
    size_t channels = fitting->shape.channels, rows = fitting->rows;
    if (!fit_measure_conv(fitter, fitting))
        return false;
    const double *moments = fitting->moments;
    double share =
        moments ? fmin(fmax(STEP_PER_NOISE * at->distance, LEAST_STEP), LARGEST_STEP) : LEAST_STEP;
    double *moved = scope_alloc(fitter->scope, fitting->unknowns, sizeof *moved);
    for (size_t i = 0; moved && i < fitting->unknowns && search_goes_on(fitter->search); i++) {
        size_t channel = i % channels;
        double *column = fitting->jacobian + i * rows,
               *of_offset = fitting->jacobian + channel * rows;
        double scale = fitting->shape.with_scale ? fabs(1 + at->unknowns[channels + channel]) : 1;
        double unit = !moments ? 1 : scale * (i < channels ? moments[channels + i] : 1);
        double step = share * (unit > 0 ? unit : 1),
               mean = moments && i >= channels ? moments[channel] : 0;
        memcpy(moved, at->unknowns, fitting->unknowns * sizeof *moved);
        moved[i] += step;
        moved[channel] -= step * mean;
        if (!fit_replay(fitter, fitting, moved, (ViewReplay){.rough = share > LEAST_ROUGH_STEP},
                        column, NULL))
            return false;
        for (size_t row = 0; row < rows; row++)
            column[row] = (column[row] - at->move[row]) / step + mean * of_offset[row];
    }
    return moved != NULL;
}

bool fit_solve(const Fitter *fitter, const Fitting *fitting, const double *wanted, double *step,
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

// Levenberg's step: each unknown also pays for its own size, by that share of the longest column.
// That holds back those of nearly dead channels, which the first order would send far away.
static bool solve_damped(const Fitter *fitter, const Fitting *fitting, Iteration *it,
                         double damping) {
    Scope scratch = scope_open(fitter->scope->context);
    Fitting damped = *fitting;
    size_t rows = fitting->rows, count = fitting->unknowns;
    damped.rows = rows + count;
    damped.jacobian = scope_alloc(&scratch, damped.rows * (count + 1), sizeof(double));
    double *wanted = damped.jacobian ? damped.jacobian + damped.rows * count : NULL, longest = 0,
           left = 0;
    for (size_t i = 0; i < count; i++)
        longest =
            fmax(longest, dot(fitting->jacobian + i * rows, fitting->jacobian + i * rows, rows));
    for (size_t i = 0; wanted && i < count; i++) {
        memcpy(damped.jacobian + i * damped.rows, fitting->jacobian + i * rows,
               rows * sizeof(double));
        damped.jacobian[i * damped.rows + rows + i] = damping * sqrt(longest);
    }
    for (size_t row = 0; wanted && row < rows; row++)
        wanted[row] = it->errors[row] - it->move[row];
    bool ok = wanted && fit_solve(fitter, &damped, wanted, it->step, &left);
    scope_close(&scratch);
    return ok;
}

// Holds the step back until it brings the outputs nearer. An input's unknowns have no common unit,
// and small errors kill no channel, so their steps are only shortened.
static bool take_step(const Fitter *fitter, Fitting *fitting, Iteration *it) {
    static const double DAMPINGS[] = {0, 0.01, 0.05, 0.25, 1.25};
    enum { SHORTENING = 3, MOST_SHORTENINGS = 2 };
    bool only_shortened = fits_input(fitting) || fitter->view->linear;
    size_t most = only_shortened ? MOST_SHORTENINGS + 1 : COUNT_OF(DAMPINGS);
    double distance = INFINITY;
    for (size_t tries = 0; tries < most && !(distance < it->distance); tries++) {
        bool shortens = tries && only_shortened;
        if (!shortens && !solve_damped(fitter, fitting, it, DAMPINGS[tries]))
            return false;
        for (size_t i = 0; i < fitting->unknowns; i++) {
            it->step[i] /= shortens ? SHORTENING : 1;
            it->next[i] = it->unknowns[i] + it->step[i];
        }
        if (!fit_replay(fitter, fitting, it->next,
                        (ViewReplay){.rough = it->distance > COARSE_DISTANCE}, it->next_move,
                        &distance))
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

bool fit_is_cheap(const Fitter *fitter, const Fitting *fitting) {
    static const double SHARE = 0.01;
    return (double)fitting->unknowns * fitter->view->work <
           SHARE * (fitter->search->limit - fitter->search->spent);
}

size_t fit_ample_rows(const Fitter *fitter, const Fitting *fitting) {
    enum { ROWS_PER_UNKNOWN = 16 };
    int64_t rows = min_i64(ROWS_PER_UNKNOWN * (int64_t)fitting->unknowns, MOST_FIT_ROWS);
    return (size_t)max_i64(min_i64(rows, (int64_t)view_value_count(fitter->view)),
                           (int64_t)fitting->rows);
}

// A step from few rows mostly follows chance while much of the error is not linear. In a Jacobian
// by differences, more rows take no more replays.
static bool renew_jacobian(const Fitter *fitter, Fitting *fitting, Iteration *it) {
    size_t rows = fit_ample_rows(fitter, fitting);
    if (rows > fitting->rows) {
        fitting->rows = rows;
        scope_free(fitting->jacobian);
        fitting->jacobian = scope_alloc(fitter->scope, rows * fitting->unknowns, sizeof(double));
        view_sketch(fitter->view, NULL, rows, it->errors);
        if (!fitting->jacobian ||
            !fit_replay(fitter, fitting, it->unknowns,
                        (ViewReplay){.rough = it->distance > COARSE_DISTANCE}, it->move, NULL))
            return false;
    }
    return fit_differentiate(fitter, fitting, &(FitPoint){it->unknowns, it->move, it->distance});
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
        if (it->distance <= 1 ||
            it->distance >
                (fit_is_cheap(fitter, fitting) ? WORTH_A_CHEAP_ONE : WORTH_ANOTHER) * at_jacobian)
            return true;
        at_jacobian = it->distance;
        slow = 0;
        if (!renew_jacobian(fitter, fitting, it))
            return false;
    }
    return true;
}

// The share of the replay's move which the fit leaves, or 1 if nothing moves.
static bool fit_other_fault(const Fitter *fitter, Fitting *fitting, Iteration *it,
                            ViewReplay replay, double *left) {
    double *exact = it->next_move;
    if (!fit_replay(fitter, fitting, it->unknowns, replay, it->wanted, NULL) ||
        !fit_replay(fitter, fitting, it->unknowns, (ViewReplay){0}, exact, NULL))
        return false;
    for (size_t row = 0; row < fitting->rows; row++)
        it->wanted[row] -= exact[row];
    *left = 1;
    return dot(it->wanted, it->wanted, fitting->rows) == 0 ||
           fit_solve(fitter, fitting, it->wanted, it->step, left);
}

static bool fit_decoy(const Fitter *fitter, Fitting *fitting, Iteration *it, size_t node,
                      double *left) {
    Decoy decoy = {node, .size = SMALL_DECOY};
    return fit_other_fault(fitter, fitting, it,
                           (ViewReplay){.first_node = node, .hook = decoy_hook(&decoy)}, left);
}

// Scales and offsets follow a smooth curve so closely that 16-bit rounding hides the rest.
static bool could_be_bend(const Fitter *fitter, Fitting *fitting, Iteration *it, bool *could) {
    double errors = fitter->view->distance;
    const Setup *setup = fitter->view->setup;
    *could = false;
    if (BEND_MARGIN * it->distance < LEAST_OF_A_BEND * errors ||
        it->distance > STRONG_LEAD * errors)
        return true;
    // The steps have worn the Jacobian, and half a new one would absorb nothing.
    double limit = fitter->search->limit;
    fitter->search->limit = INFINITY;
    bool ok = fitter->view->linear || renew_jacobian(fitter, fitting, it);
    fitter->search->limit = limit;
    if (!ok)
        return false;
    for (size_t i = 0; !*could && i < setup->given.count; i++) {
        const Binding *input = &setup->given.items[i];
        Bend bend = {input->value, SMALL_DECOY};
        double left = 1;
        if (!dtype_is_float(input->tensor.type) || !is_data_input(setup, input->value))
            continue;
        if (!fit_other_fault(fitter, fitting, it, (ViewReplay){.hook = bend_hook(&bend)}, &left))
            return false;
        *could = left * errors < BEND_MARGIN * it->distance;
    }
    return true;
}

static bool find_absorbed(const Fitter *fitter, Fitting *fitting, Iteration *it, int *absorbed) {
    *absorbed = ABSENT;
    for (size_t node = 0; *absorbed == ABSENT && node < fitter->view->setup->graph->node_count;
         node++) {
        double left = 1;
        if (fit_may_absorb(fitter->search, &fitting->variant.place, fitting->unknowns, node) &&
            !fit_decoy(fitter, fitting, it, node, &left))
            return false;
        *absorbed = left < ABSORBED ? (int)node : ABSENT;
    }
    return true;
}

static bool try_if_near(const Fitter *fitter, Suspect *suspect, const Variant *variant,
                        const Tensor *fitted, double limit) {
    Scope scratch = scope_open(fitter->scope->context);
    const Target *target = view_target(fitter->view, suspect->place);
    Mistake mistake = {1, {*variant}};
    Change change;
    bool ok = target && target_change(&scratch, target, &mistake, true, &change);
    bool near = ok && change.possible && squares_between(&change.tensor, fitted) <= limit;
    scope_close(&scratch);
    return ok && (!near || try_candidate(fitter->search, fitter->view, suspect, &mistake));
}

// A rule beats a fit, so those that change the value much as it does are tried.
static bool try_rules(const Fitter *fitter, Suspect *suspect, const Mistake *fit) {
    static const double NEAR = 0.5; // of the fit's own change
    const Target *target = view_target(fitter->view, suspect->place);
    Change fitted;
    if (!target || !target_change(fitter->scope, target, fit, true, &fitted))
        return false;
    Tensor own = target->tensor ? *target->tensor : (Tensor){0};
    if (target->conv_count && !conv_solve(fitter->scope, target->convs, &own))
        return false;
    double limit = NEAR * NEAR * squares_between(&own, &fitted.tensor);
    for (VariantCursor cursor = variants_up_to(fitter->search, RAREST - 1);
         !fitter->search->has_rule;) {
        if (!(target = view_target(fitter->view, suspect->place)) || !next_variant(target, &cursor))
            return target != NULL;
        const Cause *cause = cursor.variant.cause;
        if (!cause->fitted && (!target->conv_count || cause->stage == STAGE_WEIGHTS) &&
            is_in_focus(fitter->search, &cursor.variant) &&
            !try_if_near(fitter, suspect, &cursor.variant, &fitted.tensor, limit))
            return false;
    }
    return true;
}

// Zeroes the unknowns that only follow the rounding, unless the outputs then move away.
static bool drop_idle_unknowns(const Fitter *fitter, const Fitting *fitting, Iteration *it) {
    static const double IDLE = 1e-3; // of the errors
    static const double WELL_WITHIN_NOISE = 0.1;
    size_t rows = fitting->rows;
    double left = it->distance / fitter->view->distance, distance = 0;
    double least = pow(fmax(IDLE, left), 2) * dot(it->errors, it->errors, rows);
    for (size_t i = 0; i < fitting->unknowns; i++) {
        const double *column = fitting->jacobian + i * rows;
        double unknown = it->unknowns[i];
        it->next[i] = unknown * unknown * dot(column, column, rows) < least ? 0 : unknown;
    }
    if (!fit_replay(fitter, fitting, it->next, (ViewReplay){0}, it->next_move, &distance))
        return false;
    if (distance <= fmax(FARTHER * it->distance, WELL_WITHIN_NOISE))
        memcpy(it->unknowns, it->next, fitting->unknowns * sizeof(double));
    return true;
}

// A fit that leaves every scale at 1 is one of offsets, where the place has such a cause.
static const Fitting *simplest_fitting(const Fitter *fitter, const Fitting *fitting,
                                       const double *unknowns) {
    for (size_t i = fitting->shape.channels; i < fitting->unknowns; i++)
        if (unknowns[i] != 0)
            return fitting;
    const Fitting *first = &fitter->fittings[fitter->first_of_value[fitting->value] - 1];
    return first->shape.with_scale ? fitting : first;
}

// Scales that do next to nothing of a large fit's work have only eased the way to its offsets.
static bool has_idle_scales(const Fitter *fitter, const Fitting *fitting, const double *unknowns) {
    static const double IDLE_SCALE = 1e-3;
    bool idle = fitting->shape.with_scale && !fits_input(fitting) && !fitter->view->linear;
    for (size_t i = fitting->shape.channels; idle && i < fitting->unknowns; i++)
        idle = fabs(unknowns[i]) < IDLE_SCALE;
    return idle;
}

static bool try_offsets_from(const Fitter *fitter, const Fitting *fitting, const Iteration *it) {
    Fitting *offsets = &fitter->fittings[fitter->first_of_value[fitting->value] - 1];
    FitPoint *start = &offsets->start;
    if (offsets->shape.with_scale || !offsets->jacobian)
        return true;
    *start = (FitPoint){it->unknowns, it->next_move, .distance = 0};
    if (!fit_replay(fitter, offsets, start->unknowns, (ViewReplay){0}, start->move,
                    &start->distance) ||
        !fit_differentiate(fitter, offsets, start))
        return false;
    return try_fitting(fitter, offsets);
}

bool try_fitting(const Fitter *fitter, Fitting *fitting) {
    Search *search = fitter->search;
    size_t rows = fit_ample_rows(fitter, fitting), count = fitting->unknowns;
    double *room = scope_alloc(fitter->scope, 4 * rows + 2 * count, sizeof *room);
    // A match keeps its fit.
    double *kept = scope_alloc(search->scope, count + fitting->shape.channels, sizeof *kept);
    if (!room || !kept)
        return false;
    Iteration it = {room, room + rows,     room + 2 * rows,         room + 3 * rows,
                    kept, room + 4 * rows, room + 4 * rows + count, fitting->start.distance};
    memcpy(it.unknowns, fitting->start.unknowns, count * sizeof *kept);
    memcpy(it.move, fitting->start.move, fitting->rows * sizeof *room);
    double decoy_left = 0;
    fitting->tried = true;
    view_sketch(fitter->view, NULL, fitting->rows, it.errors);
    // So many unknowns may absorb any fault nearby, as those of a last conv do before a global
    // pool. Then they absorb random errors in the conv's own weights too.
    const Place *place = &fitting->variant.place;
    size_t own = place->kind == AT_NODE ? (size_t)place->index : first_product(fitter->view->setup);
    int absorbed = ABSENT;
    if (!fit_decoy(fitter, fitting, &it, own, &decoy_left) ||
        (decoy_left > ABSORBED &&
         !(find_absorbed(fitter, fitting, &it, &absorbed) && iterate(fitter, fitting, &it))))
        return false;
    if (!(DECOY_MARGIN * it.distance <
          decoy_left * (fits_input(fitting) ? fitting->start.distance : fitter->view->distance)))
        return true;
    bool bent = false;
    if (!could_be_bend(fitter, fitting, &it, &bent))
        return false;
    if (has_idle_scales(fitter, fitting, kept) && !try_offsets_from(fitter, fitting, &it))
        return false;
    if (!drop_idle_unknowns(fitter, fitting, &it))
        return false;
    Mistake mistake = fitted_mistake(simplest_fitting(fitter, fitting, kept), kept, kept + count);
    // No preparation erases a channel; the first conv has lost it, or it was never filled.
    if (fits_input(fitting) && fit_erases_channel(&mistake.variants[0].fit))
        return true;
    if ((bent || absorbed != ABSENT) && it.distance <= 1) {
        search->found->doubt = bent ? DOUBT_BENT_INPUT : DOUBT_ANY_FAULT;
        search->found->rejected = mistake;
        search->found->rival = (size_t)absorbed;
    }
    Suspect suspect = suspect_at(fitter->view, fitting->variant.place);
    if (bent || absorbed != ABSENT)
        return try_rules(fitter, &suspect, &mistake);
    return try_candidate(search, fitter->view, &suspect, &mistake) &&
           (!search->found->count || try_rules(fitter, &suspect, &mistake));
}

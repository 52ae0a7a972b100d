// Iterating on one fit.
#include "diagnose/fitting.h"
#include "diagnose/least_squares.h"

#include <string.h>

enum { MOST_STEPS = 100 };
// What a step must leave at most, and what all the steps from one Jacobian.
static const double PROGRESS = 0.7, WORTH_ANOTHER = 0.85;
// A gross error is undone by many small gains, which are worth having where they cost little.
static const double WORTH_A_CHEAP_ONE = 0.98;

Mistake fitted_mistake(const Fitting *fitting, const double *unknowns, double *scales) {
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
bool fit_renew_jacobian(const Fitter *fitter, Fitting *fitting, Iteration *it) {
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

bool fit_iterate(const Fitter *fitter, Fitting *fitting, Iteration *it) {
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
        if (!fit_renew_jacobian(fitter, fitting, it))
            return false;
    }
    return true;
}

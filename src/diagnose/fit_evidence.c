// Holding one fit against decoys and rules, before it is tried as a candidate.
#include "diagnose/fitting.h"
#include "diagnose/least_squares.h"
#include "diagnose/rounding.h"

#include <string.h>

// So small that hardly a Relu changes sides, and the share below which a fit has absorbed it.
static const double SMALL_DECOY = 1e-5, ABSORBED = 0.02;
static const double DECOY_MARGIN = 10; // a decoy must leave this many times what the fit does

// A bend is one known curve, so it needs a smaller margin. Of one on a photograph, fits were seen
// to leave 0.6% or more.
static const double BEND_MARGIN = 3, LEAST_OF_A_BEND = 1e-3;

// The share of the replay's move which the fit leaves, or 1 if nothing moves.
static bool fit_other_fault(const Fitter *fitter, Fitting *fitting, Iteration *it,
                            ViewReplay replay, double *left) {
    double *exact = it->next_move;
    ViewReplay plain = {.first_node = replay.first_node, .hook = smoothing_hook(&(Hook){0})};
    Hook fault = replay.hook;
    replay.hook = smoothing_hook(&fault);
    if (!fit_replay(fitter, fitting, it->unknowns, replay, it->wanted, NULL) ||
        !fit_replay(fitter, fitting, it->unknowns, plain, exact, NULL))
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
    bool ok = fitter->view->linear || fit_renew_jacobian(fitter, fitting, it);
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

// None erases a channel; the first conv has lost it, or it was never filled. Nor does one invert it
// by constants of its own, where a fit has only found some other image with the same features.
static bool is_a_preparation(const Fit *fit) {
    for (size_t i = 0; fit->scale && i < fit->channels; i++)
        if (fit->scale[i] < 0)
            return false;
    return !fit_erases_channel(fit);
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
         !(find_absorbed(fitter, fitting, &it, &absorbed) && fit_iterate(fitter, fitting, &it))))
        return false;
    // What a known conversion has removed already is no merit of the fit.
    double before = fits_input(fitting) ? fmin(fitting->start.distance, fitter->view->distance)
                                        : fitter->view->distance;
    if (!(DECOY_MARGIN * it.distance < decoy_left * before))
        return true;
    bool bent = false;
    if (!could_be_bend(fitter, fitting, &it, &bent))
        return false;
    if (has_idle_scales(fitter, fitting, kept) && !try_offsets_from(fitter, fitting, &it))
        return false;
    if (!drop_idle_unknowns(fitter, fitting, &it))
        return false;
    Mistake mistake = fitted_mistake(simplest_fitting(fitter, fitting, kept), kept, kept + count);
    if (fits_input(fitting) && !is_a_preparation(&mistake.variants[0].fit))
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

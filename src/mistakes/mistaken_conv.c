// Applies a reading's causes to a node, stage by stage.
#include "mistakes/conv/edit.h"

static void resolve_again(ConvProblem *problem, bool keep_pads, bool keep_size) {
    ConvPlan before = problem->plan;
    problem->plan = conv_resolve(&problem->spec, &problem->x.shape, &problem->w.shape);
    for (int i = 0; i < before.rank; i++) {
        const ConvAxis *old = &before.axis[i];
        if (keep_pads)
            conv_set_pads(&problem->plan, i, old->pad_begin, old->pad_end);
        if (keep_size)
            conv_set_window(&problem->plan, i, problem->plan.axis[i].pad_begin, old->out);
    }
}

// A wrong size can be anything, so it is held to what the right one or the stored one needs.
static bool has_sane_output(const ConvPlan *plan, const ConvPlan *right, const Tensor *stored) {
    enum { MOST_GROWTH = 1024 };
    double count = 1, right_count = 1;
    for (int i = 0; i < plan->rank; i++) {
        if (plan->axis[i].out < 1)
            return false;
        count *= (double)plan->axis[i].out;
        right_count *= (double)right->axis[i].out;
    }
    return count <= MOST_GROWTH * right_count || (stored && count <= (double)tensor_count(stored));
}

static Misreading misreading_of(Scope *scope, const Reading *reading, int step, Outcome *outcome) {
    return (Misreading){.scope = scope,
                        .variant = reading->steps[step].variant,
                        .problem = &outcome->problem,
                        .outcome = outcome,
                        .stored = reading->stored,
                        .said = &outcome->said[step]};
}

static bool apply_stage(Scope *scope, const Reading *reading, Stage stage, const ConvPlan *right,
                        Outcome *outcome) {
    bool applied = false, keep_pads = false, keep_size = false;
    for (int i = 0; i < reading->count && outcome->possible; i++) {
        const Cause *cause = reading->steps[i].cause;
        Misreading misreading = misreading_of(scope, reading, i, outcome);
        if (cause->stage != stage || !cause->apply)
            continue;
        if (!cause->apply(&misreading))
            return false;
        applied = true;
        keep_pads |= misreading.keep_pads;
        keep_size |= misreading.keep_size;
        if (stage == STAGE_PLAN)
            outcome->possible &= has_sane_output(&outcome->problem.plan, right, reading->stored);
    }
    if (applied && stage == STAGE_ATTRIBUTES)
        resolve_again(&outcome->problem, keep_pads, keep_size);
    return true;
}

static bool finish_steps(Scope *scope, const Reading *reading, Outcome *outcome) {
    for (Stage stage = STAGE_WEIGHTS; stage <= STAGE_ARITHMETIC; stage++)
        for (int i = 0; i < reading->count && outcome->possible; i++) {
            const Cause *cause = reading->steps[i].cause;
            Misreading misreading = misreading_of(scope, reading, i, outcome);
            if (cause->stage == stage && cause->finish && !cause->finish(&misreading))
                return false;
        }
    return true;
}

bool reading_prepare(Scope *scope, const Reading *reading, const ConvProblem *problem,
                     Outcome *outcome) {
    outcome->possible = true;
    outcome->reworked = false;
    outcome->fitted = 0;
    outcome->problem = *problem;
    outcome->y = tensor_declare(problem->x.type, shape_unknown(UNKNOWN));
    for (int i = 0; i < reading->count; i++) {
        const Step *step = &reading->steps[i];
        outcome->said[i].text[0] = '\0';
        outcome->possible &= step->variant < step->cause->variants(problem);
    }
    for (Stage stage = STAGE_WEIGHTS; stage <= STAGE_ARITHMETIC; stage++)
        if (!apply_stage(scope, reading, stage, &problem->plan, outcome))
            return false;
    outcome->possible &= has_sane_output(&outcome->problem.plan, &problem->plan, reading->stored);
    if (outcome->possible)
        outcome->y.shape = conv_output_shape(&outcome->problem.plan);
    return finish_steps(scope, reading, outcome); // without data, they only reshape
}

bool reading_finish(Scope *scope, const Reading *reading, Outcome *outcome) {
    return !outcome->possible || (conv_solve(scope, &outcome->problem, &outcome->y) &&
                                  finish_steps(scope, reading, outcome));
}

bool reading_evaluate(Scope *scope, const Reading *reading, const ConvProblem *problem,
                      Outcome *outcome) {
    return reading_prepare(scope, reading, problem, outcome) &&
           reading_finish(scope, reading, outcome);
}

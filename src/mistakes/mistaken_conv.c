// Applies a mistake's variants to a conv, stage by stage.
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

// The offsets fix the output's size, and what lies off the array is always zero.
static bool suits_offsets(const ConvProblem *problem) {
    return !problem->deformation.present ||
           (deform_fits(&problem->plan, &problem->deformation) &&
            problem->border == BORDER_CONSTANT && problem->border_value == 0);
}

static ConvEdit edit_of(Scope *scope, const Mistake *mistake, int step, MistakenConv *conv) {
    return (ConvEdit){.scope = scope,
                      .variant = variant_index(&mistake->variants[step]),
                      .problem = &conv->problem,
                      .conv = conv,
                      .stored = mistake->variants[step].stored,
                      .fit = &mistake->variants[step].fit,
                      .origin = &conv->origin[step],
                      .said = &conv->said[step]};
}

static bool apply_stage(Scope *scope, const Mistake *mistake, Stage stage, const ConvPlan *right,
                        MistakenConv *conv) {
    bool applied = false, keep_pads = false, keep_size = false;
    for (int i = 0; i < mistake->count && conv->possible; i++) {
        const Cause *cause = mistake->variants[i].cause;
        ConvEdit edit = edit_of(scope, mistake, i, conv);
        bool (*apply)(ConvEdit *) =
            variant_is_inverse(&mistake->variants[i]) ? cause->inverse->apply : cause->apply;
        if (cause->stage != stage || !apply)
            continue;
        if (!apply(&edit))
            return false;
        applied = true;
        keep_pads |= edit.keep_pads;
        keep_size |= edit.keep_size;
        if (stage == STAGE_PLAN)
            conv->possible &= has_sane_output(&conv->problem.plan, right, edit.stored);
    }
    if (applied && stage == STAGE_ATTRIBUTES)
        resolve_again(&conv->problem, keep_pads, keep_size);
    return true;
}

static bool finish_steps(Scope *scope, const Mistake *mistake, MistakenConv *conv) {
    for (Stage stage = STAGE_WEIGHTS; stage <= STAGE_ARITHMETIC; stage++)
        for (int i = 0; i < mistake->count && conv->possible; i++) {
            const Cause *cause = mistake->variants[i].cause;
            ConvEdit edit = edit_of(scope, mistake, i, conv);
            if (cause->stage == stage && cause->finish &&
                !variant_is_inverse(&mistake->variants[i]) && !cause->finish(&edit))
                return false;
        }
    return true;
}

bool mistake_prepare(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                     MistakenConv *conv) {
    const Tensor *stored = NULL;
    conv->possible = true;
    conv->reworked = false;
    conv->fitted = 0;
    conv->problem = *problem;
    conv->y = tensor_declare(problem->x.type, shape_unknown(UNKNOWN));
    for (int i = 0; i < mistake->count; i++) {
        const Variant *step = &mistake->variants[i];
        conv->said[i].text[0] = '\0';
        bool inverse = variant_is_inverse(step) && step->cause->inverse;
        conv->origin[i] = inverse ? step->cause->inverse->origin : step->cause->usually;
        conv->possible &= variant_index(step) < conv_variants(step->cause, problem, inverse);
        stored = stored ? stored : step->stored;
    }
    for (Stage stage = STAGE_WEIGHTS; stage <= STAGE_ARITHMETIC; stage++)
        if (!apply_stage(scope, mistake, stage, &problem->plan, conv))
            return false;
    conv->possible &= has_sane_output(&conv->problem.plan, &problem->plan, stored) &&
                      suits_offsets(&conv->problem);
    if (conv->possible)
        conv->y.shape = conv_output_shape(&conv->problem.plan);
    return finish_steps(scope, mistake, conv); // without data, they only reshape
}

bool mistake_finish(Scope *scope, const Mistake *mistake, MistakenConv *conv) {
    return !conv->possible ||
           (conv_solve(scope, &conv->problem, &conv->y) && finish_steps(scope, mistake, conv));
}

bool mistake_evaluate(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                      MistakenConv *conv) {
    return mistake_prepare(scope, mistake, problem, conv) && mistake_finish(scope, mistake, conv);
}

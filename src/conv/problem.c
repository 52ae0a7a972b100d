#include "conv/problem.h"

#include "conv/compute.h"

ConvProblem conv_problem(const ConvSpec *spec, const Tensor *x, const Tensor *w, const Tensor *b) {
    return (ConvProblem){.spec = *spec,
                         .plan = conv_resolve(spec, &x->shape, &w->shape),
                         .x = *x,
                         .w = *w,
                         .b = b ? *b : tensor_declare(w->type, shape_unknown(1)),
                         .has_bias = b != NULL};
}

bool conv_spell_out_border(Scope *scope, ConvProblem *problem) {
    Deformation deformation = problem->deformation;
    problem->deformation = (Deformation){0};
    if (deformation.present)
        return deform_spell_out(scope, &deformation, &problem->plan, &problem->x);
    if (problem->border == BORDER_CONSTANT && problem->border_value == 0)
        return true;
    int64_t begin[MAX_RANK] = {0}, end[MAX_RANK] = {0};
    for (int i = 0; i < problem->plan.rank; i++) {
        ConvAxis *axis = &problem->plan.axis[i];
        begin[i + 2] = max_i64(axis->pad_begin, 0);
        end[i + 2] = max_i64(axis->pad_end, 0);
        axis->in += begin[i + 2] + end[i + 2];
        axis->pad_begin -= begin[i + 2];
        axis->pad_end -= end[i + 2];
    }
    Border border = problem->border;
    double value = problem->border_value;
    problem->border = BORDER_CONSTANT;
    problem->border_value = 0;
    return tensor_pad(scope, &problem->x, begin, end, border, value, &problem->x);
}

bool conv_solve(Scope *scope, const ConvProblem *problem, Tensor *y) {
    *y = tensor_declare(problem->x.type, conv_output_shape(&problem->plan));
    const Deformation *deformation = &problem->deformation;
    if (!problem->x.data || !problem->w.data || (problem->has_bias && !problem->b.data) ||
        (deformation->present && !deformation->offsets.data) ||
        (deformation->has_mask && !deformation->mask.data))
        return true;
    double *values = tensor_alloc(scope, y);
    Scope scratch = scope_open(scope->context);
    ConvProblem plain = *problem;
    bool ok = values && conv_spell_out_border(&scratch, &plain) &&
              conv_compute(&scratch, &plain.plan, &plain.x, &plain.w,
                           plain.has_bias ? &plain.b : NULL, values);
    scope_close(&scratch);
    return ok;
}

#include "mistakes/effect.h"

#include <math.h>

// A weighted sum. Each weight mixes the position's bits, so that no reordering cancels out.
Fingerprint fingerprint_of(const Tensor *tensor) {
    Fingerprint fingerprint = {.shape = tensor->shape};
    const double *values = tensor_doubles(tensor);
    for (size_t i = 0, count = tensor_count(tensor); i < count; i++) {
        uint32_t bits = (uint32_t)i * 0x9e3779b1U;
        bits = (bits ^ bits >> 15) * 0x85ebca6bU;
        double value = values[i], weight = 1 + (double)(int32_t)(bits >> 1) * 0x1p-31;
        if (!isfinite(value))
            value = isnan(value) ? M_PI : copysign(M_E, value);
        fingerprint.sum += weight * value;
        fingerprint.magnitude += fabs(value);
    }
    return fingerprint;
}

bool fingerprints_agree(const Fingerprint *a, const Fingerprint *b) {
    static const double REORDERING = 1e-12; // what thousands of float64 roundings come to
    return shape_equal(&a->shape, &b->shape) && fabs(a->sum - b->sum) <= REORDERING * a->magnitude;
}

bool conv_is_unchanged(const MistakenConv *conv, const ConvProblem *problem) {
    const ConvProblem *read = &conv->problem;
    return !conv->reworked && conv_plan_equal(&read->plan, &problem->plan) &&
           read->border == problem->border && read->border_value == problem->border_value &&
           read->has_bias == problem->has_bias && tensor_equal(&read->w, &problem->w) &&
           (!read->has_bias || tensor_equal(&read->b, &problem->b)) &&
           tensor_equal(&read->x, &problem->x) &&
           (!read->deformation.present ||
            tensor_equal(&read->deformation.offsets, &problem->deformation.offsets));
}

bool mistake_changes_output(Scope *scope, const Mistake *mistake, const ConvProblem *problem,
                            MistakenConv *conv, bool *changes) {
    *changes = false;
    if (!mistake_prepare(scope, mistake, problem, conv))
        return false;
    if (!conv->possible || conv_is_unchanged(conv, problem))
        return true;
    Shape shape = conv_output_shape(&problem->plan);
    Tensor right;
    *changes = !shape_equal(&shape, &conv->y.shape);
    if (*changes)
        return true;
    if (!conv_solve(scope, problem, &right) || !mistake_finish(scope, mistake, conv))
        return false;
    Fingerprint before = fingerprint_of(&right), after = fingerprint_of(&conv->y);
    *changes = !fingerprints_agree(&before, &after);
    return true;
}

ConvProblem problem_without_data(const ConvProblem *problem) {
    ConvProblem bare = *problem;
    bare.x.data = bare.w.data = bare.b.data = NULL;
    bare.deformation.offsets.data = bare.deformation.mask.data = NULL;
    return bare;
}

#include "mistakes/gross.h"

#include "graph/ops/conv.h"
#include "graph/ops/vector.h"
#include "mistakes/effect.h"

static bool fill_with_bias(OpCall *call) {
    Tensor *y = call->out;
    const ConvProblem *problem = &call->conv->problem;
    double *values = tensor_alloc(call->scope, y);
    size_t plane = (size_t)shape_product(&y->shape, 2, y->shape.rank),
           maps = (size_t)y->shape.dim[1];
    for (size_t map = 0; values && map < (size_t)y->shape.dim[0] * maps; map++)
        values_fill(values + map * plane, plane,
                    problem->has_bias ? tensor_at(&problem->b, map % maps) : 0);
    return values && conv_finish(call, y);
}

static bool lose_weights(void *node, Moment moment, const Evaluation *at, OpCall *call) {
    return moment != MOMENT_READY || at->next != *(const size_t *)node ||
           (conv_dequantize(call) && fill_with_bias(call));
}

static bool shuffle_weights(void *node, Moment moment, const Evaluation *at, OpCall *call) {
    if (moment != MOMENT_READY || at->next != *(const size_t *)node)
        return true;
    ConvProblem *problem = &call->conv->problem;
    Random random = {0};
    Tensor right, wrong;
    double *w = conv_dequantize(call) ? tensor_detach(call->scope, &problem->w) : NULL;
    if (!w || !conv_solve(call->scope, problem, &right))
        return false;
    for (size_t i = tensor_count(&problem->w); i-- > 1;) { // Sattolo's: nothing keeps its place
        size_t other = (size_t)random_between(&random, 0, (int64_t)i - 1);
        double moved = w[i];
        w[i] = w[other];
        w[other] = moved;
    }
    if (!conv_solve(call->scope, problem, &wrong))
        return false;
    Fingerprint before = fingerprint_of(&right), after = fingerprint_of(&wrong);
    if (fingerprints_agree(&before, &after))
        return fill_with_bias(call);
    wrong.type = call->out->type;
    *call->out = wrong;
    return conv_finish(call, call->out);
}

Hook lost_weights_hook(const size_t *node) {
    return (Hook){lose_weights, (void *)node};
}

Hook shuffled_weights_hook(const size_t *node) {
    return (Hook){shuffle_weights, (void *)node};
}

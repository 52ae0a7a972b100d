#include "graph/outer_pad.h"

#include "graph/ops/conv.h"
#include "graph/ops/pad.h"

static bool only_adds_border(const PadSettings *settings, const ConvPlan *plan) {
    bool plain = settings->border != BORDER_CONSTANT || settings->constant == 0;
    for (int axis = 0; plain && axis < plan->rank + 2; axis++) {
        int64_t begin = settings->begin[axis], end = settings->end[axis];
        const ConvAxis *own = axis < 2 ? NULL : &plan->axis[axis - 2];
        // One border cannot say "reflected, and zeros around that".
        bool two_borders =
            own && settings->border != BORDER_CONSTANT && (own->pad_begin || own->pad_end);
        plain = own ? begin >= 0 && end >= 0 && !two_borders : !begin && !end;
    }
    return plain;
}

bool conv_outer_pad(const Evaluation *evaluation, const OpCall *call, OuterPad *pad) {
    const ConvProblem *problem = &call->conv->problem;
    int node = graph_made_by(evaluation->graph, call->node->inputs[0], "Pad");
    *pad = (OuterPad){.node = ABSENT};
    if (node == ABSENT || problem->plan.transposed || problem->deformation.present ||
        !dtype_is_float(problem->x.type))
        return true;
    OpCall padding;
    PadSettings settings;
    if (!evaluation_call(evaluation, call->scope, (size_t)node, &padding))
        return false;
    if (!padding.in[0] || padding.in[0]->shape.rank != problem->plan.rank + 2)
        return true;
    if (!pad_read(&padding, &settings))
        return !error_is_limit(call->scope); // its own step has said what is wrong
    if (!settings.known || !only_adds_border(&settings, &problem->plan))
        return true;
    for (int i = 0; i < problem->plan.rank; i++) {
        pad->begin[i] = settings.begin[i + 2];
        pad->end[i] = settings.end[i + 2];
        int64_t in = problem->plan.axis[i].in;
        if (in != UNKNOWN && in <= pad->begin[i] + pad->end[i])
            return true;
    }
    pad->node = node;
    pad->border = settings.border;
    return true;
}

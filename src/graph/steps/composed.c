// The step of a composed operator: its parts are computed again, and their steps taken in reverse.
#include "graph/ops/composition.h"
#include "graph/steps/arithmetic.h"

typedef struct {
    Composition c;
    bool *wanted;       // for each part: it depends on a wanted input
    double **gradients; // NULL stands for zeros
} Reversal;

static bool add_gradient(Reversal *reversal, Part part, const double *values) {
    Scope *scope = reversal->c.call->scope;
    size_t count = tensor_count(&reversal->c.parts[part]);
    double **sum = &reversal->gradients[part];
    if (*sum)
        add_values(scope, *sum, values, count);
    else
        *sum = scope_copy(scope, values, count, sizeof *values);
    return *sum != NULL;
}

static bool reverse_step(Reversal *reversal, const TakenStep *step) {
    Scope *scope = reversal->c.call->scope;
    double **dy = &reversal->gradients[step->out], *dx[MOST_STEP_INPUTS] = {0};
    bool wanted[MOST_STEP_INPUTS];
    if (!*dy || !reversal->wanted[step->out] || !tensor_count(&reversal->c.parts[step->out]))
        return true;
    if (!step->node.op)
        return add_gradient(reversal, step->in[0], *dy);
    for (size_t i = 0; i < MOST_STEP_INPUTS; i++)
        wanted[i] = reversal->wanted[step->in[i]] && tensor_count(&reversal->c.parts[step->in[i]]);
    BackCall back = {.wanted = wanted, .dy = dy, .dx = dx};
    OpCall forward;
    if (!composition_call(&reversal->c, step, &back.call) ||
        !composition_call(&reversal->c, step, &forward))
        return false;
    const Backward *backward = back.call.op->backward;
    if (!backward || (backward->keep && !backward->keep(&forward, scope, &back.kept)) ||
        !backward->step(&back))
        return false;
    for (size_t i = 0; i < MOST_STEP_INPUTS; i++)
        if (wanted[i] && !(dx[i] && add_gradient(reversal, step->in[i], dx[i])))
            return false;
    return true;
}

static bool step_composed(BackCall *back) {
    OpCall *call = &back->call;
    Reversal reversal = {.c = {call, .with_data = true}};
    const Composition *c = &reversal.c;
    if (!composition_run(&reversal.c) ||
        !(reversal.wanted = scope_alloc(call->scope, c->part_count, sizeof(bool))) ||
        !(reversal.gradients = scope_alloc(call->scope, c->part_count, sizeof(double *))))
        return false;
    for (size_t i = 0; i < call->input_count; i++)
        reversal.wanted[part_input(c, i)] = call->in[i] && back->wanted[i];
    for (const TakenStep *step = c->steps; step < c->steps + c->step_count; step++)
        for (size_t i = 0; i < MOST_STEP_INPUTS; i++)
            reversal.wanted[step->out] |= reversal.wanted[step->in[i]];
    for (size_t i = 0; i < call->output_count; i++)
        if (back->dy[i] && c->results[i] && !add_gradient(&reversal, c->results[i], back->dy[i]))
            return false;
    for (size_t i = c->step_count; i-- > 0;)
        if (!reverse_step(&reversal, &c->steps[i]))
            return false;
    for (size_t i = 0; i < call->input_count; i++)
        back->dx[i] = back->wanted[i] ? reversal.gradients[part_input(c, i)] : NULL;
    return true;
}

const Backward BACKWARD_COMPOSED = {{ALL_INPUTS, ALL_INPUTS}, .step = step_composed};

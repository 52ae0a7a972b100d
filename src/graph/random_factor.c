#include "graph/random_factor.h"

// Whether random numbers, and nothing else, hold the node up.
static bool waits_for_random(const Evaluation *evaluation, const OpCall *call) {
    bool random = has_flag(call->op, OP_RANDOM);
    for (size_t i = 0; i < call->input_count && !has_flag(call->op, OP_RANDOM); i++) {
        const Slot *input =
            call->in[i] && !call->in[i]->data ? &evaluation->slots[call->node->inputs[i]] : NULL;
        if (input && !input->random)
            return false;
        random |= input != NULL;
    }
    return random;
}

// Zero times an infinity or a NaN is not zero, and Log, Sqrt or Div can make those of any draw.
static bool keeps_finite(const OpCall *call) {
    static const char *const ARITHMETIC[] = {"Add", "Sub", "Mul", "Cast", "CastLike"};
    bool keeps = has_flag(call->op, OP_EXACT | OP_MULTIPLIES);
    for (size_t i = 0; i < COUNT_OF(ARITHMETIC); i++)
        keeps |= node_is(call->node, ARITHMETIC[i]);
    for (size_t i = 0; keeps && i < call->input_count && !has_flag(call->op, OP_RANDOM); i++)
        keeps = !call->in[i] || !call->in[i]->data || tensor_is_finite(call->scope, call->in[i]);
    return keeps;
}

bool gives_finite_random(const Evaluation *evaluation, const OpCall *call) {
    return waits_for_random(evaluation, call) && keeps_finite(call);
}

bool silence_random_factor(const Evaluation *evaluation, OpCall *call) {
    if (!node_is(call->node, "Mul") || call->input_count != 2 ||
        !waits_for_random(evaluation, call))
        return true;
    size_t random = call->in[0]->data != NULL;
    const Tensor *other = call->in[!random];
    if (!shape_known(&call->in[random]->shape) || !tensor_is_zeros(other))
        return true;
    Tensor *factors = operator_own_inputs(call);
    double *zeros =
        factors ? scope_alloc(call->scope, tensor_count(&factors[random]), sizeof *zeros) : NULL;
    if (zeros)
        factors[random] = tensor_wrap(factors[random].type, factors[random].shape, zeros);
    return zeros != NULL;
}

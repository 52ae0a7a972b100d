#include "diagnose/rounding.h"

#include "base/pool.h"
#include "base/random.h"
#include "graph/ops/conv.h"
#include "graph/ops/vector.h"

#include <string.h>

enum { DOUBLE_BITS = 53 };

typedef struct {
    const Rounding *rounding;
    uint64_t seed;
    const Tensor *from;
    double *to;
} Job;

static void round_range(void *state, size_t begin, size_t end) {
    const Job *job = state;
    int dropped = DOUBLE_BITS - job->rounding->bits;
    uint64_t low = ((uint64_t)1 << dropped) - 1;
    uint64_t half = job->rounding->form >= TRUNCATE_FACTORS ? 0 : low / 2;
    Random random = {job->seed + begin};
    if (job->from->data != job->to)
        tensor_read(job->from, begin, end - begin, job->to + begin);
    for (size_t i = begin; i < end; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &job->to[i], sizeof bits);
        if (!(bits & low) || !isnormal(job->to[i]))
            continue;
        if (job->rounding->decoy)
            bits += half - (random_bits(&random) & low);
        else
            bits = (bits + half + (half && bits >> dropped & 1)) & ~low;
        memcpy(&job->to[i], &bits, sizeof bits);
    }
}

static void round_into(const Rounding *rounding, const Evaluation *at, size_t slot,
                       const Tensor *from, double *to) {
    uint64_t place[] = {at->next, slot};
    Job job = {rounding, hash_bytes(rounding->decoy, place, sizeof place), from, to};
    parallel_ranges(&at->scope, tensor_count(from), GRAIN, round_range, &job);
}

// The factor by which the BatchNormalization after a conv scales that channel; 1 if there is none.
static double folded_scale(const Evaluation *at, const OpCall *call, size_t channel) {
    int output = call->node->outputs[0];
    const Node *norm = &at->graph->nodes[at->schedule->values[output].last_use];
    if (!node_is(norm, "BatchNormalization") || node_input(norm, 0) != output ||
        node_input(norm, 1) == ABSENT || node_input(norm, 4) == ABSENT)
        return 1;
    const Tensor *scale = &at->slots[norm->inputs[1]].tensor;
    const Tensor *variance = &at->slots[norm->inputs[4]].tensor;
    const Attribute *epsilon = node_attribute(norm, "epsilon");
    if (!scale->data || !variance->data || channel >= tensor_count(scale) ||
        channel >= tensor_count(variance))
        return 1;
    double added = epsilon && epsilon->type == ATTRIBUTE_FLOAT ? epsilon->floats[0] : 1e-5;
    double factor = tensor_at(scale, channel) / sqrt(tensor_at(variance, channel) + added);
    return isnormal(factor) ? factor : 1;
}

static void fold(const Evaluation *at, const OpCall *call, double *w, size_t count, bool undo) {
    size_t channels = (size_t)call->conv->problem.plan.out_channels;
    for (size_t channel = 0; channel < channels; channel++) {
        double factor = folded_scale(at, call, channel);
        factor = undo ? 1 / factor : factor;
        for (size_t i = 0, run = count / channels; factor != 1 && i < run; i++)
            w[channel * run + i] *= factor;
    }
}

static bool is_rounded(const Rounding *rounding, const Evaluation *at, const OpCall *call,
                       size_t position) {
    const Tensor *operand = op_input(call, position);
    if (!operand || !operand->data || !dtype_is_float(operand->type) ||
        in_mask(call->op->shape_inputs, position))
        return false;
    const ValueRole *role = &at->schedule->values[call->node->inputs[position]];
    bool alike = role->given || !role->from_data;
    if (has_flag(call->op, OP_MULTIPLIES) && position < 2)
        return alike || (rounding->form >= ROUND_OPERANDS && rounding->form != TRUNCATE_FACTORS);
    return alike && (rounding->form == ROUND_CONSTANTS || rounding->form == ROUND_EVERYTHING);
}

static bool round_operands(const Rounding *rounding, const Evaluation *at, OpCall *call) {
    ConvProblem *problem = call->conv ? &call->conv->problem : NULL;
    Tensor *own = NULL;
    if (problem ? conv_inputs(call->op).w != 1 : has_flag(call->op, OP_EXACT | OP_VIEW))
        return true;
    for (size_t i = 0; i < call->input_count && (!problem || i < 3); i++) {
        if (!is_rounded(rounding, at, call, i))
            continue;
        if (!problem && !own && !(own = operator_own_inputs(call)))
            return false;
        Tensor *operand =
            problem ? (Tensor *[]){&problem->x, &problem->w, &problem->b}[i] : &own[i];
        Tensor from = *operand;
        bool folds =
            rounding->form == ROUND_FOLDED && problem && i == 1 && !problem->plan.transposed;
        double *values = (folds ? tensor_detach : tensor_alloc)(call->scope, operand);
        if (!values)
            return false;
        if (folds)
            fold(at, call, values, tensor_count(operand), false);
        round_into(rounding, at, i, folds ? operand : &from, values);
        if (folds)
            fold(at, call, values, tensor_count(operand), true);
    }
    return true;
}

// A hook or an operator has made this output, in memory of its own.
static double *own_output(const OpCall *call) {
    return has_flag(call->op, OP_VIEW) ? NULL : (double *)tensor_doubles(call->out);
}

static bool add_rounding(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const Rounding *rounding = state;
    if ((moment != MOMENT_READY && moment != MOMENT_COMPUTED) || call->node->outputs[0] == ABSENT ||
        !at->schedule->values[call->node->outputs[0]].from_data ||
        at->schedule->nodes[at->next].for_shapes)
        return true;
    if (moment == MOMENT_READY)
        return round_operands(rounding, at, call);
    if (rounding->form == ROUND_EVERYTHING && dtype_is_float(call->out->type) && own_output(call) &&
        !has_flag(call->op, OP_EXACT))
        round_into(rounding, at, SIZE_MAX, call->out, own_output(call));
    return true;
}

Hook rounding_hook(const Rounding *rounding) {
    return (Hook){add_rounding, (void *)rounding};
}

static bool add_decoy(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const Decoy *decoy = state;
    if (at->next != decoy->node || moment == MOMENT_FINISHED)
        return true;
    bool in_weights = call->conv && moment != MOMENT_READ && moment != MOMENT_INVALID &&
                      dtype_is_float(call->conv->problem.w.type);
    if (moment != (in_weights ? MOMENT_READY : MOMENT_COMPUTED))
        return true;
    Tensor *tensor = in_weights ? &call->conv->problem.w : call->out;
    if (!tensor->data)
        return true;
    double *values = tensor_detach(call->scope, tensor);
    Random random = {decoy->node};
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++) {
        values[i] *= 1 + decoy->size * (2 * random_unit(&random) - 1);
        values[i] = dtype_is_float(tensor->type) ? values[i] : dtype_round(tensor->type, values[i]);
    }
    return values != NULL;
}

Hook decoy_hook(const Decoy *decoy) {
    return (Hook){add_decoy, (void *)decoy};
}

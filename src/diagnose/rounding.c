#include "diagnose/rounding.h"

#include "base/pool.h"
#include "base/random.h"
#include "graph/ops/conv.h"
#include "graph/ops/normalize.h"
#include "graph/ops/vector.h"

#include <float.h>
#include <string.h>

typedef struct {
    const Rounding *rounding;
    double scale; // the values are rounded as this many times themselves would be
    double *values;
} Job;

static void round_range(void *state, size_t begin, size_t end) {
    const Job *job = state;
    int dropped = DBL_MANT_DIG - job->rounding->bits;
    uint64_t low = ((uint64_t)1 << dropped) - 1;
    uint64_t half = job->rounding->parts & TRUNCATED ? 0 : low / 2;
    double scale = job->scale, inverse = 1 / scale;
    for (size_t i = begin; i < end; i++) {
        double scaled = job->values[i] * scale;
        uint64_t bits = 0, own = 0;
        memcpy(&bits, &scaled, sizeof bits);
        memcpy(&own, &job->values[i], sizeof own);
        // A decoy leaves a value alone that has nothing to lose.
        if (!isnormal(scaled) || (job->rounding->decoy && !(own & low)))
            continue;
        bits = (bits + half + (half && bits >> dropped & 1)) & ~low;
        memcpy(&scaled, &bits, sizeof bits);
        job->values[i] = scaled * inverse;
    }
}

// Equal values still err alike on a decoy's grid. The golden ratio keeps the grids far apart.
static void round_values(const Scope *scope, const Rounding *rounding, double scale, double *values,
                         size_t count) {
    Job job = {rounding, .scale = scale * exp2(fmod(rounding->decoy * (sqrt(5) - 1) / 2, 1))};
    job.values = values;
    parallel_ranges(scope, count, GRAIN, round_range, &job);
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
    double added =
        epsilon && epsilon->type == ATTRIBUTE_FLOAT ? epsilon->floats[0] : DEFAULT_EPSILON;
    double factor = tensor_at(scale, channel) / sqrt(tensor_at(variance, channel) + added);
    return isnormal(factor) ? factor : 1;
}

static bool is_rounded(const Rounding *rounding, const Evaluation *at, const OpCall *call,
                       size_t position) {
    const Tensor *operand = op_input(call, position);
    if (!operand || !operand->data || !dtype_is_float(operand->type) ||
        in_mask(call->op->shape_inputs, position))
        return false;
    int value = call->node->inputs[position];
    const ValueRole *role = &at->schedule->values[value];
    bool given = role->given || !role->from_data;
    bool factor = has_flag(call->op, OP_MULTIPLIES) && position < 2;
    if (!rounding->parts)
        return factor && value == rounding->value;
    return rounding->parts &
           (factor ? (given ? GIVEN_FACTORS : COMPUTED_FACTORS) : (given ? GIVEN_OPERANDS : 0));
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
        bool folds = rounding->parts & FOLDED && problem && i == 1 && !problem->plan.transposed;
        size_t maps = folds ? (size_t)problem->plan.out_channels : 1;
        double *values = tensor_detach(call->scope, operand);
        if (!values)
            return false;
        Rounding how = *rounding;
        if (how.parts & ONE_REAL && call->node->inputs[i] == how.value)
            how.decoy = 0;
        for (size_t map = 0; map < maps; map++) {
            size_t run = tensor_count(operand) / maps;
            round_values(call->scope, &how, folds ? folded_scale(at, call, map) : 1,
                         values + map * run, run);
        }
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
    if (rounding->parts & RESULTS && dtype_is_float(call->out->type) && own_output(call) &&
        !has_flag(call->op, OP_EXACT))
        round_values(call->scope, rounding, 1, own_output(call), tensor_count(call->out));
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
    Random random = {decoy->node + (decoy->draw << 32)};
    for (size_t i = 0, count = tensor_count(tensor); values && i < count; i++) {
        values[i] *= 1 + decoy->size * (2 * random_unit(&random) - 1);
        values[i] = dtype_is_float(tensor->type) ? values[i] : dtype_round(tensor->type, values[i]);
    }
    return values != NULL;
}

Hook decoy_hook(const Decoy *decoy) {
    return (Hook){add_decoy, (void *)decoy};
}

static bool add_bend(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const Bend *bend = state;
    (void)at;
    for (size_t i = 0; moment == MOMENT_READ && i < call->input_count; i++) {
        if (call->node->inputs[i] != bend->value || !call->in[i]->data)
            continue;
        Tensor *operands = operator_own_inputs(call);
        double *values = operands ? tensor_detach(call->scope, &operands[i]) : NULL;
        if (!values)
            return false;
        size_t count = tensor_count(&operands[i]);
        double low = 0, high = 1;
        for (size_t j = 0; j < count; j++)
            low = fmin(low, values[j]), high = fmax(high, values[j]);
        for (size_t j = 0; j < count; j++)
            values[j] = low + (high - low) * pow((values[j] - low) / (high - low), 1 + bend->size);
    }
    return true;
}

Hook bend_hook(const Bend *bend) {
    return (Hook){add_bend, (void *)bend};
}

static bool smooth_casts(void *state, Moment moment, const Evaluation *at, OpCall *call) {
    const Hook *other = state;
    if (other->see && !other->see(other->state, moment, at, call))
        return false;
    if (moment != MOMENT_READY ||
        !(node_is(call->node, "Cast") || node_is(call->node, "CastLike")) ||
        !dtype_is_float(call->in[0]->type) || !dtype_is_float(call->out->type))
        return true;
    double *values = tensor_alloc(call->scope, call->out);
    if (values)
        tensor_read(call->in[0], 0, tensor_count(call->out), values);
    return values != NULL;
}

Hook smoothing_hook(const Hook *other) {
    return (Hook){smooth_casts, (void *)other};
}

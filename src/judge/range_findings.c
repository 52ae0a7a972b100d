// Values that the reference holds, but their declared type does not.
#include "base/pool.h"
#include "graph/ops/vector.h"
#include "judge/findings.h"
#include "tolerance/inner_range.h"

typedef struct {
    const double *values;
    double highest;
    atomic_bool beyond;
} Scan;

static void scan_range(void *argument, size_t begin, size_t end) {
    Scan *scan = argument;
    if (values_largest_finite(scan->values + begin, end - begin) > scan->highest)
        scan->beyond = true;
}

static bool inspect_sums(Findings *findings, const Evaluation *at, const OpCall *call) {
    double limit = INFINITY;
    if (!inner_overflow_limit(call, &limit))
        return false;
    if (isinf(limit))
        return true;
    findings->overflowing_sum = &at->graph->nodes[at->next];
    return warn(findings, WARNING_OVERFLOW, call->node,
                text_format(findings->scratch,
                            "this %s reads values of magnitude %.3g and more, so the sums inside "
                            "it may overflow float32",
                            call->node->op, limit));
}

// A cast rounds for real, so its input shows what it cannot hold.
bool inspect_range(Findings *findings, Moment moment, const Evaluation *at, const OpCall *call) {
    bool casts = node_is(call->node, "Cast") || node_is(call->node, "CastLike");
    DType type = call->out->type;
    if (moment == MOMENT_READY && !findings->overflow && !findings->overflowing_sum &&
        at->schedule->nodes[at->next].wanted && !inspect_sums(findings, at, call))
        return false;
    if (moment != (casts ? MOMENT_READY : MOMENT_COMPUTED) || findings->overflow ||
        !dtype_is_float(type) || type == DTYPE_FLOAT64 || has_flag(call->op, OP_EXACT) ||
        !at->schedule->nodes[at->next].wanted)
        return true;
    const Tensor *tensor = casts ? call->in[0] : call->out;
    if (casts && dtype_highest(tensor->type) <= dtype_highest(type))
        return true;
    Scan scan = {tensor_values(call->scope, tensor), .highest = dtype_highest(type)};
    if (!scan.values)
        return false;
    parallel_ranges(call->scope, tensor_count(tensor), 4 * GRAIN, scan_range, &scan);
    double largest = scan.beyond ? values_largest_finite(scan.values, tensor_count(tensor)) : 0;
    findings->overflow = isinf(dtype_round(type, largest));
    return !findings->overflow ||
           warn(findings, WARNING_OVERFLOW, call->node,
                text_format(findings->scratch,
                            "this %s gives a value of magnitude %.3g, but %s ends at %.5g, so a "
                            "runtime may make it infinite",
                            call->node->op, largest, dtype_name(type), scan.highest));
}

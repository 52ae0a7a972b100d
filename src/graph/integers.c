#include "graph/integers.h"

#include <math.h>

static const double LARGEST_EXACT = 0x1p53;

static bool is_integer(DType type) {
    return dtype_size(type) && !dtype_is_float(type) && type != DTYPE_BOOL;
}

bool reads_inexact_integer(const OpCall *call) {
    if (has_flag(call->op, OP_EXACT) || !is_integer(call->out->type))
        return false;
    for (size_t i = 0; i < call->input_count; i++) {
        const Tensor *input = call->in[i];
        if (!input || !input->data || !is_integer(input->type) ||
            dtype_highest(input->type) < LARGEST_EXACT)
            continue;
        for (size_t j = 0, count = tensor_count(input); j < count; j++)
            if (fabs(tensor_at(input, j)) > LARGEST_EXACT)
                return true;
    }
    return false;
}

// A result that stays huge is as good as its operands: ONNX writes "to the end" that way.
bool wrap_integers(OpCall *call, size_t position, bool from_inexact) {
    const Tensor *out = &call->out[position];
    double *values = call->y[position];
    bool stays_huge = false, lost = false;
    for (size_t i = 0, count = tensor_count(out); i < count; i++) {
        double wrapped = dtype_round(out->type, values[i]);
        bool huge = fabs(values[i]) > LARGEST_EXACT && is_integer(out->type);
        lost |= huge && wrapped != values[i];
        stays_huge |= huge;
        values[i] = wrapped;
    }
    return (!lost && (stays_huge || !from_inexact)) ||
           fail(call->scope, ERROR_UNSUPPORTED,
                "its integer arithmetic passes 2^53, beyond which convcheck is not exact");
}

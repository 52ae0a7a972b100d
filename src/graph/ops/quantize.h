// Converting between real values and the integers that stand for them.
#ifndef CONVCHECK_GRAPH_OPS_QUANTIZE_H
#define CONVCHECK_GRAPH_OPS_QUANTIZE_H

#include "graph/operator.h"

// A parameter is one value, a vector along `axis`, one value per block along `axis`, or without
// blocks any tensor that broadcasts.
typedef struct {
    const Tensor *scale, *zero; // NULL means 1 and 0
    int64_t axis, block_size;
    bool wraps;      // when quantizing, instead of saturating
    bool truncates;  // when quantizing, instead of rounding
    DType precision; // of the division when quantizing
} Quantization;

// Runtimes fold zero points into their sums, so the error goes by the whole range of levels.
static inline double level_slip(const OpCall *call) {
    return call->slip * (dtype_size(call->out->type) == 1 ? UINT8_MAX : UINT16_MAX);
}

bool quantization_check(OpCall *call, const Quantization *quantization, const Shape *shape);

// y = (x - zero) * scale
bool dequantize(OpCall *call, const Quantization *quantization, const Shape *shape, const double *x,
                double *y);

// Fills the call's first output. `x` may be that output.
bool quantize(OpCall *call, const Quantization *quantization, const double *x);

// Takes a gradient back through dequantizing, or through quantizing without its rounding, in place.
bool dequantize_back(OpCall *call, Quantization quantization, const Shape *shape, double *values);
bool quantize_back(OpCall *call, Quantization quantization, const Shape *shape, double *values);

#endif

// What the kernel's loops, and so its bugs, can see.
#ifndef CONVCHECK_TESTS_KERNEL_LAYER_H
#define CONVCHECK_TESTS_KERNEL_LAYER_H

#include "conv/plan.h"
#include "graph/evaluation.h"
#include "kernel/kernel.h"

#include <math.h>

// A conv with three spatial axes, of which the first may be of size 1.
struct Layer {
    DType type, x_type, w_type;
    bool transposed, quantized, requantized;
    int rank, opset;
    int64_t batch, groups, channels, maps; // the last two are those of one group
    ConvAxis d, h, w;
    int64_t terms, pixels, x_count, w_count, y_count;
    const double *x, *weights, *bias, *y; // bias may be NULL
    // The paths that a runtime would choose.
    bool pointwise, winograd, strided, dilated, padded;
    int64_t depthwise; // the side of its square kernel, or 0
    // Quantization: the last two have one value for each map.
    double x_zero, y_zero, *w_zero, *multiplier;
    const Layer *first, *previous; // NULL in a model's first run
    const Layer *sibling;          // the first conv of this run, if this is a later one
};

// One output, and the product that is being added to it.
typedef struct {
    int64_t n, g, m, map, z, row, column, pixel, y_at;
    int64_t c, kz, ky, kx, k, iz, iy, ix, x_at, w_at;
    bool inside; // of X
    double x, w, sum, pending;
    double bias, scaled, y; // `scaled` is a quantized sum before it is rounded
} Term;

// One output of a node other than a conv.
typedef struct {
    const OpCall *call;
    const char *before, *after; // the operators that make its first input and read its output
    int64_t at, channel, column;
    double a, y; // its first input at the same place, and its output
} Element;

// Whether the kernel's bug strikes here. Each also notes which bugs would.
bool bug_strikes_layer(Kernel *kernel, const Layer *l);
bool bug_strikes_node(Kernel *kernel, const Element *e);

// Each does what the bug does at that stage, if anything.
void bug_in_setup(Bug bug, Layer *l);
void bug_in_term(Bug bug, const Layer *l, Term *t);
void bug_in_sum(Bug bug, const Layer *l, Term *t);
void bug_in_output(Bug bug, const Layer *l, Term *t);
void bug_in_node(Bug bug, Element *e);

void direct_conv(Bug bug, const Layer *l, double *y);

// In float32, for a layer whose `winograd` is set.
bool winograd_conv(Scope *scope, int tile, const Layer *l, double *y);

static inline double saturate(DType type, double value) {
    return fmax(dtype_lowest(type), fmin(dtype_highest(type), value));
}

#endif

// A few numbers that say how alike two tensors are, whatever their shapes claim.
#ifndef CONVCHECK_DIAGNOSE_TRACE_SKETCH_H
#define CONVCHECK_DIAGNOSE_TRACE_SKETCH_H

#include "graph/operator.h"

// How the other side holds one of the model's tensors.
typedef enum { LAYOUT_SAME, LAYOUT_CHANNELS_LAST, LAYOUT_CHANNELS_FIRST, LAYOUT_COUNT } Layout;

enum { FEW = 8 }; // fewer values have no variation to speak of

// An attention mask adds -10,000 or less to a score, which leaves it below this.
static const double MASKED = -9000;

// Whether some values are masked and the others lie far from those, and whether the others vary.
typedef enum { MASKS_NOTHING, MASKS_ALONE, MASKS_SCORES } Masking;
Masking masking_of(const Tensor *tensor);

// What is not finite counts as 0, as do masked scores, which would make any two such tensors alike.
typedef struct Sketch {
    size_t count;
    bool constant;    // so it fits too many places to prove anything
    double magnitude; // the mean one, which no layout changes
    double spread;    // the rms deviation of the samples in LAYOUT_SAME, over the magnitude
    // The values at fixed places of the tensor in each layout; NULL where that moves nothing.
    const double *samples[LAYOUT_COUNT];
} Sketch;

// For a hook at MOMENT_COMPUTED, when a view has no data of its own yet. A sequence gets none.
static inline Tensor computed_output(const OpCall *call, size_t position) {
    Tensor tensor = call->out[position];
    if (!tensor.data && !position && has_flag(call->op, OP_VIEW))
        tensor = *call->in[0];
    tensor.shape = call->out[position].shape;
    tensor.data = tensor.type == DTYPE_SEQUENCE ? NULL : tensor.data;
    return tensor;
}

// `layouts` is 1 for the other side's tensor, and LAYOUT_COUNT for the model's. Each value is taken
// as (value - zero) * step.
bool sketch_make(Scope *scope, const Tensor *tensor, int layouts, double step, double zero,
                 Sketch *sketch);

// The distances below which two tensors have something in common, have most in common, and differ
// as little as by some other arithmetic.
static const double RELATED = 1, SIMILAR = 0.7, NEARLY_EQUAL = 0.02;

// The distance of a fault that may leave later tensors in agreement, or of two narrow runs.
static const double SLIGHT = 0.05;

// Two float32 runs of a deep network stay nearer to each other than this.
static const double MOST_DRIFT = 1e-4;

// A copy in another type is within this many roundings, on a sketch's scale.
static const double COPY_ROUNDINGS = 4;

// Another layout sums a tensor's magnitude in another order, which leaves this much distance.
static const double IDENTICAL = 1e-12;

// A lower bound of the next.
double magnitude_distance(const Sketch *ours, const Sketch *theirs);

// For equal counts: about the rms difference over the rms variation. Unrelated tensors have 1.4.
double sketch_distance(const Sketch *ours, Layout layout, const Sketch *theirs);

// For a layout that ours has: whether most values are equal, and some others differ in a way that
// no clamp explains.
bool sketch_differs_in_few(const Sketch *ours, Layout layout, const Sketch *theirs);

// Whether `theirs` is the shape `ours` in that layout, apart from axes of size 1.
bool layout_fits(const Shape *ours, Layout layout, const Shape *theirs);

// Brings a tensor from that layout to the shape `ours`.
bool layout_undo(Scope *scope, const Shape *ours, Layout layout, Tensor *tensor);

#endif

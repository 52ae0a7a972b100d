// A conv node's attributes, validated and resolved once into explicit numbers.
#ifndef CONVCHECK_CONV_PLAN_H
#define CONVCHECK_CONV_PLAN_H

#include "tensor/tensor.h"

enum { MAX_SPATIAL = MAX_RANK - 2 };

// Conv:          y[o] += x[o * stride + j * dilation - pad_begin] * w[j]
// ConvTranspose: y[i * stride + j * dilation - pad_begin] += x[i] * w[j]
// Both pads are signed, and a ConvTranspose's pad_end is net of its output_padding. Evaluation
// never reads pad_end: `out` is whatever the plan says, and positions off either array add nothing.
typedef struct {
    int64_t in, out, kernel, stride, dilation, pad_begin, pad_end;
} ConvAxis;

// X is [batch, in_channels, in...] and Y is [batch, out_channels, out...]. W is
// [out_channels, in_channels / groups, kernel...], or transposed [in_channels, out_channels /
// groups, kernel...].
typedef struct {
    bool transposed;
    int rank; // spatial axes
    int64_t batch, in_channels, out_channels, groups;
    ConvAxis axis[MAX_SPATIAL];
} ConvPlan;

typedef enum { AUTO_PAD_NOTSET, AUTO_PAD_VALID, AUTO_PAD_SAME_UPPER, AUTO_PAD_SAME_LOWER } AutoPad;

// A valid node's attributes with the defaults filled in.
typedef struct {
    bool transposed;
    int rank;
    int64_t group;
    AutoPad auto_pad;
    bool has_output_shape;
    int64_t strides[MAX_SPATIAL], dilations[MAX_SPATIAL];
    int64_t pads_begin[MAX_SPATIAL], pads_end[MAX_SPATIAL];
    int64_t output_padding[MAX_SPATIAL], output_shape[MAX_SPATIAL];
} ConvSpec;

// Group, strides and dilations of 1, and nothing else.
ConvSpec conv_spec_default(bool transposed, int rank);

const char *auto_pad_name(AutoPad auto_pad);

typedef struct {
    const char *name;
    size_t count;
    int64_t values[2 * MAX_SPATIAL];
} SpecList;

enum { MOST_SPEC_LISTS = 5 };

typedef struct {
    size_t count;
    SpecList items[MOST_SPEC_LISTS];
} SpecLists;

// The attributes that are lists, and differ from their defaults.
SpecLists conv_spec_lists(const ConvSpec *spec);

// "strides=[2,1] pads=[0,1,1,1]": the attributes that differ from their defaults.
Snippet conv_spec_text(const ConvSpec *spec);

// Does not validate: an output size may come out below 1. Unknown sizes give unknown sizes.
ConvPlan conv_resolve(const ConvSpec *spec, const Shape *x, const Shape *w);

static inline bool conv_is_same(const ConvSpec *spec) {
    return spec->auto_pad == AUTO_PAD_SAME_UPPER || spec->auto_pad == AUTO_PAD_SAME_LOWER;
}

// Whether `auto_pad` or `output_shape` decides the pads.
bool conv_pads_computed(const ConvSpec *spec);

// Before clamping, the total padding that SAME_* or output_shape asks for on a resolved axis.
int64_t conv_computed_total(const ConvSpec *spec, const ConvPlan *plan, int axis);

// The share of a computed total that goes to the beginning.
int64_t conv_begin_of_total(const ConvSpec *spec, int64_t total);

// Sets an axis's pads, and the output size that follows from them.
void conv_set_pads(ConvPlan *plan, int axis, int64_t begin, int64_t end);

// Sets an axis's begin pad and output size, and the end pad nearest to 0 that goes with them.
void conv_set_window(ConvPlan *plan, int axis, int64_t begin, int64_t out);

static inline int64_t conv_span(const ConvAxis *axis) {
    return (axis->kernel - 1) * axis->dilation + 1;
}

// The padding that so many of a Conv's windows need in all; negative if they leave input over.
static inline int64_t conv_overhang(const ConvAxis *axis, int64_t out) {
    return (out - 1) * axis->stride + conv_span(axis) - axis->in;
}

Shape conv_input_shape(const ConvPlan *plan);
Shape conv_weight_shape(const ConvPlan *plan);
Shape conv_output_shape(const ConvPlan *plan);

// The most products that one output element sums.
int64_t conv_terms(const ConvPlan *plan);

// The other operator over the same weights, from Y's shape back to exactly X's.
ConvPlan conv_adjoint(const ConvPlan *plan);

bool conv_plan_equal(const ConvPlan *a, const ConvPlan *b);

// "[0,0,1,1]": begins, then ends.
Snippet conv_pads_text(const ConvPlan *plan);

#endif

// What the causes' functions work on, and the families that make up the table.
#ifndef CONVCHECK_MISTAKES_CONV_EDIT_H
#define CONVCHECK_MISTAKES_CONV_EDIT_H

#include "mistakes/rule.h"

#include <inttypes.h>

struct ConvEdit {
    Scope *scope;
    int variant;
    ConvProblem *problem;
    MistakenConv *conv;
    const Tensor *stored; // or NULL
    const Fit *fit;
    Snippet *said;
    const char **origin;       // starts as the cause's `usually`
    bool keep_size, keep_pads; // STAGE_ATTRIBUTES: what survives when the plan is resolved again
};

// Records what differs, to follow "With", and gives true.
bool say(ConvEdit *edit, const char *format, ...) PRINTF_LIKE(2, 3);

// Marks the variant as not fitting this node, and gives true: that is no error.
bool impossible(ConvEdit *edit);

// An `extra_rarity` for a cause whose first variant is the usual one.
int later_variants_are_rarer(const ConvProblem *problem, int variant);

// A rarity of 1 for every variant.
int later_pairs_are_rarer(const ConvProblem *problem, int variant); // a mistake and its undoing
int uncommon(const ConvProblem *problem, int variant);

// A tensor's bytes in another axis order, under the same shape.
typedef enum {
    LAYOUT_READ,    // the bytes hold the axes in that order; put them right
    LAYOUT_WRITTEN, // the inverse: lay the axes out in that order
} LayoutChange;

// `view` is the shape under which `order` applies. It has as many elements as the tensor.
bool change_layout(Scope *scope, Tensor *tensor, Shape view, const int *order, LayoutChange change);

// Slice i of the axis becomes the old slice source(i, size, parameter).
typedef int64_t SliceSource(int64_t index, int64_t size, int64_t parameter);
bool pick_slices(Scope *scope, Tensor *tensor, int axis, SliceSource *source, int64_t parameter);
SliceSource slice_reversed, slice_modulo;

// w becomes w * scale + shift, with one of each per output channel. Either may be NULL.
bool change_weights_by_channel(ConvEdit *edit, const double *scale, const double *shift);

// The bias as values to change; zeros if there was none.
double *detach_bias(ConvEdit *edit);

// The pads as ONNX's attribute would give them: a ConvTranspose's end not net of output_padding.
typedef struct {
    int64_t begin[MAX_SPATIAL], end[MAX_SPATIAL];
} Pads;

Pads problem_pads(const ConvProblem *problem);
bool pads_are_symmetric(const Pads *pads, int rank);
bool problem_has_pads(const ConvProblem *problem);

// The windows that the problem has under that auto_pad.
ConvPlan plan_under(const ConvProblem *problem, AutoPad auto_pad);

// The same windows, with one item and one channel on each side.
static inline ConvPlan plan_of_one_channel(const ConvPlan *plan) {
    ConvPlan one = *plan;
    one.batch = one.in_channels = one.out_channels = one.groups = 1;
    return one;
}

// Whether the stored output can be the conv's own, at some size.
bool stored_has_node_shape(const ConvEdit *edit);

// A scale's or zero point's value for an output channel.
double parameter_for(const Tensor *parameter, int64_t map, double absent);

// Applies the pads and says so: "pads=[0,0,1,1] (`how`; the model has [1,1,1,1])".
bool use_pads(ConvEdit *edit, const Pads *pads, bool keep_size, const char *how);

// In saturation.c. The second adds to the conv's output what saturating its products changes.
int saturated_variants(const ConvProblem *problem);
bool add_saturation(Scope *scope, const ConvProblem *problem, bool along_channels, double *y);

extern const CauseFamily KERNEL_CAUSES, DEFORMABLE_CAUSES, CHANNEL_CAUSES, STEP_CAUSES, SAME_CAUSES,
    TRANSPOSED_CAUSES, PADDING_CAUSES, BIAS_CAUSES, QUANTIZED_CAUSES, SATURATION_CAUSES,
    FITTED_CAUSES, PRECISION_CAUSES;
extern const Inverse LOST_STRIDES, LOST_DILATIONS, LOST_PADS, LOST_AUTO_PAD, LOST_LOPSIDEDNESS,
    UNDILATED_SAME, UNSTRIDED_SAME, LOST_OUTPUT_PADDING, LOST_OUTPUT_SHAPE;

#endif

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
    const char **origin; // starts as the cause's `usually`
    bool keep_size, keep_pads; // STAGE_ATTRIBUTES: what survives when the plan is resolved again
};

// Records what differs, to follow "With", and gives true.
bool say(ConvEdit *edit, const char *format, ...) PRINTF_LIKE(2, 3);

// Marks the variant as not fitting this node, and gives true: that is no error.
bool impossible(ConvEdit *edit);

// An `extra_rarity` for a cause whose first variant is the usual one.
int later_variants_are_rarer(const ConvProblem *problem, int variant);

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

// Applies the pads and says so: "pads=[0,0,1,1] (`how`; the model has [1,1,1,1])".
bool use_pads(ConvEdit *edit, const Pads *pads, bool keep_size, const char *how);

extern const CauseFamily KERNEL_CAUSES, CHANNEL_CAUSES, STEP_CAUSES, SAME_CAUSES, TRANSPOSED_CAUSES,
    PADDING_CAUSES, BIAS_CAUSES, QUANTIZED_CAUSES, FITTED_CAUSES, PRECISION_CAUSES;

#endif

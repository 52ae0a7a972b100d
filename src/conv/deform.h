// What DeformConv means: a Conv each of whose taps is moved by an offset, reads X there by linear
// interpolation, and is weighed by a mask. Everything off the array is zero.
#ifndef CONVCHECK_CONV_DEFORM_H
#define CONVCHECK_CONV_DEFORM_H

#include "conv/plan.h"

// `offsets` is [batch, groups * taps * rank, out...], each tap's in the order of the axes: (y, x).
// `mask` is [batch, groups * taps, out...]. X's channels are split evenly among the groups.
typedef struct {
    bool present, has_mask;
    int64_t groups;
    Tensor offsets, mask;
} Deformation;

// Fails with ERROR_INVALID, giving the value and the rule. Unknown sizes fit.
bool deform_validate(Scope *scope, const ConvPlan *plan, const Deformation *deformation);

// Whether the offsets are as many as that plan needs.
bool deform_fits(const ConvPlan *plan, const Deformation *deformation);

// The channel of `offsets` that takes this one's place if each tap lists its axes in reverse.
static inline int64_t deform_reversed_channel(int64_t channel, int64_t rank) {
    return channel - channel % rank + rank - 1 - channel % rank;
}

typedef struct {
    double position[MAX_SPATIAL], mask;
    size_t first_offset, offset_step, mask_offset; // where those came from
} MovedTap;

// The tap with that index in the kernel, for the output position `out` and a channel of X.
MovedTap deform_tap(const ConvPlan *plan, const Deformation *deformation, int64_t image,
                    int64_t channel, const int64_t *tap, const int64_t *out);

// Replaces X by what the taps read, each window beside the last, and the plan by the Conv that
// steps over those windows.
bool deform_spell_out(Scope *scope, const Deformation *deformation, ConvPlan *plan, Tensor *x);

// The same, but each value says how far it moves if its position and its terms are off by 1 part.
bool deform_spell_out_sensitivity(Scope *scope, const Deformation *deformation, ConvPlan *plan,
                                  Tensor *x);

// Each is optional, zeroed, and of its tensor's size.
typedef struct {
    double *x, *offsets, *mask;
} DeformGradients;

// Adds the gradients that follow from the one at the convolution's output.
bool deform_backward(Scope *scope, const ConvPlan *plan, const Deformation *deformation,
                     const Tensor *x, const Tensor *w, const Tensor *dy, DeformGradients gradients);

#endif

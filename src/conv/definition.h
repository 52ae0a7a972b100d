// What Conv and ConvTranspose mean: one plain float64 loop over the plan.
#ifndef CONVCHECK_CONV_DEFINITION_H
#define CONVCHECK_CONV_DEFINITION_H

#include "conv/plan.h"

// One product of one output element.
typedef struct {
    int64_t x_index[MAX_RANK]; // off the array where the tap lies in Conv's padding
    int64_t w_index[MAX_RANK];
    int64_t x_offset; // row-major, or -1 in the padding
    int64_t w_offset;
} ConvTerm;

// Visits the terms of the element y[at], by input channel and then by tap in stored order.
typedef void TermVisitor(void *state, const ConvTerm *term);
void conv_visit_terms(const ConvPlan *plan, const int64_t *at, TermVisitor *visit, void *state);

// One element. Tensors may have any storage; b is NULL or has no data when there is no bias.
// Padding is a zero that gets multiplied, so a non-finite weight over it gives NaN.
double conv_element(const ConvPlan *plan, const Tensor *x, const Tensor *w, const Tensor *b,
                    const int64_t *at);

// Every element. Fails only if cancelled.
bool conv_definition(Scope *scope, const ConvPlan *plan, const Tensor *x, const Tensor *w,
                     const Tensor *b, double *y);

// Recomputes each NaN of y without the taps that lie in the padding.
void conv_skip_padding(const ConvPlan *plan, const Tensor *x, const Tensor *w, const Tensor *b,
                       double *y);

#endif

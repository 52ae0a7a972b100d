// Every warning, and which of the specification's unclear corners a node stands on.
#ifndef CONVCHECK_CONV_WARNINGS_H
#define CONVCHECK_CONV_WARNINGS_H

#include "conv/validate.h"

typedef enum {
    WARNING_SAME_WITH_DILATION,
    WARNING_SAME_NEGATIVE_TOTAL,
    WARNING_SAME_SHORT_KERNEL,
    WARNING_SAME_WITH_OUTPUT_PADDING,
    WARNING_OUTPUT_SHAPE_ODD_TOTAL,
    WARNING_OUTPUT_SHAPE_TOO_LARGE,
    WARNING_OUTPUT_SHAPE_WITH_BATCH,
    WARNING_OUTPUT_PADDING_OVER_STRIDE,
    WARNING_EMPTY_AUTO_PAD,
    CORNER_COUNT,
    WARNING_DECLARED_SHAPE = CORNER_COUNT,
    WARNING_SHARED_BIAS,
    WARNING_NON_FINITE_WEIGHTS,
    WARNING_ZERO_WEIGHTS,
    WARNING_UNKNOWN_OPSET,
    WARNING_UNUSED_OUTPUTS,
    WARNING_OVERFLOW,
    WARNING_TRAINING_MODE,
    WARNING_NOT_EXERCISED,
    WARNING_SCALE_TOO_COARSE,
    WARNING_COUNT,
} WarningId;

typedef struct {
    const char *id;
    const char *situation;
    const char *ruling;    // what convcheck takes to be right
    const char *elsewhere; // what other software does
    const char *example;
} Warning;

const Warning *warning_at(WarningId id);
const Warning *warning_find(const char *id);

// Bit `id` is set for each corner that a valid node stands on. `attributes` may be NULL: the two
// corners that lie in their spelling are then left out.
unsigned conv_corners(const ConvAttributes *attributes, const ConvSpec *spec, const ConvPlan *plan);

// The corner in the node's own numbers, with the ruling.
char *conv_corner_message(Scope *scope, WarningId id, const ConvSpec *spec, const ConvPlan *plan);

#endif

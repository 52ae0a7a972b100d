// The rules that a conv node must obey, and the corners where runtimes disagree.
#ifndef CONVCHECK_CONV_VALIDATE_H
#define CONVCHECK_CONV_VALIDATE_H

#include "conv/plan.h"

typedef struct {
    bool given;
    size_t count;
    const int64_t *values;
} AxisList;

// As written in the node.
typedef struct {
    bool transposed;
    const char *auto_pad; // or NULL
    int64_t group;
    AxisList kernel_shape, strides, dilations, pads, output_padding, output_shape;
} ConvAttributes;

// Fails with ERROR_INVALID, giving the value and the rule. Rules that need an unknown size are
// passed over; spec->rank is UNKNOWN if nothing reveals it. b may be NULL.
bool conv_validate(Scope *scope, const ConvAttributes *attributes, const Shape *x, const Shape *w,
                   const Shape *b, ConvSpec *spec);

// The rules that conv_validate had to pass over.
typedef enum {
    RULE_RANKS = 1,
    RULE_CHANNELS = 2,
    RULE_KERNEL = 4,
    RULE_SIZE = 8,
} ConvRule;

unsigned conv_untested_rules(const Shape *x, const Shape *w);
const char *conv_rule_text(ConvRule rule);

#endif

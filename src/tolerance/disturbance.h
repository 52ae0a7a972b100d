// Moving values up or down by their noise, as one seeded sample of what rounding may do.
#ifndef CONVCHECK_TOLERANCE_DISTURBANCE_H
#define CONVCHECK_TOLERANCE_DISTURBANCE_H

#include "tensor/tensor.h"

typedef struct {
    uint64_t seed;
    double gain; // multiplies every noise
    // Equal values mostly round alike, so that their errors add up where an image is flat. They do
    // in every other sample, in which values also leave the type's range as they would.
    bool alike;
    DType type;           // whose range holds the values
    double roundoff;      // and the unit roundoff to which they are cut
    double relative;      // the noise, as a share of each value that rounding can have touched
    double absolute;      // more noise, for every value
    const double *noise;  // optional: more noise, for each value
    const double *limits; // optional: two that a value reaches exactly, if its noise goes as far
    bool within_range;    // the values are known to fit their type
    bool rescaled;        // they may have been multiplied and rounded, so that none is exact
    double shrinking;     // a share that all inexact values lose, whatever the gain
} Disturbance;

// `to` may be the tensor's own data.
void disturb(const Scope *scope, const Disturbance *disturbance, const Tensor *from, double *to);

// The gain or its negative, for an error that many values share.
double shared_direction(const Disturbance *disturbance, uint64_t position);

// The least magnitude that a runtime need tell from zero. Only float16's subnormals are in use.
double least_magnitude(DType type);

#endif

// How two outputs of one conv differ, where no rounding of a runtime is at stake.
#ifndef CONVCHECK_COMMANDS_GAP_H
#define CONVCHECK_COMMANDS_GAP_H

#include "tensor/tensor.h"

// The most that the order of the sums can move an element of this float64 output.
double gap_negligible(const Tensor *right);

// The least that shows in a printed value of the other tensor, beyond the rounding of its storage.
double gap_visible(const Tensor *right, const Tensor *other);

typedef struct {
    int64_t count;  // of the elements that differ by more than is negligible
    double largest; // as `distance` has it
    size_t offset;  // of the largest
    double mixed;   // a sum of the signed differences, in which no reordering cancels out
} Gaps;

// For float64 tensors of one shape.
Gaps gaps_between(const Tensor *right, const Tensor *other, double negligible);

#endif

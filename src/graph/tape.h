// The backward pass. A tape is recorded during an ordinary evaluation. Sweeping it back from
// gradients at some values gives the gradient at every value before them, as often as needed.
#ifndef CONVCHECK_GRAPH_TAPE_H
#define CONVCHECK_GRAPH_TAPE_H

#include "graph/evaluation.h"

typedef struct Tape Tape;

// Where gradients end. Constants that no conv has made never get one.
typedef enum { BACK_TO_CONVS, BACK_TO_INPUTS } TapeReach;

// The tape lives in `scope`, but has a memory limit of its own: `most_bytes`. What does not fit
// is left out, which makes gradients partial and fails nothing.
Tape *tape_create(Scope *scope, const Schedule *schedule, TapeReach reach, size_t most_bytes);

// Before recording: a gate's slope becomes its mean within that many deviations of the channel on
// either side. Such gradients are not exact, but predict large changes better.
void tape_blur(Tape *tape, double deviations);

// Records one evaluation. The steps are those of the graph's own nodes, at the values which that
// evaluation gives them. What it borrows (weights, inputs, a parent's values) must outlast the
// tape.
Hook tape_hook(Tape *tape);

typedef struct {
    int value;
    int node; // its producer, or ABSENT for a graph input
    const Shape *shape;
    const double *values; // NULL stands for zeros. For integers, it is per unit of the integer
    // For a conv, the gradient at the dequantized convolution with its bias, before any
    // requantizing or fused activation. NULL stands for zeros.
    const double *at_sum;
    // Some path to a seed has no backward step, such as one through ArgMax or an LSTM. `values`
    // then holds only the other paths.
    bool partial;
} Gradient;

// Sees each computed value that a seed depends on, from the last node to the graph's inputs. The
// gradient is freed afterwards.
typedef bool GradientVisitor(void *state, const Gradient *gradient);

// Each seed is a gradient in its value's shape. Quantizers pass gradients straight through where
// they do not saturate. A step that fails, or lacks memory, leaves gradients partial, so the sweep
// fails only if the visitor does, on cancelling, or without room for its table of values.
bool tape_sweep(Context *context, const Tape *tape, const Bindings *seeds, GradientVisitor *visit,
                void *state);

#endif

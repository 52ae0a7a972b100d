// The one form to which Conv, ConvTranspose and matrix products are reduced.
//
// Along each axis lies a grid of positions. At position q, tap j reads the input at
// q * read_step + tap_start(j), and adds to the output at q * write_step + phase_start(j % phases).
// A Conv has one phase. A strided ConvTranspose has several, which interleave in the output.
#ifndef CONVCHECK_CONV_FAST_LAYER_H
#define CONVCHECK_CONV_FAST_LAYER_H

#include "conv/compute.h"
#include "conv/fast/kernels.h"

enum { MAX_AXES = MAX_SPATIAL + 1 }; // the batch is an axis too

typedef struct {
    int64_t in, out, kernel, dilation, pad;
    int64_t grid, read_step, write_step, phases;
    int64_t period; // taps this far apart differ by a whole number of strides...
    int64_t shift;  // ...namely so many
    int64_t x_pitch, y_pitch;
    bool transposed;
} Axis;

typedef struct {
    int rank;
    Axis axis[MAX_AXES];
    int64_t groups;
    int64_t channels, maps; // of one group, in and out
    int64_t taps, phases;   // over all axes
    int64_t x_channel_pitch, y_map_pitch;
    bool channel_major; // a group's weights are [channels, maps, taps], not [maps, channels, taps]
    Source x, w, bias;  // the last may have no bytes
    double x_factor, w_factor; // if not 0, it is the squares of so scaled values that count
    double *y;
} Layer;

// No size may be 0, but the input's along a spatial axis.
void layer_from_conv(Layer *layer, const ConvPlan *plan, const Tensor *x, const Tensor *w,
                     const Tensor *b, double *y);
void layer_from_matrices(Layer *layer, int64_t rows, int64_t depth, int64_t columns, Matrix a,
                         Matrix b, Squaring squaring, double *c);

double layer_products(const Layer *layer);

// Whether some outputs belong to no phase, as where a stride is longer than the kernel.
bool layer_skips_outputs(const Layer *layer);

static inline int64_t tap_start(const Axis *axis, int64_t tap) {
    int64_t offset = tap * axis->dilation - axis->pad;
    return axis->transposed ? -floor_div(offset, axis->write_step) : offset;
}

static inline int64_t phase_start(const Axis *axis, int64_t phase) {
    int64_t offset = phase * axis->dilation - axis->pad;
    return offset - floor_div(offset, axis->write_step) * axis->write_step;
}

#endif

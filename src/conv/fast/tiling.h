// How a layer is cut into pieces that fit the caches, and into tasks for the threads.
//
// A tile is a box of grid positions. The inputs that it reads are staged: copied, with zeros for
// padding, to a buffer in which every tap finds its values for the whole tile side by side.
// Along one axis, taps either share a segment of that buffer, each starting at its own shift, or
// have a segment each. Sharing copies less, but leaves a halo between one row and the next, whose
// sums are computed and thrown away.
#ifndef CONVCHECK_CONV_FAST_TILING_H
#define CONVCHECK_CONV_FAST_TILING_H

#include "conv/fast/layer.h"

typedef struct {
    int64_t size, count; // of the tiles; the last may be smaller
    bool shared;
    int64_t segments, halo;
    int64_t pitch, segment_pitch; // in the staged inputs
    int64_t phase_pitch;          // in the sums
} TileAxis;

// `count` consecutive parts, each `size` long but the last.
typedef struct {
    int64_t size, count;
} Split;

typedef struct {
    TileAxis axis[MAX_AXES];
    int64_t tiles;
    int64_t line;          // elements of the buffers in a cache line
    int64_t channel_pitch; // elements for the staged inputs of one channel
    int64_t map_pitch;     // elements for the sums of one map
    int64_t most_runs;     // in any list of a tile's inputs, outputs or taps
    bool direct;           // the sums have the output's layout and type, so they are kept there
    int64_t chunk;         // channels staged at once
    int64_t slice;         // channels whose weights are converted at once
    int64_t panel;         // maps whose weights are converted at once
    int64_t weight_pitch;  // between the lines of a converted slice
    Split groups, maps;    // a task takes one part of each, for one tile
    int threads;           // that the work can keep busy
} Tiling;

void tiling_choose(Tiling *tiling, const Layer *layer, const Kernels *kernels, int threads);

#endif

// All index arithmetic of the fast path, turned into lists that the kernels only follow.
#ifndef CONVCHECK_CONV_FAST_ADDRESSES_H
#define CONVCHECK_CONV_FAST_ADDRESSES_H

#include "conv/fast/tiling.h"

typedef struct {
    int64_t first[MAX_AXES], size[MAX_AXES]; // on the grid
    int64_t positions;                       // with the halos between rows
} Tile;

void tile_locate(Tile *tile, const Layer *layer, const Tiling *tiling, int64_t index);

// Each function below works in `runs`, which has room for twice the tiling's most_runs.

// From one channel of x to the staged inputs. What no run reaches is padding.
Copy input_runs(const Layer *layer, const Tiling *tiling, const Tile *tile, CopyRange *runs);

// From the sums of one map to y.
Copy output_runs(const Layer *layer, const Tiling *tiling, const Tile *tile, CopyRange *runs);

// The terms of one phase, by channel of a slice and then by tap.
typedef struct {
    const Term *terms;
    int64_t taps;
    int64_t sums; // where the phase lies among the sums of a map
} Phase;

// Fills one entry per phase, and slice * taps terms in all.
void list_phases(const Layer *layer, const Tiling *tiling, CopyRange *runs, Phase *phases,
                 Term *terms);

#endif

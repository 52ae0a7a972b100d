// The sizes of a conv that a kernel may have a limit on.
#ifndef CONVCHECK_SUITE_MEASURES_H
#define CONVCHECK_SUITE_MEASURES_H

#include "suite/recipe.h"

typedef enum {
    MEASURE_BATCH,
    MEASURE_GROUPS,
    MEASURE_CHANNELS,
    MEASURE_MAPS,
    MEASURE_WIDTH,
    MEASURE_HEIGHT,
    MEASURE_DEPTH,
    MEASURE_KERNEL,
    MEASURE_STRIDE,
    MEASURE_DILATION,
    MEASURE_PAD,
    BASIC_MEASURES, // each of the rest can stand for some of those above
    MEASURE_INPUT_WIDTH = BASIC_MEASURES,
    MEASURE_INPUT_HEIGHT,
    MEASURE_SPAN,
    MEASURE_TAPS,
    MEASURE_TERMS,
    MEASURE_ALL_CHANNELS,
    MEASURE_ALL_MAPS,
    MEASURE_PIXELS,
    MEASURE_INPUT,
    MEASURE_WEIGHTS,
    MEASURE_OUTPUT,
    MEASURE_PRODUCTS,
    MEASURE_COUNT,
} Measure;

typedef struct {
    int64_t of[MEASURE_COUNT];
} Measures;

Measures recipe_measures(const Recipe *recipe);

// A bit for each basic measure that it can stand for.
unsigned measure_parts(Measure measure);

// "513 channels or more"
Snippet measure_text(Measure measure, int64_t least);

#endif

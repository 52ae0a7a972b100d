// Where each output position of a resized axis reads the input, and with what weights.
#ifndef CONVCHECK_GRAPH_OPS_INTERPOLATE_H
#define CONVCHECK_GRAPH_OPS_INTERPOLATE_H

#include "graph/ops/windows.h"

static const double USUAL_CUBIC_A = -0.75; // Resize's default, and GridSample's only one

typedef enum { FILTER_NEAREST, FILTER_LINEAR, FILTER_CUBIC } Filter;

typedef enum {
    TRANSFORM_HALF_PIXEL,
    TRANSFORM_HALF_PIXEL_SYMMETRIC,
    TRANSFORM_PYTORCH_HALF_PIXEL,
    TRANSFORM_ALIGN_CORNERS,
    TRANSFORM_ASYMMETRIC,
    TRANSFORM_TF_HALF_PIXEL_FOR_NN,
    TRANSFORM_TF_CROP_AND_RESIZE,
} Transform;

typedef enum {
    ROUND_PREFER_FLOOR,
    ROUND_PREFER_CEIL,
    ROUND_FLOOR,
    ROUND_CEIL,
    ROUND_BY_DIRECTION, // before opset 11: down when enlarging, up when shrinking
} Rounding;

typedef struct {
    Filter filter;
    Transform transform;
    Rounding rounding;
    bool antialias, exclude_outside;
    double cubic_a;
} Interpolation;

typedef struct {
    int64_t in, out;
    double scale;
    double length; // of the output, before it is rounded to a size
    double roi_start, roi_end;
} ResizeAxis;

// A position outside the cropped region gets an empty window. Marks the call as disputed if its
// other reading would pick other elements.
const Window *interpolation_windows(OpCall *call, const Interpolation *how, const ResizeAxis *axis);

// About how many inputs one output position reads.
double interpolation_taps(const Interpolation *how, const ResizeAxis *axis);

// The weight of a sample at that distance, for a linear or cubic filter.
double filter_weight(Filter filter, double cubic_a, double distance);

// Its derivative by the distance, to the right of a corner.
double filter_slope(Filter filter, double cubic_a, double distance);

#endif
